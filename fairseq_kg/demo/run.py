"""The demo: the full pipeline for the papers' methods, on a small geography corpus."""

from pathlib import Path
from typing import Any

from fairseq_kg.config import Budget, Device, Inputs, Method
from fairseq_kg.demo.corpus import write_demo_data
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.pipeline.run import run
from kge.utils.storage import write_directory_atomically

METHODS: tuple[Method, ...] = ("plain", "kg", "tag", "subword")
UPDATES = 300
_EXAMPLE_COUNT = 8


def run_demo(output_directory: Path, device: Device | None = None) -> dict[str, Any]:
    """Return the results of `run`, plus "examples": the first test sentences with their translations."""
    data_directory = output_directory / "demo-data"
    with write_directory_atomically(data_directory, "demo corpus") as temporary_directory:
        write_demo_data(temporary_directory)
    inputs = Inputs(
        source_lang="en",
        target_lang="de",
        train=(data_directory / "train",),
        valid=data_directory / "valid",
        test=(data_directory / "test",),
        graph=(data_directory / "graph.tsv",),
        names=(data_directory / "names.tsv",),
        vocab_size=1000,
        hints=False,
    )
    results = run(inputs, METHODS, output_directory, Budget(updates=UPDATES, size="tiny", device=device))
    paths = {"source": data_directory / "test.en", "reference": data_directory / "test.de"}
    paths |= {method: output_directory / method / "translations" / "test.txt" for method in METHODS}
    rows = list(zip(*map(read_lines, paths.values()), strict=True))[:_EXAMPLE_COUNT]
    return results | {"examples": [dict(zip(paths, row, strict=True)) for row in rows]}

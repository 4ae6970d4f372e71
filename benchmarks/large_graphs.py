"""A step's time and the command's memory as a generated graph grows; and predicting from the result.

    python benchmarks/large_graphs.py --models complex rotate transe

Each run is the whole of `kge train --no-rerank` with the `fast` recipe at dim 64: reading, pilots, training,
validation, saving and the test. Only the held-out sets are made small, as ranking grows with the entities.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from generated import write_graph
from measuring import create_parser, measure_process, print_header, print_row

DIM, HELD_OUT, TRIPLES_PER_ENTITY = 64, 100, 2
# The same batch for every size; the recipe's own is 500 for a small, sparse graph.
FLAGS = "--no-rerank", "--dim", DIM, "--batch-size", 1000, "--json"
# Mapped pages are in the shared page cache, so private memory is reported separately.
PREDICT = """
import re, sys, time, kge
model = kge.load(sys.argv[1], "cpu")
model.predict("Q1", "P1", None)
started = time.perf_counter()
model.predict("Q2", "P1", None)
print(time.perf_counter() - started, re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_splits(directory: Path, entities: int) -> None:
    directory.mkdir()
    write_graph(directory / "train.tsv", entities, TRIPLES_PER_ENTITY * entities)
    for offset, split in enumerate(("valid", "test"), 1):
        rows = (f"Q{index}\tP1\tQ{index + offset}\n" for index in range(HELD_OUT))
        (directory / f"{split}.tsv").write_text("".join(rows))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["complex", "rotate", "hake", "transe", "distmult"])
    parser.add_argument("--entities", nargs="+", type=int, default=[100_000, 5_000_000])
    parser.add_argument("--steps", type=int, default=1500)
    args = parser.parse_args()
    print_header(
        *("model", "entities", "a step, ms", "growth", "tables and state, GB", "peak GB", "ratio"),
        *("command, s", "`predict`, s", "a warm call, s", "private GB"),
    )
    with TemporaryDirectory() as temporary_directory:
        for entities in args.entities:
            write_splits(Path(temporary_directory, str(entities)), entities)
        for model in args.models:
            first = None
            for entities in args.entities:
                with TemporaryDirectory() as out:
                    flags = "--model", model, "--steps", args.steps, "--device", "cpu", "--out", out, *FLAGS
                    run = measure_process("kge", "train", Path(temporary_directory, str(entities)), *flags)
                    prediction = measure_process("kge", "predict", out, "Q1", "P1", "?", "--device", "cpu")
                    warm, private_kilobytes = map(
                        float, measure_process("python", "-c", PREDICT, out).output.split()
                    )
                metrics = json.loads(run.output)
                step = 1000 * metrics["train_seconds"] / metrics["steps"]
                first = first or step
                # Adagrad's state is as large as the table.
                tables = 2 * 4 * entities * DIM * (1 if model in ("transe", "distmult") else 2) / 1e9
                print_row(
                    *(model, f"{entities:,}", f"{step:.1f}", f"{step / first:.2f}x", f"{tables:.2f}"),
                    *(f"{run.gigabytes:.2f}", f"{run.gigabytes / tables:.2f}x", f"{run.seconds:.0f}"),
                    *(f"{prediction.seconds:.1f}", f"{warm:.3f}", f"{private_kilobytes * 1024 / 1e9:.2f}"),
                )


if __name__ == "__main__":
    main()

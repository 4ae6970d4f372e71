"""Plot the model and the metrics in a run's output directory."""

from os import PathLike
from pathlib import Path
from typing import Any

from kge.errors import InputError
from kge.inference.embeddings import load
from kge.inference.plots.image import render_image
from kge.inference.plots.overview import GENERATOR, build_overview
from kge.inference.plots.page import render_page
from kge.pipeline.run_files import FORMAT, METRICS_FILE
from kge.utils.storage import read_json, write_file_atomically

_PAGE_FORMAT = render_page, f'<meta name="generator" content="{GENERATOR}">'.encode()
# The renderer of each suffix, and the marker that it writes in the first `_HEADER_SIZE` bytes.
_FORMATS = {
    ".html": _PAGE_FORMAT,
    ".htm": _PAGE_FORMAT,
    ".png": (render_image, f"tEXtSoftware\0{GENERATOR}".encode()),
}
_HEADER_SIZE = 128


def plot(
    directory: str | PathLike[str], out: str | PathLike[str], metrics: dict[str, Any] | None = None
) -> None:
    """Draw a model's entity map, metrics by relation, calibration curve and top rules, as far as it has them.

    Args:
        directory: The output directory of `fit` or `kge train`.
        out: A file ending in .html, for an interactive page that needs no other file, or in .png.
            An existing file is replaced only if it is empty or an earlier plot.
        metrics: A result of `evaluate`, to show instead of the run's own test metrics.
    """
    directory, out = Path(directory), Path(out)
    if out.suffix.lower() not in _FORMATS:
        raise InputError("the file name must end in .html or .png", out)
    if metrics is not None and not (isinstance(metrics, dict) and {"mrr", "relations"} <= metrics.keys()):
        raise InputError("`metrics` must be a result of `evaluate`")
    render_overview, marker = _FORMATS[out.suffix.lower()]
    _check_replaceable(out, marker)
    embeddings = load(directory, "cpu")
    split, metrics = ("held-out", metrics) if metrics else _read_split_metrics(directory)
    content = render_overview(build_overview(embeddings, directory.resolve().name, split, metrics))
    with write_file_atomically(out) as temporary_path:
        temporary_path.write_bytes(content)
        _check_replaceable(out, marker)  # the layout takes seconds


def _check_replaceable(path: Path, marker: bytes) -> None:
    if path.is_file():
        with path.open("rb") as file:
            header = file.read(_HEADER_SIZE)
        if not header or marker in header:
            return
    if path.exists():
        raise InputError(
            "this exists and is not a plot; refusing to overwrite it. Choose another `out`, or delete it",
            path,
        )


def _read_split_metrics(directory: Path) -> tuple[str, dict[str, Any] | None]:
    """Return the name and the metrics of the run's test split, or else of its validation split."""
    path = directory / METRICS_FILE
    document = read_json(path, FORMAT) if path.is_file() else {}
    split = "test" if document.get("test") else "valid"
    metrics = document.get(split)
    if metrics and document.get("reranking", {}).get("kept") and split in document.get("embedding_only", ()):
        metrics["embedding_only"] = document["embedding_only"][split]
    return split, metrics

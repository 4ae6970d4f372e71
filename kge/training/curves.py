"""Learning curves: a PNG plot, and TensorBoard logs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

from kge.errors import InputError
from kge.training.loop import HistoryPoint
from kge.utils.storage import write_file_atomically

_TITLES = {"loss": "training loss", "valid_mrr": "validation MRR"}


def plot_learning_curves(history: Sequence[HistoryPoint], path: Path) -> None:
    with write_file_atomically(path, backup=True) as temporary_path:
        temporary_path.write_bytes(render_learning_curves(history))


def render_learning_curves(history: Sequence[HistoryPoint]) -> bytes:
    """Return a PNG image."""
    from matplotlib.figure import Figure

    keys = [key for key in _TITLES if key == "loss" or any(key in point for point in history)]
    figure = Figure(figsize=(4.5 * len(keys), 3.2), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.plot([point["step"] for point in history], [point.get(key) for point in history], marker=".")
        axes.set(xlabel="step", title=_TITLES[key])
        axes.grid(alpha=0.3)
    figure.savefig(image := BytesIO(), format="png")
    return image.getvalue()


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise InputError("`tensorboard` requires TensorBoard: pip install tensorboard")


@contextmanager
def open_tensorboard_log(directory: Path | None) -> Iterator[Callable[[HistoryPoint], None]]:
    """Yield a function that logs a point under `directory`, or does nothing if that is None."""
    if directory is None:
        yield lambda point: None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(directory, flush_secs=10) as writer:

        def write_point(point: HistoryPoint) -> None:
            for key in _TITLES.keys() & point.keys():
                writer.add_scalar(key, point.get(key), point["step"])

        yield write_point

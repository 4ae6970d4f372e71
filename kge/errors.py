"""The exceptions that commands report as a one-line message instead of a traceback.

A message names a parameter in backticks, as in `max_minutes` or `device="cpu"`. The command line rewrites
these as flags; see `kge.utils.console.format_parameters_as_flags`.
"""

from os import PathLike


class KGError(Exception):
    """The base class. `file` and `line` locate the cause, and prefix the message."""

    def __init__(self, message: str, file: str | PathLike[str] | None = None, line: int | None = None):
        location = "" if file is None else f"{file}: " if line is None else f"{file}:{line}: "
        super().__init__(location + message)


class InputError(KGError, ValueError):
    """A file or an argument that the user supplied is invalid."""


class NonFiniteError(KGError, ArithmeticError):
    """A loss, a weight or a score is NaN or infinite."""


class LockHeldError(KGError):
    """Another process holds the lock on an output."""


class WorkerError(KGError):
    """Another process of the same job failed or could not be reached."""

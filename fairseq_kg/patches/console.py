"""Fixes to what fairseq prints: logs, warnings and tracebacks."""

import logging
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import TracebackType

from kge.errors import KGError


def import_fairseq_quietly() -> None:
    """Import fairseq, which enables every library's DEBUG logs unless the root logger has a handler."""
    logging.root.addHandler(handler := logging.NullHandler())
    import_module("fairseq")
    logging.root.removeHandler(handler)


def suppress_warnings() -> None:
    """Ignore the warnings that fairseq's use of hydra and `pin_memory` causes, which users cannot fix."""
    warnings.filterwarnings("ignore", module=r"hydra\.")
    warnings.filterwarnings("ignore", message=r"(?s).*hydra|'pin_memory' argument")


def patch_excepthook() -> None:
    """Make fairseq's commands print a `KGError` as one line, even if fairseq wrapped it in another error."""
    original_hook = sys.excepthook

    def print_error(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        cause = error if isinstance(error, KGError) else error.__context__
        if isinstance(cause, KGError):
            print(f"error: {cause}", file=sys.stderr)
        else:
            original_hook(error_type, error, traceback)

    if Path(sys.argv[0]).name.startswith("fairseq-") or "fairseq_cli" in sys.argv[0]:
        sys.excepthook = print_error

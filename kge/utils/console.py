"""Command-line output: logs and progress on stderr, JSON and tables on stdout, and one-line errors."""

import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any

from cyclopts import App, Parameter

from kge.errors import KGError
from kge.utils.threads import get_openmp_environment

LOG_INTERVAL_SECONDS = 20
_PARAMETER, _QUOTES = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`"), "\"'"

log = logging.getLogger(__name__)


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because a live progress bar replaces it."""

    def __init__(self, app: App):
        super().__init__()
        self._app = app
        self._table_messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("kge.utils.tables"):  # several stages read the same file
            if record.getMessage() in self._table_messages:
                return
            self._table_messages.add(record.getMessage())
        print(format_parameters_as_flags(self.format(record), self._app), file=sys.stderr, flush=True)


def format_flag(name: str) -> str:
    """Return the command-line flag of the parameter `name`."""
    return "--" + name.replace("_", "-")


def format_parameters_as_flags(message: str, app: App) -> str:
    """Rewrite `max_minutes` as --max-minutes, `device="cpu"` as --device cpu and `eval=False` as --no-eval.

    Text in backticks that is not a flag of one of `app`'s commands is left unchanged.
    """

    flags = set(_iter_flags(app)) if _PARAMETER.search(message) else set()

    def format_match(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        flag = f"--no-{name}" if value == "False" else f"-{name}" if len(name) == 1 else f"--{name}"
        if flag not in flags:
            return match[0]
        if value and value.startswith("["):  # `columns=[1, 3, 2]`
            value = " ".join(item.strip(_QUOTES) for item in value.strip("[]").split(", "))
        return flag if value in (None, "True", "False") else f"{flag} {value.strip(_QUOTES)}"

    return _PARAMETER.sub(format_match, message)


def _iter_flags(app: App) -> Iterator[str]:
    if app.default_command:
        yield from (name for argument in app.assemble_argument_collection() for name in argument.names)
    for command in app:
        if not command.startswith("-"):
            yield from _iter_flags(app[command])


def create_app(name: str, summary: str) -> App:
    return App(
        name=name,
        help=summary,
        help_format="plaintext",
        version=lambda: import_module("importlib.metadata").version("fairseq-kg"),
        default_parameter=Parameter(negative=(), consume_multiple=True),
        suppress_keyboard_interrupt=False,
    )


def run_command(app: App, arguments: Sequence[str] | None) -> None:
    """Run a command-line app with logging enabled, reporting expected errors without a traceback."""
    for package in ("kge", "fairseq_kg"):
        logger = logging.getLogger(package)
        logger.handlers = [_StderrHandler(app)]
        logger.setLevel(logging.INFO)
        logger.propagate = False
    os.environ.update(get_openmp_environment())
    # Input is read as UTF-8 regardless of the locale, so output is written as UTF-8 too.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(arguments)
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Prevent another error in the flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KGError as error:
        sys.exit(f"error: {format_parameters_as_flags(str(error), app)}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; use smaller settings or less data")
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # by name, since importing torch is slow
            raise
        sys.exit("error: the GPU is out of memory; use smaller settings, or --device cpu")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def print_json(document: Any) -> None:
    print(json.dumps(document, ensure_ascii=False, indent=1))


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """Print aligned columns to a terminal, and tab-separated ones to a pipe or a file."""
    cells = [[_format_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()
            if sys.stdout.isatty()
            else "\t".join(row)
        )


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    # Escape control characters, which would break the table or be interpreted by the terminal.
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], "" if value is None else str(value)
    )


@contextmanager
def track_progress(title: str, total: int, initial: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yield `report_progress(completed, note)`, which updates a terminal's bar, or logs periodically."""
    # Bars in several threads would overwrite each other.
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False))
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total, completed=initial, note="")
            yield lambda completed, note: bar.update(task, completed=completed, note=note)
        return

    start_time = last_log_time = time.monotonic()

    def report_progress(completed: int, note: str) -> None:
        nonlocal last_log_time
        if time.monotonic() - last_log_time >= LOG_INTERVAL_SECONDS and completed > initial:
            last_log_time = time.monotonic()
            remaining = timedelta(
                seconds=round(
                    (last_log_time - start_time) * max(total - completed, 0) / (completed - initial)
                )
            )
            log.info("%s: %d/%d, %s left  %s", title, completed, total, remaining, note)

    yield report_progress

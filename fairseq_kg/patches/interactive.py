"""A fix to how fairseq-interactive reads its input."""

import sys
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from fairseq_kg.formats.lines import read_lines

_MODULE_NAME = "fairseq_cli.interactive"


def patch_interactive_reader() -> None:
    """Split lines at LF only. fairseq-interactive also splits a file at a lone CR, and keeps a BOM."""
    main = sys.modules["__main__"]
    is_main = getattr(main.__spec__, "name", None) == _MODULE_NAME
    # Importing the module here would configure logging for the whole process.
    if module := main if is_main else sys.modules.get(_MODULE_NAME):
        vars(module)["buffered_read"] = _read_batches


def _read_batches(source: str, batch_size: int) -> Iterator[list[str]]:
    lines = read_lines(sys.stdin.buffer if source == "-" else Path(source))
    return map(list, batched(map(str.strip, lines), batch_size, strict=False))

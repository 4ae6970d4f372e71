"""`TableFile`: a path with the options for reading it. Imports nothing heavy, since the CLI creates it."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from kge.errors import InputError

ABSENT_COLUMN = "-"


@dataclass(frozen=True, init=False)
class TableFile:
    """A path, and how to read the table in it. It is accepted wherever the path of a table is.

    Attributes:
        path: A file, or a directory whose splits share the options.
        columns: Header names or 1-based positions. For a graph they are the head, relation and tail, or
            the head and tail of an edge list. "-" marks an optional column as absent.
        header: Whether the table has a header row. By default a recognized header is used.
        encoding: The text encoding, such as "cp1252". A byte-order mark overrides it. The default is UTF-8.
    """

    path: Path
    columns: tuple[str | int, ...] | None
    header: bool | None
    encoding: str | None

    def __init__(
        self,
        path: str | PathLike[str],
        columns: Sequence[str | int] | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ):
        """If `path` is itself a `TableFile`, it supplies the options that are None."""
        if isinstance(path, TableFile):
            columns = path.columns if columns is None else columns
            header = path.header if header is None else header
            encoding = encoding or path.encoding
        if not isinstance(header, bool | None):
            raise InputError(f"`header` must be True, False or None, not {header!r}")
        if encoding is not None:
            try:
                "".encode(encoding)
            except LookupError, TypeError, ValueError:
                raise InputError(f"`encoding` {encoding!r} is unknown; use a name such as cp1252") from None
        object.__setattr__(self, "path", Path(path))
        object.__setattr__(self, "columns", _parse_columns(columns))
        object.__setattr__(self, "header", header)
        object.__setattr__(self, "encoding", encoding)

    def __fspath__(self) -> str:
        """`Path(table_file)` drops the options; `with_path` keeps them."""
        return fspath(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def with_path(self, path: str | PathLike[str]) -> TableFile:
        """Return the same options for another file, such as a split in this directory."""
        return TableFile(fspath(path), self.columns, self.header, self.encoding)

    def get_options(self) -> dict[str, Any]:
        """Return the options that are set, by name."""
        options = {"columns": self.columns, "header": self.header, "encoding": self.encoding}
        return {name: value for name, value in options.items() if value is not None}


def apply_table_options[T](
    source: T,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> T | TableFile:
    """Wrap `source` in a `TableFile` if it is a path and an option is set; otherwise return it unchanged."""
    if isinstance(source, str | PathLike) and (columns or header is not None or encoding is not None):
        return TableFile(source, columns or None, header, encoding)
    return source


def _parse_columns(columns: Sequence[str | int] | None) -> tuple[str | int, ...] | None:
    """Convert strings of digits to positions."""
    if columns is None:
        return None
    if not isinstance(columns, list | tuple) or not all(isinstance(column, str | int) for column in columns):
        raise InputError(f"`columns` must be a list of header names or positions, not {columns!r}")
    parsed = tuple(int(column) if str(column).isdecimal() else column for column in columns)
    if any(isinstance(column, int) and column < 1 for column in parsed):
        raise InputError("positions in `columns` start at 1")
    return parsed or None

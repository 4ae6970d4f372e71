"""The flags `--columns`, `--header` and `--encoding`, which both command lines share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from kge.utils.table_file import apply_table_options


@Parameter(name="*", group="Table options")
@dataclass(frozen=True, kw_only=True)
class TableFlags:
    """How to read the tables that a command is given.

    Attributes:
        columns: The columns of the main table, by header name or 1-based position. For a graph they are
            HEAD RELATION TAIL, or HEAD TAIL for an edge list. Without a graph they are the names table's
            ENTITY SOURCE TARGET, or SOURCE TARGET.
        header: Whether the main table has a header row. By default a recognized header is used.
        encoding: The encoding of every table that has no byte-order mark, such as cp1252. UTF-8 by default.
    """

    columns: tuple[str, ...] | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    encoding: str | None = None

    def wrap_path(self, path: Any) -> Any:
        """Return the main table's `path` as a `TableFile`, or unchanged if no flag is set."""
        return apply_table_options(path, self.columns, self.header, self.encoding)

    def wrap_groups(self, *groups: Iterable[Any]) -> list[tuple[Any, ...]]:
        """Wrap each group of paths. The first non-empty group is the main table; the rest get `encoding`."""
        flags, wrapped_groups = self, []
        for group in groups:
            wrapped_groups.append(paths := tuple(map(flags.wrap_path, group)))
            flags = TableFlags(encoding=self.encoding) if paths else flags
        return wrapped_groups


NO_TABLE_FLAGS = TableFlags()

"""Finds a table's header row, and maps its columns to those of a schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from statistics import mode

from kge.errors import InputError
from kge.utils.table_file import ABSENT_COLUMN, TableFile
from kge.utils.tables.cells import RawTable, create_row
from kge.utils.tables.schema import ColumnIndices, Row, TableSchema, normalize_header

_MAX_TITLE_ROWS = 20
_MAX_AMBIGUOUS_TITLE_ROWS = 4
_MAX_LISTED_COLUMNS = 12
_INDEX_HEADERS = ("", "Unnamed: 0")  # as pandas and R write them


@dataclass(frozen=True)
class Layout:
    """How to read the rows of a table.

    Attributes:
        indices: The index of each schema column that the table has.
        header: The header row, if there is one.
        first_line: Earlier lines are titles, comments or the header.
        width: A row with a non-empty cell past this many is invalid, unless `allows_extra_cells`.
        is_positional: The column order is assumed; neither a header nor the `columns` option gave it.
    """

    indices: ColumnIndices
    header: Row | None
    first_line: int
    width: int
    is_positional: bool = False
    allows_extra_cells: bool = False

    def describe_columns(self) -> str:
        """Return a summary such as "header on line 1; head=from, tail=to; ignored: weight"."""
        headers = self.header.cells if self.header else []
        labels = [headers[index] if index < len(headers) else "" for index in range(self.width)]
        used = (f"{name}={labels[index] or f'column {index + 1}'}" for name, index in self.indices.items())
        parts = [", ".join(used)]
        if not self.header:
            parts.insert(0, "no header" + f", from line {self.first_line}" * (self.first_line > 1))
        elif self.header.line:
            parts.insert(0, f"header on line {self.header.line}")
        last_index = max(self.header.width if self.header else self.width, *self.indices.values())
        unused = (index for index in range(last_index) if index not in self.indices.values())
        if ignored := [labels[index] or f"column {index + 1}" for index in unused]:
            parts.append(f"ignored: {format_headers(ignored)}")
        return "; ".join(parts)


def format_headers(headers: Sequence[str]) -> str:
    """Join `headers` into one line of bounded length."""
    shown = ", ".join(" ".join(header.split())[:40] for header in headers[:_MAX_LISTED_COLUMNS])
    return shown + (f" and {count} more" if (count := len(headers) - _MAX_LISTED_COLUMNS) > 0 else "")


def find_layout(table: RawTable, schema: TableSchema, options: TableFile) -> Layout:
    """Apply `options.columns` and `options.header`, and infer what they leave open from the sample."""
    rows = table.sample
    if table.field_names is not None:
        rows = [create_row(0, table.field_names), *rows]
    max_width = max((len(row.cells) for row in rows), default=0)
    for position in options.columns or ():
        if isinstance(position, int) and position > max_width > 0:
            raise InputError(f"`columns` has position {position}, but there are {max_width} columns", options)
    match = find_header(rows, schema, options)
    if match:
        header, indices = match
        rows = [row for row in rows if row.line > header.line]
        # R writes no header cell for its row names.
        if (
            header.line
            and _has_index_column(rows)
            and all(len(row.cells) == len(header.cells) + 1 for row in rows)
        ):
            header = Row(header.line, ["", *header.cells])
            indices = _match_header(header, rows, schema, options) or indices
        return _create_layout(schema, indices, header, header.line + 1, len(header.cells))
    rows = _drop_leading_comments(rows)
    first_line = rows[0].line if rows else 1
    unknown_header = None
    is_indexed = bool(rows) and rows[0].get_cell(0) in _INDEX_HEADERS and _has_index_column(rows[1:])
    if rows and (options.header or not first_line or (is_indexed and options.header is None)):
        # A title has fewer cells than the header.
        typical_width = mode(row.width for row in rows)
        unknown_header = next(row for row in rows if row.width >= typical_width or not row.line)
        first_line = unknown_header.line + 1
        rows = [row for row in rows if row.line >= first_line]
    if options.columns:
        width = len(unknown_header.cells) if unknown_header else mode([len(row.cells) for row in rows] or [0])
        indices = _select_columns(unknown_header or (rows[0] if rows else Row(1, [])), schema, options)
        if schema.allows_trailing_comments and not table.is_csv:
            layout = _create_layout(schema, indices, unknown_header, first_line, max_width)
            return replace(layout, allows_extra_cells=True)
        return _create_layout(schema, indices, unknown_header, first_line, width)
    width = max([row.width for row in rows] + [unknown_header.width if unknown_header else 0])
    offset = int(is_indexed and unknown_header is not None)
    while width - offset > len(schema.names) and not any(row.get_cell(offset) for row in rows):
        offset += 1  # the table does not start in the first column of its sheet
    names = schema.get_positional_names(width - offset)
    if unknown_header and unknown_header.width:
        header_width = unknown_header.width - offset
        names = schema.get_positional_names(header_width)[:header_width]
        _check_unknown_header(unknown_header.cells[offset : unknown_header.width], names, schema, options)
    indices = {name: offset + index for index, name in enumerate(names)}
    return Layout(indices, unknown_header, first_line, offset + len(names), is_positional=True)


def find_header(rows: list[Row], schema: TableSchema, options: TableFile) -> tuple[Row, ColumnIndices] | None:
    """Return the first row that is a header, with its column indices. Only titles may precede it."""
    if options.header is False:
        return None
    is_requested = options.header or any(map(_is_header_name, options.columns or ()))
    title_cell_counts: list[int] = []  # of the rows so far, except comments
    for index, row in enumerate(rows[:1] if rows and rows[0].line == 0 else rows):
        if len(title_cell_counts) > _MAX_TITLE_ROWS:
            break
        cell_count = sum(map(bool, row.cells))
        follows_data = not is_requested and max(title_cell_counts, default=-1) >= cell_count
        if not row.get_cell(0).startswith("#"):
            title_cell_counts.append(cell_count)
        if follows_data and len(title_cell_counts) > _MAX_AMBIGUOUS_TITLE_ROWS + 1:
            continue
        try:
            indices = _match_header(row, rows[index + 1 :], schema, options)
        except InputError as error:
            raise InputError(str(error), options, row.line or None) from None
        if indices and follows_data:
            message = (
                "this looks like the header, but the lines above it look like rows; "
                "pass `header=True` to skip them, or `header=False` to read every line as a row"
            )
            raise InputError(message, options, row.line)
        if indices:
            return row, indices
    return None


def _is_header_name(column: str | int) -> bool:
    return isinstance(column, str) and column != ABSENT_COLUMN


def _match_header(row: Row, rows: list[Row], schema: TableSchema, options: TableFile) -> ColumnIndices | None:
    if not options.columns:
        return schema.match_header(row, rows)
    if names := list(filter(_is_header_name, options.columns)):
        is_header = all(_find_column(row, str(name)) is not None for name in names)
    else:
        try:
            is_header = schema.match_header(row, rows) is not None
        except InputError:  # it is a header, and `columns` resolves its ambiguity
            is_header = True
    return _select_columns(row, schema, options) if is_header else None


def _find_column(header: Row, name: str) -> int | None:
    if name in header.cells:
        return header.cells.index(name)
    word = normalize_header(name)
    matches = (index for index, cell in enumerate(header.cells) if cell and normalize_header(cell) == word)
    return next(matches, None)


def _select_columns(header: Row, schema: TableSchema, options: TableFile) -> ColumnIndices:
    """Resolve `options.columns` against `header`."""
    columns, indices = options.columns or (), {}
    for name, column in zip(schema.get_selected_names(len(columns)), columns, strict=True):
        if isinstance(column, int):
            indices[name] = column - 1
        elif column != ABSENT_COLUMN:
            if options.header is False:
                raise InputError(f"with `header=False`, `columns` takes positions, not the name {column!r}")
            if (index := _find_column(header, column)) is None:
                message = f"`columns` names {column!r}, but the first row is: {format_headers(header.cells)}"
                raise InputError(message, options)
            indices[name] = index
    if missing := [name for name in schema.get_required_names(indices, None) if name not in indices]:
        raise InputError(f"`columns` must give the {missing[0]} column")
    if len(set(indices.values())) < len(indices):
        raise InputError("`columns` gives one column twice")
    return indices


def _create_layout(
    schema: TableSchema, indices: ColumnIndices, header: Row | None, first_line: int, width: int
) -> Layout:
    ordered_indices = {name: indices[name] for name in schema.names if name in indices}
    return Layout(ordered_indices, header, first_line, max(width, max(indices.values()) + 1))


def _check_unknown_header(headers: list[str], names: list[str], schema: TableSchema, file: TableFile) -> None:
    """Columns under unknown headers are taken in order, unless their count or a known word contradicts it."""
    is_misordered = any(
        schema.identify_column(header) not in (None, name)
        for header, name in zip(headers, names, strict=False)
    )
    if is_misordered or not schema.min_width <= len(headers) <= len(schema.names):
        message = (
            f"the columns are {format_headers(headers)}; "
            f"name them {', '.join(schema.names)}, or select those with `columns`"
        )
        raise InputError(message, file)


def _drop_leading_comments(rows: list[Row]) -> list[Row]:
    """A row such as `#1 Hit<TAB>by<TAB>Ann` is data, since it has as many cells as the others."""
    widths = [row.width for row in rows if not row.get_cell(0).startswith(("#", "%"))]
    if not widths or not rows[0].line:
        return rows
    typical_width = mode(widths)
    return list(
        dropwhile(lambda row: row.get_cell(0).startswith(("#", "%")) and row.width != typical_width, rows)
    )


def _has_index_column(rows: list[Row]) -> bool:
    cells = [row.get_cell(0) for row in rows]
    return bool(cells) and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)

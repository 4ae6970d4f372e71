"""Selection of the columns of a table to translate."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from fairseq_kg.formats.documents.base import DocumentOptions
from kge.errors import InputError

MAX_HEADER_ROWS = 20  # the header may follow titles and blank rows
_MAX_LISTED_COLUMNS = 50

type RowTexts = Mapping[int, str]  # by 0-based column index


class ColumnSelection(NamedTuple):
    first_row_index: int  # of the rows to translate
    column_indices: frozenset[int]


def select_columns(rows: Sequence[RowTexts], options: DocumentOptions) -> ColumnSelection | None:
    """Find `options.columns` in the first `rows` of a table, or return None."""
    has_names = not all(map(str.isdecimal, options.columns))
    if not options.columns or (has_names and not options.has_header):
        return None
    for row_index in range(len(rows)) if has_names else [_find_header_index(rows)]:
        header = rows[row_index] if options.has_header and rows else {}
        width = max((index + 1 for row in rows for index in row), default=0)
        matches = [_find_column(column, header, width) for column in options.columns]
        if all(matches):
            return ColumnSelection(row_index + 1 if options.has_header else 0, frozenset().union(*matches))
    return None


def _find_column(column: str, header: RowTexts, width: int) -> list[int]:
    """An exact name takes precedence over one in another case, and both over a position."""
    return (
        [index for index, name in header.items() if name == column]
        or [index for index, name in header.items() if _normalize_name(name) == _normalize_name(column)]
        or ([int(column) - 1] if column.isdecimal() and 1 <= int(column) <= width else [])
    )


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _find_header_index(rows: Sequence[RowTexts]) -> int:
    """Return the first row with two non-empty cells, or with one if the table has only one column."""
    counts = [min(2, sum(bool(text.strip()) for text in row.values())) for row in rows]
    return counts.index(max(counts)) if counts else 0


def create_column_error(rows: Sequence[RowTexts], options: DocumentOptions) -> InputError:
    """Return the error for a failed `select_columns`, which lists the table's columns."""
    if not any(text.strip() for row in rows for text in row.values()):
        return InputError("the table is empty", options.path)
    header = rows[_find_header_index(rows)]
    names = [f"{index + 1} {name[:40]!r}" for index, name in header.items() if name.strip()]
    cause = "choose the columns to translate"
    if options.columns:
        missing = [column for column in options.columns if not _find_column(column, header, max(header) + 1)]
        cause = f"there is no column {', '.join(map(repr, missing or options.columns))}; choose columns"
    listing = ", ".join(names[:_MAX_LISTED_COLUMNS])
    return InputError(f"{cause} with `input_columns`, by name or position: {listing}", options.path)


def format_cell_location(row_number: int, column_index: int) -> str:
    """Return "cell B7" for row 7 and index 1."""
    letters, column_number = "", column_index + 1
    while column_number:
        column_number, remainder = divmod(column_number - 1, 26)
        letters = chr(ord("A") + remainder) + letters
    return f"cell {letters}{row_number}"


def parse_column_letters(letters: str) -> int:
    """Return the index 0 for "A" and 26 for "AA"."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1

"""`TableSchema`: the columns that a caller expects, and the rules for recognizing them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kge.errors import InputError

Columns = Sequence[Sequence[str]]
ColumnIndices = dict[str, int]

# Neo4j writes `personId:ID(Person)`, and both Neo4j and Gremlin write `age:int` or `tags:String[]`.
_ROLE_SUFFIX = re.compile(r".*:(ID|START_ID|END_ID|TYPE|LABEL|IGNORE)(\(.*\))?(\{.*\})?")
_TYPE_SUFFIX = re.compile(
    r"(?<=.):(string|char|byte|short|int|long|float|double|bool(ean)?|date(time)?)(\(\w+\))?(\[\])?$", re.I
)


class Row(NamedTuple):
    """A non-blank row of stripped cells. `line` is 0 for field names, such as those of a data frame."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, excluding trailing empty ones."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1]), 0)

    def get_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def normalize_header(header: str) -> str:
    """Remove case, punctuation, sigils and type suffixes: "startid" for "person:START_ID(Person)"."""
    if role := _ROLE_SUFFIX.fullmatch(header):
        header = role[1]
    return re.sub(r"[\W_]", "", _TYPE_SUFFIX.sub("", header)).casefold()


class TableSchema:
    """Recognizes columns by their header words. Subclasses add the rules of one kind of table.

    Args:
        columns: The accepted headers of each column, best first; the first is its name in the result. A
            table without a header row has the columns in this order.
        required_count: The number of leading columns that must be present and non-empty (default: all).
        skip_if_empty: Required columns in which an empty cell skips the row instead of being an error.
    """

    allows_space_separator = False
    allows_trailing_comments = False  # rows may have any number of cells after those that `columns` selects
    max_incomplete_fraction = 0.0  # of the rows; up to this many may have an empty required cell
    keeps_incomplete_rows = False  # an empty or missing required cell becomes "", for the caller to report
    is_verbatim = False  # cells are sentences: they are not normalized, and only LF ends a TSV line

    def __init__(
        self, columns: Columns, required_count: int | None = None, skip_if_empty: Collection[str] = ()
    ):
        self.names = [column[0] for column in columns]
        self.required_count = len(columns) if required_count is None else required_count
        self.skip_if_empty = skip_if_empty
        self._words = {column[0]: list(map(normalize_header, column)) for column in columns}
        self._exact_words = {word.casefold(): column[0] for column in reversed(columns) for word in column}

    @property
    def min_width(self) -> int:
        return self.required_count

    def identify_column(self, header: str) -> str | None:
        """Return the column that `header` denotes. An exact match wins: ":LABEL" can differ from "label"."""
        word = normalize_header(header)
        matches = (name for name, words in self._words.items() if word in words)
        return self._exact_words.get(header.casefold()) or next(matches, None)

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        """Return the index of each column if `header`, which the sample `rows` follow, is a header row."""
        matches = sorted(
            (self._words[name].index(normalize_header(cell)), index, name)
            for index, cell in enumerate(header.cells)
            if cell and (name := self.identify_column(cell))
        )
        indices = {name: index for _, index, name in reversed(matches)}
        # One known word among others is as likely to be data, as in the label row `entity<TAB>thing`.
        min_count = 1 if header.line == 0 else min(2, len(self.names), sum(map(bool, header.cells)))
        has_required = all(name in indices for name in self.names[: self.required_count])
        return indices if has_required and len(indices) >= min_count else None

    def get_positional_names(self, width: int) -> list[str]:
        """Return the columns, in order, of a table without a known header whose widest row has `width`."""
        return self.names

    def get_selected_names(self, count: int) -> list[str]:
        """Return the columns that `count` values of the `columns` option select, in order."""
        if not self.min_width <= count <= len(self.names):
            raise InputError(f"`columns` takes the {', '.join(self.names)} columns, but has {count} values")
        return self.names[:count]

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        """Return the columns that must be present and non-empty in a table that has `indices`."""
        return self.names[: self.required_count]

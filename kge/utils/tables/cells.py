"""`RawTable`, the output of every format reader, and the operations on batches of its cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from typing import Any

import polars as pl

from kge.utils.tables.schema import Row
from kge.utils.text import NO_BREAK_SPACES, STRIPPED_CHARACTERS

# `Iterable` covers rows of cells and pandas data frames, and `PathLike` covers `TableFile`.
TableSource = str | PathLike[str] | pl.DataFrame | pl.LazyFrame | Iterable[Any]
HeaderTest = Callable[[list[Row]], bool]  # whether a sample of rows contains a header

BATCH_ROWS, BATCH_CHARACTERS = 100_000, 1 << 22
CELL_DELIMITER = "\0"  # no cell contains it
_CELL_OVERHEAD = 8  # in characters; an empty cell also takes memory
_ASCII_SPACES = "".join(filter(str.isascii, STRIPPED_CHARACTERS))
_SAMPLE_ROW_COUNT, _MAX_SAMPLE_BATCHES = 1000, 2
# Normalization is slow, and text without code points above U+02FF is already in NFC.
_NEEDS_NORMALIZATION = rf"[{NO_BREAK_SPACES}\u0300-\U0010ffff]"


@dataclass
class RawTable:
    """Rows of cells, before a header is identified.

    Attributes:
        description: The format, for the log.
        batches: Frames with the columns "line" and "cells" (a list of strings).
        field_names: The column names, if the format stores them apart from the rows.
        invalid_types: The type of each column, by index, whose values are neither text nor integers.
        is_csv: The separator is punctuation, so an extra cell may be the rest of an unquoted one.
        sample: The first non-blank rows.
    """

    description: str
    batches: Iterator[pl.DataFrame]
    field_names: list[str] | None = None
    invalid_types: dict[int, str] = field(default_factory=dict)
    is_csv: bool = False
    sample: list[Row] = field(init=False)

    def __post_init__(self) -> None:
        rows, self.batches = peek_rows(self.batches, pl.col("cells").list.join(""), _SAMPLE_ROW_COUNT)
        self.sample = [create_row(line, cells) for line, cells in rows]


def create_row(line: int, cells: Sequence[str | None]) -> Row:
    return Row(line, [cell.strip(STRIPPED_CHARACTERS) if cell else "" for cell in cells])


def is_blank(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(STRIPPED_CHARACTERS) == ""


def peek_rows(
    batches: Iterator[pl.DataFrame], text: pl.Expr, row_count: int
) -> tuple[list[tuple[Any, ...]], Iterator[pl.DataFrame]]:
    """Return up to `row_count` rows whose `text` is not blank, and `batches` from the first such row's."""
    rows: list[tuple[Any, ...]] = []
    consumed: list[pl.DataFrame] = []
    for batch in batches:
        for candidates in (batch.head(row_count), batch.slice(row_count)):
            if len(rows) < row_count:  # the first slice usually suffices
                rows += candidates.filter(~is_blank(text)).head(row_count - len(rows)).rows()
        consumed += [batch] if rows else []
        if len(rows) == row_count or len(consumed) == _MAX_SAMPLE_BATCHES:
            break
    return rows, chain(iter(consumed), batches)


def batch_rows(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[pl.DataFrame]:
    """Convert (line, cells) to `RawTable` batches, which are bounded in both rows and characters."""
    rows = iter(rows)
    while True:
        lines, texts, size = [], [], 0
        for line, cells in rows:
            lines.append(line)
            texts.append(text := CELL_DELIMITER.join(cells))  # polars ingests strings faster than lists
            size += len(text) + _CELL_OVERHEAD * len(cells)
            if size >= BATCH_CHARACTERS or len(lines) >= BATCH_ROWS:
                break
        if not lines:
            return
        yield pl.DataFrame({"line": lines, "cells": pl.Series(texts).str.split(CELL_DELIMITER)})


def normalize_cells(cells: pl.Series) -> pl.Series:
    """Apply `normalize_name` to a column. Empty cells become null."""
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    cells = cells.str.strip_chars(_ASCII_SPACES if is_ascii else STRIPPED_CHARACTERS)  # fewer is faster
    byte_counts = cells.str.len_bytes()
    if not is_ascii and len(indices := cells.str.contains(_NEEDS_NORMALIZATION).arg_true()):
        cells.scatter(
            indices, cells.gather(indices).str.normalize("NFC").str.replace_all(f"[{NO_BREAK_SPACES}]", " ")
        )
    return cells.scatter((byte_counts == 0).arg_true(), None) if byte_counts.min() == 0 else cells

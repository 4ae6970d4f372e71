"""Rows of triples from lists, tables and data frames. A list does not cause an import of polars."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

from kge.errors import InputError

type Pattern = Sequence[str | None]  # head, relation, tail
type Rows = Iterable[Pattern] | str | PathLike[str]  # tuples, a data frame, or the path of a table

TRIPLE_FIELDS = ("head", "relation", "tail")
WILDCARD = "?"


def is_frame(value: object) -> bool:
    """Whether `value` is a pandas or polars data frame."""
    return _is_pandas_frame(value) or hasattr(type(value), "collect_schema")


def validate_triple(row: Any) -> Pattern:
    if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 3:
        raise InputError(f"expected (head, relation, tail) but found {row!r}")
    return row


def parse_wildcards(row: Pattern) -> Pattern:
    """Replace each "?" in `row` with None."""
    return tuple(None if name == WILDCARD else name for name in row)


def read_rows(
    source: Rows, wildcards: bool, keep_incomplete: bool = False
) -> tuple[list[Pattern], Sequence[int]]:
    """Return the rows of `source` and their line numbers.

    With `wildcards`, a table's "?" becomes None. With `keep_incomplete`, an empty cell is "", not an error.
    """
    is_path = isinstance(source, str | PathLike)
    if not is_path and not is_frame(source):
        rows = list(map(validate_triple, source))  # type: ignore[arg-type]
        return rows, range(1, len(rows) + 1)
    from kge.datasets.edge_table import read_triple_rows

    table = read_triple_rows(source if is_path else _fill_nulls(source), keep_incomplete)
    rows = list(table.select(TRIPLE_FIELDS).rows())
    return list(map(parse_wildcards, rows)) if wildcards else rows, table["line"].to_list()


def build_frame(records: list[dict[str, Any]], columns: Sequence[str], source: object) -> Any:
    """Return `columns` of `records` as a pandas data frame if `source` is one, and otherwise a polars one."""
    data = {name: [record.get(name) for record in records] for name in columns}
    if _is_pandas_frame(source):
        import pandas as pd

        return pd.DataFrame(data).astype({name: float for name in ("score", "probability") if name in data})
    import polars as pl

    types = {"score": pl.Float64, "probability": pl.Float64, "known": pl.Boolean}
    return pl.DataFrame(data, {name: types.get(name, pl.String) for name in columns})


def _is_pandas_frame(value: object) -> bool:
    return hasattr(type(value), "itertuples")


def _fill_nulls(frame: Any) -> Any:
    """Replace missing cells with "?", so that the table reader neither skips nor rejects their rows."""
    if _is_pandas_frame(frame):
        return frame.astype(object).where(frame.notna(), WILDCARD)
    import polars as pl
    import polars.selectors as cs

    names = cs.string(include_categorical=True) | cs.integer() | cs.enum() | cs.by_dtype(pl.Null)
    return frame.with_columns(names.cast(pl.String).fill_null(WILDCARD))

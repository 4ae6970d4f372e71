"""Readers for tables with separate cells: data frames, tuples, Parquet and JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import polars as pl

from kge.errors import InputError
from kge.utils.files import get_format_suffix, open_input
from kge.utils.table_file import TableFile
from kge.utils.tables import cells as cell_batches
from kge.utils.tables.cells import CELL_DELIMITER, RawTable, batch_rows
from kge.utils.tables.lines import iter_line_batches
from kge.utils.text import STRIPPED_CHARACTERS

_MAX_JSON_KEYS, _MAX_JSON_DEPTH = 1000, 100
# Numbers stay as written, since they are names.
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def read_frame(frame: pl.DataFrame, description: str = "data frame") -> RawTable:
    """Wrap a polars data frame. A column's type is an error only if the column is used."""
    invalid_types = {
        index: str(dtype)
        for index, dtype in enumerate(frame.dtypes)
        if dtype.is_float() or not _is_castable(dtype)
    }
    return RawTable(description, iter_frame_batches(frame), frame.columns, invalid_types)


def read_pandas_frame(frame: Any) -> RawTable:
    """Wrap a pandas data frame. `pl.from_pandas` would require pyarrow."""
    columns, invalid_types = [], {}
    for index, (_, series) in enumerate(frame.items()):
        values = series.astype(object).where(series.notna(), None).tolist()
        if types := {kind for kind in set(map(type, values)) if not issubclass(kind, str | None | Integral)}:
            invalid_types[index] = min(kind.__name__ for kind in types)
        texts = [None if value is None else str(value) for value in values]
        columns.append(pl.Series(str(index), texts, pl.String))
    batches = iter_frame_batches(pl.DataFrame(columns))
    return RawTable("data frame", batches, list(map(str, frame.columns)), invalid_types)


def read_tuples(source: Any, names: Sequence[str], source_name: str) -> RawTable:
    """Wrap an iterable of rows of strings, integers and None."""
    if not isinstance(source, Iterable):
        raise InputError(f"expected a path, a data frame or a list of tuples, not {source!r}", source_name)

    def convert_row(line: int, row: Any) -> tuple[int, list[str]]:
        is_row = isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping | Set)
        cells = list(row) if is_row else []
        texts = ["" if cell is None else str(cell) for cell in cells]
        is_valid = cells and all(isinstance(cell, str | None | Integral) for cell in cells)
        if not is_valid or CELL_DELIMITER in "".join(texts):
            message = f"expected ({', '.join(names)}) as strings or integers but found {row!r}"
            raise InputError(message, source_name, line)
        return line, texts

    return RawTable("list", batch_rows(convert_row(line, row) for line, row in enumerate(source, 1)))


def read_parquet(file: TableFile) -> RawTable:
    with open_input(file, binary=True) as stream:
        try:
            # pandas stores its row index as a column.
            frame = pl.read_parquet(stream.read()).drop("__index_level_0__", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"the file is corrupt or is not Parquet ({error})", file) from None
    return read_frame(frame, "Parquet")


def read_json_table(file: TableFile) -> RawTable:
    """Read JSON Lines or a JSON array. The keys of a nested object are joined by ".", as in "start.id"."""
    array = _read_json_array(file) if get_format_suffix(file) == ".json" else None

    def iter_records() -> Iterator[tuple[int, dict[str, Any] | list[Any]]]:
        for line, record in _iter_json_lines(file) if array is None else enumerate(array, 1):
            if not isinstance(record, dict | list):
                raise InputError("expected one complete JSON object or array for each row", file, line)
            yield line, dict(_flatten_object(record)) if isinstance(record, dict) else record

    keys: dict[str, None] = {}
    list_keys: set[str] = set()
    for line, record in iter_records():  # a first pass, since any record may add a key
        if isinstance(record, dict):
            keys |= dict.fromkeys(record)
            list_keys.update(key for key, value in record.items() if isinstance(value, list))
            if len(keys) > _MAX_JSON_KEYS:
                raise InputError(f"the records have more than {_MAX_JSON_KEYS:,} different keys", file, line)

    def convert_record(line: int, record: dict[str, Any] | list[Any]) -> tuple[int, list[str]]:
        values = list(map(record.get, keys)) if isinstance(record, dict) else record
        if isinstance(record, list) and (keys or any(isinstance(value, list | dict) for value in values)):
            raise InputError("expected only objects, or only arrays of strings and numbers", file, line)
        texts = [
            value if isinstance(value, str) else "" if value is None else json.dumps(value)
            for value in values
        ]
        if CELL_DELIMITER in (text := "".join(texts)) or text != text.encode(errors="replace").decode():
            raise InputError("a string contains NUL or an unpaired surrogate", file, line)
        return line, texts

    batches = batch_rows(convert_record(line, record) for line, record in iter_records())
    invalid_types = {index: "array" for index, key in enumerate(keys) if key in list_keys}
    return RawTable("JSON Lines" if array is None else "JSON", batches, list(keys) or None, invalid_types)


def _read_json_array(file: TableFile) -> list[Any] | None:
    """Return None if `file` has several JSON values, and is therefore JSON Lines."""
    with open_input(file) as stream:
        text = stream.read()
    try:
        document, end = _JSON_DECODER.raw_decode(text, len(text) - len(text.lstrip()))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not valid JSON ({error})", file) from None
    if text[end:].strip():
        return None
    if not isinstance(document, list):
        raise InputError("expected a JSON array with one object or array for each row", file)
    return document


def _iter_json_lines(file: TableFile) -> Iterator[tuple[int, Any]]:
    """Yield (line, value). The value of an invalid line is None."""
    for batch in iter_line_batches(file):
        for line, text in batch.iter_rows():
            if text := text.strip(STRIPPED_CHARACTERS):
                try:
                    yield line, _JSON_DECODER.decode(text)
                except ValueError, RecursionError:
                    yield line, None


def _flatten_object(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif depth < _MAX_JSON_DEPTH:
            yield from _flatten_object(value, f"{prefix}{key}.", depth + 1)


def _is_castable(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)


def iter_frame_batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Convert `frame` to `RawTable` batches."""
    columns = [
        pl.nth(index).cast(pl.String) if _is_castable(dtype) else pl.repeat("?", pl.len())
        for index, dtype in enumerate(frame.dtypes)
    ]
    batch_size = max(1, min(cell_batches.BATCH_ROWS, cell_batches.BATCH_CHARACTERS // max(1, frame.width)))
    for start in range(0, frame.height if columns else 0, batch_size):
        batch = frame.slice(start, batch_size).select(cells=pl.concat_list(columns))
        yield batch.with_row_index("line", start + 1)

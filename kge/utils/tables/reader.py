"""Streams the validated rows of a table, and logs how it was read."""

import logging
from collections.abc import Collection, Iterator
from os import PathLike
from statistics import mode

import polars as pl

from kge.errors import InputError
from kge.utils.files import get_format_suffix
from kge.utils.table_file import TableFile
from kge.utils.tables import structured
from kge.utils.tables.cells import RawTable, TableSource, is_blank, normalize_cells
from kge.utils.tables.delimited import read_delimited
from kge.utils.tables.layout import find_header, find_layout
from kge.utils.tables.schema import Columns, Row, TableSchema
from kge.utils.tables.workbook import read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".tsv", ".csv", ".parquet", *_WORKBOOK_SUFFIXES, *_JSON_SUFFIXES)
_UNSUPPORTED_FORMAT_HINTS = {
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "extract it"),
    **dict.fromkeys((".rdf", ".owl", ".jsonld", ".nq", ".trig", ".n3", ".xml"), "convert it to TSV or CSV"),
    **dict.fromkeys((".xlsb", ".numbers"), "save it as .xlsx or CSV"),
}
_IS_BLANK = is_blank(pl.col("cells").list.join(""))
_IS_COMMENT = pl.col("cells").list.first().str.contains(r"^#(\s|$)").fill_null(False)

logger = logging.getLogger(__name__)


def read_table(
    source: TableSource,
    columns: Columns,
    required_count: int | None = None,
    source_name: str = "rows",
    skip_if_empty: Collection[str] = (),
) -> pl.DataFrame:
    """Read a table into one string column for each of `columns`, plus the integer column "line".

    Args:
        source: A path, a `TableFile`, a polars or pandas data frame, or an iterable of tuples.
        columns: The accepted headers of each column, best first; the first is its name in the result. A
            table without a header row must have the columns in this order.
        required_count: The number of leading columns that must be non-empty (default: all).
        source_name: Identifies an in-memory `source` in error messages.
        skip_if_empty: Required columns in which an empty cell skips the row instead of being an error.
    """
    table = Table(source, TableSchema(columns, required_count, skip_if_empty), source_name)
    return pl.concat(table.iter_batches())


class Table:
    """An open table whose columns have been matched to `schema`. Its rows can be read once.

    Attributes:
        file: The path and options. For an in-memory table the path is `source_name`.
        is_list: The source is an iterable of tuples, and neither a file nor a data frame.
        layout: The header and the column indices.
        skipped_count: The number of incomplete rows and comments skipped so far.
    """

    def __init__(self, source: TableSource, schema: TableSchema, source_name: str | TableFile = "rows"):
        """For an in-memory `source`, a `TableFile` as `source_name` supplies `columns` and `header`."""
        self.schema = schema
        self.is_file = isinstance(source, str | PathLike)
        self.is_list = not self.is_file and not isinstance(source, pl.DataFrame | pl.LazyFrame)
        self.is_list &= not hasattr(source, "itertuples")
        self.file = TableFile(source if isinstance(source, str | PathLike) else source_name)
        self._raw = self._read_file() if self.is_file else self._read_object(source)
        self.layout = layout = find_layout(self._raw, schema, self.file)
        self._required_names = schema.get_required_names(layout.indices, layout.header)
        self.skipped_count = self._first_skipped_line = 0
        self._incomplete_row_error: InputError | None = None
        for index in layout.indices.values():
            if layout.header and (dtype := self._raw.invalid_types.get(index)):
                message = f"column {layout.header.cells[index]!r} holds {dtype} values"
                raise InputError(f"{message}; convert it to text or integers", self.file)

    def iter_batches(self) -> Iterator[pl.DataFrame]:
        """Yield frames with every column of the schema, null where absent or empty, and "line"."""
        names, row_count = self.schema.names, 0
        yield pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {"line": pl.Int64})
        for batch in self._raw.batches:
            if len(batch) and batch["line"][0] < self.layout.first_line:
                batch = batch.filter(pl.col("line") >= self.layout.first_line)
            rows = self._drop_repeated_headers(self._validate_rows(self._extract_columns(batch)))
            row_count += len(rows)
            columns = (name if name in rows else pl.lit(None, pl.String).alias(name) for name in names)
            yield rows.select(*columns, pl.col("line").cast(pl.Int64))
        max_skipped_count = self.schema.max_incomplete_fraction * (row_count + self.skipped_count)
        if self._incomplete_row_error and self.skipped_count > max_skipped_count:
            raise self._incomplete_row_error
        self._log_summary(row_count)

    def _read_file(self) -> RawTable:
        def has_header(rows: list[Row]) -> bool:
            return find_header(rows, self.schema, self.file) is not None

        suffix = get_format_suffix(self.file)
        if hint := _UNSUPPORTED_FORMAT_HINTS.get(suffix):
            raise InputError(f"{suffix} files are not supported as tables; {hint}", self.file)
        if suffix == ".parquet":
            return structured.read_parquet(self.file)
        if suffix in _WORKBOOK_SUFFIXES:
            return read_workbook(self.file, has_header)
        if suffix in _JSON_SUFFIXES:
            return structured.read_json_table(self.file)
        return read_delimited(self.file, self.schema, has_header)

    def _read_object(self, source: TableSource) -> RawTable:
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return structured.read_frame(source.lazy().collect())
        if hasattr(source, "itertuples"):
            return structured.read_pandas_frame(source)
        return structured.read_tuples(source, self.schema.names, str(self.file))

    def _extract_columns(self, batch: pl.DataFrame) -> pl.DataFrame:
        def extract_column(index: int) -> pl.Series | pl.Expr:
            column = batch["cells"].list.get(index, null_on_oob=True)
            if self.schema.is_verbatim:
                return pl.when(~is_blank(pl.lit(column))).then(column)
            return normalize_cells(column)

        return batch.with_columns(
            **{name: extract_column(index) for name, index in self.layout.indices.items()}
        )

    def _validate_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop blank rows, comments and skippable rows. Raise `InputError` for the first invalid row."""
        if self.schema.keeps_incomplete_rows:
            filler = pl.when(~_IS_BLANK & ~_IS_COMMENT).then(pl.lit(""))
            rows = rows.with_columns(pl.col(self._required_names).fill_null(filler))
        cells, width = pl.col("cells"), self.layout.width
        has_long_rows = not self.layout.allows_extra_cells and (rows["cells"].list.len() > width).any()
        if not has_long_rows and not any(rows[name].has_nulls() for name in self._required_names):
            return rows
        is_too_wide = ~is_blank(cells.list.slice(width).list.join("")) if has_long_rows else pl.lit(False)
        is_irregular = pl.any_horizontal(pl.col(self._required_names).is_null()) | is_too_wide
        irregular_rows = rows.filter(is_irregular).filter(~_IS_BLANK)
        mandatory_names = [name for name in self._required_names if name not in self.schema.skip_if_empty]
        is_incomplete = pl.any_horizontal(False, *(pl.col(name).is_null() for name in mandatory_names))
        is_malformed = is_too_wide
        if self.layout.header:  # a row may use only the ignored columns
            is_incomplete &= pl.any_horizontal(pl.col(*self.layout.indices).is_not_null())
        else:  # without a header, a missing separator is more likely than an empty cell
            is_malformed |= cells.list.len() < self._get_min_width()
        is_invalid = is_malformed if self.schema.max_incomplete_fraction else is_malformed | is_incomplete
        if len(invalid_rows := irregular_rows.filter(is_invalid & ~_IS_COMMENT)):
            raise self._create_row_error(invalid_rows.row(0, named=True), mandatory_names)
        if not self._incomplete_row_error and len(
            incomplete_rows := irregular_rows.filter(is_incomplete & ~_IS_COMMENT)
        ):
            first_row = incomplete_rows.row(0, named=True)
            self._incomplete_row_error = self._create_row_error(first_row, mandatory_names)
        if len(irregular_rows):
            self._first_skipped_line = self._first_skipped_line or irregular_rows["line"][0]
            self.skipped_count += len(irregular_rows)
        return rows.filter(~is_irregular)

    def _get_min_width(self) -> int:
        return max(self.layout.indices[name] for name in self._required_names) + 1

    def _create_row_error(self, row: dict, mandatory_names: list[str]) -> InputError:
        cells = [(cell or "").strip() for cell in row["cells"]]
        min_width, max_width, width = self._get_min_width(), self.layout.width, Row(0, cells).width
        if width > max_width and self.layout.is_positional:
            hint = "add a header row or select the columns with `columns`"
            hint += ", and quote a cell that contains the separator" * self.is_file
        elif width > max_width:
            hint = "quote a cell that contains the separator" if self.is_file else "remove the extra cells"
        elif self.is_file and mode([len(row.cells) for row in self._raw.sample] or [0]) == 1 == len(cells):
            hint = "most lines have no tab, comma or semicolon; save the file with one of these as separator"
        elif len(cells) < min_width:
            hint = "fill every cell"
            if self.is_file:
                hint += f" (the file is {self._raw.description}), and start a title or comment with '# '"
        else:
            name = next(name for name in mandatory_names if row[name] is None)
            return InputError(f"the {name} is empty; fill it in, or remove the row", self.file, row["line"])
        count = str(max_width) if min_width == max_width else f"{min_width} to {max_width}"
        message = f"expected {count} columns ({', '.join(self.layout.indices)}) but found {width}; {hint}"
        return InputError(message, self.file, row["line"])

    def _drop_repeated_headers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Concatenated files repeat the header."""
        header = self.layout.header
        if not header or not header.line:
            return rows
        matches = (
            pl.col(name).str.strip_prefix("\ufeff").eq_missing(header.get_cell(index))
            for name, index in self.layout.indices.items()
        )
        return rows.filter(~pl.all_horizontal(matches))

    def _log_summary(self, row_count: int) -> None:
        message = (
            f"{self.file}: {row_count:,} row(s), {self._raw.description}; {self.layout.describe_columns()}"
        )
        level = (
            logging.INFO if self.is_file or self.layout.width > len(self.layout.indices) else logging.DEBUG
        )
        if self.skipped_count:
            level = logging.WARNING
            message += (
                f"; skipped {self.skipped_count:,} incomplete row(s), from line {self._first_skipped_line}"
            )
        logger.log(level, "%s", message)

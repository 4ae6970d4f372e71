"""Reader for delimited text: separator detection, and the quoting rules of CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

import polars as pl

from kge.errors import InputError
from kge.utils.files import get_format_suffix
from kge.utils.table_file import TableFile
from kge.utils.tables.cells import HeaderTest, RawTable, batch_rows, create_row, peek_rows
from kge.utils.tables.lines import iter_line_batches
from kge.utils.tables.schema import Row, TableSchema

_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe", " ": "space"}
_SAMPLE_LINE_COUNT = 200
_MAX_TSV_CELL_LINES = 100
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*')  # Excel's separator declaration
_QUOTED_CELL = r'^ *"((?:[^"]|"")*)" *$'
_NEEDS_QUOTING = r'^ *".*[,;"].*" *$'  # Excel also quotes its locale's list separator
_NON_TEXT_CELL = re.compile(r"[-+.,:/\deE ]*|NA|NaN|NULL|TRUE|FALSE", re.IGNORECASE)
_UNCLOSED_TSV_CELL = r'(?:^|\t)"(?:[^"\t]|"")*(?:\t|$)'
_ESCAPED_QUOTES = re.compile(r'(?:^|\t)"[^"\t]*(?:""[^"\t]*){2,}"(?:\t|$)')

_Line = tuple[int, str]


def read_delimited(file: TableFile, schema: TableSchema, has_header: HeaderTest) -> RawTable:
    """Read `file` as CSV, or as TSV if it has tabs and its suffix is not .csv."""
    is_csv = get_format_suffix(file) == ".csv"
    batches = iter_line_batches(file, schema.is_verbatim)
    sample, batches = peek_rows(batches, pl.col("text"), _SAMPLE_LINE_COUNT)
    if sample and (declaration := _DECLARATION.fullmatch(sample[0][1])):
        separator, first_line = declaration[1], sample.pop(0)[0]
        batches = (batch.filter(pl.col("line") > first_line) for batch in batches)
    elif not is_csv and any("\t" in text.strip() for _, text in sample):
        separator = "\t"
    else:
        separator = _detect_separator(sample, schema, has_header, is_csv, file)
    description = f"{_SEPARATOR_NAMES.get(separator, repr(separator))}-separated"
    if file.encoding:
        description += f" {file.encoding}"
    if is_csv or separator != "\t":
        return RawTable(description, batch_rows(_iter_csv_rows(batches, separator, file)), is_csv=True)
    quoting = _detect_tsv_quoting(sample, schema, has_header)
    widths = Counter(text.count("\t") + 1 for _, text in sample if "\t" in text)
    width = max(widths, key=widths.__getitem__, default=1)
    description += " with literal quotes" * (quoting == csv.QUOTE_NONE)
    return RawTable(description, _iter_tsv_batches(batches, width, quoting))


def _parse_sample(sample: list[_Line], separator: str) -> list[Row]:
    """Parse each line alone, so that an unclosed quote affects no other."""
    rows = []
    for line, text in sample:
        prefix = text[: csv.field_size_limit()].replace("\r", "")
        rows.append(create_row(line, next(csv.reader([prefix], delimiter=separator, skipinitialspace=True))))
    return rows


def _detect_separator(
    sample: list[_Line], schema: TableSchema, has_header: HeaderTest, is_csv: bool, file: TableFile
) -> str:
    """Return the separator that reveals a header, or else the one that gives the most rows enough cells."""
    scores: dict[str, tuple[int, ...]] = {}
    for separator in _SEPARATOR_NAMES:
        if separator == " " and not schema.allows_space_separator:
            continue
        rows = _parse_sample(sample, separator)
        counts = [sum(map(bool, row.cells)) for row in rows if not row.get_cell(0).startswith(("#", "%"))]
        if separator == " ":  # it occurs in names and titles, so it is the last resort
            is_uniform = len(set(counts[1:] or counts)) == 1 and min(counts) > 1
            if is_uniform and not any(map(any, scores.values())):
                return separator
        elif has_header([row for row in rows if len(row.cells) > 1]):
            return separator
        else:
            widths = max(2, schema.required_count), max(2, schema.min_width)
            scores[separator] = tuple(sum(count >= width for count in counts) for width in widths)
            # Unless the suffix says CSV, a separator must fit every row, because it may be punctuation.
            if not is_csv and (
                scores[separator][1] < len(counts) or schema.min_width < 2 or schema.is_verbatim
            ):
                scores[separator] = (0, 0)
    best = max(scores, key=scores.__getitem__)
    if not any(scores[best]):
        return "," if is_csv else "\t"
    if best == "," and scores[","] == scores[";"]:
        message = (
            "both ',' and ';' could separate the columns; add a header row, or a first line such as sep=;"
        )
        raise InputError(message, file)
    return best


def _iter_csv_rows(
    batches: Iterator[pl.DataFrame], separator: str, file: TableFile
) -> Iterator[tuple[int, list[str]]]:
    """Yield (line, cells). A multi-line record must be well formed, or a stray quote would merge rows."""
    delimiter = re.escape(separator)
    cell = rf'(?> *"(?:[^"]|"")*+" *|(?! *")[^{delimiter}\n]*+)'
    well_formed_record = re.compile(rf"{cell}(?:{delimiter}{cell})*+\n")
    raw_cell = re.compile(rf' *("(?:[^"]|"")*+")?([^{delimiter}\n]*)[{delimiter}\n]')
    record: list[str] = []
    next_line = 1

    def iter_lines() -> Iterator[str]:
        nonlocal next_line
        for batch in batches:
            for line, text in zip(batch["line"].to_list(), (batch["text"] + "\n").to_list(), strict=True):
                record.append(text)
                next_line = line + 1
                yield text
        record.append("\n")  # exposes an unclosed quote on the last line
        next_line += 1
        yield "\n"

    try:
        for cells in csv.reader(iter_lines(), delimiter=separator, skipinitialspace=True):
            if '"' in record[0] and not well_formed_record.fullmatch("".join(record)):
                if len(record) > 1:
                    raise csv.Error
                for index, (quoted_text, rest) in enumerate(raw_cell.findall(record[0])):
                    if quoted_text and rest.strip():  # `csv` drops the quotes of `"Big" Al`
                        cells[index] = quoted_text + rest
            yield next_line - len(record), cells
            record.clear()
    except csv.Error:
        message = "a quote is not closed; close it, and double any quote inside a quoted cell"
        raise InputError(message, file, next_line - len(record)) from None


def _detect_tsv_quoting(sample: list[_Line], schema: TableSchema, has_header: HeaderTest) -> int:
    """Return the writer's quoting rule: `QUOTE_ALL` as in R, `QUOTE_MINIMAL` as in Excel, or `QUOTE_NONE`."""
    if sample and sample[0][1].startswith('"') and has_header(_parse_sample(sample[:1], "\t")):
        return csv.QUOTE_ALL
    if schema.is_verbatim and not any(_ESCAPED_QUOTES.search(text) for _, text in sample):
        return csv.QUOTE_NONE  # a sentence may be a quotation
    rows = [text.split("\t") for _, text in sample if "\t" in text and not text.startswith("#")]
    if rows and has_header([create_row(1, rows[0])]):
        del rows[0]
    # A cell with a line break has a quote at only one end of each of its lines.
    text_cells = [cell.strip() for cell in chain.from_iterable(rows) if not _NON_TEXT_CELL.fullmatch(cell)]
    is_quoted = text_cells and all(cell.startswith('"') or cell.endswith('"') for cell in text_cells)
    return csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL


def _iter_tsv_batches(batches: Iterator[pl.DataFrame], width: int, quoting: int) -> Iterator[pl.DataFrame]:
    """Split lines at tabs. Remove the quotes that a writer with `quoting` would have added to a cell."""
    cell = pl.element()
    unquoted_cell = cell.str.extract(_QUOTED_CELL).str.replace_all('""', '"', literal=True).fill_null(cell)
    if quoting == csv.QUOTE_MINIMAL:  # the name `"Heroes"` differs from `Heroes`
        unquoted_cell = pl.when(cell.str.contains(_NEEDS_QUOTING)).then(unquoted_cell).otherwise(cell)
    last_merged_line = 0
    empty_batch = pl.DataFrame(schema={"line": pl.get_index_type(), "text": pl.String})
    for lines, next_lines in pairwise(chain(batches, [empty_batch])):
        if last_merged_line:
            lines = lines.filter(pl.col("line") > last_merged_line)
        rows = pl.DataFrame({"line": lines["line"], "cells": lines["text"].str.split("\t")})
        if not lines["text"].str.contains('"', literal=True).any():
            yield rows
            continue
        if quoting != csv.QUOTE_NONE:
            rows = rows.with_columns(pl.col("cells").list.eval(unquoted_cell))
        records = []
        merged_lines: list[int] = []
        if start_indices := lines["text"].str.contains(_UNCLOSED_TSV_CELL).arg_true().to_list():
            window = lines["text"].to_list() + next_lines["text"].head(_MAX_TSV_CELL_LINES).to_list()
            for index in start_indices:
                line = lines["line"][index]
                if line > last_merged_line and (
                    record := _parse_tsv_record(window[index : index + _MAX_TSV_CELL_LINES], width)
                ):
                    records.append((line, record[0]))
                    last_merged_line = line + record[1] - 1
                    merged_lines += range(line, last_merged_line + 1)
        if records:
            merged_rows = pl.DataFrame(records, rows.schema, orient="row")
            rows = pl.concat([rows.filter(~pl.col("line").is_in(merged_lines)), merged_rows]).sort("line")
        yield rows


def _parse_tsv_record(lines: list[str], width: int) -> tuple[list[str], int] | None:
    """Return the cells and line count of a record with a tab or line break inside quotes, as Excel writes.

    Return None if the quote is a character: the record is malformed, or its lines are rows of `width` cells.
    """
    reader = csv.reader((f"{line}\n" for line in lines), delimiter="\t", strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    are_rows = all(line.count("\t") + 1 == width for line in lines[: reader.line_num] if line.strip())
    return (cells, reader.line_num) if len(cells) == width and not are_rows else None

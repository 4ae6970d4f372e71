"""Chosen columns of CSV and TSV. Cells are located by offset, so all others keep their quoting."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from fairseq_kg.formats.documents.base import (
    Document,
    DocumentOptions,
    Message,
    SourceMessage,
    get_plain_text,
)
from fairseq_kg.formats.documents.columns import (
    MAX_HEADER_ROWS,
    RowTexts,
    create_column_error,
    format_cell_location,
    select_columns,
)
from fairseq_kg.formats.documents.source_text import Edit, SourceText
from fairseq_kg.formats.documents.values import is_text, replace_stripped

_DECLARATION = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t]*(?:\r\n?|\n)')  # Excel's separator declaration
_LEADING_QUOTATION = re.compile(r'\s*"[^"]+"[^"]*[^"\s]')  # `"Big" Al` is not a quoted cell
_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
_FORMULA_CALL = re.compile(r"\w\s*\(|[|!]")  # a function, a program or another file

type _Cell = re.Match[str]


class CsvDocument(Document):
    _SEPARATORS = ",;\t|"

    def __init__(self, data: bytes, options: DocumentOptions):
        self._source = SourceText(data, options)
        # Without a byte-order mark, Excel would still read the output in the legacy encoding.
        self._source.has_bom |= self._source.is_transcoded
        declaration = _DECLARATION.match(self._source.text)
        self._start = declaration.end() if declaration else 0
        separators = declaration[1] if declaration else self._SEPARATORS
        samples = {separator: self._read_sample(separator) for separator in separators}
        selections = {separator: select_columns(rows, options) for separator, rows in samples.items()}
        # The most regular separator is used, unless only another one reveals the column names.
        self._separator = max(separators, key=lambda separator: _score_sample(samples[separator]))
        if not selections[self._separator] and not all(map(str.isdecimal, options.columns)):
            self._separator = next(filter(selections.get, separators), self._separator)
        if not (selection := selections[self._separator]):
            raise create_column_error(samples[self._separator], options)
        self._cells, self.messages = [], []
        for row_index, row in enumerate(self._iter_rows(self._separator)):
            for column_index, cell in enumerate(row):
                self._check_quotes(cell)
                if row_index >= selection.first_row_index and column_index in selection.column_indices:
                    text = _get_text(cell).strip()
                    if is_text(text) and not text.startswith("="):
                        self._cells.append(cell)
                        self.messages.append(
                            SourceMessage((text,), format_cell_location(row_index + 1, column_index))
                        )

    def _iter_rows(self, separator: str) -> Iterator[list[_Cell]]:
        # In TSV a quote may be a character, so a quoted cell cannot contain a tab.
        delimiter, excluded = re.escape(separator), "\t" * (separator == "\t")
        pattern = re.compile(
            rf'(?: *(?P<quoted>"(?:[^"{excluded}]++|"")*+") *|(?P<plain>[^{delimiter}\r\n]*+))'
            rf"(?:(?P<separator>{delimiter})|\r\n?|\n|\Z)"
        )
        row = []
        for cell in pattern.finditer(self._source.text, self._start):
            row.append(cell)
            if not cell["separator"]:
                yield row
                row = []

    def _read_sample(self, separator: str) -> list[RowTexts]:
        rows = islice(self._iter_rows(separator), MAX_HEADER_ROWS)
        return [dict(enumerate(map(_get_text, row))) for row in rows]

    def _check_quotes(self, cell: _Cell) -> None:
        text = cell["plain"] or ""
        if self._separator != "\t" and text.lstrip(" ").startswith('"') and text.count('"') % 2:
            message = "a quote is not closed; close it, and double any quote inside a quoted cell"
            raise self._source.create_error(message, cell.start())

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return self._source.encode(
            self._replace_cell(cell, get_plain_text(translation).replace("\0", ""))
            for cell, source, translation in zip(self._cells, self.messages, translations, strict=True)
            if translation != source.message
        )

    def _replace_cell(self, cell: _Cell, translation: str) -> Edit:
        source = _get_text(cell)
        text = _escape_formula(replace_stripped(source, translation), source)
        if self._separator == "\t":  # many readers of TSV know no quoting
            text = re.sub("\t" if cell["quoted"] else "[\t\r\n]", " ", text)
            is_literal = _LEADING_QUOTATION.match(source) and _LEADING_QUOTATION.match(text)
            needs_quotes = text.lstrip().startswith('"') and not is_literal
        else:
            needs_quotes = any(character in text for character in f'{self._separator}"\r\n')
        if cell["quoted"] or needs_quotes:
            text = '"' + text.replace('"', '""') + '"'
        return Edit(*cell.span("quoted" if cell["quoted"] else "plain"), text)


class TsvDocument(CsvDocument):
    _SEPARATORS = "\t"


def _get_text(cell: _Cell) -> str:
    return cell["quoted"][1:-1].replace('""', '"') if cell["quoted"] else cell["plain"]


def _score_sample(rows: list[RowTexts]) -> tuple[bool, int]:
    """Prefer the separator that splits the most rows into the same number of cells."""
    widths = [len(row) for row in rows if any(row.values())]
    width, row_count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))
    return width > 1, row_count


def _escape_formula(text: str, source: str) -> str:
    """Add the apostrophe that makes a cell text. A list item that keeps its dash or plus needs none."""
    prefix = text.lstrip()[:1]
    is_inert = prefix == source.lstrip()[:1] and not _FORMULA_CALL.search(text)
    return "'" + text if prefix in _FORMULA_PREFIXES and not is_inert else text

"""Chosen columns of an Excel workbook, and its drawings and comments. A translation is never a formula."""

import logging
from collections.abc import Sequence
from functools import cache

from fairseq_kg.formats.documents.base import Document, DocumentOptions, Message, SourceMessage
from fairseq_kg.formats.documents.columns import (
    MAX_HEADER_ROWS,
    RowTexts,
    create_column_error,
    format_cell_location,
    select_columns,
)
from fairseq_kg.formats.documents.markup_tree import create_content_edit, escape_text
from fairseq_kg.formats.documents.markup_units import add_content_message
from fairseq_kg.formats.documents.office_drawings import (
    DRAWING_TYPE,
    ChartLabel,
    add_drawing_messages,
    iter_chart_labels,
)
from fairseq_kg.formats.documents.office_package import OfficePackage, Part
from fairseq_kg.formats.documents.values import is_text
from fairseq_kg.formats.documents.xlsx_comments import COMMENTS_TYPE, add_comment_messages
from fairseq_kg.formats.documents.xlsx_edits import CellEditor
from fairseq_kg.formats.documents.xlsx_formulas import find_columns
from fairseq_kg.formats.documents.xlsx_workbook import Cell, Workbook

log = logging.getLogger(__name__)


class XlsxDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._package = package = OfficePackage(data, options)
        workbook = Workbook(package)
        self._editor = CellEditor(workbook, _select_cells(workbook, options))
        if key_cells := self._editor.key_cells:
            log.warning(
                "%d cells, starting with %s, are not translated, because a formula matches them with text "
                "outside the chosen columns",
                len(key_cells),
                format_cell_location(key_cells[0].row_number, key_cells[0].column[1]),
            )
        self._cached_labels: list[tuple[Part, ChartLabel]] = []
        for part in package.find_parts(DRAWING_TYPE):
            add_drawing_messages(part, options.target_lang)
            for label in iter_chart_labels(part.root):
                if label.formula:
                    self._cached_labels.append((part, label))
                else:
                    add_content_message(part.source, label.element)
        for part in package.find_parts(COMMENTS_TYPE):
            add_comment_messages(part)
        self.messages = [
            SourceMessage(cell.string.message, cell.location) for cell in self._editor.cells if cell.string
        ]
        self.messages += package.list_messages()

    def render_output(self, translations: Sequence[Message]) -> bytes:
        cells = self._editor.cells
        self._editor.apply_translations(translations[: len(cells)])
        columns = {cell.column for cell in cells}
        for part, (element, formula) in self._cached_labels:
            text = self._editor.translate_text(find_columns(formula, columns), element.get_text())
            if text != element.get_text():
                part.source.edits.append(create_content_edit(element, escape_text(text)))
        return self._package.render_output(translations[len(cells) :], {})


def _select_cells(workbook: Workbook, options: DocumentOptions) -> list[Cell]:
    """Names select their columns in each visible sheet that has them all, and positions in the first."""
    is_translatable, first_sample, has_selection = cache(is_text), None, False
    cells: list[Cell] = []
    for sheet in (sheet for sheet in workbook.sheets if sheet.is_visible):
        sample: list[RowTexts] = [
            {cell.column[1]: cell.text for cell in row} for row in sheet.rows[:MAX_HEADER_ROWS]
        ]
        first_sample = first_sample or sample
        if not (selection := select_columns(sample, options)):
            continue
        has_selection = True
        cells += [
            cell
            for row in sheet.rows[selection.first_row_index :]
            for cell in row
            if cell.column[1] in selection.column_indices and is_translatable(cell.text)
        ]
        if any(map(str.isdecimal, options.columns)):
            break
    if not has_selection:
        raise create_column_error(first_sample or [], options)
    return cells

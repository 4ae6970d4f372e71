"""Replacement of the text of cells, and of the formulas, tables and charts that repeat it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fairseq_kg.formats.documents.base import Message, get_plain_text
from fairseq_kg.formats.documents.columns import parse_column_letters
from fairseq_kg.formats.documents.markup_tree import (
    Element,
    create_attribute_edit,
    create_content_edit,
)
from fairseq_kg.formats.documents.office_package import Part
from fairseq_kg.formats.documents.source_text import Edit
from fairseq_kg.formats.documents.xlsx_formulas import list_formulas
from fairseq_kg.formats.documents.xlsx_strings import StringItem, escape_characters
from fairseq_kg.formats.documents.xlsx_workbook import Cell, Column, Workbook
from kge.errors import InputError

_MAX_CELL_LENGTH = 32_767  # Excel reports a file with a longer cell as corrupt
_MAX_COLUMN_NAME_LENGTH = 255
_TABLE_RANGE = re.compile(r"([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})")


class _TableLabel(NamedTuple):
    """An attribute of a table's column that must equal the text of `cell`."""

    part: Part
    element: Element
    name: str
    cell: Cell


class CellEditor:
    """Translates `cells` of `workbook` without changing the result of a formula.

    Attributes:
        cells: The cells to translate.
        key_cells: The others, whose text a formula must find in a cell that is not translated.
    """

    def __init__(self, workbook: Workbook, cells: Collection[Cell]):
        self.workbook = workbook
        self._translations: defaultdict[Column, dict[str, str]] = defaultdict(dict)  # by case-folded source
        self._formulas = list_formulas(workbook)
        self._table_labels = list(self._iter_table_labels())
        keys, fixed_cells = self._find_keys(set(cells)), set()
        if any("[" in formula.element.get_text() for formula in self._formulas):  # such as Sales[Price]
            fixed_cells = {label.cell for label in self._table_labels if label.name == "name"}
        self.cells, self.key_cells = list[Cell](), list[Cell]()
        for cell in cells:
            is_key = cell in fixed_cells or cell.text.casefold() in keys
            (self.key_cells if is_key else self.cells).append(cell)

    def _find_keys(self, cells: set[Cell]) -> set[str]:
        """Return the texts that one formula compares both with some of `cells` and with other cells."""
        constants: defaultdict[frozenset[Column], set[str]] = defaultdict(set)
        for formula in self._formulas:
            constants[formula.columns].update(map(str.casefold, formula.list_constants()))
        lookups = {formula.columns for formula in self._formulas if formula.is_lookup}
        texts: defaultdict[tuple[Column, bool], set[str]] = defaultdict(set)
        for cell in self.workbook.iter_cells() if constants else ():
            texts[cell.column, cell in cells].add(cell.text.casefold())
        keys: set[str] = set()
        for columns, values in constants.items():
            if values or columns in lookups:
                translated, copied = (
                    set[str]().union(*(texts[column, flag] for column in columns)) for flag in (True, False)
                )
                keys |= translated & copied if columns in lookups else translated & copied & values
        return keys

    def _iter_table_labels(self) -> Iterator[_TableLabel]:
        package = self.workbook.package
        for sheet in self.workbook.sheets:
            parts = list(map(package.read_part, package.find_target_names(sheet.part.name, "table")))
            cells = (
                {(cell.column[1], cell.row_number): cell for row in sheet.rows for cell in row}
                if parts
                else {}
            )
            for part in parts:
                if not (bounds := _TABLE_RANGE.match(part.root.attributes.get("ref", ""))):
                    continue
                header_number = 0 if part.root.attributes.get("headerRowCount") == "0" else int(bounds[2])
                totals_number = int(bounds[3]) if part.root.attributes.get("totalsRowCount") == "1" else 0
                elements = part.root.iter_path("tableColumns", "tableColumn")
                for index, element in enumerate(elements, parse_column_letters(bounds[1])):
                    for name, row_number in (("name", header_number), ("totalsRowLabel", totals_number)):
                        if name in element.attributes and (cell := cells.get((index, row_number))):
                            yield _TableLabel(part, element, name, cell)

    def apply_translations(self, translations: Sequence[Message]) -> bool:
        """Add the edits for one of `translations` for each of `cells`, and return whether there are any."""
        changes = {
            cell: translation
            for cell, translation in zip(self.cells, translations, strict=True)
            if cell.string and translation != cell.string.message
        }
        self._update_tables(changes)
        self._update_cells(changes)
        for formula in self._formulas if changes else ():
            formula.sheet.part.source.edits += formula.iter_edits(
                partial(self.translate_text, formula.columns)
            )
        _, source, root = self.workbook.part
        has_stale_results = changes and self._formulas
        for element in root.iter_path("calcPr") if has_stale_results else ():
            source.edits.append(create_attribute_edit(source.text, element, "fullCalcOnLoad", "1"))
        return bool(changes)

    def translate_text(self, columns: Collection[Column], text: str) -> str:
        """Return what `apply_translations` wrote for `text` in one of `columns`, or else `text`."""
        translations = (self._translations[column].get(text.casefold()) for column in sorted(columns))
        return next(filter(None, translations), text)

    def _update_tables(self, changes: dict[Cell, Message]) -> None:
        """Excel rejects a table whose column names repeat, so its header is then removed from `changes`."""
        texts = {
            label.cell: get_plain_text(changes.get(label.cell, (label.cell.text,)))
            for label in self._table_labels
        }
        names = Counter(
            (label.part.name, texts[label.cell].casefold())
            for label in self._table_labels
            if label.name == "name"
        )
        invalid_names = {
            name
            for (name, text), count in names.items()
            if count > 1 or not 0 < len(text) <= _MAX_COLUMN_NAME_LENGTH
        }
        for part, element, name, cell in self._table_labels:
            if name == "name" and part.name in invalid_names:
                changes.pop(cell, None)
            elif cell in changes:
                value = escape_characters(texts[cell]).replace("\n", "_x000A_")
                part.source.edits.append(create_attribute_edit(part.source.text, element, name, value))

    def _update_cells(self, changes: dict[Cell, Message]) -> None:
        """Translated shared strings are appended, because other cells may use the original ones."""
        indices: dict[tuple[StringItem, Message], int] = {}
        for cell, translation in changes.items():
            assert cell.string
            if len(text := get_plain_text(translation)) > _MAX_CELL_LENGTH:
                message = f"the translation of {cell.location} exceeds {_MAX_CELL_LENGTH:,} characters"
                raise InputError(f"{message}; split the cell", self.workbook.package.options.path)
            self._translations[cell.column].setdefault(cell.text.casefold(), text)
            if cell.index_element:
                index = indices.setdefault(
                    (cell.string, translation), len(self.workbook.shared_strings) + len(indices)
                )
                edit = create_content_edit(cell.index_element, str(index))
            else:
                edit = create_content_edit(cell.string.element, cell.string.render_content(translation))
            cell.part.source.edits.append(edit)
        if indices:
            self._append_shared_strings(list(indices))

    def _append_shared_strings(self, items: list[tuple[StringItem, Message]]) -> None:
        assert self.workbook.shared_part
        (_, source, root), strings = self.workbook.shared_part, self.workbook.shared_strings
        markup = "".join(
            f"<{root.prefix}si>{string.render_content(translation)}</{root.prefix}si>"
            for string, translation in items
        )
        source.edits.append(Edit(strings[-1].element.end, strings[-1].element.end, markup))
        if "uniqueCount" in root.attributes:
            source.edits.append(
                create_attribute_edit(source.text, root, "uniqueCount", str(len(strings) + len(items)))
            )

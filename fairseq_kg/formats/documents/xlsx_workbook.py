"""Reading of the sheets, cells and shared strings of an Excel workbook."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_kg.formats.documents.columns import format_cell_location, parse_column_letters
from fairseq_kg.formats.documents.markup_tree import Element
from fairseq_kg.formats.documents.office_package import OfficePackage, Part
from fairseq_kg.formats.documents.xlsx_strings import StringItem
from kge.errors import InputError

_REFERENCE = re.compile(r"[A-Z]{1,3}(?=\d)")

type Column = tuple[str, int]  # the title of a sheet, and a 0-based index


class Cell(NamedTuple):
    part: Part
    column: Column
    row_number: int
    string: StringItem | None  # None for a number, a formula or an empty cell
    index_element: Element | None  # the <v> element, if `string` is shared

    @property
    def text(self) -> str:
        return self.string.text if self.string else ""

    @property
    def location(self) -> str:
        return f"{self.column[0]}, {format_cell_location(self.row_number, self.column[1])}"


class Sheet(NamedTuple):
    title: str
    part: Part
    is_visible: bool
    rows: list[list[Cell]]  # without empty rows and cells


class Workbook:
    def __init__(self, package: OfficePackage):
        self.package = package
        name = next(iter(package.find_target_names("", "officeDocument")), None)
        if not name or package.read_part(name).root.local_name != "workbook":
            raise InputError("this ZIP archive is not an Excel workbook", package.options.path)
        self.part = package.read_part(name)
        self.shared_part = next(
            map(package.read_part, package.find_target_names(name, "sharedStrings")), None
        )
        self.shared_strings = (
            [
                StringItem(element, self.shared_part.source.text)
                for element in self.shared_part.root.iter_path("si")
            ]
            if self.shared_part
            else []
        )
        self.sheets = list(self._iter_sheets())

    def iter_cells(self) -> Iterator[Cell]:
        return (cell for sheet in self.sheets for row in sheet.rows for cell in row)

    def _iter_sheets(self) -> Iterator[Sheet]:
        names = {
            item.identifier: item.target_name for item in self.package.iter_relationships(self.part.name)
        }
        used_names = set()
        for attributes in (sheet.attributes for sheet in self.part.root.iter_path("sheets", "sheet")):
            name = names.get(next((value for key, value in attributes.items() if key.endswith(":id")), ""))
            if name and name not in used_names:
                used_names.add(name)
                title, part = attributes.get("name", ""), self.package.read_part(name)
                is_visible = attributes.get("state", "visible") == "visible"
                yield Sheet(title, part, is_visible, list(filter(None, self._iter_rows(part, title))))

    def _iter_rows(self, part: Part, title: str) -> Iterator[list[Cell]]:
        """Yield the non-empty cells of each row. A row or a cell without a reference follows the last."""
        row_number = 0
        for row in part.root.iter_path("sheetData", "row"):
            row_number = parse_index(row.attributes.get("r", "")) or row_number + 1
            cells, index = [], -1
            for element in row.iter_path("c"):
                reference = _REFERENCE.match(element.attributes.get("r", ""))
                index = parse_column_letters(reference[0]) if reference else index + 1
                if element.children:
                    cells.append(self._read_cell(Cell(part, (title, index), row_number, None, None), element))
            yield cells

    def _read_cell(self, cell: Cell, element: Element) -> Cell:
        children, cell_type = (
            {child.local_name: child for child in element.iter_children()},
            element.attributes.get("t"),
        )
        if "f" in children:
            return cell
        # Excel uses "str" only for the result of a formula, but SheetJS writes all text that way.
        if content := children.get("is") or (cell_type == "str" and children.get("v")):
            return cell._replace(string=StringItem(content, cell.part.source.text))
        if "v" not in children or cell_type != "s":
            return cell
        index = parse_index(children["v"].get_text())
        if index is None or index >= len(self.shared_strings):
            message = f"the workbook is corrupt: {cell.location} has no shared string"
            raise InputError(message, self.package.options.path)
        return cell._replace(string=self.shared_strings[index], index_element=children["v"])


def parse_index(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*\d{1,10}\s*", text) else None

"""The formulas of a workbook that compare cells with text: in cells, conditional formats and validations."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from fairseq_kg.formats.documents.columns import parse_column_letters
from fairseq_kg.formats.documents.markup_tree import (
    Element,
    create_attribute_edit,
    create_content_edit,
    escape_text,
)
from fairseq_kg.formats.documents.source_text import Edit
from fairseq_kg.formats.documents.xlsx_workbook import Column, Sheet, Workbook

_MAX_CONSTANT_LENGTH = 255
_FORMULA_NAMES = ("f", "formula", "formula1", "formula2")
_TOKEN = re.compile(
    r"""
    "(?P<constant>(?:[^"]|"")*+)"
  | (?:(?P<sheet>'(?:[^']|'')*+'|[\w.]++)!)?
    (?:\$?(?P<first>[A-Z]{1,3})(?:\$?\d+|(?=:))(?::\$?(?P<last>[A-Z]{1,3})(?:\$?\d+)?)?(?![\w(])|(?P<rows>\$?\d+:\$?\d+))
  | [\w.]++\( | (?:TRUE|FALSE)\b | \d[\w.]*+ | (?P<name>[\w.]++)
    """,
    re.VERBOSE,
)
_LOOKUP = re.compile(
    r"(?:COUNTIF|SUMIF|AVERAGEIF|IFS(?<=[A-Z]IFS)|LOOKUP|MATCH|FILTER|SUMPRODUCT|EXACT)\("
    r"|[\d\]] *(?:=|<>) *(?!TRUE|FALSE)[$'A-Z]"  # as in B2=$D$1
)
_OPERAND = re.compile(r"(?!\A(?:<>|=))(?!(?<=\A<)>)(.+)", re.DOTALL)  # as in COUNTIF(A:A, "<>Open")
_LIST_ITEM = re.compile(r"([^,\s](?:[^,]*[^,\s])?)")


class Formula(NamedTuple):
    sheet: Sheet
    parent: Element  # its cell, conditional format or validation
    element: Element
    columns: frozenset[Column]  # those that it may read

    @property
    def is_list(self) -> bool:
        """Whether it is the source of a drop-down list, whose constant has items separated by commas."""
        return self.parent.attributes.get("type") == "list"

    @property
    def is_lookup(self) -> bool:
        """Whether it compares the cells of one range with those of another."""
        text = self.element.get_text()
        return not text.startswith('"') if self.is_list else bool(_LOOKUP.search(text))

    def list_constants(self) -> list[str]:
        tokens = _TOKEN.finditer(self.element.get_text())
        return [item for token in tokens if token["constant"] for item in self._split_constant(token)[1::2]]

    def iter_edits(self, translate: Callable[[str], str]) -> Iterator[Edit]:
        """Yield the edits that apply `translate` to each of `list_constants`."""
        if (text := self._replace_constants(translate)) == self.element.get_text():
            return
        yield create_content_edit(self.element, escape_text(text))
        for rule in self.parent.iter_path("cfRule"):  # a rule such as "containsText" repeats its constant
            if "text" in rule.attributes and self.element in rule.children:
                value = translate(rule.attributes["text"])
                yield create_attribute_edit(self.sheet.part.source.text, rule, "text", value)

    def _replace_constants(self, translate: Callable[[str], str]) -> str:
        def replace_token(token: re.Match[str]) -> str:
            if not token["constant"]:
                return token[0]
            parts = self._split_constant(token)
            parts[1::2] = [
                item if self.is_list and "," in translate(item) else translate(item) for item in parts[1::2]
            ]
            text = "".join(parts)
            return token[0] if len(text) > _MAX_CONSTANT_LENGTH else '"' + text.replace('"', '""') + '"'

        return _TOKEN.sub(replace_token, self.element.get_text())

    def _split_constant(self, token: re.Match[str]) -> list[str]:
        """Return the syntax of a constant, alternating with the texts that a cell may equal."""
        return (_LIST_ITEM if self.is_list else _OPERAND).split(token["constant"].replace('""', '"'))


def list_formulas(workbook: Workbook) -> list[Formula]:
    """Return the formulas of all sheets. Each reads the columns behind the formulas that it refers to too."""
    select_columns = cache(partial(_select_columns, {cell.column for cell in workbook.iter_cells()}))
    formulas: list[Formula] = []
    inputs: defaultdict[Column, set[Column]] = defaultdict(set)  # what the formulas in each column read
    for sheet in workbook.sheets:
        for parent, element in _iter_formula_elements(sheet):
            # One element defines a shared formula, whose references shift in the other cells of its range.
            outputs = _find_ranges(
                element.attributes.get("ref") or parent.attributes.get("r", ""), sheet.title
            )
            max_shift = max((len(indices) - 1 for _, indices in outputs or ()), default=0)
            target = parent.attributes.get("sqref") or "".join(
                map(Element.get_text, parent.iter_path("sqref"))
            )
            columns = select_columns(_find_ranges(f"{target} {element.get_text()}", sheet.title, max_shift))
            formulas.append(Formula(sheet, parent, element, columns))
            for column in select_columns(outputs) if _may_return_text(parent) else ():
                inputs[column] |= columns
    add_inputs = cache(partial(_add_indirect_inputs, inputs))
    return [formula._replace(columns=add_inputs(formula.columns)) for formula in formulas]


def _iter_formula_elements(sheet: Sheet) -> Iterator[tuple[Element, Element]]:
    """Yield the element of each formula, after its cell, conditional format or validation."""
    for parent in sheet.part.root.iter_elements():
        if parent.local_name in ("c", "conditionalFormatting", "dataValidation"):
            for element in parent.iter_elements():
                if element.local_name in _FORMULA_NAMES and element.is_leaf:
                    yield parent, element


def _may_return_text(cell: Element) -> bool:
    """A library that cannot evaluate formulas stores no result, or 0."""
    return cell.attributes.get("t") == "str" or all(
        item.get_text() in ("", "0") for item in cell.iter_path("v")
    )


def _add_indirect_inputs(
    inputs: Mapping[Column, set[Column]], columns: frozenset[Column]
) -> frozenset[Column]:
    visited, pending = set(columns), list(columns)
    while pending:
        new_columns = inputs.get(pending.pop(), set()) - visited
        visited |= new_columns
        pending += new_columns
    return frozenset(visited)


def find_columns(formula: str, columns: Collection[Column]) -> frozenset[Column]:
    """Return those of `columns` that the `formula` of a chart refers to."""
    return _select_columns(columns, _find_ranges(formula, ""))


def _find_ranges(formula: str, title: str, max_shift: int = 0) -> frozenset[tuple[str, range]] | None:
    """Return the sheet and the column indices of each reference, or None if a name may refer to any."""
    ranges = set()
    for token in _TOKEN.finditer(formula):
        if token["name"] or token["rows"]:
            return None
        if token["first"]:
            first, last = map(parse_column_letters, (token["first"], token["last"] or token["first"]))
            sheet = (token["sheet"] or "").strip("'").replace("''", "'") or title
            ranges.add((sheet.casefold(), range(first, last + 1 + max_shift)))
    return frozenset(ranges)


def _select_columns(
    columns: Collection[Column], ranges: Collection[tuple[str, range]] | None
) -> frozenset[Column]:
    return frozenset(
        (title, index)
        for title, index in columns
        if ranges is None or any(title.casefold() == sheet and index in indices for sheet, indices in ranges)
    )

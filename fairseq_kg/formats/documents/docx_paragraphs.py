"""Reading of a Word or DrawingML paragraph: its runs, links, fields, content controls and tracked changes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.formats.documents.docx_runs import (
    CHARACTER_ELEMENTS,
    PLAIN_FORMAT,
    Item,
    Paragraph,
    RunCode,
    RunFormat,
    RunText,
    create_code_item,
    create_container_item,
    join_ranges,
    mark_formats,
)
from fairseq_kg.formats.documents.markup_tree import Element
from fairseq_kg.formats.documents.markup_units import build_unit
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.values import is_text

_CONTAINER_NAMES = frozenset(("bdo", "customXml", "dir", "hyperlink", "ins", "moveTo", "sdt", "smartTag"))
_ROLES = {
    **dict.fromkeys(
        ("fld", "fldSimple", "object", "oMath", "oMathPara", "pgNum", "ruby", "sym"), CodeRole.VALUE
    ),
    **dict.fromkeys(("br", "cr", "ptab"), CodeRole.BREAK),
}
# Word computes the first two again, and a hyphenation point belongs to a source word.
_DISCARDED_NAMES = frozenset(("lastRenderedPageBreak", "proofErr", "softHyphen"))
_PROOFING_NAMES = ("altLang", "dirty", "err", "lang", "noProof", "smtClean")
_CODE_STYLE = re.compile(r"(html|inline|source)?code(block|char)?|verbatim.*|.*preformatted.*", re.IGNORECASE)
# These fonts map letters to symbols.
_SYMBOL_FONT = re.compile(r'(?:ascii|latin typeface)="(?:Symbol|Webdings|Wingdings)')
# The result of these fields is a copy of text that is translated, such as a heading.
_TEXT_FIELD = re.compile(r"\s*(?:REF|STYLEREF|SUBJECT|TITLE|TOC)\b", re.IGNORECASE)
_MAX_FIELD_DEPTH = 20  # Word's own limit


@dataclass
class _Field:
    """The indices of a field's first item, and of the first item of its result."""

    start: int
    result_start: int | None = None


class ParagraphReader:
    def __init__(self, source: SourceFile, prefix: str, keeps_line_feeds: bool = False):
        self._source = source
        self._prefix = prefix
        self._line_feed = "\n" if keeps_line_feeds else " "

    def read_paragraph(self, element: Element) -> Paragraph | None:
        """Return the content of the <p> `element`, or None if it has nothing to translate."""
        properties = element.find_child(f"{self._prefix}pPr")
        if self._has_code_style(properties, "pStyle"):
            return None
        start = properties.end if properties else element.content_start
        tokens, base_format = mark_formats(self._read_content(element, start))
        unit = build_unit(tokens)
        return Paragraph(start, element.content_end, unit, base_format) if unit else None

    def _read_content(self, parent: Element, start: int) -> list[Item]:
        """Return the items of `parent` from the offset `start`."""
        items: list[Item] = []
        for child in parent.iter_children():
            if child.start < start or child.local_name in _DISCARDED_NAMES:
                continue
            if child.name == f"{self._prefix}r":
                items += self._read_run(child)
            elif child.local_name in _CONTAINER_NAMES or self._is_text_field(child):
                items.append(self._read_container(child))
            else:
                items.append(create_code_item(_get_role(child), ((child.start, child.end),)))
        return self._merge_fields(items, start)

    def _is_text_field(self, element: Element) -> bool:
        instruction = element.attributes.get(f"{self._prefix}instr")
        return bool(instruction and _has_text_result(instruction, element.get_text()))

    def _read_container(self, element: Element) -> Item:
        content = element.find_child(f"{self._prefix}sdtContent") or element
        properties = content.find_child(f"{element.name}Pr")
        start = properties.end if properties else content.content_start
        opening, closing = (element.start, start), (content.content_end, element.end)
        return create_container_item((opening,), self._read_content(content, start), (closing,))

    def _read_run(self, run: Element) -> Iterator[Item]:
        properties = run.find_child(f"{self._prefix}rPr")
        run_format = self._read_format(properties)
        start_tag, end_tag = (run.start, run.content_start), (run.content_end, run.end)
        for child in run.iter_children():
            name = child.local_name
            ranges = (start_tag, run_format.properties, (child.start, child.end), end_tag)
            if name == "t" or name in CHARACTER_ELEMENTS:
                text = CHARACTER_ELEMENTS.get(name) or child.get_text().replace("\n", self._line_feed)
                if self._has_code_style(properties, "rStyle") or _SYMBOL_FONT.search(run_format.key):
                    yield create_code_item(CodeRole.VALUE, ranges)
                elif text:
                    yield Item([RunText(0, 0, text, run_format)], ranges)
            elif child is not properties and name not in _DISCARDED_NAMES:
                field_mark = child.attributes.get(f"{self._prefix}fldCharType", "")
                instruction = child.get_text() if name == "instrText" else ""
                yield create_code_item(_get_role(child), ranges, field_mark, instruction)

    def _read_format(self, properties: Element | None) -> RunFormat:
        if not properties:
            return PLAIN_FORMAT
        key = "".join(
            self._source.text[child.start : child.end]
            for child in properties.iter_children()
            if child.local_name not in _PROOFING_NAMES and set(child.attributes) != {f"{self._prefix}hint"}
        )
        attributes = sorted(item for item in properties.attributes.items() if item[0] not in _PROOFING_NAMES)
        key += "".join(f' {name}="{value}"' for name, value in attributes)
        return RunFormat(key, (properties.start, properties.end))

    def _has_code_style(self, properties: Element | None, name: str) -> bool:
        style = properties and properties.find_child(self._prefix + name)
        return bool(style and _CODE_STYLE.fullmatch(style.attributes.get(f"{self._prefix}val", "")))

    def _merge_fields(self, items: list[Item], offset: int) -> list[Item]:
        """Make one item of each field, which extends from a "begin" mark to an "end" mark."""
        merged: list[Item] = []
        fields: list[_Field] = []
        for item in items:
            merged.append(item)
            mark = token.field_mark if isinstance(token := item.tokens[0], RunCode) else ""
            if mark == "begin":
                if len(fields) == _MAX_FIELD_DEPTH:
                    message = f"fields are nested more than {_MAX_FIELD_DEPTH} levels deep"
                    raise self._source.create_error(message, offset)
                fields.append(_Field(len(merged) - 1))
            elif mark == "separate" and fields:
                fields[-1].result_start = len(merged)
            elif mark == "end" and fields:
                field = fields.pop()
                merged[field.start :] = [_create_field_item(merged, field)]
        for field in reversed(fields):  # it continues in the next paragraph, as a table of contents does
            instruction = slice(field.start, field.result_start)
            merged[instruction] = [create_code_item(CodeRole.EMPTY, join_ranges(merged[instruction]))]
        return merged


def _create_field_item(items: list[Item], field: _Field) -> Item:
    """`field` ends with the last of `items`."""
    if field.result_start is None:
        return create_code_item(CodeRole.EMPTY, join_ranges(items[field.start :]))
    opening = items[field.start : field.result_start]
    instruction = "".join(code.instruction for item in opening if isinstance(code := item.tokens[0], RunCode))
    result = items[field.result_start : -1]
    text = "".join(token.value for item in result for token in item.tokens if isinstance(token, RunText))
    if _has_text_result(instruction, text):
        return create_container_item(join_ranges(opening), result, items[-1].ranges)
    return create_code_item(CodeRole.VALUE, join_ranges(items[field.start :]))


def _has_text_result(instruction: str, result: str) -> bool:
    """Whether the `result` of a field is translated. Any other, such as a date or a citation, is a value."""
    is_link = instruction.lstrip().upper().startswith("HYPERLINK")
    return is_link or bool(_TEXT_FIELD.match(instruction) and is_text(result))


def _get_role(element: Element) -> CodeRole:
    return _ROLES.get(element.local_name, CodeRole.EMPTY)

"""The rules of Android's string resources, such as `strings.xml`."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter

from fairseq_kg.formats.documents.base import CodeRole, add_count
from fairseq_kg.formats.documents.markup_segmenter import Context, Segmenter
from fairseq_kg.formats.documents.markup_tree import Code, Element, Text, escape_text
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import Edit, apply_edits
from fairseq_kg.formats.documents.xml_parser import parse_xml
from fairseq_kg.formats.plurals import PluralRules

_CONTAINER_NAMES = ("resources", "plurals", "string-array")
_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|(.))")
_RESERVED_CHARACTER = re.compile(r"""['"]|\A[@?]""")
_REFERENCE = re.compile(r"[@?][\w.:+/]+")


def is_android_resources(root: Element) -> bool:
    """Whether the parent `root` of the top-level nodes has <resources> with named strings."""
    resources = root.find_child("resources")
    children = resources.iter_children("string", "plurals", "string-array") if resources else ()
    return any("name" in child.attributes for child in children)


def add_android_messages(source: SourceFile, root: Element, rules: PluralRules) -> None:
    """Register the strings of `source`, after adding the plural items that the target language needs."""
    if edits := [edit for items in _iter_plurals(root) for edit in _iter_plural_edits(source, items, rules)]:
        source.text = source.syntax_text = apply_edits(source.text, edits, 0, len(source.text))
        root = parse_xml(source, is_fragment=True)
    counts = [
        (item.start, item.end, rules.select_count(quantity, _get_forms(source, items)))
        for items in _iter_plurals(root)
        for quantity, item in items.items()
    ]
    for unit in _AndroidSegmenter(source).find_units(root, Context()):
        index = bisect_right(counts, unit.start, key=itemgetter(0)) - 1
        count = counts[index][2] if index >= 0 and unit.end <= counts[index][1] else None
        if unit.has_text:
            source.add_message(
                add_count(unit.message, count),
                unit.start,
                unit.end,
                partial(unit.render_output, _escape_android_text),
            )


def _iter_plurals(root: Element) -> Iterator[dict[str, Element]]:
    """Yield the items of each translatable <plurals> by their quantity."""
    for element in root.iter_elements():
        if element.name == "plurals" and element.attributes.get("translatable") != "false":
            yield {item.attributes.get("quantity") or "other": item for item in element.iter_children("item")}


def _get_forms(source: SourceFile, items: dict[str, Element]) -> dict[str, str]:
    return {quantity: source.text[item.content_start : item.content_end] for quantity, item in items.items()}


def _iter_plural_edits(source: SourceFile, items: dict[str, Element], rules: PluralRules) -> Iterator[Edit]:
    forms = _get_forms(source, items)
    for quantity in rules.find_missing_categories(forms):
        markup, start = f'<item quantity="{quantity}">{forms["other"]}</item>', items["other"].start
        if item := items.get(quantity):
            yield Edit(item.start, item.end, markup)
        else:
            yield Edit(start, start, markup + source.get_indentation(start))


class _AndroidSegmenter(Segmenter):
    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        return lambda child: child.name == "resources" or parent.name in _CONTAINER_NAMES

    def create_code(self, element: Element) -> Code | None:
        if element.children:
            return None
        return Code(element.start, element.end, CodeRole.BREAK if element.name == "br" else CodeRole.EMPTY)

    def enter_element(self, element: Element, context: Context) -> Context:
        attributes = element.attributes
        is_data = (
            attributes.get("translatable") == "false"
            or element.local_name == "g"  # <xliff:g> marks a placeholder or a name
            or ("name" in attributes and element.name not in ("string", *_CONTAINER_NAMES))
            or (element.name in ("string", "item") and _REFERENCE.fullmatch(element.get_text().strip()))
        )
        return context._replace(is_translated=False) if is_data else context

    def protect_ranges(self, tokens: list[Text | Code]) -> list[Text | Code]:
        """Exclude the quotes around a whole string, and decode the escapes of its text."""
        text = self.source.text
        if tokens and tokens[-1].end - tokens[0].start > 1:
            first, last = tokens[0], tokens[-1]
            is_quoted = text[first.start] == text[last.end - 1] == '"' and text[last.end - 2] != "\\"
            if is_quoted and isinstance(first, Text) and isinstance(last, Text):
                first.start, first.value = first.start + 1, first.value[1:]
                last.end, last.value = last.end - 1, last.value[:-1]
        return [
            replace(token, value=_ESCAPE.sub(_decode_escape, token.value))
            if isinstance(token, Text)
            else token
            for token in tokens
        ]


def _escape_android_text(text: str) -> str:
    """An unescaped apostrophe fails the build, and an unescaped quotation mark is dropped."""
    return escape_text(_RESERVED_CHARACTER.sub(r"\\\g<0>", text))


def _decode_escape(escape: re.Match[str]) -> str:
    """The escapes of whitespace and of a backslash stay, as protected text."""
    if escape[2]:
        return escape[2] if escape[2] in "'\"@?" else escape[0]
    character = chr(int(escape[1], 16))
    return character if character.isprintable() and character not in " \\" else escape[0]

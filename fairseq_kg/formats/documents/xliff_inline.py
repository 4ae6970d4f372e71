"""The inline elements of XLIFF 1.2 and 2."""

import re
from bisect import bisect_right
from collections.abc import Callable

from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.formats.documents.markup_segmenter import Context, Segmenter
from fairseq_kg.formats.documents.markup_tree import Code, Element, Text
from fairseq_kg.formats.documents.markup_units import Unit
from fairseq_kg.formats.documents.source_file import SourceFile

_CONTAINER_NAMES = ("g", "mrk", "pc")
_ROLES = {
    **dict.fromkeys(("bpt", "bx", "sc", "sm"), CodeRole.OPEN),
    **dict.fromkeys(("ept", "ex", "ec", "em"), CodeRole.CLOSE),
    "it": CodeRole.EMPTY,
}
_LINE_BREAK_TYPES = ("lb", "pb", "xlf:lb", "xlf:pb")
_ANGULAR_TAG_ID = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")


class XliffSegmenter(Segmenter):
    def __init__(self, source: SourceFile):
        super().__init__(source)
        self._protected_offsets: list[int] = []  # the start and the end of each range, in order

    def enter_unit(self, unit: Element) -> None:
        """Find the ranges of `unit` from an <sm translate="no"> to its <em>, which may span segments."""
        self._protected_offsets, marker = [], None
        sources = (
            source for child in unit.iter_children() for source in child.iter_children(unit.prefix + "source")
        )
        for node in (node for source in sources for node in source.iter_elements()):
            if not marker and node.local_name == "sm" and node.attributes.get("translate") == "no":
                marker = node
            elif marker and node.attributes.get("startRef") == marker.attributes.get("id", ""):
                self._protected_offsets += marker.start, node.end
                marker = None

    def find_segment_units(self, source: Element, context: Context) -> list[Unit]:
        """Return the units of a <source> or <seg-source>."""
        units = self.find_units(source, self.enter_element(source, context))
        is_fixed = (
            element.attributes.get("canReorder", "yes") != "yes" for element in source.iter_elements()
        )
        if self._protected_offsets or any(is_fixed):
            for unit in units:
                unit.has_fixed_order = True
        return units

    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        return lambda child: child.attributes.get("mtype") == "seg"

    def enter_element(self, element: Element, context: Context) -> Context:
        context = super().enter_element(element, context)
        # The content of the other inline elements is native code.
        is_native = element.local_name in (*_ROLES, "ph")
        if is_native or element.attributes.get("mtype") == "protected":
            return context._replace(is_translated=False)
        return context

    def create_code(self, element: Element) -> Code | None:
        name, attributes = element.local_name, element.attributes
        if name in _CONTAINER_NAMES:
            return None
        role = _ROLES.get(name, CodeRole.VALUE)
        identifier = attributes.get("startRef") or attributes.get("rid") or attributes.get("id", "")
        if (attributes.get("ctype") or attributes.get("subType")) in _LINE_BREAK_TYPES:
            role = CodeRole.BREAK
        elif name == "x" and (match := _ANGULAR_TAG_ID.fullmatch(identifier)):
            role, identifier = CodeRole.OPEN if match[1] == "START" else CodeRole.CLOSE, match[2]
        return Code(element.start, element.end, role, identifier)

    def protect_ranges(self, tokens: list[Text | Code]) -> list[Text | Code]:
        """Replace each text in a protected range with a code."""
        return [
            Code(token.start, token.end, CodeRole.VALUE)
            if isinstance(token, Text) and bisect_right(self._protected_offsets, token.start) % 2
            else token
            for token in tokens
        ]

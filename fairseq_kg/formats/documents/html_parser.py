"""Parsing of HTML into a tree with source offsets. The tree has only the elements that the source has."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any, NamedTuple

from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.formats.documents.markup_tree import Code, Element, Text, push_element
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import LINE_BREAK
from fairseq_kg.formats.documents.templates import EXPRESSION_MASK, MASKED_TAG


def split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_VOID_ELEMENTS = split_names(
    "area base basefont br col embed frame hr img input link meta param source track wbr"
)
_PARAGRAPH_SIBLINGS = split_names(
    """address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section summary table
    ul"""
)
BLOCK_ELEMENTS = _PARAGRAPH_SIBLINGS | split_names(
    """body caption col colgroup frame frameset head html legend noframes optgroup option tbody td text
    tfoot th thead title tr desc"""
)
# The name of an element that no tag can close, nor any element outside it: a Markdown paragraph.
SCOPE_NAME = "#scope"
_SCOPES = split_names(f"{SCOPE_NAME} button caption object table td template th")
_TABLE_SCOPES = split_names(f"{SCOPE_NAME} table template")
# For a start tag, the open elements that it closes, and those at which the search for them stops.
_IMPLIED_END_TAGS = {
    name: (split_names(closed_names), scopes)
    for names, closed_names, scopes in (
        ("li", "li", _SCOPES | {"ul", "ol", "menu"}),
        ("dd dt", "dd dt", _SCOPES | {"dl"}),
        ("td th", "td th caption colgroup", _TABLE_SCOPES),
        ("tr", "tr td th caption colgroup", _TABLE_SCOPES),
        ("tbody tfoot thead", "tbody tfoot thead tr td th caption colgroup", _TABLE_SCOPES),
        ("option", "option", _SCOPES),
        ("optgroup", "option optgroup", _SCOPES),
        ("rp rt", "rp rt", _SCOPES | {"ruby"}),
        ("a", "a", _SCOPES | BLOCK_ELEMENTS),
        ("body", "head", _SCOPES),
    )
    for name in names.split()
}


class HtmlTreeBuilder:
    def __init__(self, source: SourceFile):
        self._source = source
        self._stack = [Element("", {}, 0, 0)]

    def add_html(self, html: str, offset: int) -> None:
        """Add the nodes of `html`, which starts at `offset` of the source text."""
        for token in _Tokenizer(html, offset).iter_tokens():
            if isinstance(token, _EndTag):
                self.close_element(*token)
            elif isinstance(token, Element):
                self.open_element(token)
            elif isinstance(token, Text) and MASKED_TAG.search(token.value):
                self._add_template_text(token, html[token.start - offset : token.end - offset])
            else:
                self.add_leaf(token)

    def _add_template_text(self, text: Text, html: str) -> None:
        """A statement ends the sentence, because no word may move into or out of a branch or a loop."""
        start = text.start
        for piece, value in zip(MASKED_TAG.split(html), MASKED_TAG.split(text.value), strict=False):
            end = start + len(piece)
            if piece.startswith(EXPRESSION_MASK):
                self.add_leaf(Code(start, end, CodeRole.VALUE))
            elif MASKED_TAG.match(piece):
                self.add_boundary(start)
            elif piece:
                self.add_leaf(Text(start, end, value))
            start = end

    def add_leaf(self, node: Text | Code) -> None:
        self._stack[-1].children.append(node)

    def add_boundary(self, offset: int) -> None:
        """Add an empty block, which ends the sentence before it."""
        self._stack[-1].children.append(Element(SCOPE_NAME, {}, offset, offset, offset, offset))

    def open_element(self, element: Element) -> None:
        if element.name in _IMPLIED_END_TAGS:
            self._close_implied(*_IMPLIED_END_TAGS[element.name], element.start)
        if element.name in _PARAGRAPH_SIBLINGS:
            self._close_implied(frozenset("p"), _SCOPES, element.start)
        push_element(self._stack, element, self._source)

    def close_element(self, name: str, start: int, end: int) -> None:
        """Handle the end tag at `start:end`. If no such element is open, the tag becomes a code."""
        for depth in range(len(self._stack) - 1, 0, -1):
            element = self._stack[depth]
            if element.name == name:
                self._truncate_stack(depth, start)
                element.end = end
                return
            if element.name == SCOPE_NAME:
                break
        self.add_leaf(Code(start, end, CodeRole.EMPTY))

    def finish(self) -> Element:
        """Close all elements, and return their common parent."""
        self._truncate_stack(1, len(self._source.text))
        return self._stack[0]

    def _close_implied(self, names: frozenset[str], scopes: frozenset[str], offset: int) -> None:
        for depth in range(len(self._stack) - 1, 0, -1):
            if self._stack[depth].name in names:
                self._truncate_stack(depth, offset)
            elif self._stack[depth].name in scopes:
                return

    def _truncate_stack(self, depth: int, offset: int) -> None:
        for element in self._stack[depth:]:
            element.content_end = element.end = offset
        del self._stack[depth:]


class _EndTag(NamedTuple):
    name: str
    start: int
    end: int


class _Tokenizer(HTMLParser):
    """The parser reports only where a token starts, so a token ends at the start of the next."""

    def __init__(self, html: str, offset: int):
        super().__init__()
        self._html, self._offset = html, offset
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", html))]
        self._tokens: list[Element | _EndTag | Text | Code] = []

    def iter_tokens(self) -> Iterator[Element | _EndTag | Text | Code]:
        self.feed(self._html)
        self.close()
        ends = [*(token.start for token in self._tokens), self._offset + len(self._html)][1:]
        for token, end in zip(self._tokens, ends, strict=True):
            if isinstance(token, _EndTag) and token.end < 0:
                yield token._replace(end=end)
                continue
            if isinstance(token, Text | Code):
                token.end = min(token.end, end)
            yield token

    def _get_start(self) -> int:
        line, column = self.getpos()
        return self._offset + self._line_starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        start = self._get_start()
        attributes = {name: value or "" for name, value in reversed(attrs)}  # the first duplicate counts
        self._tokens.append(Element(tag, attributes, start, start + len(self.get_starttag_text() or "")))
        if tag in _VOID_ELEMENTS:
            self._end_empty_element(tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in _VOID_ELEMENTS:
            self._end_empty_element(tag)

    def _end_empty_element(self, tag: str) -> None:
        end = self._get_start() + len(self.get_starttag_text() or "")
        self._tokens.append(_EndTag(tag, end, end))

    def handle_endtag(self, tag: str) -> None:
        self._tokens.append(_EndTag(tag, self._get_start(), -1))

    def handle_data(self, data: str) -> None:
        # A truncated last tag has no token, and must not become part of the text before it.
        start = self._get_start()
        end = -1 if self.cdata_elem else self._html.find("<", start - self._offset + 1)
        end = self._offset + (len(self._html) if end < 0 else end)
        self._tokens.append(Text(start, end, LINE_BREAK.sub("\n", data)))

    def _add_code(self, *args: Any, **kwargs: Any) -> None:
        self._tokens.append(Code(self._get_start(), self._offset + len(self._html), CodeRole.EMPTY))

    handle_comment = handle_decl = handle_pi = unknown_decl = _add_code

"""Parsing of XML into a tree with source offsets. No entity is expanded in content, and no file is read."""

import re
from collections.abc import Iterator
from itertools import groupby
from xml.parsers import expat

from fairseq_kg.formats.documents.base import CodeRole, DocumentOptions
from fairseq_kg.formats.documents.markup_tree import Code, Element, Node, Text, push_element
from fairseq_kg.formats.documents.source_file import SourceFile

_ENCODING_DECLARATION = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>")
_DOCTYPE = re.compile(r"(?>\s+|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", re.DOTALL)
_WRAPPER_NAME = "fragment"


def find_declared_encoding(data: bytes) -> str | None:
    """Return the encoding in the XML declaration. A declaration that is readable as ASCII is not UTF-16."""
    match = _ENCODING_DECLARATION.match(data)
    return match[1].decode() if match and not match[1].lower().startswith(b"utf-16") else None


def read_xml(data: bytes, options: DocumentOptions, is_fragment: bool = False) -> tuple[SourceFile, Element]:
    """Return the file and its root element. For a fragment, that is a parent of the top-level nodes."""
    source = SourceFile(data, options, find_declared_encoding(data))
    return source, parse_xml(source, is_fragment)


def parse_xml(source: SourceFile, is_fragment: bool) -> Element:
    is_wrapped = is_fragment and not _DOCTYPE.match(source.text)
    document = _TreeBuilder(source).parse(is_wrapped)
    return document if is_fragment and not is_wrapped else next(document.iter_children())


class _TreeBuilder:
    """expat reports only where an event starts, so each event also sets the end of the previous one."""

    def __init__(self, source: SourceFile):
        self._source = source
        self._stack = [Element("", {}, 0, 0)]
        self._unfinished: tuple[object, str] | None = None  # a node and the name of its missing offset
        self._data = b""
        self._byte_offset = self._offset = 0
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.specified_attributes = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._add_text
        parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = lambda: self._add_text("")
        parser.DefaultHandler = self._add_code  # setting it also turns off the expansion of entities

    def parse(self, is_wrapped: bool) -> Element:
        text = self._source.text
        if is_wrapped:
            prolog_length = declaration.end() if (declaration := _DECLARATION.match(text)) else 0
            text = f"<{_WRAPPER_NAME}>{text[prolog_length:]}</{_WRAPPER_NAME}>"
            self._offset = prolog_length - len(f"<{_WRAPPER_NAME}>")
        self._data = text.encode(errors="surrogatepass")
        try:
            self._parser.Parse(self._data, True)
        except expat.ExpatError as error:
            message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            unparsed = self._data[self._byte_offset : self._parser.ErrorByteIndex].decode(errors="ignore")
            raise self._source.create_error(message, max(0, self._offset + len(unparsed))) from None
        self._finish_node(len(self._data))
        return self._stack[0]

    def _finish_node(self, byte_offset: int) -> int:
        """End the previous node at `byte_offset`, and return that offset in characters."""
        self._offset += len(self._data[self._byte_offset : byte_offset].decode())
        self._byte_offset = byte_offset
        if self._unfinished:
            setattr(*self._unfinished, self._offset)
        return self._offset

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        start = self._finish_node(self._parser.CurrentByteIndex)
        push_element(self._stack, Element(name, attributes, start, start), self._source)
        self._unfinished = self._stack[-1], "content_start"

    def _end_element(self, _: str) -> None:
        self._stack[-1].content_end = self._finish_node(self._parser.CurrentByteIndex)
        element = self._stack.pop()
        if len(element.children) > 1:
            element.children = list(_merge_text_nodes(element.children))
        self._unfinished = element, "end"

    def _add_text(self, value: str) -> None:
        start = self._finish_node(self._parser.CurrentByteIndex)
        self._add_leaf(Text(start, start, value))

    def _add_code(self, markup: str) -> None:
        start = self._finish_node(self._parser.CurrentByteIndex)
        self._add_leaf(Code(start, start, CodeRole.VALUE if markup.startswith("&") else CodeRole.EMPTY))

    def _add_leaf(self, node: Text | Code) -> None:
        self._stack[-1].children.append(node)
        self._unfinished = node, "end"


def _merge_text_nodes(nodes: list[Node]) -> Iterator[Node]:
    """expat reports each line, reference and CDATA delimiter separately."""
    for is_text, group in groupby(nodes, key=lambda node: isinstance(node, Text)):
        if is_text:
            texts = [node for node in group if isinstance(node, Text)]
            yield Text(texts[0].start, texts[-1].end, "".join(text.value for text in texts))
        else:
            yield from group

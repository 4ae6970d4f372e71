"""The syntax tree that HTML, XML and Markdown share. Every node has its offsets in the source text."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import Edit, RangeReader

MAX_DEPTH = 200  # keeps recursion over the tree far from the interpreter's limit
WHITESPACE = " \t\n\r\f"

_TAG_NAME = re.compile(r"<[^\s/>]+", re.ASCII)
_ATTRIBUTE = re.compile(r"""[\s/]*([^\s/>][^\s/=>]*)(\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""", re.ASCII)
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
# A vertical bar would end the cell if the tag is in a Markdown table.
_ATTRIBUTE_ESCAPES = str.maketrans({"\n": "&#10;", "\t": "&#9;", "|": "&#124;"})


@dataclass(slots=True)
class Text:
    start: int
    end: int
    value: str  # without escapes, and with line feeds as line endings


@dataclass(slots=True)
class Code:
    """Markup that a translation may move but not change."""

    start: int
    end: int
    role: CodeRole
    pair_key: Hashable = None  # equal for an OPEN code and its CLOSE code

    def render_output(self, read_range: RangeReader) -> str:
        return read_range(self.start, self.end)


@dataclass(slots=True, eq=False)
class Element:
    """The start tag is `start:content_start`. The end tag, which may be empty, is `content_end:end`."""

    name: str
    attributes: dict[str, str]
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    children: list[Node] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        """The namespace prefix with its colon, or ""."""
        return self.name.removesuffix(self.local_name)

    @property
    def is_leaf(self) -> bool:
        """Whether it has content, all of which is text."""
        return bool(self.children) and all(isinstance(child, Text) for child in self.children)

    def iter_children(self, *names: str) -> Iterator[Element]:
        """Yield the child elements that have one of `names`, or all of them."""
        return (
            child
            for child in self.children
            if isinstance(child, Element) and (not names or child.name in names)
        )

    def iter_path(self, local_name: str, *child_names: str) -> Iterator[Element]:
        """Yield the descendants along a path of local names."""
        for child in self.iter_children():
            if child.local_name == local_name:
                yield from child.iter_path(*child_names) if child_names else [child]

    def find_child(self, name: str) -> Element | None:
        return next(self.iter_children(name), None)

    def iter_descendants(self) -> Iterator[Node]:
        stack = self.children[::-1]
        while stack:
            yield (node := stack.pop())
            if isinstance(node, Element):
                stack += reversed(node.children)

    def iter_elements(self) -> Iterator[Element]:
        return (node for node in self.iter_descendants() if isinstance(node, Element))

    def get_text(self) -> str:
        return "".join(node.value for node in self.iter_descendants() if isinstance(node, Text))


type Node = Text | Code | Element


def push_element(stack: list[Element], element: Element, source: SourceFile) -> None:
    """Append `element` to the innermost open element of `stack`, and open it."""
    if len(stack) > MAX_DEPTH:
        raise source.create_error(f"elements are nested more than {MAX_DEPTH} levels deep", element.start)
    stack[-1].children.append(element)
    stack.append(element)


def remove_forbidden_characters(text: str) -> str:
    """Remove the characters that XML cannot represent, which are errors in HTML too."""
    return _FORBIDDEN_CHARACTER.sub("", text)


def escape_text(text: str) -> str:
    return remove_forbidden_characters(text).translate(_TEXT_ESCAPES)


def escape_attribute(text: str, quote: str) -> str:
    escaped = escape_text(text).translate(_ATTRIBUTE_ESCAPES)
    return escaped.replace(quote, "&quot;" if quote == '"' else "&#39;")


def quote_attribute(value: str, quote: str = '"') -> str:
    return quote + escape_attribute(value, quote) + quote


def create_content_edit(element: Element, markup: str) -> Edit:
    return Edit(element.content_start, element.content_end, markup)


def iter_attributes(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Yield the attributes in `text[start:end]`. Group 1 is the name, and group 3 the quoted value."""
    while match := _ATTRIBUTE.match(text, start, end):
        yield match
        start = match.end()


def create_attribute_edit(text: str, element: Element, name: str, value: str) -> Edit:
    """Return the edit of `text` that sets an attribute of `element`, and keeps its quotation marks."""
    tag_name = _TAG_NAME.match(text, element.start)
    assert tag_name
    insertion_offset = tag_name.end()
    for match in iter_attributes(text, tag_name.end(), element.content_start):
        offset = match.end()
        if match[1].lower() == name.lower():
            if not match[2]:
                return Edit(offset, offset, "=" + quote_attribute(value))
            return Edit(*match.span(3), quote_attribute(value, "'" if match[3].startswith("'") else '"'))
        if match[3]:
            insertion_offset = offset
    return Edit(insertion_offset, insertion_offset, f" {name}={quote_attribute(value)}")

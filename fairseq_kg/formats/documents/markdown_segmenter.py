"""The rules for which text of Markdown is translated, beyond those of HTML."""

import re
from collections.abc import Callable
from functools import partial

from fairseq_kg.formats.documents.base import DocumentOptions, Message, get_plain_text
from fairseq_kg.formats.documents.html_parser import SCOPE_NAME
from fairseq_kg.formats.documents.html_segmenter import HtmlSegmenter
from fairseq_kg.formats.documents.markdown_parser import TEXT_KINDS, InlineToken
from fairseq_kg.formats.documents.markdown_writer import escape_markdown, normalize_line
from fairseq_kg.formats.documents.markup_segmenter import Context
from fairseq_kg.formats.documents.markup_tree import Element, quote_attribute
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import RangeReader
from fairseq_kg.formats.letters import LETTER

_LINK_TITLE = re.compile(r"""(?<=\s)("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*\)\z""")


class MarkdownSegmenter(HtmlSegmenter):
    """The inline content of a Markdown block is one unit, whatever HTML it has."""

    def __init__(self, source: SourceFile, options: DocumentOptions, link_tokens: dict[Element, InlineToken]):
        super().__init__(source, options)
        self._link_tokens = link_tokens
        self._inline_parents: set[Element] = set()

    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        if parent.name == SCOPE_NAME or parent in self._inline_parents:
            self._inline_parents.update(parent.iter_children())
            return lambda _: False
        return super().create_block_test(parent)

    def enter_element(self, element: Element, context: Context) -> Context:
        if context.is_translated and (token := self._link_tokens.get(element)):
            if token.kind == "image":
                self._add_alternative_text(token)
            if title := str(token.token.attrs.get("title", "")):
                start = (
                    element.content_end
                    if token.kind == "link_open"
                    else token.start + len(token.token.content)
                )
                if LETTER.search(title) and (
                    match := _LINK_TITLE.search(self.source.syntax_text, start, element.end)
                ):
                    self.source.add_message((title,), *match.span(1), _quote_title)
        return super().enter_element(element, context)

    def _add_alternative_text(self, image: InlineToken) -> None:
        children = image.token.children or []
        text = "".join(child.content or " " for child in children)
        if not LETTER.search(text) or any(child.type not in TEXT_KINDS for child in children):
            return
        start = image.start + len("![")
        end, ending = start + len(image.token.content), ""
        if self.source.syntax_text[end : image.end] in ("]", "][]"):
            end, ending = image.end, f"][{normalize_line(image.token.content)}]"
        self.source.add_message((normalize_line(text),), start, end, partial(_write_alternative_text, ending))


def _write_alternative_text(ending: str, translation: Message, _: RangeReader) -> str:
    return escape_markdown(normalize_line(get_plain_text(translation))).replace("$", r"\$") + ending


def _quote_title(translation: Message, _: RangeReader) -> str:
    return quote_attribute(normalize_line(get_plain_text(translation))).replace("\\", "&#92;")

"""HTML pages and fragments."""

import re
from collections.abc import Sequence
from functools import partial

import webencodings

from fairseq_kg.formats.documents.base import Document, DocumentOptions, Message
from fairseq_kg.formats.documents.html_parser import HtmlTreeBuilder
from fairseq_kg.formats.documents.html_segmenter import HtmlSegmenter
from fairseq_kg.formats.documents.markup_segmenter import Context
from fairseq_kg.formats.documents.markup_tree import escape_text
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.templates import mask_template_tags
from fairseq_kg.formats.documents.xml_parser import find_declared_encoding

_PRESCAN_SIZE = 1 << 14  # bytes
_COMMENT_OR_CHARSET = re.compile(
    rb"""<!--.*?(?:-->|\z)|<meta\s[^<>]*?charset\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE | re.DOTALL
)
_PAGE_TAG = re.compile(rb"<(?:!doctype|html|head)[\s>]", re.IGNORECASE)


class HtmlDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._source = source = SourceFile(data, options, _find_charset(data))
        source.syntax_text = mask_template_tags(source.text)
        builder = HtmlTreeBuilder(source)
        builder.add_html(source.syntax_text, 0)
        root = builder.finish()
        for unit in HtmlSegmenter(source, options).find_units(root, Context()):
            source.add_message(unit.message, unit.start, unit.end, partial(unit.render_output, escape_html))
        self.messages = source.messages

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return self._source.render_output(translations)


def escape_html(text: str) -> str:
    return escape_text(text).replace("\xa0", "&#160;")


def _find_charset(data: bytes) -> str | None:
    """Return the Python codec that a browser would choose from the page's declaration."""
    labels = (match[1].decode() for match in _COMMENT_OR_CHARSET.finditer(data, 0, _PRESCAN_SIZE) if match[1])
    encoding = webencodings.lookup(next(labels, None) or find_declared_encoding(data) or "")
    if not encoding:
        # A browser may not assume UTF-8 for a page without a declaration, but reads references correctly.
        return "ascii" if data.isascii() and _PAGE_TAG.search(data, 0, _PRESCAN_SIZE) else None
    return "utf-8" if encoding.name.startswith("utf-16") else encoding.codec_info.name

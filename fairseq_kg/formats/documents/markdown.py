"""CommonMark with GitHub's extensions. Its elements and its raw HTML form one tree with HTML's rules."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

from fairseq_kg.formats.documents.base import CodeRole, Document, DocumentOptions, Message
from fairseq_kg.formats.documents.html import escape_html
from fairseq_kg.formats.documents.html_parser import SCOPE_NAME, HtmlTreeBuilder
from fairseq_kg.formats.documents.markdown_front_matter import add_front_matter_messages
from fairseq_kg.formats.documents.markdown_parser import TEXT_KINDS, Block, InlineToken, MarkdownParser
from fairseq_kg.formats.documents.markdown_segmenter import MarkdownSegmenter
from fairseq_kg.formats.documents.markdown_writer import InlineWriter, normalize_line
from fairseq_kg.formats.documents.markup_segmenter import Context
from fairseq_kg.formats.documents.markup_tree import Code, Element, Text, quote_attribute
from fairseq_kg.formats.documents.markup_units import Unit
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import Edit, apply_edits
from fairseq_kg.formats.documents.templates import mask_template_tags

_ROLES = {"footnote_ref": CodeRole.EMPTY, "hardbreak": CodeRole.BREAK}
_LONE_TAG_LINE = re.compile(r"(?i)<(?!iframe|script|style|textarea|title)[^<>\n]*>[ \t]*(?=\n)")
_FRAGMENT = re.compile(r"""#([^\s#"'<>()]+)""")
_EXPLICIT_ID = re.compile(r"\{:? *#")
_SLUG_PUNCTUATION = re.compile(r"[^\w -]")


class MarkdownDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._source = source = SourceFile(data, options)
        self._parser = MarkdownParser()
        self._builder = HtmlTreeBuilder(source)
        self._writers: list[InlineWriter] = []
        self._link_tokens: dict[Element, InlineToken] = {}  # links and images
        self._linked_slugs = {unquote(fragment).lower() for fragment in _FRAGMENT.findall(source.text)}
        self._slug_counts: Counter[str] = Counter()
        self._anchors: dict[int, str] = {}  # by the start offset of a heading's content
        offset = add_front_matter_messages(source)
        blocks = [
            block._replace(content=mask_template_tags(block.content)) if block.kind == "html" else block
            for block in self._parser.iter_blocks(source, offset)
        ]
        masks = (Edit(block.start, block.end, block.content) for block in blocks)
        source.syntax_text = apply_edits(source.text, masks, 0, len(source.text))
        try:
            for block in blocks:
                offset = block.start
                if block.kind == "html":
                    self._add_html_block(block)
                else:
                    self._add_inline_block(block)
        except RecursionError:  # markdown-it does not limit images inside images
            raise source.create_error("the markup is nested too deeply", offset) from None
        segmenter = MarkdownSegmenter(source, options, self._link_tokens)
        for unit in segmenter.find_units(self._builder.finish(), Context()):
            self._add_unit(unit)
        self.messages = source.messages

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return self._source.render_output(translations)

    def _add_html_block(self, block: Block) -> None:
        # A block may be HTML only because its first tag is alone on its line, so it must stay alone.
        split = match.end() if (match := _LONE_TAG_LINE.match(block.content)) else 0
        for start, end in ((0, split), (split, len(block.content))):
            self._builder.add_html(block.content[start:end], block.start + start)
            self._builder.add_boundary(block.start + end)

    def _add_inline_block(self, block: Block) -> None:
        tokens = self._parser.parse_inline(block.content, block.start)
        writer = InlineWriter(self._parser, self._source.text, block, tokens, {})
        self._writers.append(writer)
        if block.kind == "heading":
            self._add_anchor(block, tokens)
        builder = self._builder
        builder.open_element(Element(SCOPE_NAME, {}, block.start, block.start))
        for token in tokens:
            markup = block.content[token.start - block.start : token.end - block.start]
            name = "#" + token.token.tag  # distinct from the names of raw HTML
            if token.kind in TEXT_KINDS:
                builder.add_leaf(Text(token.start, token.end, token.text))
            elif token.kind == "html_inline":
                builder.add_html(markup, token.start)
            elif token.kind.endswith("_open") or token.kind == "image":
                element = Element(name, {}, token.start, token.end)
                builder.open_element(element)
                if token.kind == "link_open":
                    link_start = token.end
                if token.kind in ("link_open", "image"):
                    self._link_tokens[element] = token
                if token.kind == "image":
                    builder.close_element(name, token.end, token.end)
            elif token.kind.endswith("_close"):
                builder.close_element(name, token.start, token.end)
                if token.kind == "link_close" and markup in ("]", "][]"):
                    label = block.content[link_start - block.start : token.start - block.start]
                    writer.link_endings[token.start] = f"][{normalize_line(label)}]"
            else:
                builder.add_leaf(Code(token.start, token.end, _get_role(token)))
        builder.close_element(SCOPE_NAME, block.end, block.end)

    def _add_anchor(self, block: Block, tokens: list[InlineToken]) -> None:
        """Keep the id that GitHub derives from the text of the heading, since other files may link to it.

        Site generators use the first heading as a title, so it gets one only if this file links to it.
        """
        text = "".join(
            token.text for token in tokens if token.kind in (*TEXT_KINDS, "code_inline", "directive")
        )
        base_slug = _SLUG_PUNCTUATION.sub("", text.lower()).replace(" ", "-")
        slug = f"{base_slug}-{count}" if (count := self._slug_counts[base_slug]) else base_slug
        is_needed = slug in self._linked_slugs or bool(self._slug_counts)
        self._slug_counts[base_slug] += 1
        if is_needed and not _EXPLICIT_ID.search(block.content):
            self._anchors[block.start] = f"<a id={quote_attribute(slug)}></a>"

    def _add_unit(self, unit: Unit) -> None:
        index = bisect_right(self._writers, unit.start, key=lambda writer: writer.block.start) - 1
        writer = self._writers[index] if index >= 0 else None
        if not writer or unit.start >= writer.block.end:
            self._source.add_message(
                unit.message, unit.start, unit.end, partial(unit.render_output, _escape_html_line)
            )
            return
        start = unit.prefix[0].start if unit.prefix else unit.start
        end = unit.suffix[-1].end if unit.suffix else unit.end
        anchor = self._anchors.get(start, "")
        self._source.add_message(
            unit.message, start, end, lambda *args: anchor + writer.render_output(unit, *args)
        )


def _get_role(token: InlineToken) -> CodeRole:
    if token.kind == "directive" and not token.text.startswith(("{{", "[[")):
        return CodeRole.EMPTY
    return _ROLES.get(token.kind, CodeRole.VALUE)


def _escape_html_line(text: str) -> str:
    """A blank line would end the HTML block."""
    return escape_html(text).replace("\n", "&#10;")

"""Converts the markup in a string to inline codes, as a document format does for its own markup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.linking.inflection import get_lemmatizer

_MAX_DEPTH, _MAX_LABEL_WORD_COUNT = 20, 4
_MARKUP_CHARACTER = re.compile(r"[<\[*~_&\\]")
_TAG = re.compile(r"[<\[](/?)([\w:.-]+)")
_BREAK = re.compile(r"<(?i:br|hr|p|div|li|[uod]l|d[td]|t[dhr]|table|tbody|thead|h[1-6])|\\[nrt]")
_PROMPT = re.compile(r"<[A-Z][a-z]+(?: [a-z]+)+>")  # such as "<Enter your name>"
_MNEMONIC = re.compile(r"(?<![\w&])([^\W_]*)[&_]([^\W\d_]+)(?![\w;=&])")


class MarkupRange(NamedTuple):
    """The markup `text[start:end]`. An OPEN range and its CLOSE range have the same `key`."""

    start: int
    end: int
    role: CodeRole
    key: int


def find_markup(text: str, language: str) -> list[MarkupRange]:
    """Return the well-nested pairs, the breaks and the mnemonic of `text`, from left to right.

    Other markup, such as a tag without a partner, stays in the text as a protected span.
    """
    if not _MARKUP_CHARACTER.search(text):
        return []
    spans = find_syntax_spans(text)
    ranges = list(_iter_tag_ranges(text, [span for span in spans if span.kind is SpanKind.MARKUP]))
    # A word with a mnemonic underscore also has the form of an identifier.
    spans = [span for span in spans if not _MNEMONIC.fullmatch(text, span.start, span.end)]
    return sorted([*ranges, *_find_mnemonic(Segment(text).mask_spans(spans), language)])


def _iter_tag_ranges(text: str, spans: list[Span]) -> Iterator[MarkupRange]:
    stack: list[tuple[str, Span]] = []
    for span in spans:
        markup, (start, end) = text[span.start : span.end], span[:2]
        name, can_open, can_close = _classify_markup(markup)
        if _PROMPT.fullmatch(markup) and f"</{name[1:]}>" not in text:
            yield MarkupRange(start, start + 1, CodeRole.OPEN, start)
            yield MarkupRange(end - 1, end, CodeRole.CLOSE, start)
        elif _BREAK.fullmatch(name):
            yield MarkupRange(start, end, CodeRole.BREAK, start)
        elif can_close and name in dict(stack):
            while (item := stack.pop())[0] != name:
                pass  # the markup in between has no partner
            yield MarkupRange(item[1].start, item[1].end, CodeRole.OPEN, start)
            yield MarkupRange(start, end, CodeRole.CLOSE, start)
        elif can_open and len(stack) < _MAX_DEPTH:
            stack.append((name, span))


def _classify_markup(markup: str) -> tuple[str, bool, bool]:
    """Return the name that `markup` shares with its partner, and whether it can open and close a pair."""
    if markup in ("[", "![") or markup.startswith("]("):
        return "link", markup[0] != "]", markup[0] == "]"
    if tag := _TAG.match(markup):
        return markup[0] + tag[2], not (tag[1] or markup.endswith("/>")), bool(tag[1])
    return markup, markup[0] in "*_~", markup[0] in "*_~"


def _find_mnemonic(text: str, language: str) -> list[MarkupRange]:
    """Return the marker in "E&xit" or "Save _As" as a pair of codes that encloses the marked letter."""
    matches, is_known_word = list(_MNEMONIC.finditer(text)), get_lemmatizer(language).is_known_word
    if len(matches) != 1:
        return []
    prefix, suffix = matches[0].groups()
    word, offset = prefix + suffix, matches[0].start(2)
    if prefix or suffix.islower():
        is_identifier = text[offset - 1] == "_" and (
            word.islower() if prefix else text.count(" ") > _MAX_LABEL_WORD_COUNT
        )
        if is_identifier or not suffix.islower() or not (is_known_word(word.lower()) or is_known_word(word)):
            return []
    return [
        MarkupRange(offset - 1, offset, CodeRole.OPEN, offset - 1),
        MarkupRange(offset + 1, offset + 1, CodeRole.CLOSE, offset - 1),
    ]

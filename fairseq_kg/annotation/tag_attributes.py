"""The text inside the markup of a string: attributes such as `alt`, and the titles of Markdown links."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import SpanKind
from fairseq_kg.formats.documents.base import CodeRole, InlineCode, Message, build_message
from fairseq_kg.formats.documents.html_attributes import is_marked_untranslatable, is_text_attribute
from fairseq_kg.formats.documents.markup_tree import iter_attributes
from fairseq_kg.formats.documents.values import is_text

_VALUE_MASK, _CODE_MASK = "\ufffc", "\0"  # only a VALUE code can be part of an attribute's text
_START_TAG = re.compile(r"<([A-Za-z][\w:.-]*)")
_LINK_TITLE = re.compile(r'\]\(\S+ ("[^"]*")\)')
_QUOTE_ENTITIES = {'"': "&quot;", "'": "&apos;"}


class _Value(NamedTuple):
    start: int
    end: int
    quote: str  # the quotation mark that `start:end` includes at both ends, or ""


class TagAttributes:
    """The attribute values of `message` that are text, as `messages` of their own."""

    def __init__(self, message: Message):
        self._message = message
        text = "".join(
            part if isinstance(part, str) else _VALUE_MASK if part.role is CodeRole.VALUE else _CODE_MASK
            for part in message
        )
        self._values = list(_iter_values(text)) if "=" in text or '")' in text else []
        self._items: list[str | InlineCode] = []  # one for each character of `text`
        for part in message if self._values else ():
            self._items += part if isinstance(part, str) else [part]
        self.messages = [
            build_message(self._items[start + len(quote) : end - len(quote)])
            for start, end, quote in self._values
        ]

    def replace_values(self, translations: Iterator[Message]) -> Message:
        """Return the message with the next of `translations` for each of `messages`."""
        parts: list[str | InlineCode] = []
        offset = 0
        for (start, end, source_quote), source in zip(self._values, self.messages, strict=True):
            if (translation := next(translations)) == source:  # quotes would change a JSX expression
                continue
            quote = source_quote or '"'
            escaped = (
                part.replace(quote, _QUOTE_ENTITIES[quote]) if isinstance(part, str) else part
                for part in translation
            )
            parts += *self._items[offset:start], quote, *escaped, quote
            offset = end
        return build_message([*parts, *self._items[offset:]]) if parts else self._message


def _iter_values(text: str) -> Iterator[_Value]:
    for span in find_syntax_spans(text):
        for start, end in _iter_ranges(text, span.start, span.end) if span.kind is SpanKind.MARKUP else ():
            quote = text[start] if text[start] in _QUOTE_ENTITIES else ""
            if is_text(text[start + len(quote) : end - len(quote)]):
                yield _Value(start, end, quote)


def _iter_ranges(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the range of each value with text in the markup `text[start:end]`, including its quotes."""
    if title := _LINK_TITLE.fullmatch(text, start, end):
        yield title.span(1)
    elif tag := _START_TAG.match(text, start, end):
        matches = [match for match in iter_attributes(text, tag.end(), end) if match[3]]
        attributes = {match[1].lower(): match[3].strip("\"'") for match in matches}
        for match in [] if is_marked_untranslatable(attributes) else matches:
            if is_text_attribute(tag[1].lower(), attributes, match[1].lower()):
                yield match.span(3)

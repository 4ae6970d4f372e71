"""Conversion between a sequence of text and codes, and the message that the translator sees."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from fairseq_kg.formats.documents.base import (
    PAIRED_ROLES,
    CodeRole,
    InlineCode,
    Message,
    build_message,
    get_plain_text,
    split_directives,
    split_values,
)
from fairseq_kg.formats.documents.markup_tree import (
    WHITESPACE,
    Code,
    Element,
    Text,
    create_attribute_edit,
    escape_attribute,
    escape_text,
)
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import RangeReader
from fairseq_kg.formats.documents.templates import MASKED_TAG, STATEMENT_MASK
from fairseq_kg.formats.documents.values import is_text
from fairseq_kg.formats.letters import LETTER


@dataclass(slots=True)
class Unit:
    """A message, and the whitespace and markup around it that the translator does not need."""

    prefix: Sequence[Text | Code]
    suffix: Sequence[Text | Code]
    start: int  # of the message in the source text
    end: int
    message: Message
    codes: dict[InlineCode, Code]  # in source order
    has_fixed_order: bool = False  # whether the format forbids reordering `codes`

    @property
    def has_text(self) -> bool:
        """Whether the message is text rather than data, such as a URL or a product code."""
        return bool(self.codes) or is_text(get_plain_text(self.message))

    def resolve_codes(self, translation: Message) -> list[str | Code]:
        """Return `translation` with the source's codes, which are put in source order where that matters.

        Pairs may change order but not parent, since a link or a footnote mark inside a link is invalid.
        EMPTY codes include the halves of overlapping pairs, so they keep their order.
        """
        ordered_roles = {CodeRole.EMPTY}
        if self.has_fixed_order:
            ordered_roles = set(CodeRole)
        elif _find_parents(translation) != _find_parents(self.message):
            ordered_roles.update(PAIRED_ROLES)
        queue = (code for key, code in self.codes.items() if key.role in ordered_roles)

        def resolve_code(key: InlineCode) -> Code:
            return next(queue) if key.role in ordered_roles else self.codes[key]

        return [part if isinstance(part, str) else resolve_code(part) for part in translation]

    def render_output(
        self, escape: Callable[[str], str], translation: Message, read_range: RangeReader
    ) -> str:
        """Return the source text that replaces `start:end`."""
        parts = self.resolve_codes(split_directives(translation)[1])
        return "".join(
            escape(part) if isinstance(part, str) else part.render_output(read_range) for part in parts
        )


def build_unit(tokens: Sequence[Text | Code]) -> Unit | None:
    """Return the unit of `tokens`, or None if their text has no letter."""
    if not any(isinstance(token, Text) and LETTER.search(token.value) for token in tokens):
        return None
    partners = _pair_codes(tokens)

    def is_padding(index: int) -> bool:
        token = tokens[index]
        if isinstance(token, Text):
            return not token.value.strip(WHITESPACE)
        return token.role is not CodeRole.VALUE and index not in partners

    first, last = 0, len(tokens) - 1
    while True:
        if is_padding(first):
            first += 1
        elif is_padding(last):
            last -= 1
        elif partners.get(first) == last:
            first, last = first + 1, last - 1
        else:
            break
    keys: dict[int, InlineCode] = {}
    parts: list[str | InlineCode] = []
    codes = {}
    for index, token in enumerate(tokens[first : last + 1], first):
        if isinstance(token, Text):
            parts.append(token.value)
            continue
        role = CodeRole.EMPTY if token.role in PAIRED_ROLES and index not in partners else token.role
        keys[index] = InlineCode(keys[partners[index]].number if role is CodeRole.CLOSE else len(keys), role)
        parts.append(keys[index])
        codes[keys[index]] = token
    start, end = tokens[first].start, tokens[last].end
    return Unit(tokens[:first], tokens[last + 1 :], start, end, build_message(parts), codes)


def add_attribute_message(source: SourceFile, element: Element, name: str) -> None:
    """Register the attribute `name` as a message, if it has a letter and no template statement."""
    if not LETTER.search(value := element.attributes.get(name, "")) or STATEMENT_MASK in value:
        return
    start, end, _ = create_attribute_edit(source.syntax_text, element, name, value)
    quote = "'" if source.syntax_text[start] == "'" else '"'
    tags = [source.text[slice(*tag.span())] for tag in MASKED_TAG.finditer(source.syntax_text, start, end)]

    def write_value(translation: Message, _: RangeReader) -> str:
        parts = (
            escape_attribute(part, quote) if isinstance(part, str) else tags[part.number]
            for part in translation
        )
        return quote + "".join(parts) + quote

    source.add_message(split_values(value, MASKED_TAG), start, end, write_value)


def add_content_message(source: SourceFile, element: Element) -> None:
    """Register the text of `element`, which has no markup, as a message."""
    source.add_message(
        (element.get_text(),),
        element.content_start,
        element.content_end,
        lambda translation, _: escape_text(get_plain_text(translation)),
    )


def _pair_codes(tokens: Sequence[Text | Code]) -> dict[int, int]:
    """Map the index of each code of a well-nested pair to the index of the other."""
    partners: dict[int, int] = {}
    stack: list[int] = []
    open_indices: dict[Hashable, list[int]] = {}
    overlapping_indices: set[int] = set()
    for index, code in _iter_codes(tokens):
        if code.role is CodeRole.OPEN:
            stack.append(index)
            open_indices.setdefault(code.pair_key, []).append(index)
        elif code.role is CodeRole.CLOSE and open_indices.get(code.pair_key):
            open_index = open_indices[code.pair_key].pop()
            if open_index not in overlapping_indices:
                while (inner_index := stack.pop()) != open_index:
                    overlapping_indices.add(inner_index)
                partners |= {open_index: index, index: open_index}
    return partners


def _iter_codes(tokens: Sequence[Text | Code]) -> Iterator[tuple[int, Code]]:
    return ((index, token) for index, token in enumerate(tokens) if isinstance(token, Code))


def _find_parents(message: Message) -> dict[int, int]:
    """Map the number of each pair and EMPTY code to that of the enclosing pair, or to -1."""
    parents, stack = {}, [-1]
    for part in message:
        if isinstance(part, InlineCode) and part.role in (CodeRole.OPEN, CodeRole.EMPTY):
            parents[part.number] = stack[-1]
            stack += [part.number] * (part.role is CodeRole.OPEN)
        elif isinstance(part, InlineCode) and part.role is CodeRole.CLOSE:
            stack.pop()
    return parents

"""Annotated spans of source text. Names, glossary terms and protected text are all `Span`s."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple


class SpanKind(Enum):
    NAME = auto()
    TERM = auto()
    # The remaining kinds are protected: their target must occur in the translation character for character.
    VALUE = auto()  # acts as a noun, such as "{user}" or a URL
    NUMBER = auto()  # acts as a numeral, such as "%d" or "1½"
    MARKUP = auto()  # has no grammatical role, such as "<b>" or an emoji


class Span(NamedTuple):
    """The characters `text[start:end]`, and what the translation has in their position."""

    start: int
    end: int
    kind: SpanKind
    target: str | None  # None for a name without a target name
    is_hard: bool = True
    entity: str = ""  # the linked entity, or the term as the glossary has it
    row: int = -1  # the entity's index in the graph
    alternatives: tuple[str, ...] = ()  # other accepted targets of a term
    inflected_target: str | None = None  # `target` in the form of the mention, such as its plural
    is_ordered: bool = False  # ordered spans keep their relative order, as printf arguments and tags must
    sample_count: int | None = None  # what the model reads for the count in a plural form

    @property
    def is_protected(self) -> bool:
        return self.kind not in (SpanKind.NAME, SpanKind.TERM)

    def shift(self, offset: int) -> Span:
        return self._replace(start=self.start + offset, end=self.end + offset)


class Segment(NamedTuple):
    """Source text with its disjoint spans, from left to right."""

    text: str
    spans: tuple[Span, ...] = ()

    def get_mention(self, span: Span) -> str:
        return self.text[span.start : span.end]

    def slice(self, start: int, end: int) -> Segment:
        spans = (span.shift(-start) for span in self.spans if start <= span.start and span.end <= end)
        return Segment(self.text[start:end], tuple(spans))

    def split(self, offsets: Iterable[int]) -> list[Segment]:
        """Split at the ascending `offsets`, in linear time. Empty parts are omitted."""
        parts, start, index = list[Segment](), 0, 0
        for end in (*offsets, len(self.text)):
            first_index = index
            while index < len(self.spans) and self.spans[index].start < end:
                index += 1
            if start < end:
                parts.append(Segment(self.text, self.spans[first_index:index]).slice(start, end))
                start = end
        return parts

    def mask_spans(self, spans: Iterable[Span], filler: str = "\0") -> str:
        """Return the text with each character of `spans` replaced by `filler`, so offsets remain valid."""
        characters = list(self.text)
        for span in spans:
            characters[span.start : span.end] = filler * (span.end - span.start)
        return "".join(characters)

    def substitute_targets(self) -> str:
        """Return the text with each hard constraint replaced by its target."""
        parts: list[str] = []
        offset = 0
        for span in self.spans:
            if span.is_hard and span.target:
                parts += self.text[offset : span.start], span.inflected_target or span.target
                offset = span.end
        return "".join(parts) + self.text[offset:]

"""What a translation must contain, and how the model is shown it."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Self

from fairseq_kg.annotation.hints import count_name_occurrences
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.linking.glossary import find_term_spans
from fairseq_kg.linking.surface_forms import fold_case

_PREVIOUS_WORD, _NEXT_WORD = re.compile(r"(\w+) $"), re.compile(r" (\w+)")
_MAX_WORD_LENGTH = 40
_FIRST_NUMERIC_PLACEHOLDER = 32  # large enough that a model does not spell it out, or read it as a day


class Presentation(IntEnum):
    """What the source has in the position of a hint, from the weakest to the strongest constraint."""

    MENTION = 0  # the hint as the annotator encoded it
    TARGET = 1  # the hint's tag or, for a model without tags, its target
    PLACEHOLDER = 2  # a short word or number that the model copies
    RARE_PLACEHOLDER = 3  # a longer word, which the model copies more reliably but reads less well


class Constraint(NamedTuple):
    mention: str
    span: Span
    previous_word: str = ""  # the source words that only a space separates from the mention
    next_word: str = ""

    @classmethod
    def from_span(cls, segment: Segment, span: Span) -> Self:
        previous = _PREVIOUS_WORD.search(segment.text, max(0, span.start - _MAX_WORD_LENGTH), span.start)
        following = _NEXT_WORD.match(segment.text, span.end)
        return cls(
            segment.get_mention(span),
            span,
            previous[1] if previous else "",
            following[1] if following else "",
        )

    @property
    def target(self) -> str:
        return self.span.target or self.mention

    @property
    def form(self) -> str:
        """The text that replaces a tag or a placeholder."""
        return self.span.inflected_target or self.target

    def count_occurrences(self, text: str, language: str) -> int:
        """Count the accepted forms of the target in the translation `text`."""
        if self.span.is_protected:
            return text.count(self.target)
        if self.span.kind is SpanKind.NAME:
            return count_name_occurrences(text, self.target, self.mention, self.span.is_hard)
        # A term such as "iPhone" or "ID" keeps its capitals, unless the text is in uppercase.
        is_cased = any(map(str.isupper, self.target[1:])) and " " not in self.target
        return max(
            text.count(self.form) * (self.form != self.target),
            sum(
                not is_cased or target in text[start:end] or text[start:end].isupper()
                for target in (self.target, *self.span.alternatives)
                for start, end in find_term_spans(text, target, language)
            ),
        )


def create_placeholders(
    constraints: Sequence[Constraint], presentations: Sequence[Presentation], source_text: str
) -> dict[int, str]:
    """Return a placeholder that `source_text` lacks for the index of each constraint that needs one."""
    placeholders: dict[int, str] = {}
    used_text, counts = fold_case(source_text), Counter[str]()
    for index, (constraint, presentation) in enumerate(zip(constraints, presentations, strict=True)):
        if presentation < Presentation.PLACEHOLDER:
            continue
        is_numeric = presentation == Presentation.PLACEHOLDER and constraint.span.kind is SpanKind.NUMBER
        template = "{}" if is_numeric else "X{}" if presentation == Presentation.PLACEHOLDER else "ZQ{}X"
        while index not in placeholders:
            counts[template] += 1
            placeholder = template.format(counts[template] + (_FIRST_NUMERIC_PLACEHOLDER - 1) * is_numeric)
            if placeholder.lower() not in used_text:
                placeholders[index] = placeholder
    return placeholders


def compile_placeholder_pattern(placeholders: Sequence[str]) -> re.Pattern[str]:
    """Group 1 is a placeholder, and group 2 is an ending that the model added to it."""
    return re.compile(rf"((?:(?<!\d)|(?=\D))(?:{'|'.join(placeholders)}))(?!\d)((?:'?s|e[nrs]?|n)\b)?")

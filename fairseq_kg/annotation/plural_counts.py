"""Shows the model a plural form with a count of its category, so that the words agree with that count."""

import re
from typing import NamedTuple

from fairseq_kg.annotation.english import is_function_word
from fairseq_kg.annotation.icu import PluralCount
from fairseq_kg.annotation.spans import Segment, Span, SpanKind

_PLACEHOLDER_START = tuple("#%{$:")
_ANONYMOUS_PLACEHOLDER = re.compile(r"%(?:\d|(?:\d\$)?[s@])|\{v?\d*\}")
_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th)\b")
_NEXT_WORD = re.compile(r" (\w+)")


def mark_count(segment: Segment, plural_count: PluralCount) -> Segment:
    """Return `segment` with `plural_count` on the span of the placeholder that prints it, if it has one."""
    if not (count_span := _find_count_span(segment, plural_count.name)):
        return segment
    marked = count_span._replace(kind=SpanKind.NUMBER, sample_count=plural_count.value)
    return Segment(segment.text, tuple(marked if span is count_span else span for span in segment.spans))


def _find_count_span(segment: Segment, name: str) -> Span | None:
    """Without an ICU argument's `name`, prefer a placeholder before a noun, as in "%d of %d files"."""
    spans = [
        span
        for span in segment.spans
        if span.is_protected and segment.text.startswith(_PLACEHOLDER_START, span.start)
    ]
    if name:
        pattern = re.compile(rf"#|\{{+\s*{name}\s*(?:,[^{{}}]*)?\}}+")
        return next((span for span in spans if pattern.fullmatch(segment.get_mention(span))), None)
    numbers = [span for span in spans if span.kind is SpanKind.NUMBER]
    if not numbers and len(spans) == 1 and _ANONYMOUS_PLACEHOLDER.fullmatch(segment.get_mention(spans[0])):
        return spans[0] if _precedes_content_word(segment, spans[0]) else None
    return max(numbers, key=lambda span: _precedes_content_word(segment, span), default=None)


def _precedes_content_word(segment: Segment, span: Span) -> bool:
    word = _NEXT_WORD.match(segment.text, span.end)
    return bool(word and not is_function_word(word[1]))


class CountSubstitution(NamedTuple):
    """A segment in which a numeral replaces a placeholder."""

    segment: Segment
    numeral: str
    placeholder: str

    def restore_placeholder(self, translation: str) -> str | None:
        """Return `translation` with the placeholder, or None unless it has the numeral exactly once."""
        targets = [re.escape(span.target) for span in self.segment.spans if span.is_protected and span.target]
        pattern = "|".join([*targets, rf"(?<!\d)(?<!\d[.,])({self.numeral})(?![.,]?\d)"])
        matches = [match for match in re.finditer(pattern, translation) if match[1]]
        if len(matches) != 1:
            return None
        return translation[: matches[0].start()] + self.placeholder + translation[matches[0].end() :]


def substitute_count(segment: Segment) -> CountSubstitution | None:
    """Replace the span that `mark_count` marked by a required numeral. Return None if there is none."""
    if not (count_span := next((span for span in segment.spans if span.sample_count is not None), None)):
        return None
    start, end, numeral = count_span.start, count_span.end, str(count_span.sample_count)
    suffix = match[0] if (match := _ORDINAL_SUFFIX.match(segment.text, end)) else ""
    spans = [span for span in segment.spans if span.end <= start]
    spans.append(Span(start, start + len(numeral + suffix), SpanKind.NAME, numeral))
    spans += [
        span.shift(start + len(numeral) - end) for span in segment.spans if span.start >= end + len(suffix)
    ]
    text = segment.text[:start] + numeral + segment.text[end:]
    return CountSubstitution(Segment(text, tuple(spans)), numeral, segment.get_mention(count_span))

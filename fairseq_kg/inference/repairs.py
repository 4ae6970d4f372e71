"""The other ways to translate a unit whose translation fails a check."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fairseq_kg.annotation.spans import Segment, Span
from fairseq_kg.inference import casing
from fairseq_kg.inference.checks import CLAUSE_END, Failure
from fairseq_kg.inference.segmentation import split_sentences, split_unit

SPAN_FAILURES = ("changed_placeholder", "missing_term", "changed_whitespace")


class Repair(NamedTuple):
    """Another way to translate a unit."""

    segments: list[Segment]  # translated separately, and concatenated
    repairs_parts: bool = False  # requires each of `segments` to be smaller than the unit, so recursion ends
    allows_unknown: bool = True


def iter_repairs(
    unit: Segment, list_failures: Callable[[], list[Failure]], languages: tuple[str, str]
) -> Iterator[Repair]:
    """Yield repairs for the failures that `list_failures` returns at each step, least disruptive first."""

    def get_failures(*kinds: str) -> list[Failure]:
        return [failure for failure in list_failures() if failure.kind in kinds]

    if get_failures("unknown_character"):
        yield Repair([unit], allows_unknown=False)
    if get_failures("untranslated") and (sentence := casing.convert_to_sentence_case(unit)) != unit:
        yield Repair([sentence])
    if get_failures("truncated", "untranslated", "changed_number") and (
        parts := _split_clauses(unit, *languages)
    ):
        yield Repair(parts, repairs_parts=True)
    if numbers := [failure.span for failure in get_failures("changed_number") if failure.span]:
        spans = sorted((*unit.spans, *numbers), key=lambda span: span.start)
        yield Repair([Segment(unit.text, tuple(spans))])
    if spans := [failure.span for failure in get_failures(*SPAN_FAILURES) if failure.span]:
        yield Repair(_isolate_span(unit, spans[len(spans) // 2]), repairs_parts=True)


def _split_clauses(unit: Segment, source_language: str, target_language: str) -> list[Segment]:
    """Split into sentences, or else at the clause boundary nearest to the middle, if there is one."""
    parts = split_sentences(unit.text, unit.spans, source_language)
    offsets = [match.end() for match in CLAUSE_END.finditer(unit.mask_spans(unit.spans)[:-1])]
    if len(parts) == 1 and offsets:
        offset = min(offsets, key=lambda offset: abs(2 * offset - len(unit.text)))
        parts = [unit.text[:offset], unit.text[offset:]]
    return split_unit(unit, parts, target_language) if len(parts) > 1 else []


def _isolate_span(unit: Segment, span: Span) -> list[Segment]:
    """Split `unit` at both ends of `span`. A segment that is one hard span is copied, so it cannot fail."""
    hard_span = span._replace(is_hard=True, target=span.target or unit.get_mention(span))
    spans = tuple(hard_span if item == span else item for item in unit.spans)
    return Segment(unit.text, spans).split((span.start, span.end))

"""Checks of a translation against its source, which need no reference."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.decoding.constraints import Constraint
from fairseq_kg.decoding.spelling import REPLACEMENT_CHARACTER
from fairseq_kg.formats.letters import WORD
from fairseq_kg.inference.layout import find_protected_targets, find_special_spaces
from fairseq_kg.linking.inflection import get_lemmatizer

# From the most to the least severe.
WarningKind = Literal[
    "changed_placeholder",
    "missing_term",
    "changed_whitespace",
    "unknown_character",
    "truncated",
    "changed_number",
    "untranslated",
]

_NUMBER = re.compile(r"(?<![\w.,:])[0-9]+(?:[.,:][0-9]+)*")
_DIGITS = re.compile(r"\d+")
_DECIMAL_MARK, _REPEATED_DECIMAL_MARK = re.compile("[.,]"), re.compile(r"([.,])\d{3}\1\d+$")
_TWELVE_HOUR_SUFFIX = re.compile(r" ?[ap]\.?m\b| o['’]clock", re.IGNORECASE)
_MAX_SPELLED_NUMBER = 12
CLAUSE_END = re.compile(r"[,;:](?= )|[，；、]")
_MIN_CHECKED_LENGTH, _MIN_LENGTH_RATIO = 30, 0.6
_MIN_LIST_CLAUSE_COUNT, _MIN_LIST_LENGTH_RATIO = 5, 0.85
# The number of characters that a language needs for one character of English.
_TEXT_LENGTHS = {"de": 1.15, "es": 1.1, "fr": 1.15, "it": 1.1, "zh": 0.3, "ja": 0.45, "ko": 0.5}
_TEXT_LENGTHS |= {"ar": 0.85, "he": 0.75, "th": 0.9}
_MIN_COPIED_WORD_COUNT, _MIN_COPIED_FRACTION = 4, 0.8
# Other languages' dictionaries list these too, because they occur in quoted titles.
_ENGLISH_ONLY_WORDS = frozenset(("the", "and", "with", "your", "this", "that", "from"))


@dataclass(frozen=True)
class TranslationWarning:
    """A check that a translation still fails after repair."""

    kind: WarningKind
    message: str


class Failure(NamedTuple):
    kind: WarningKind
    message: str
    span: Span | None = None  # the part of the source that is affected


def count_failures(failures: list[Failure]) -> tuple[int, ...]:
    """Return a sort key, which is smaller for a better translation."""
    counts = Counter(failure.kind for failure in failures)
    return tuple(counts[kind] for kind in get_args(WarningKind))


class Checker:
    """The checks for one pair of primary language subtags."""

    def __init__(self, source_language: str, target_language: str):
        self._source_language, self._target_language = source_language, target_language
        self._length_ratio = _TEXT_LENGTHS.get(target_language, 1) / _TEXT_LENGTHS.get(source_language, 1)

    def check_translation(self, segment: Segment, translation: str) -> list[Failure]:
        """Return the failed checks of the `translation` of `segment`."""
        failures = [
            *_check_protected_spans(segment, translation),
            *self._check_terms(segment, translation),
            *_check_whitespace(segment, translation),
            *_check_numbers(segment, translation),
        ]
        for unknown in (REPLACEMENT_CHARACTER, "<unk>"):
            if translation.count(unknown) > segment.text.count(unknown):
                failures.append(Failure("unknown_character", "the model generated an unknown token"))
        if self._is_truncated(segment, translation):
            failures.append(Failure("truncated", "the translation is much shorter than the source"))
        if words := self._find_untranslated_words(segment, translation):
            failures.append(Failure("untranslated", f"{' '.join(words)!r} was not translated"))
        return failures

    def _check_terms(self, segment: Segment, translation: str) -> Iterator[Failure]:
        for span in segment.spans:
            constraint = Constraint(segment.get_mention(span), span)
            is_required = span.is_hard and span.target and not span.is_protected
            if is_required and not constraint.count_occurrences(translation, self._target_language):
                yield Failure(
                    "missing_term", f"{constraint.mention!r} is not translated as {span.target!r}", span
                )

    def _is_truncated(self, segment: Segment, translation: str) -> bool:
        source = segment.substitute_targets()
        protected_length = sum(len(span.target or "") for span in segment.spans if span.is_protected)
        if len(source) - protected_length < _MIN_CHECKED_LENGTH:
            return not WORD.search(translation) and bool(WORD.search(source))
        ratio = (len(translation) - protected_length) / (len(source) - protected_length) / self._length_ratio
        clause_count = len(CLAUSE_END.findall(source)) + 1
        lacks_clauses = clause_count >= max(_MIN_LIST_CLAUSE_COUNT, len(CLAUSE_END.findall(translation)) + 3)
        return ratio < (_MIN_LIST_LENGTH_RATIO if lacks_clauses else _MIN_LENGTH_RATIO)

    def _find_untranslated_words(self, segment: Segment, translation: str) -> list[str]:
        """Return a run of ordinary source words that was copied, or all words if most were copied."""
        words, output_words = WORD.findall(segment.mask_spans(segment.spans)), WORD.findall(translation)
        output_pairs = set(pairwise(output_words))
        run: list[str] = []
        for pair in pairwise(words):
            run = [*(run or pair[:1]), pair[1]] if pair in output_pairs else []
            if sum(map(str.islower, run)) >= _MIN_COPIED_WORD_COUNT and self._count_source_words(run) > 1:
                return run
        if not words or sum(word in output_words for word in words) < _MIN_COPIED_FRACTION * len(words):
            return []
        # A capitalized word that the target language also has may be a name, as in "Windows".
        return words if 2 * self._count_source_words(words) > len(words) else []

    def _count_source_words(self, words: list[str]) -> int:
        source, target = get_lemmatizer(self._source_language), get_lemmatizer(self._target_language)
        return sum(
            (self._source_language == "en" and word.lower() in _ENGLISH_ONLY_WORDS)
            or (
                source.is_known_word(word.lower())
                and not word.isupper()
                and not (target.is_known_word(word.lower()) or target.is_known_word(word))
            )
            for word in words
        )


def _check_protected_spans(segment: Segment, translation: str) -> Iterator[Failure]:
    if not (spans := [span for span in segment.spans if span.is_protected]):
        return
    expected = find_protected_targets(segment, segment.substitute_targets())
    actual = find_protected_targets(segment, translation)
    expected_counts, counts = (Counter(match[0] for match in matches) for matches in (expected, actual))
    if changed := [span for span in spans if counts[span.target or ""] != expected_counts[span.target or ""]]:
        for span in changed:
            yield Failure("changed_placeholder", f"{span.target!r} is missing or repeated", span)
        return
    ordered = [span for span in spans if span.is_ordered]
    targets = {span.target for span in ordered}
    expected, actual = ([match for match in matches if match[0] in targets] for matches in (expected, actual))
    markup = {span.target for span in ordered if span.kind is SpanKind.MARKUP}

    def list_enclosures(matches: list[re.Match[str]]) -> list[tuple[str, str, bool]]:
        """Return each pair of neighbors, and whether they are markup with nothing between them."""
        return [
            (
                left[0],
                right[0],
                {left[0], right[0]} <= markup and not left.string[left.end() : right.start()].strip(),
            )
            for left, right in pairwise(matches)
        ]

    if list_enclosures(expected) != list_enclosures(actual):
        yield Failure(
            "changed_placeholder", "placeholders or tags are in another order", ordered[len(ordered) // 2]
        )


def _check_whitespace(segment: Segment, translation: str) -> Iterator[Failure]:
    offset = 0
    for space in find_special_spaces(segment):
        if (offset := translation.find(space[0], offset) + 1) == 0:
            span = Span(*space.span(), SpanKind.MARKUP, space[0])
            yield Failure("changed_whitespace", f"the whitespace {space[0]!r} is missing", span)


def _check_numbers(segment: Segment, translation: str) -> Iterator[Failure]:
    """Separators may be localized, a small number may be spelled out, and a time may use 24 hours."""
    if not _DIGITS.search(segment.text):
        return
    text = _DIGITS.sub(lambda match: "".join(str(int(digit)) for digit in match[0]), translation)
    has_new_number = not set(_DIGITS.findall(text)) <= set(_DIGITS.findall(segment.text))
    for match in _NUMBER.finditer(segment.mask_spans(segment.spans)):
        first, *groups = _DIGITS.findall(match[0])
        pattern = f"0*{first.lstrip('0')}" + "".join(
            rf"[.,:'’\s]?{group}" if len(group) == 3 else rf"(?:\W|\s?h\s?){group}" for group in groups
        )
        # "1.250.5" has the digits of "1,250.5", but no longer shows its decimal separator.
        is_present = any(
            len(set(_DECIMAL_MARK.findall(match[0]))) < 2 or not _REPEATED_DECIMAL_MARK.search(number)
            for number in re.findall(rf"(?<!\d){pattern}(?!\d)", text)
        )
        if is_present or _TWELVE_HOUR_SUFFIX.match(segment.text, match.end()):
            continue
        if groups or len(first) > 2 or int(first) > _MAX_SPELLED_NUMBER or has_new_number:
            span = Span(*match.span(), SpanKind.NUMBER, match[0])
            yield Failure("changed_number", f"the number {match[0]} is missing", span)

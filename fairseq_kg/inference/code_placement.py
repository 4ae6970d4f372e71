"""Places the inline codes of a source text around the corresponding words of its translation."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairseq_kg.annotation.icu import map_icu_offset
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.annotation.stripped_message import Part, PositionedCode
from fairseq_kg.decoding.alignment import AlignmentRequest, sum_ranges
from fairseq_kg.inference.code_tree import Element, build_tree, keeps_outer_codes
from fairseq_kg.inference.layout import find_protected_targets
from fairseq_kg.linking.surface_forms import WORD_PART
from fairseq_kg.linking.term_presence import find_term_spans

_WORD = re.compile(rf"\0\x01*|{WORD_PART}+|\S")  # a protected span is masked as \0 followed by \x01
_PROTECTED_WEIGHT, _TERM_WEIGHT, _UNPAIRED_MARK_PENALTY = 100, 5, 10
_SYMBOL = re.compile(r"[^\w -]")
_PAIRED_MARKS = frozenset('"„“”«»()[]')

type _Range = tuple[int, int]


class _Word(NamedTuple):
    start: int
    end: int
    text: str  # what the model reads, with the space before it
    is_protected: bool


class CodePlacement:
    """The codes of one piece, such as a sentence. Elements may change their order, but not their nesting.

    Attributes:
        requests: The alignments that `insert_codes` needs.
    """

    def __init__(self, source: Segment, target: str, codes: Sequence[PositionedCode], target_language: str):
        self._source = Segment(source.text, tuple(map(_protect_symbolic_term, source.spans)))
        self._target, self._codes = target, codes
        self._language = target_language
        self.requests: dict[Element, AlignmentRequest] = {}
        is_at_edges = all(offset in (0, len(source.text)) for offset, _ in codes)
        self._needs_alignment = not is_at_edges and source.text != target and bool(target.strip())
        if self._needs_alignment:
            self._root = build_tree(codes, len(source.text))
            self._split_words()
            self._add_requests(self._root)

    def insert_codes(self, scores: Mapping[AlignmentRequest, np.ndarray]) -> Iterator[Part]:
        """Yield the translation with its codes, given the `score_target_ranges` of `requests`."""
        codes = (
            self._place_children(self._root, (0, len(self._target)), scores)
            if self._needs_alignment
            else None
        )
        previous_offset = 0
        for offset, code in self._scale_offsets() if codes is None else codes:
            yield from (self._target[previous_offset:offset], code)
            previous_offset = offset
        yield self._target[previous_offset:]

    def _split_words(self) -> None:
        """Show each protected span as the same short placeholder on both sides."""
        spans = [span for span in self._source.spans if span.is_protected]
        source_names = {(span.start, span.end): f"X{index}" for index, span in enumerate(spans, 1)}
        queues: dict[str | None, list[str]] = {}
        for span in reversed(spans):
            queues.setdefault(span.target, []).append(source_names[span.start, span.end])
        target_names = {
            match.span(): (queues[match[0]] or ["X0"]).pop()
            for match in find_protected_targets(self._source, self._target)
        }
        self._source_words = _find_words(self._source.text, source_names)
        self._target_words = _find_words(self._target, target_names)
        self._starts, self._ends = np.array([word[:2] for word in self._target_words]).T

    def _get_word_range(self, element: Element) -> _Range:
        """Return the indices of the first and last word of `element`. A point has the word before it."""
        last = bisect_left(self._source_words, element.end, key=lambda word: word.start) - 1
        first = bisect_right(self._source_words, element.start, key=lambda word: word.end)
        return min(first, last), last

    def _add_requests(self, parent: Element) -> None:
        source, target = (
            tuple(word.text for word in words) for words in (self._source_words, self._target_words)
        )
        for element in parent.children:
            first, last = self._get_word_range(element)
            if last >= 0 and {element.start, element.end} - {parent.start, parent.end}:
                self.requests[element] = AlignmentRequest(source, target, first, last)
            self._add_requests(element)

    def _place_children(
        self, parent: Element, bounds: _Range, scores: Mapping[AlignmentRequest, np.ndarray]
    ) -> list[PositionedCode] | None:
        """Return the codes inside `parent`, or None if the target characters `bounds` have too few words."""
        ranges: dict[Element, _Range] = {}
        aligned = [child for child in parent.children if child in self.requests]
        matrices = {child: self._score_ranges(child, scores[self.requests[child]]) for child in aligned}
        for child in parent.children:
            if child not in matrices:  # its ends are those of `parent`
                ranges[child] = bounds[child.start > parent.start], bounds[child.end == parent.end]
        # An element that continues in another piece has a fixed end, so it goes first.
        for child in sorted(
            (child for child in aligned if not child.is_point),
            key=lambda child: (bool(child.open_code and child.close_code), -matrices[child].max()),
        ):
            if not (selected := self._select_range(child, matrices[child], bounds, list(ranges.values()))):
                return None
            ranges[child] = selected
        points = [child for child in aligned if child.is_point]
        offsets = (
            self._select_offset(child, matrices[child], bounds, list(ranges.values())) for child in points
        )
        ranges |= {child: (offset, offset) for child, offset in zip(points, sorted(offsets), strict=True)}
        codes: list[PositionedCode] = []
        for child in sorted(parent.children, key=ranges.__getitem__):
            (start, end), inner_codes = ranges[child], self._place_children(child, ranges[child], scores)
            if inner_codes is None:
                return None
            codes += [PositionedCode(start, child.open_code)] if child.open_code else []
            codes += (
                [*inner_codes, PositionedCode(end, child.close_code)] if child.close_code else inner_codes
            )
        return codes if keeps_outer_codes(parent.children, ranges) else None

    def _score_ranges(self, element: Element, scores: np.ndarray) -> np.ndarray:
        """Add to `scores` what is certain: the positions of protected spans, terms and names."""
        first, last = self._get_word_range(element)
        words = self._source_words[first : last + 1]
        names = {word.text.strip() for word in words if word.is_protected}
        gains = np.array(
            [word.is_protected * (1 if word.text.strip() in names else -1) for word in self._target_words]
        )
        gains *= _PROTECTED_WEIGHT
        for span in self._source.spans:
            if span.entity and span.target and span.start < words[-1].end and words[0].start < span.end:
                for start, end in find_term_spans(self._target, span.target, self._language):
                    gains += _TERM_WEIGHT * ((start <= self._starts) & (self._ends <= end))
        scores = scores + sum_ranges(gains)
        if element.is_point or _find_paired_marks(words).sum() % 2:
            return scores
        # An element that does not split a pair of quotation marks or brackets must not do so in the target.
        mark_counts = np.cumsum([0, *_find_paired_marks(self._target_words)])
        return scores - _UNPAIRED_MARK_PENALTY * ((mark_counts[None, 1:] - mark_counts[:-1, None]) % 2)

    def _get_edges(self, offset: int, word: _Word, default: np.ndarray) -> np.ndarray:
        """Return where a code at the source `offset` goes in each target word: at `default`, or inside it."""
        if not word.start < offset < word.end:
            return default
        offset -= word.start
        if word.is_protected:
            span = next(span for span in self._source.spans if span.start == word.start)
            offset = map_icu_offset(self._source.get_mention(span), span.target or "", offset)
        inner = np.minimum(self._starts + offset, self._ends - 1)
        can_split = [
            not item.is_protected or item.text.strip() == word.text.strip() for item in self._target_words
        ]
        return np.where(can_split & (inner > self._starts), inner, default)

    def _select_range(
        self, element: Element, scores: np.ndarray, bounds: _Range, used_ranges: list[_Range]
    ) -> _Range | None:
        first, last = (self._source_words[index] for index in self._get_word_range(element))
        starts = self._get_edges(element.start, first, self._starts).clip(*bounds)[:, None]
        ends = self._get_edges(element.end, last, self._ends).clip(*bounds)[None, :]
        if not element.open_code:
            starts, scores = np.full_like(starts, bounds[0]), scores[:1]
        if not element.close_code:
            ends, scores = np.full_like(ends, bounds[1]), scores[:, -1:]
        starts, ends = starts[: scores.shape[0]], ends[:, : scores.shape[1]]
        is_free = (starts < ends) & np.isfinite(scores)
        for start, end in used_ranges:
            is_free &= (ends <= start) | (end <= starts)
        row, column = np.unravel_index(np.where(is_free, scores, -np.inf).argmax(), scores.shape)
        return (int(starts[row, 0]), int(ends[0, column])) if is_free.any() else None

    def _select_offset(
        self, point: Element, scores: np.ndarray, bounds: _Range, used_ranges: list[_Range]
    ) -> int:
        """Return the end of the translation of the word before `point`, outside `used_ranges`."""
        word = self._source_words[self._get_word_range(point)[1]]
        offset = int(self._get_edges(point.end, word, self._ends)[scores.max(axis=0).argmax()])
        offset += word.end < point.end and self._target[offset : offset + 1].isspace()
        offset = next((end for start, end in used_ranges if start < offset < end), offset)
        return min(max(offset, bounds[0]), bounds[1])

    def _scale_offsets(self) -> Iterator[PositionedCode]:
        """Keep the codes in order at the same fraction of the text, which is exact for a copied text."""
        source, target = self._source.text, self._target
        protected = [] if source == target else find_protected_targets(self._source, target)
        for offset, code in self._codes:
            offset = round(offset * len(target) / max(1, len(source)))
            yield PositionedCode(
                next((m.end() for m in protected if m.start() < offset < m.end()), offset), code
            )


def _protect_symbolic_term(span: Span) -> Span:
    """Make a term such as "C++" or "<i>Plus</i>" one word, so that no code splits it."""
    form = span.inflected_target or ""
    return span._replace(kind=SpanKind.VALUE, target=form) if _SYMBOL.search(form) else span


def _find_words(text: str, protected_names: Mapping[_Range, str]) -> list[_Word]:
    mask = list(text.replace("\0", "?"))
    for start, end in protected_names:
        mask[start:end] = "\0".ljust(end - start, "\x01")
    return [
        _Word(
            *match.span(),
            " " * (not match.start() or text[match.start() - 1].isspace())
            + protected_names.get(match.span(), match[0]),
            match.span() in protected_names,
        )
        for match in _WORD.finditer("".join(mask))
    ]


def _find_paired_marks(words: Sequence[_Word]) -> np.ndarray:
    return np.array([word.text.strip() in _PAIRED_MARKS for word in words])

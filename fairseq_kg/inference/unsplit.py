"""Translation without sentence splitting, with a check that the model omitted no sentence."""

from collections import Counter
from collections.abc import Mapping, Sequence

from fairseq_kg.annotation.spans import Segment
from fairseq_kg.formats.letters import WORD
from fairseq_kg.inference.checks import count_failures
from fairseq_kg.inference.segment_translator import SegmentTranslation, SegmentTranslator

_NGRAM_LENGTH, _MIN_RECALL = 3, 0.4


def translate_unsplit(
    translator: SegmentTranslator, split_results: Mapping[Segment, SegmentTranslation]
) -> dict[Segment, SegmentTranslation]:
    """Return the unsplit translation of each segment, where it is as complete as its `split_results`."""
    segments = [
        segment
        for segment, result in split_results.items()
        if sum(bool(WORD.search(text)) for _, text in result.pieces) > 1
    ]
    results = translator.translate_segments(segments, repairs=False, splits_sentences=False)
    return {
        segment: result
        for segment, result in zip(segments, results, strict=True)
        if count_failures(result.failures) <= count_failures(split_results[segment].failures)
        and contains_each_part(result.text, [text for _, text in split_results[segment].pieces])
    }


def contains_each_part(translation: str, parts: Sequence[str]) -> bool:
    """Whether `translation` has enough character n-grams of each of `parts`, which the others do not explain.

    `parts` are the separate translations of the sentences of the same source.
    """
    counts, part_counts = _count_ngrams(translation), list(map(_count_ngrams, parts))
    total_counts = Counter(ngram for expected in part_counts for ngram in expected.elements())
    missing_counts = total_counts - counts
    return all(
        sum(max(0, count - missing_counts[ngram]) for ngram, count in expected.items())
        >= _MIN_RECALL * expected.total()
        for expected in part_counts
    )


def _count_ngrams(text: str) -> Counter[str]:
    words = (f" {word} " for word in WORD.findall(text.casefold()))
    return Counter(
        word[index : index + _NGRAM_LENGTH]
        for word in words
        for index in range(len(word) - _NGRAM_LENGTH + 1)
    )

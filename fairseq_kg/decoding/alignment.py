"""Finds the words of a translation that correspond to given source words, with any model.

The translation is scored three times: given the whole source, given the source without the words, and given
only those words. A target word corresponds to them if removing them makes it less probable.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from fairseq_kg.tokenization.tokenizers import Tokenizer
from fairseq_kg.tokenization.tokens import filter_visible

# Selected on validation data. The unit is a log-probability.
_MAX_INNER_LOSS, _MAX_OUTER_LOSS = 6, 4
_LENGTH_WEIGHT, _POSITION_WEIGHT, _WORD_COST = 8, 3, 0.75
_PUNCTUATION_WEIGHT, _FUNCTION_WORD_WEIGHT, _MAX_CLAUSE_WEIGHT = 6, 3, 6
_CLAUSE_MARKS = '.,;:!?()"„“”«»。，：'
_LENGTH_SMOOTHING = 3  # characters
_FUNCTION_WORD = re.compile(r" ?[^\W\d_][a-zà-ÿ]{0,2}")  # short words are mostly articles and prepositions


class TokenScorer(Protocol):
    def score_tokens(self, sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> list[list[float]]:
        """Return the log-probability of each token of each output given its source."""


class AlignmentRequest(NamedTuple):
    """Asks for the translation of `source_words[first:last + 1]`. A word includes the space before it."""

    source_words: tuple[str, ...]
    target_words: tuple[str, ...]
    first: int
    last: int


def score_target_ranges(
    requests: Sequence[AlignmentRequest], scorer: TokenScorer, tokenizer: Tokenizer
) -> list[np.ndarray]:
    """Return a matrix for each request, in which [i, j] scores the target words i to j, inclusive."""
    variants = [[(source, request.target_words) for source in _list_sources(request)] for request in requests]
    pairs = list(dict.fromkeys(chain.from_iterable(variants)))
    word_tokens = [[filter_visible(tokenizer.encode_target(word)) for word in words] for _, words in pairs]
    token_scores = scorer.score_tokens(
        [tokenizer.encode_source(source.strip()) for source, _ in pairs],
        [list(chain.from_iterable(tokens)) for tokens in word_tokens],
    )
    word_scores = {
        pair: np.diff(np.cumsum([0, *scores]).take(np.cumsum([0, *map(len, tokens)]), mode="clip"))
        for pair, tokens, scores in zip(pairs, word_tokens, token_scores, strict=True)
    }
    matrices = []
    for request, request_pairs in zip(requests, variants, strict=True):
        whole, outer, inner = (word_scores[pair] for pair in request_pairs)
        gains = (whole - outer).clip(0, _MAX_INNER_LOSS) - (whole - inner).clip(0, _MAX_OUTER_LOSS)
        matrices.append(sum_ranges(gains - _WORD_COST) - _compute_shape_costs(request))
    return matrices


def sum_ranges(values: np.ndarray) -> np.ndarray:
    """Return the matrix of `values[i:j + 1].sum()`, which is minus infinity below the diagonal."""
    totals = np.cumsum(values)
    return np.where(np.tri(len(values), k=-1, dtype=bool), -np.inf, totals - (totals - values)[:, None])


def _list_sources(request: AlignmentRequest) -> list[str]:
    words, start, end = request.source_words, request.first, request.last + 1
    return list(map("".join, (words, words[:start] + words[end:], words[start:end])))


def _compute_shape_costs(request: AlignmentRequest) -> np.ndarray:
    """Penalize a target range that differs from the source's in length, position or kind of edge word."""
    source, target = (np.cumsum([0, *map(len, words)]) for words in request[:2])
    start, end = source[[request.first, request.last + 1]] * target[-1] / source[-1]
    starts, ends = target[:-1, None], target[1:]
    length_ratios = (abs(ends - starts) + _LENGTH_SMOOTHING) / (end - start + _LENGTH_SMOOTHING)
    source_words, target_words, first, last = request
    # A long range is usually a clause, whereas a single word often moves away from its clause's edge.
    weights = np.array(
        [_PUNCTUATION_WEIGHT, _FUNCTION_WORD_WEIGHT, min(last - first + 1, _MAX_CLAUSE_WEIGHT)]
    )
    start_costs = _find_edge_mismatches(source_words, first, target_words) @ weights
    end_costs = _find_edge_mismatches(source_words[::-1], -1 - last, target_words[::-1])[::-1] @ weights
    return (
        _LENGTH_WEIGHT * abs(np.log(length_ratios))
        + _POSITION_WEIGHT * abs(starts + ends - start - end) / (2 * target[-1])
        + start_costs[:, None]
        + end_costs
    )


def _find_edge_mismatches(source_words: Sequence[str], first: int, target_words: Sequence[str]) -> np.ndarray:
    """Return the classes in which each target word is a worse start of a range than `source_words[first]`."""
    source, target = _classify_words(source_words)[:, first], _classify_words(target_words)
    return np.stack([target[0] != source[0], target[1] > source[1], target[2] < source[2]], axis=1)


def _classify_words(words: Sequence[str]) -> np.ndarray:
    """Return whether each word is punctuation, is a function word, and is the first of its clause."""
    is_punctuation = [not word[-1].isalnum() for word in words]
    is_function_word = [bool(_FUNCTION_WORD.fullmatch(word)) for word in words]
    starts_clause = [True, *(word[-1] in _CLAUSE_MARKS for word in words[:-1])]
    return np.array([is_punctuation, is_function_word, starts_clause])

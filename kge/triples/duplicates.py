"""Finds duplicates: triples that state the same fact about one pair of entities.

A triple is a duplicate of its own reverse, of its reverse under an inverse relation, and of its copy under an
equivalent relation. Inverse and equivalent relations are detected from the entity pairs that they share.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from kge.triples.graph import Graph

# The fraction of the smaller relation's entity pairs that two relations must share, beyond chance. It is low
# for inverses, since even a few reversed triples inflate a metric. For equivalence it is high, since a
# partial overlap, as of "born in" with "lives in", is evidence that a model should use.
MIN_INVERSE_OVERLAP, MIN_EQUIVALENT_OVERLAP = 0.1, 0.8
_MIN_SHARED_PAIRS, _MIN_STANDARD_DEVIATIONS = 2, 3
# All triples of an entity pair that has more are duplicates, since comparing them takes quadratic time.
MAX_TRIPLES_PER_PAIR = 100


class DuplicateDetector:
    """Detects the inverse and equivalent relations in all splits of `graph`."""

    def __init__(self, graph: Graph):
        self._entity_count, self._relation_count = len(graph.entities), len(graph.relations)
        self._duplicate_codes = self._detect_relation_pairs(graph.triples)

    def find_duplicate_pairs(self, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return indices (left, right) into `triples` [n, 3]; `left[i]` is a duplicate of `right[i]`."""
        keys = self._encode_triples(triples)
        order = keys.argsort()
        pairs, relations = self._decode_keys(keys[order])
        crowded = np.flatnonzero(_is_crowded(pairs))
        left_parts, right_parts = [crowded], [pairs.searchsorted(pairs[crowded])]
        for left, right in _iter_parallel_indices(pairs):
            codes = self._encode_relation_pairs(relations[left], relations[right])
            is_duplicate = np.isin(codes, self._duplicate_codes)
            left_parts.append(left[is_duplicate])
            right_parts.append(right[is_duplicate])
        return order[np.concatenate(left_parts)], order[np.concatenate(right_parts)]

    def assign_groups(self, triples: np.ndarray) -> np.ndarray:
        """Return, for each of `triples` [n, 3], the lowest index that a chain of duplicates leads to."""
        left, right = self.find_duplicate_pairs(triples)
        groups = np.arange(len(triples))
        while (groups[left] != groups[right]).any():
            np.minimum.at(groups, left, groups[right])
            np.minimum.at(groups, right, groups[left])
        return groups

    def _detect_relation_pairs(self, triples: np.ndarray) -> np.ndarray:
        """Return the codes, from `_encode_relation_pairs`, under which parallel triples are duplicates."""
        keys = self._encode_triples(triples)
        keys.sort()
        pairs, relations = self._decode_keys(np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1])))
        del keys
        codes, overlaps = np.empty(0, np.int64), np.empty(0)
        for left, right in _iter_parallel_indices(pairs):
            new_codes = self._encode_relation_pairs(relations[left], relations[right])
            new_codes, counts = np.unique_counts(new_codes)
            codes, indices = np.unique_inverse(np.concatenate([codes, new_codes]))
            overlaps = np.bincount(indices, np.concatenate([overlaps, counts]))
        first, second, is_reversed = np.unravel_index(codes, (self._relation_count, self._relation_count, 2))
        sizes = np.bincount(relations >> 1).astype(np.float64)
        expected = sizes[first] * sizes[second] / self._entity_count**2  # if the relations were independent
        max_excess = np.minimum(sizes[first], sizes[second]) - expected
        min_excess = np.maximum(
            np.where(is_reversed, MIN_INVERSE_OVERLAP, MIN_EQUIVALENT_OVERLAP) * max_excess,
            _MIN_STANDARD_DEVIATIONS * np.sqrt(expected),
        )
        is_detected = (overlaps >= _MIN_SHARED_PAIRS) & (overlaps - expected >= min_excess)
        return codes[is_detected | (first == second)]

    def _encode_triples(self, triples: np.ndarray) -> np.ndarray:
        """Return uint64 keys [n] that sort by unordered entity pair, then relation, then direction."""
        keys = _encode_entity_pairs(triples, self._entity_count).view(np.uint64)
        keys *= np.uint64(2 * self._relation_count)
        keys += (2 * triples[:, 1] + (triples[:, 0] > triples[:, 2])).astype(np.uint32)
        return keys

    def _decode_keys(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each key's entity pair, and 2 * relation + direction."""
        divisor = np.uint64(2 * self._relation_count)
        pairs = keys // divisor
        return pairs, (keys - pairs * divisor).astype(np.int32)

    def _encode_relation_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Encode the relations of two parallel triples, and whether their directions differ, as int64."""
        return ((left >> 1).astype(np.int64) * self._relation_count + (right >> 1)) * 2 + ((left ^ right) & 1)


def find_parallel_indices(triples: np.ndarray, others: np.ndarray, entity_count: int) -> np.ndarray:
    """Return the indices of the `triples` that link the same two entities as one of `others`, either way."""
    pairs, other_pairs = (pl.Series(_encode_entity_pairs(rows, entity_count)) for rows in (triples, others))
    return np.flatnonzero(pairs.is_in(other_pairs.implode()).to_numpy())


def _encode_entity_pairs(triples: np.ndarray, entity_count: int) -> np.ndarray:
    heads, tails = triples[:, 0], triples[:, 2]
    pairs = np.minimum(heads, tails, dtype=np.int64)
    pairs *= entity_count
    pairs += np.maximum(heads, tails)
    return pairs


def _is_crowded(pairs: np.ndarray) -> np.ndarray:
    """Return a mask of the sorted `pairs` that occur more than `MAX_TRIPLES_PER_PAIR` times."""
    later_pairs = pairs[MAX_TRIPLES_PER_PAIR:]
    return np.isin(pairs, later_pairs[later_pairs == pairs[:-MAX_TRIPLES_PER_PAIR]], kind="sort")


def _iter_parallel_indices(pairs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of all indices left < right at which the sorted `pairs` are equal and not crowded."""
    equals_next = np.append(pairs[1:] == pairs[:-1], False)
    left = np.flatnonzero(equals_next & ~_is_crowded(pairs))
    right = left + 1
    while len(left):
        yield left, right
        has_next = equals_next[right]
        left, right = left[has_next], right[has_next] + 1

"""A baseline that ignores the anchor, and ranks entities by how often they answer the relation."""

import numpy as np

from kge.triples.index import TripleIndex, encode_query_keys, to_directed_examples


class DegreeBaseline:
    """An entity's degree is the number of `facts` [n, 3] in which it is the target of a directed relation."""

    def __init__(self, facts: np.ndarray):
        _, relations, targets = to_directed_examples(facts).T
        self._keys, self._degrees = np.unique(encode_query_keys(targets, relations), return_counts=True)

    def get_degrees(self, relations: np.ndarray, targets: np.ndarray) -> np.ndarray:
        keys = encode_query_keys(targets, relations)
        indices = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[indices] == keys, self._degrees[indices], 0)

    def score_triples(self, triples: np.ndarray) -> np.ndarray:
        """Return (the head's degree + 1) * (the tail's degree + 1) for each of `triples` [n, 3]."""
        _, relations, targets = to_directed_examples(triples).T
        return (self.get_degrees(relations, targets) + 1).reshape(2, -1).prod(0)

    def rank_examples(self, examples: np.ndarray, known: TripleIndex, allowed: np.ndarray) -> np.ndarray:
        """Return the filtered ranks of `examples` [n, 3] among the entities in the mask `allowed`.

        The ranks are counted from sorted degrees, so the cost does not grow with queries times entities.
        """
        anchors, relations, targets = examples.T
        degrees = self.get_degrees(relations, targets)
        is_allowed = allowed[self._keys & 0xFFFFFFFF]
        higher_counts, tie_counts = _count_higher_and_tied(
            self._keys[is_allowed] >> 32, self._degrees[is_allowed], relations, degrees
        )
        tie_counts = np.where(degrees == 0, allowed.sum() - higher_counts, tie_counts)
        _, first_indices, queries = np.unique(
            encode_query_keys(anchors, relations), return_index=True, return_inverse=True
        )
        rows, answers = known.find_answers(anchors[first_indices], relations[first_indices])
        rows, answers = rows[allowed[answers]], answers[allowed[answers]]
        known_higher_counts, known_tie_counts = _count_higher_and_tied(
            rows, self.get_degrees(relations[first_indices[rows]], answers), queries, degrees
        )
        is_target_known = np.isin(encode_query_keys(targets, queries), encode_query_keys(answers, rows))
        tie_counts -= known_tie_counts - is_target_known
        return higher_counts - known_higher_counts + (tie_counts + 1) / 2


def _count_higher_and_tied(
    groups: np.ndarray, values: np.ndarray, query_groups: np.ndarray, query_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, count the `values` of its group that are higher than its value, and those equal."""
    keys, query_keys = (
        np.sort(encode_query_keys(values, groups)),
        encode_query_keys(query_values, query_groups),
    )
    tie_ends = keys.searchsorted(query_keys, "right")
    group_ends = keys.searchsorted((query_groups.astype(np.int64) + 1) << 32)
    return group_ends - tie_ends, tie_ends - keys.searchsorted(query_keys)

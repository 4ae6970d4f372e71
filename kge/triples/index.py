"""An index from (anchor, directed relation) queries to their answers.

The tail query (head, r, ?) uses the directed relation 2r, and the head query (?, r, tail) uses 2r + 1.
Each triple therefore yields two examples of the form (anchor, directed relation) -> target.
"""

import numpy as np


def to_directed_examples(triples: np.ndarray) -> np.ndarray:
    """[n, 3] triples -> [2n, 3] examples: all the tail queries, then all the head queries."""
    examples = np.concatenate([triples, triples[:, ::-1]])
    examples[:, 1] *= 2
    examples[len(triples) :, 1] += 1
    return examples


def encode_query_keys(anchors: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """Encode each (anchor, directed relation) as one sortable int64."""
    return (relations.astype(np.int64) << 32) | anchors


def select_incident_triples(triples: np.ndarray, query_triples: np.ndarray) -> np.ndarray:
    """Return the `triples` that share a head or a tail with `query_triples`; no others can be answers."""
    return triples[np.isin(triples[:, 0], query_triples[:, 0]) | np.isin(triples[:, 2], query_triples[:, 2])]


def is_row_in(triples: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return a boolean mask [n] of the `triples` [n, 3] that are rows of `others` [m, 3]."""

    def view_as_records(rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(rows, np.int32).view("V12")[:, 0]

    return np.isin(view_as_records(triples), view_as_records(others[np.isin(others[:, 0], triples[:, 0])]))


class TripleIndex:
    """The directed examples of `triples` [n, 3], sorted so that each query's answers are contiguous."""

    def __init__(self, triples: np.ndarray):
        anchors, relations, targets = to_directed_examples(triples).astype(np.uint32, copy=False).T
        entity_count = np.uint64(anchors.max(initial=0) + 1)
        # Sorting one integer per example is many times faster than sorting three columns.
        codes = (relations * entity_count + anchors) * entity_count + targets
        del anchors, relations, targets
        codes.sort()
        self.targets = (codes % entity_count).astype(np.int32)
        codes //= entity_count
        self.keys = encode_query_keys((codes % entity_count).astype(np.int32), codes // entity_count)
        self.anchors, self.relations = self.keys.view("<i4").reshape(-1, 2).T

    def __len__(self) -> int:
        return len(self.keys)

    def find_answer_ranges(self, anchors: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (starts, ends), where the answers of query i are `targets[starts[i]:ends[i]]`."""
        keys = encode_query_keys(anchors, relations)
        return self.keys.searchsorted(keys, "left"), self.keys.searchsorted(keys, "right")

    def find_answers(self, anchors: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted unique (query index, target) pairs as two arrays."""
        starts, ends = self.find_answer_ranges(anchors, relations)
        counts = ends - starts
        query_indices = np.arange(len(counts)).repeat(counts)
        targets = self.targets[np.arange(len(query_indices)) + (ends - counts.cumsum())[query_indices]]
        # A triple that occurs in two splits is indexed twice.
        is_first = (np.diff(query_indices, prepend=-1) > 0) | (np.diff(targets, prepend=-1) > 0)
        return query_indices[is_first], targets[is_first]

    def has_triples(self, triples: np.ndarray) -> np.ndarray:
        """Return a mask [n] of the `triples` [n, 3] that are indexed."""
        lows, ends = self.find_answer_ranges(triples[:, 0], 2 * triples[:, 1])
        highs, tails = ends.copy(), triples[:, 2]
        rows = np.flatnonzero(lows < highs)
        while len(rows):  # a binary search in each query's answers
            middles = (lows[rows] + highs[rows]) // 2
            is_below = self.targets[middles] < tails[rows]
            lows[rows[is_below]], highs[rows[~is_below]] = middles[is_below] + 1, middles[~is_below]
            rows = rows[lows[rows] < highs[rows]]
        is_found = lows < ends
        is_found[is_found] = self.targets[lows[is_found]] == tails[is_found]
        return is_found

    def get_pairs(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the anchors and the targets of the examples of the directed `relation`."""
        start, end = self.keys.searchsorted(encode_query_keys(np.zeros(2, int), relation + np.arange(2)))
        return self.anchors[start:end], self.targets[start:end]

    def find_query_starts(self) -> np.ndarray:
        """Return the offset of the first example of each distinct query."""
        return np.flatnonzero(np.diff(self.keys, prepend=-1))

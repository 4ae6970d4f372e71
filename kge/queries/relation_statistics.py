"""What the known triples imply about a relation without an embedding: its range and its one-step rules."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from kge.kernels.cpu.jit import kernel
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex

_MISSING_ODDS = 0.25  # the assumed number of missing triples per known one
_MIN_RULE_PROBABILITY, _MAX_RULE_PROBABILITY = 0.05, 0.95
_SMOOTHING = 5  # added to the denominator of a ratio of counts
_MAX_RANGE_FRACTION = 0.4  # of the entities; copying a larger range costs more than it saves
_MIN_RESTRICTED_ENTITY_COUNT = 2048  # a graph with at most this many entities is always scored in full
_CACHED_RELATION_COUNT = 1024


class Edges(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray  # 1 for a known edge


def concatenate_edges(parts: Iterable[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


class RelationSummary(NamedTuple):
    edges: Edges  # known, or implied by a rule; distinct and sorted by source
    candidates: np.ndarray | None  # the sorted targets of `edges`, or None for all entities
    has_self_loops: bool
    has_reverse_edges: bool


class Neighbors(NamedTuple):
    """All known edges, sorted by source and target."""

    starts: np.ndarray  # [entities + 1]
    targets: np.ndarray
    relations: np.ndarray  # directed


class RelationStatistics:
    """Statistics of the `known` triples of `graph`, computed on first use."""

    def __init__(self, known: TripleIndex, graph: Graph):
        self._known, self._graph, self._entity_count = known, graph, len(graph.entities)
        self.get_summary = lru_cache(_CACHED_RELATION_COUNT)(self._compute_summary)
        self._relation_sizes = np.diff(known.keys.searchsorted(np.arange(2 * len(graph.relations) + 1) << 32))

    @cached_property
    def neighbors(self) -> Neighbors:
        known = self._known
        order = self._encode_pairs(known.anchors, known.targets).argsort()
        starts = np.append(0, np.bincount(known.anchors, minlength=self._entity_count).cumsum())
        return Neighbors(starts, known.targets[order], known.relations[order])

    @cached_property
    def linked_pair_weight(self) -> float:
        """How often a validation triple joins linked entities, relative to a training triple; at most 1."""
        train, valid = (
            self._encode_pairs(*np.sort(triples[:, ::2]).T)
            for triples in (self._graph.train, self._graph.valid)
        )
        pairs, counts = np.unique(train, return_counts=True)
        expected_count = len(valid) * counts[counts > 1].sum() / len(train)
        linked_count = (pairs[pairs.searchsorted(valid) % len(pairs)] == valid).sum()
        return min(1.0, float((linked_count + _SMOOTHING) / (expected_count + _SMOOTHING)))

    def _compute_summary(self, relation: int) -> RelationSummary:
        """A rule `relation(X, Y) if body(X, Y)` fails on a pair either by error or for a missing triple."""
        sources, targets = (np.ascontiguousarray(ids) for ids in self._known.get_pairs(relation))
        supports = _count_parallel_edges(self.neighbors, sources, targets, len(self._relation_sizes))
        failure_counts = np.maximum(self._relation_sizes - supports, 0) + _SMOOTHING
        probabilities = _MISSING_ODDS * self.linked_pair_weight * supports / failure_counts
        probabilities = probabilities.clip(max=_MAX_RULE_PROBABILITY)
        probabilities[relation] = 1
        bodies = np.flatnonzero(probabilities >= _MIN_RULE_PROBABILITY)
        bodies = bodies[np.argsort(-probabilities[bodies], kind="stable")]
        pairs = [self._encode_pairs(*self._known.get_pairs(body)) for body in bodies]
        unique_pairs, indices = np.unique(np.concatenate(pairs), return_index=True)
        edges = Edges(
            *np.divmod(unique_pairs, self._entity_count),
            probabilities[bodies].repeat(list(map(len, pairs)))[indices],
        )
        candidates = np.flatnonzero(np.bincount(edges.targets))
        is_restricted = (
            self._entity_count > _MIN_RESTRICTED_ENTITY_COUNT
            and 0 < len(candidates) <= _MAX_RANGE_FRACTION * self._entity_count
        )
        return RelationSummary(
            edges,
            candidates if is_restricted else None,
            bool((sources == targets).any()),
            bool(supports[relation ^ 1]),
        )

    def _encode_pairs(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return sources.astype(np.int64) * self._entity_count + targets


@kernel
def _count_parallel_edges(
    neighbors: Neighbors, sources: np.ndarray, targets: np.ndarray, relation_count: int
) -> np.ndarray:
    """Count the edges of each directed relation that lead from `sources[i]` to `targets[i]`."""
    counts = np.zeros(relation_count, np.int64)
    for pair in range(len(sources)):
        start, end = neighbors.starts[sources[pair]], neighbors.starts[sources[pair] + 1]
        edge = start + np.searchsorted(neighbors.targets[start:end], targets[pair])
        while edge < end and neighbors.targets[edge] == targets[pair]:
            counts[neighbors.relations[edge]] += 1
            edge += 1
    return counts

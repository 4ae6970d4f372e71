"""Rows of link probabilities for fuzzy execution: from one source, along one relation, to many targets."""

import math
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from kge.errors import NonFiniteError
from kge.kernels.backend import get_backend
from kge.kernels.cpu.jit import kernel
from kge.models.base import Model
from kge.nn.similarities import DotProduct, Similarity
from kge.queries.relation_statistics import Edges, Neighbors, RelationStatistics, concatenate_edges

MAX_PROBABILITY = 0.9999  # only a known edge has probability 1
_CACHE_BYTES, _ARRAY_OVERHEAD_BYTES = 1 << 27, 256
_MAX_KERNEL_QUERY_COUNT, _MIN_KERNEL_TABLE_SIZE = 12, 1 << 20
# The following constants were selected on validation queries of FB15k and FB15k-237.
_ODDS_SCALE, _COUNT_EXPONENT, _UNSEEN_SOURCE_WEIGHT = 0.2, 0.8, 0.5
_EPSILON = 1e-9
# The ranker is calibrated on queries that have a missing answer, which a branch of a query often lacks.
_RERANKED_ODDS_SCALE = 0.3
_UNRANKED_SCALE = 3.0  # of an entity that is not among the reranker's candidates


class RerankedLinks(NamedTuple):
    targets: np.ndarray
    probabilities: np.ndarray


class LinkReranker(Protocol):
    """Gives the calibrated probabilities of `kge predict`. Relations are directed."""

    def find_best_links(self, sources: np.ndarray, relations: np.ndarray) -> list[RerankedLinks]:
        """Return the best unknown targets of each source."""

    def score_edges(self, edges: Edges, relations: np.ndarray) -> np.ndarray:
        """Return the probability of each of `edges`, or NaN if its relation is not calibrated."""


class LinkProbabilities:
    """Computes rows and caches the most recently used ones. A returned row must not be modified.

    Args:
        model: The embedding.
        statistics: The statistics of the known triples.
        reranker: The model's reranker, if it has one.
    """

    def __init__(self, model: Model, statistics: RelationStatistics, reranker: LinkReranker | None = None):
        self.model, self.statistics, self.reranker, self._lock = model, statistics, reranker, Lock()
        self._full_rows, self._candidate_rows, self._reranked_links = (
            LRUCache[tuple[int, int], Any](_CACHE_BYTES, _count_bytes) for _ in range(3)
        )

    def get_full_rows(self, sources: np.ndarray, relations: np.ndarray) -> list[np.ndarray]:
        """Return a row [entities] for each source and directed relation."""
        return self._get_cached(self._full_rows, sources, relations, self._compute_rows)

    def get_candidate_rows(self, sources: np.ndarray, relation: int) -> list[np.ndarray]:
        """Return a row over the `candidates` of the directed `relation`, which must have them."""
        compute = partial(self._compute_rows, candidates=self.statistics.get_summary(relation).candidates)
        return self._get_cached(self._candidate_rows, sources, np.full_like(sources, relation), compute)

    def get_reranked_rows(self, sources: np.ndarray, relations: np.ndarray) -> list[np.ndarray]:
        """Like `get_full_rows`, but with the reranker's probabilities for its candidates."""
        rows = self.get_full_rows(sources, relations)
        for index, (targets, probabilities) in enumerate(self.get_reranked_links(sources, relations)):
            if len(targets):
                row, probabilities = rows[index], _scale_reranked_odds(probabilities)
                # Any other entity keeps the embedding's order, below the median candidate.
                bound = max(float(np.median(probabilities)), _EPSILON)
                rows[index] = np.where(row == 1, row, bound * row / (row + bound / _UNRANKED_SCALE))
                rows[index][targets] = probabilities * (row[targets] > 0)
        return rows

    def get_reranked_links(self, sources: np.ndarray, relations: np.ndarray) -> list[RerankedLinks]:
        """Return the reranker's candidates for each source, or an empty list without a reranker."""
        if not self.reranker:
            return []
        return self._get_cached(self._reranked_links, sources, relations, self.reranker.find_best_links)

    def rerank_edges(self, groups: list[Edges], relations: np.ndarray) -> list[Edges]:
        """Return `groups` of predicted edges with new probabilities. Each group has one directed relation."""
        assert self.reranker
        edges, counts = concatenate_edges(groups), [len(group.sources) for group in groups]
        probabilities = _scale_reranked_odds(self.reranker.score_edges(edges, relations.repeat(counts)))
        probabilities = np.where(np.isnan(probabilities), edges.probabilities, probabilities)
        parts = np.split(probabilities, np.cumsum(counts)[:-1])
        return [group._replace(probabilities=part) for group, part in zip(groups, parts, strict=True)]

    def _get_cached[T: (np.ndarray, RerankedLinks)](
        self,
        cache: LRUCache[tuple[int, int], Any],
        sources: np.ndarray,
        relations: np.ndarray,
        compute: Callable[[np.ndarray, np.ndarray], list[T]],
    ) -> list[T]:
        """Look up each (source, relation), and `compute` the missing ones as one batch."""
        keys = list(zip(sources.tolist(), relations.tolist(), strict=True))
        with self._lock:
            values: dict[tuple[int, int], Any] = {key: cache.get(key) for key in keys}
            if missing := [key for key, value in values.items() if value is None]:
                for key, value in zip(missing, compute(*np.array(missing).T.copy()), strict=True):
                    values[key] = value
                    if _count_bytes(value) <= cache.maxsize:
                        cache[key] = value
        return [values[key] for key in keys]

    def _compute_rows(
        self, sources: np.ndarray, relations: np.ndarray, candidates: np.ndarray | None = None
    ) -> list[np.ndarray]:
        model, statistics = self.model, self.statistics
        queries = model.embed_queries(torch.from_numpy(sources), torch.from_numpy(relations))
        vectors = model.entities.values
        columns = np.arange(len(model.entities), dtype=np.int32)  # of each entity in a row, or -1
        if candidates is not None:
            vectors = vectors.index_select(0, torch.from_numpy(candidates).to(model.device))
            columns[:], columns[candidates] = -1, np.arange(len(candidates))
        softmax = _score_vectors(model.similarity, queries, vectors).softmax(1).cpu().numpy()
        if np.isnan(softmax[:, 0]).any():
            raise NonFiniteError("the model's scores contain NaN; train it with a lower `rate`")
        rows = [row.copy() for row in softmax]  # a view would keep the whole batch in the cache
        for row, source, relation in zip(rows, sources.tolist(), relations.tolist(), strict=True):
            summary = statistics.get_summary(relation)
            first, last = summary.edges.sources.searchsorted([source, source + 1])
            _calibrate_row(
                row, columns, source, relation, summary.edges.targets[first:last],
                summary.edges.probabilities[first:last], statistics.neighbors, statistics.linked_pair_weight,
                summary.has_self_loops, summary.has_reverse_edges,
            )  # fmt: skip
        return rows


def _scale_reranked_odds(probabilities: np.ndarray) -> np.ndarray:
    scaled = _RERANKED_ODDS_SCALE * probabilities
    return (scaled / (1 - probabilities + scaled)).clip(max=MAX_PROBABILITY)


def _score_vectors(similarity: Similarity, queries: Tensor, vectors: Tensor) -> Tensor:
    """For a few queries, the CPU kernel takes half the time of a matrix product, which repacks `vectors`."""
    is_narrow = 1 < len(queries) <= _MAX_KERNEL_QUERY_COUNT and vectors.numel() >= _MIN_KERNEL_TABLE_SIZE
    if is_narrow and queries.is_cpu and isinstance(similarity, DotProduct):
        return get_backend(queries.device).score_all(similarity.formula, queries, vectors)
    return similarity.score_all_entities(queries, vectors)


def _count_bytes(value: np.ndarray | RerankedLinks) -> int:
    return (
        _ARRAY_OVERHEAD_BYTES + value.nbytes
        if isinstance(value, np.ndarray)
        else sum(map(_count_bytes, value))
    )


@kernel
def _calibrate_row(
    row: np.ndarray, columns: np.ndarray, source: int, relation: int, targets: np.ndarray,
    probabilities: np.ndarray, neighbors: Neighbors, linked_pair_weight: float,
    has_self_loops: bool, has_reverse_edges: bool,
) -> None:  # fmt: skip
    """Turn the softmax `row` into probabilities. `columns` [entities] has each entity's index in it, or -1.

    `targets` and `probabilities` are the known and the implied edges of `source`.
    """
    known_count, unknown_mass = 0, np.float32(_EPSILON)
    for edge in range(len(targets)):
        if probabilities[edge] == 1:
            known_count += 1
            row[columns[targets[edge]]] = 0
    if not has_self_loops and columns[source] >= 0:
        row[columns[source]] = 0
    for index in range(len(row)):
        unknown_mass += row[index]
    weight = _UNSEEN_SOURCE_WEIGHT
    if known_count:
        weight = math.pow(known_count, _COUNT_EXPONENT)
    scale = np.float32(_ODDS_SCALE * weight / math.sqrt(unknown_mass))
    previous = -1
    for edge in range(neighbors.starts[source], neighbors.starts[source + 1]):
        column = columns[neighbors.targets[edge]]
        if column >= 0 and column != previous:
            row[column] *= linked_pair_weight
        if column >= 0 and neighbors.relations[edge] == relation ^ 1 and not has_reverse_edges:
            row[column] = 0
        previous = column
    for index in range(len(row)):
        odds = scale * row[index]
        row[index] = min(odds / (np.float32(1) + odds), np.float32(MAX_PROBABILITY))
    for edge in range(len(targets)):
        row[columns[targets[edge]]] = max(row[columns[targets[edge]]], probabilities[edge])

"""Finds the best links by id: for a batch of queries, for a pair of entities, or for a whole relation."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kge.inference.new_links import NewLinkFilter
from kge.models import Model
from kge.models.serialization import check_finite
from kge.queries.scorer import Scorer
from kge.reranking.features import CANDIDATE_COUNT
from kge.reranking.scorer import RerankedScorer
from kge.triples.index import TripleIndex
from kge.utils.arrays import Array, find_top_k, get_namespace, to_numpy

_EXAMPLE_CHUNK_SIZE = 4096
_MAX_RERANKED_RELATIONS = 256
# The search of a whole relation is bounded by a number of queries, and by their multiply-adds.
_MIN_QUERY_COUNT, _MAX_QUERY_COUNT, _MAX_MULTIPLY_ADDS = 32, 2000, 10**11
_OVERHEAD_PER_ENTITY = 300  # masking and selection, in multiply-adds

log = logging.getLogger(__name__)


class ScoredLinks(NamedTuple):
    """Links sorted by query index, and best first within each query."""

    query_indices: np.ndarray  # [n]
    triples: np.ndarray  # [n, 3], in their stored direction
    scores: np.ndarray  # [n]

    def select_rows(self, indices: np.ndarray | slice) -> ScoredLinks:
        return ScoredLinks(*(column[indices] for column in self))

    def sort_by_score(self) -> ScoredLinks:
        return self.select_rows(np.lexsort((-self.scores, self.query_indices)))


def score_examples(scorer: Scorer, examples: np.ndarray) -> np.ndarray:
    """Score `examples` [n, 3] of ids: anchor, directed relation, target."""
    if not len(examples):
        return np.empty(0, np.float32)
    bounds = range(_EXAMPLE_CHUNK_SIZE, len(examples), _EXAMPLE_CHUNK_SIZE)
    chunks = np.split(examples.astype(np.int64, copy=False), bounds)
    scores = np.concatenate([to_numpy(scorer.score(*chunk.T)) for chunk in chunks])
    check_finite(scores)
    return scores


def score_triples(scorer: Scorer, triples: np.ndarray) -> np.ndarray:
    """Score the tail of each of `triples` [n, 3]."""
    return score_examples(scorer, triples * (1, 2, 1))


def select_top_k(scores: Array, allowed: np.ndarray | None, k: int) -> tuple[np.ndarray, ...]:
    """Return the rows, columns and values of the `k` best `allowed` entries in each row of `scores`."""
    check_finite(scores)
    if allowed is not None:
        xp = get_namespace(scores)
        scores[xp.broadcast_to(xp.asarray(~allowed, device=scores.device), scores.shape)] = -np.inf
    values, columns = find_top_k(scores, k)
    is_allowed = np.isfinite(values)
    return is_allowed.nonzero()[0], columns[is_allowed], values[is_allowed]


@dataclass(frozen=True)
class LinkSearch:
    """One request's settings.

    Attributes:
        model: The embedding.
        scorer: `model`, or its reranked form.
        known: The facts.
        get_filter: Returns the filter for `new_only`, which is built on first use.
        k: The maximum number of links for each query.
        new_only: Keep only the links that can be new facts.
        candidates: A mask [entities] of the permitted answers. It replaces the filter's type check.
    """

    model: Model
    scorer: Scorer
    known: TripleIndex
    get_filter: Callable[[], NewLinkFilter]
    k: int
    new_only: bool
    candidates: np.ndarray | None

    def find_targets(self, anchors: np.ndarray, relations: np.ndarray) -> ScoredLinks:
        """Return the best answers to each query (anchor, directed relation, ?)."""
        return self._find_targets(anchors, relations, self.candidates, self.k)

    def find_relations(self, head: int, tail: int) -> ScoredLinks:
        """Return the best relations from `head` to `tail`."""
        triples = np.stack(np.broadcast_arrays(head, np.arange(self.model.relation_count), tail), 1)
        is_known = self.known.has_triples(triples)
        triples, is_known = (column[~(is_known & self.new_only)] for column in (triples, is_known))
        if self.scorer is not self.model and len(triples) > (limit := max(self.k, _MAX_RERANKED_RELATIONS)):
            triples = triples[np.lexsort((-score_triples(self.model, triples), ~is_known))[:limit]]
        return _rank_triples(self.scorer, triples).select_rows(slice(self.k))

    def find_pairs(self, relation: int) -> ScoredLinks:
        """Return the best links of `relation`, of which one end is in `candidates`."""
        anchors, relations = self._select_queries(relation)
        # Reranking more than its candidates is slow, so it is done only if the queries are few for `k`.
        k = min(self.k, max(CANDIDATE_COUNT, math.ceil(4 * self.k / max(len(anchors), 1))))
        is_undirected = self.new_only and self.get_filter().get_properties(relation).excludes_reverse
        triples, scores = np.empty((0, 3), np.int64), np.empty(0, np.float32)
        for start in range(0, len(anchors), chunk_size := self.scorer.query_chunk_size):
            chunk = slice(start, start + chunk_size)
            links = self._find_targets(anchors[chunk], relations[chunk], None, k)
            triples, scores = np.concatenate([triples, links.triples]), np.concatenate([scores, links.scores])
            order = np.argsort(-scores, kind="stable")
            pairs = np.sort(triples[order, ::2]) if is_undirected else triples[order, ::2]
            first_indices = np.unique(pairs @ (len(self.model.entities), 1), return_index=True)[1]
            order = order[np.sort(first_indices)[: self.k]]
            triples, scores = triples[order], scores[order]
        return _rank_triples(self.scorer, triples)

    def _find_targets(
        self, anchors: np.ndarray, relations: np.ndarray, allowed: np.ndarray | None, k: int
    ) -> ScoredLinks:
        if self.new_only:
            is_new = self.get_filter().select_new_targets(anchors, relations, check_types=allowed is None)
            allowed = is_new if allowed is None else is_new & allowed
        if isinstance(self.scorer, RerankedScorer):
            all_scores = self.scorer.score_all_targets(anchors, relations, allowed=allowed)
        else:
            all_scores = self.scorer.score_all_targets(anchors, relations)
        rows, targets, scores = select_top_k(all_scores, allowed, k)
        examples = np.stack([anchors[rows], relations[rows], targets], 1)
        triples = np.where(examples[:, 1:2] & 1, examples[:, ::-1], examples) // (1, 2, 1)
        if self.scorer is not self.model and k > CANDIDATE_COUNT:  # the others have placeholder scores
            return ScoredLinks(rows, triples, score_examples(self.scorer, examples)).sort_by_score()
        return ScoredLinks(rows, triples, scores + self.scorer.offset)

    def _select_queries(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the anchors and the directed relations of the queries that cover `relation`."""
        entity_count, directions = len(self.model.entities), np.array([2 * relation, 2 * relation + 1])
        is_anchor = np.stack([self.get_filter().select_range(side ^ 1) for side in directions.tolist()])
        if self.candidates is None:  # either side covers every link, so the larger one is dropped
            is_anchor[int(is_anchor[1].sum() >= is_anchor[0].sum())] = False
        else:
            is_anchor &= self.candidates
        sides, anchors = is_anchor.nonzero()
        relations = directions[sides]
        query_cost = entity_count * (self.model.entities.values.shape[1] + _OVERHEAD_PER_ENTITY)
        limit = min(max(_MAX_MULTIPLY_ADDS // query_cost, _MIN_QUERY_COUNT), _MAX_QUERY_COUNT)
        if len(anchors) <= limit:
            return anchors, relations
        message = "searching the links of the %d best-connected entities of %d; pass `candidates` for others"
        log.info(message, limit, len(anchors))
        starts, ends = self.known.find_answer_ranges(anchors, relations)
        degrees = np.bincount(self.known.anchors, minlength=entity_count)[anchors]
        indices = np.sort(np.lexsort((-degrees, starts - ends))[:limit])
        return anchors[indices], relations[indices]


def _rank_triples(scorer: Scorer, triples: np.ndarray) -> ScoredLinks:
    return ScoredLinks(
        np.zeros(len(triples), np.int64), triples, score_triples(scorer, triples)
    ).sort_by_score()

"""Execute queries on fuzzy sets, with a link predictor (after QTO; Bai et al. 2023).

QTO stores a matrix for every relation and takes the best path. Here a projection computes only the rows of
the sources in its beam, follows known and implied edges from all other sources, and combines all paths.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from kge.kernels.cpu.jit import kernel
from kge.queries.edge_reranking import build_projection
from kge.queries.fuzzy_sets import (
    MAX_MEMBERSHIP,
    CrispOperators,
    FuzzySets,
    intersect_sets,
    rerank_best_members,
    unite_sets,
)
from kge.queries.link_probabilities import LinkProbabilities
from kge.queries.relation_statistics import Edges, concatenate_edges
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, Operator, QueryBatch

_MIN_RELATIVE_MEMBERSHIP = 0.05  # as a fraction of the highest membership in the set
_FULL_ROW_COUNT = 4  # the best sources, which are scored against entities outside the relation's range too
_MAX_ROW_COST = 1 << 20  # targets times vector width; costlier rows narrow the beam in proportion
_MAX_PREFETCHED_SCORE_COUNT = 1 << 24


class _Beam(NamedTuple):
    """The sources of one projection that get a row, best first."""

    full_sources: np.ndarray
    candidate_sources: np.ndarray


class _Rows(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray  # sorted
    probabilities: list[np.ndarray]  # [targets] for each source


class FuzzyExecutor(CrispOperators):
    def __init__(
        self, links: LinkProbabilities, symbolic: SymbolicExecutor, beam_size: int, negation_scale: float
    ):
        super().__init__(symbolic)
        self.links, self.beam_size, self.negation_scale = links, beam_size, negation_scale
        self._entities = np.arange(self.entity_count)

    def score_queries(self, queries: QueryBatch) -> np.ndarray:
        return rerank_best_members(self._compute_sets(queries)).memberships

    def prefetch_anchors(self, queries: QueryBatch) -> None:
        """Rerank the links of all anchors in one batch, which is faster than in many small ones."""
        slots = queries.structure.slots
        columns = np.array([index for index in range(len(slots)) if slots.startswith("er", index)], int)
        self.links.get_reranked_links(queries.ids[:, columns].ravel(), queries.ids[:, columns + 1].ravel())

    def negate_sets(self, operand: FuzzySets) -> FuzzySets:
        # About 1 - scale * x for small x. Unlike QTO's clipped line, it is 0 only for known triples.
        return FuzzySets((1 - operand.memberships) ** self.negation_scale)

    def project_anchors(self, anchors: np.ndarray, relations: np.ndarray) -> FuzzySets:
        memberships = np.stack(self.links.get_reranked_rows(anchors, relations), dtype=np.float64)

        def list_edges(index: int, targets: np.ndarray) -> Edges:
            return Edges(np.full_like(targets, anchors[index]), targets, memberships[index, targets])

        def list_unranked_edges(index: int, targets: np.ndarray) -> Edges:
            row = slice(index, index + 1)
            ranked = self.links.get_reranked_links(anchors[row], relations[row])[0].targets
            return list_edges(index, targets[~np.isin(targets, ranked)])

        sources = FuzzySets(np.ones((1, 1)))
        return build_projection(
            self.links, memberships, sources, relations, partial(list_edges, 0), list_unranked_edges
        )

    def project_sets(self, sources: FuzzySets, relations: np.ndarray) -> FuzzySets:
        """Combine the values of all edges to a target, each a source's membership times a probability.

        The squares are combined by the probabilistic sum. The result lies between the maximum, which ignores
        all edges but one, and the plain probabilistic sum, which takes the edges to be independent.
        """
        sets = np.broadcast_to(sources.memberships, (len(relations), self.entity_count))
        beams = list(map(self._select_beam, sets, relations.tolist(), strict=True))
        self._prefetch_full_rows(beams, relations)
        result = np.zeros(sets.shape)
        for memberships, relation, beam, totals in zip(sets, relations.tolist(), beams, result, strict=True):
            remaining = memberships.copy()
            for rows in self._get_rows(beam, relation):
                sums = totals[rows.targets]
                for membership, row in zip(memberships[rows.sources], rows.probabilities, strict=True):
                    _add_row(sums, membership, row)
                totals[rows.targets], remaining[rows.sources] = sums, 0
            _add_edges(totals, remaining, *self.links.statistics.get_summary(relation).edges)
        np.sqrt(result, out=result).clip(max=MAX_MEMBERSHIP, out=result)
        result[self.project_certain_members(sources, relations)] = 1

        def list_beam_edges(index: int, targets: np.ndarray) -> Edges:
            return self._list_beam_edges(beams[index], int(relations[index]), targets)

        def list_edges(targets: np.ndarray) -> Edges:
            known = self.links.statistics.get_summary(int(relations[0])).edges
            return concatenate_edges([known, list_beam_edges(0, targets)])

        return build_projection(self.links, result, sources, relations, list_edges, list_beam_edges)

    def _compute_sets(self, queries: QueryBatch) -> FuzzySets:
        if queries.structure == STRUCTURES["1p"]:
            return self.project_anchors(*queries.ids.T)
        operands = list(map(self._compute_sets, queries.operands))
        match queries.op:
            case Operator.PROJECT:
                return self.project_sets(rerank_best_members(operands[0]), queries.root_ids)
            case Operator.AND:
                return intersect_sets(operands)
            case Operator.OR:
                return unite_sets(operands)
            case Operator.NOT:
                return self.negate_sets(operands[0])
        return FuzzySets(self.symbolic.compute_answers(queries).astype(np.float64))

    def _select_beam(self, memberships: np.ndarray, relation: int) -> _Beam:
        """The beam is narrower for a relation with many candidates, which bounds the cost of a projection."""
        candidates = self.links.statistics.get_summary(relation).candidates
        target_count = self.entity_count if candidates is None else len(candidates)
        row_cost = target_count * self.links.model.entities.values.shape[1]
        size = min(self.beam_size, math.ceil(self.beam_size * _MAX_ROW_COST / row_cost))
        sources = select_members(memberships, size, _MIN_RELATIVE_MEMBERSHIP)
        full_count = size if candidates is None else _FULL_ROW_COUNT
        return _Beam(sources[:full_count], sources[full_count:])

    def _prefetch_full_rows(self, beams: list[_Beam], relations: np.ndarray) -> None:
        """One matrix product for all sets reads the entity table once, instead of once for each."""
        sources = [beam.full_sources for beam in beams]
        count = _MAX_PREFETCHED_SCORE_COUNT // self.entity_count
        self.links.get_full_rows(
            np.concatenate(sources)[:count], relations.repeat(list(map(len, sources)))[:count]
        )

    def _get_rows(self, beam: _Beam, relation: int) -> list[_Rows]:
        full_rows = self.links.get_full_rows(beam.full_sources, np.full_like(beam.full_sources, relation))
        blocks = [_Rows(beam.full_sources, self._entities, full_rows)]
        if (candidates := self.links.statistics.get_summary(relation).candidates) is not None:
            rows = self.links.get_candidate_rows(beam.candidate_sources, relation)
            blocks.append(_Rows(beam.candidate_sources, candidates, rows))
        return blocks

    def _list_beam_edges(self, beam: _Beam, relation: int, targets: np.ndarray) -> Edges:
        parts = []
        for rows in self._get_rows(beam, relation):
            columns = np.flatnonzero(np.isin(rows.targets, targets))
            parts.append(
                Edges(
                    rows.sources.repeat(len(columns)),
                    np.tile(rows.targets[columns], len(rows.sources)),
                    np.array([row[columns] for row in rows.probabilities]).ravel(),
                )
            )
        return concatenate_edges(parts)


def select_members(memberships: np.ndarray, count: int, min_fraction: float = 0) -> np.ndarray:
    """Return the `count` best entities whose membership exceeds `min_fraction` of the highest, best first."""
    entities = np.flatnonzero(memberships > min_fraction * memberships.max())
    return entities[select_top_indices(memberships[entities], count)]


def select_top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` highest `scores`, highest first. Ties keep their order."""
    indices = np.arange(len(scores))
    if len(scores) > count:
        indices = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return indices[(-scores[indices]).argsort(kind="stable")][:count]


@kernel
def _add_row(totals: np.ndarray, membership: float, probabilities: np.ndarray) -> None:
    for column in range(len(totals)):
        totals[column] += (membership * probabilities[column]) ** 2 * (1 - totals[column])


@kernel
def _add_edges(
    totals: np.ndarray, memberships: np.ndarray,
    sources: np.ndarray, targets: np.ndarray, probabilities: np.ndarray,
) -> None:  # fmt: skip
    for edge in range(len(sources)):
        value = memberships[sources[edge]] * probabilities[edge]
        totals[targets[edge]] += value**2 * (1 - totals[targets[edge]])

"""Fuzzy sets of entities and their operators. With memberships of 0 and 1, these are ordinary logic."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from kge.queries.relation_statistics import Edges
from kge.queries.symbolic_executor import SymbolicExecutor

MAX_MEMBERSHIP = 1 - 1e-12  # of an entity that the known triples do not prove
RERANKED_MEMBER_COUNT = 64


class PathEdge(NamedTuple):
    source: int
    relation: int  # directed
    target: int
    probability: float


type PathFinder = Callable[[np.ndarray], list[list[PathEdge]]]
# Sorted entities [sets, n], and how much a unit of membership of each adds to an answer -> the updated sets
type SetReranker = Callable[[np.ndarray, np.ndarray], FuzzySets]


def find_no_paths(entities: np.ndarray) -> list[list[PathEdge]]:
    return [[] for _ in entities]


class FuzzySets(NamedTuple):
    """A batch of sets. An axis of length 1 is broadcast."""

    memberships: np.ndarray  # [sets, entities], float64 in [0, 1]
    find_paths: PathFinder = find_no_paths  # members of the first set -> the best edges that lead to each
    rerank: SetReranker | None = None  # applies the reranker to the last edges that lead to some entities


def rerank_best_members(sets: FuzzySets, allowed: np.ndarray | None = None) -> FuzzySets:
    """Apply the reranker to the edges of the best unproved members, among the `allowed` [entities] ones."""
    if not sets.rerank:
        return sets
    values = sets.memberships * (sets.memberships < 1) * (1 if allowed is None else allowed)
    count = min(RERANKED_MEMBER_COUNT, values.shape[1])
    entities = np.sort(values.argpartition(-count, 1)[:, -count:], 1)
    return sets.rerank(entities, (np.take_along_axis(values, entities, 1) > 0).astype(np.float64))


def _combine_rerankers(
    combine: Callable[[Sequence[FuzzySets]], FuzzySets], operands: Sequence[FuzzySets], is_product: bool
) -> SetReranker | None:
    """In a product, an operand's weights are multiplied by the memberships in all other operands."""

    def rerank_operands(entities: np.ndarray, weights: np.ndarray) -> FuzzySets:
        factors = [
            np.take_along_axis(operand.memberships, entities % operand.memberships.shape[1], 1)
            for operand in operands
            if is_product
        ]
        return combine(
            [
                operand.rerank(entities, reduce(np.multiply, factors[:index] + factors[index + 1 :], weights))
                if operand.rerank
                else operand
                for index, operand in enumerate(operands)
            ]
        )

    return rerank_operands if any(operand.rerank for operand in operands) else None


def intersect_sets(operands: Sequence[FuzzySets]) -> FuzzySets:
    def find_paths(entities: np.ndarray) -> list[list[PathEdge]]:
        paths_by_entity = zip(*(operand.find_paths(entities) for operand in operands), strict=True)
        return [list(chain(*paths)) for paths in paths_by_entity]

    memberships = reduce(np.multiply, (operand.memberships for operand in operands))
    return FuzzySets(memberships, find_paths, _combine_rerankers(intersect_sets, operands, is_product=True))


def unite_sets(operands: Sequence[FuzzySets]) -> FuzzySets:
    def add_probabilities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        total = (first + second - first * second).clip(max=MAX_MEMBERSHIP)
        return np.where(np.maximum(first, second) == 1, 1, total)

    def find_paths(entities: np.ndarray) -> list[list[PathEdge]]:
        memberships = [operand.memberships[0].take(entities, mode="clip") for operand in operands]
        return merge_paths(entities, np.argmax(memberships, 0), lambda index: operands[index].find_paths)

    memberships = reduce(add_probabilities, (operand.memberships for operand in operands))
    return FuzzySets(memberships, find_paths, _combine_rerankers(unite_sets, operands, is_product=False))


def reduce_to_maximum(operand: FuzzySets) -> FuzzySets:
    """Give every entity the highest membership in its set, which is the value of "the set is not empty"."""

    def find_paths(entities: np.ndarray) -> list[list[PathEdge]]:
        return operand.find_paths(operand.memberships[:1].argmax(1)) * len(entities)

    return FuzzySets(operand.memberships.max(1, keepdims=True), find_paths)


def merge_paths(
    entities: np.ndarray, keys: np.ndarray, get_finder: Callable[[int], PathFinder]
) -> list[list[PathEdge]]:
    """Find the paths of `entities[i]` with `get_finder(keys[i])`, in one call for each distinct key."""
    paths: dict[int, list[PathEdge]] = {}
    for key in np.unique(keys).tolist():
        indices = np.flatnonzero(keys == key)
        paths.update(zip(indices.tolist(), get_finder(key)(entities[indices]), strict=True))
    return [paths[index] for index in range(len(entities))]


def extend_paths(
    sources: FuzzySets, relation: int, list_edges: Callable[[np.ndarray], Edges], targets: np.ndarray
) -> list[list[PathEdge]]:
    """Append the best edge to each of `targets` to its source's path. `list_edges` takes `targets`."""
    edges = list_edges(targets)
    values = sources.memberships[0].take(edges.sources, mode="clip") * edges.probabilities
    order = np.flatnonzero(np.isin(edges.targets, targets) & (values > 0))
    order = order[np.argsort(-values[order], kind="stable")]
    reached, indices = np.unique(edges.targets[order], return_index=True)
    best = order[indices]
    columns = reached.tolist(), edges.sources[best].tolist(), edges.probabilities[best].tolist()
    paths = {
        target: [*prefix, PathEdge(source, relation, target, probability)]
        for target, source, probability, prefix in zip(
            *columns, sources.find_paths(edges.sources[best].astype(np.int64)), strict=True
        )
    }
    return [paths.get(target, []) for target in targets.tolist()]


class CrispOperators:
    """The operators that depend on the triples or on settings, for the known triples alone."""

    def __init__(self, symbolic: SymbolicExecutor):
        self.symbolic, self.entity_count = symbolic, symbolic.entity_count

    def select_entities(self, entities: np.ndarray) -> FuzzySets:
        """Return one set for each of `entities`."""
        memberships = np.zeros((len(entities), self.entity_count))
        memberships[np.arange(len(entities)), entities] = 1
        return FuzzySets(memberships)

    def negate_sets(self, operand: FuzzySets) -> FuzzySets:
        return FuzzySets(1 - operand.memberships)

    def project_anchors(self, anchors: np.ndarray, relations: np.ndarray) -> FuzzySets:
        """Project the entities that a query names."""
        return self.project_sets(self.select_entities(anchors), relations)

    def project_sets(self, sources: FuzzySets, relations: np.ndarray) -> FuzzySets:
        """Project set i along the directed relation `relations[i]`."""

        def list_edges(_: np.ndarray) -> Edges:
            anchors, targets = self.symbolic.edges.get_pairs(int(relations[0]))
            return Edges(anchors, targets, np.ones(len(targets)))

        return FuzzySets(
            self.project_certain_members(sources, relations).astype(np.float64),
            partial(extend_paths, sources, int(relations[0]), list_edges),
        )

    def project_certain_members(self, sources: FuzzySets, relations: np.ndarray) -> np.ndarray:
        """Return masks [sets, entities] of the known targets of the members with membership 1."""
        memberships = np.broadcast_to(sources.memberships, (len(relations), self.entity_count))
        return self.symbolic.project_sets(memberships == 1, relations)

"""Sample queries from a graph, by the protocol of Ren and Leskovec (2020)."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from kge.queries.symbolic_executor import SymbolicExecutor, iter_query_chunks
from kge.queries.tree import STRUCTURES, Operator, QueryBatch, Structure, build_node

MAX_HARD_ANSWERS = 100
_ATTEMPTS_PER_QUERY, _MAX_CONSECUTIVE_FAILURES = 200, 20_000
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 256, 16_384

type QueryPredicate = Callable[[QueryBatch], np.ndarray]  # -> bool [queries]


class QuerySampler:
    def __init__(self, executor: SymbolicExecutor):
        self.executor, edges = executor, executor.edges
        # A group is the edges of one (anchor, relation) pair. The groups of an entity are contiguous.
        bounds = np.append(edges.find_query_starts(), len(edges))
        order = edges.anchors[bounds[:-1]].argsort(kind="stable")
        self._group_starts, self._group_sizes = bounds[order], np.diff(bounds)[order]
        self._group_relations = edges.relations[self._group_starts]
        self._group_counts = np.bincount(edges.anchors[self._group_starts], minlength=executor.entity_count)
        self._first_groups = self._group_counts.cumsum() - self._group_counts
        self._connected_entities = np.flatnonzero(self._group_counts)

    def draw_queries(
        self, structure: Structure, attempt_count: int, rng: np.random.Generator
    ) -> tuple[QueryBatch, np.ndarray]:
        """Return the valid queries among the attempts, and the entity that each was grounded from.

        That entity is an answer unless there is a negation: negated branches also lead to it, so that they
        remove at least one answer.
        """
        entities = rng.choice(self._connected_entities, attempt_count)
        queries, is_valid = self._ground_structure(structure, entities, None, rng)
        return queries[is_valid], entities[is_valid]

    def sample_unique_queries(
        self, structure: Structure, count: int, predicate: QueryPredicate, rng: np.random.Generator
    ) -> QueryBatch:
        """Sample `count` distinct queries that satisfy `predicate`, or fewer if the attempts run out."""
        seen: set[bytes] = set()
        chunks = [np.empty((0, len(structure.slots)), np.int64)]
        remaining, attempts, consecutive_failures = count, 0, 0
        max_attempts = _ATTEMPTS_PER_QUERY * count + _MAX_CONSECUTIVE_FAILURES
        while remaining and attempts < max_attempts and consecutive_failures < _MAX_CONSECUTIVE_FAILURES:
            size = int(np.clip(remaining, _MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE))
            queries = self.draw_queries(structure, size, rng)[0]
            index_by_key = {row.tobytes(): index for index, row in enumerate(queries.ids)}
            unseen = queries[[index for key, index in index_by_key.items() if key not in seen]]
            seen.update(index_by_key)
            chunks.append(self.filter_queries(unseen, predicate).ids[:remaining])
            remaining, attempts = remaining - len(chunks[-1]), attempts + size
            consecutive_failures = 0 if len(chunks[-1]) else consecutive_failures + size
        return QueryBatch(structure, np.concatenate(chunks))

    def filter_queries(self, queries: QueryBatch, predicate: QueryPredicate) -> QueryBatch:
        chunks = iter_query_chunks(len(queries), self.executor.entity_count)
        return queries[np.concatenate([np.empty(0, bool), *(predicate(queries[chunk]) for chunk in chunks)])]

    def list_link_queries(self) -> QueryBatch:
        """List every 1p query that has an answer."""
        edges, starts = self.executor.edges, self.executor.edges.find_query_starts()
        ids = np.stack([edges.anchors[starts], edges.relations[starts]], 1, dtype=np.int64)
        return QueryBatch(STRUCTURES["1p"], ids)

    def has_answer(self, queries: QueryBatch) -> np.ndarray:
        if queries.structure.has_operator(Operator.NOT):
            return np.asarray(self.executor.compute_answers(queries).any(1))
        return np.ones(len(queries), bool)

    def _ground_structure(
        self,
        structure: Structure,
        entities: np.ndarray,
        next_relations: np.ndarray | None,
        rng: np.random.Generator,
    ) -> tuple[QueryBatch, np.ndarray]:
        """Walk backward from `entities` to fill `structure`; return the queries and a validity mask."""
        if structure.op == Operator.ANCHOR:
            return build_node(Operator.ANCHOR, root_ids=entities), np.ones(len(entities), bool)
        if structure.op == Operator.PROJECT:
            # Exclude the group of `next_relations`, which would put a relation directly after its inverse.
            choice_counts = self._group_counts[entities] - (next_relations is not None)
            first_groups = self._first_groups[entities]
            groups = first_groups + rng.integers(np.maximum(choice_counts, 1))
            is_excluded = self._group_relations[groups] == next_relations
            groups = np.where(is_excluded, first_groups + choice_counts, groups)
            edge_indices = self._group_starts[groups] + rng.integers(self._group_sizes[groups])
            sources, relations = self.executor.edges.targets[edge_indices], self._group_relations[groups] ^ 1
            operand, is_valid = self._ground_structure(structure.operands[0], sources, relations, rng)
            return build_node(Operator.PROJECT, operand, root_ids=relations), is_valid & (choice_counts > 0)
        operands, masks = zip(
            *(self._ground_structure(child, entities, None, rng) for child in structure.operands), strict=True
        )
        are_distinct = [
            (first.ids != second.ids).any(1)
            for first, second in combinations(operands, 2)
            if first.structure == second.structure
        ]
        return build_node(structure.op, *operands), np.all([*masks, *are_distinct], 0)


def compute_easy_and_hard_answers(
    queries: QueryBatch, observed: SymbolicExecutor, complete: SymbolicExecutor
) -> tuple[np.ndarray, np.ndarray]:
    """Easy answers hold on the `observed` graph, hard ones only on the `complete` graph."""
    easy = observed.compute_answers(queries)
    return easy, complete.compute_answers(queries) & ~easy


def has_hard_answers(
    queries: QueryBatch, observed: SymbolicExecutor, complete: SymbolicExecutor
) -> np.ndarray:
    """Whether `complete` adds 1 to `MAX_HARD_ANSWERS` answers and, under negation, also removes so many."""
    before, after = observed.compute_answers(queries), complete.compute_answers(queries)
    changes = [after & ~before, before & ~after][: 1 + queries.structure.has_operator(Operator.NOT)]
    counts = np.array([list(map(np.count_nonzero, masks)) for masks in changes])
    return np.logical_and.reduce((counts >= 1) & (counts <= MAX_HARD_ANSWERS))

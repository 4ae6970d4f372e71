"""Execute queries exactly, on a graph's known triples. A set is a boolean mask over the entities."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from kge.kernels.cpu.jit import kernel
from kge.queries.tree import Operator, QueryBatch
from kge.triples.index import TripleIndex

_MASK_CHUNK_SIZE = 1 << 20


def iter_query_chunks(query_count: int, entity_count: int) -> Iterator[slice]:
    """Yield slices of queries whose masks fit in the CPU cache."""
    size = max(1, _MASK_CHUNK_SIZE // entity_count)
    return (slice(start, start + size) for start in range(0, query_count, size))


class SymbolicExecutor:
    def __init__(self, edges: TripleIndex, entity_count: int):
        self.edges, self.entity_count = edges, entity_count

    def compute_answers(self, queries: QueryBatch) -> np.ndarray:
        """Return answer masks [queries, entities], under the closed-world assumption."""
        if queries.op == Operator.PROJECT:
            return self.project_sets(self.compute_answers(queries.operands[0]), queries.root_ids)
        if queries.op == Operator.NOT:
            return ~self.compute_answers(queries.operands[0])
        if queries.op in (Operator.AND, Operator.OR):
            combine = np.logical_and if queries.op == Operator.AND else np.logical_or
            return reduce(combine, map(self.compute_answers, queries.operands))
        sets = np.full((len(queries), self.entity_count), queries.op == Operator.UNIVERSE)
        if queries.op == Operator.ANCHOR:
            sets[np.arange(len(queries)), queries.root_ids] = True
        return sets

    def project_sets(self, sets: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Project crisp or fuzzy `sets` [queries, entities]: a target gets the maximum over its sources."""
        starts, ends = (
            self.edges.find_answer_ranges(np.zeros_like(relations), bound)[0]
            for bound in (relations, relations + 1)
        )
        projected = np.zeros_like(sets)
        _propagate_maxima(sets, starts, ends, self.edges.anchors, self.edges.targets, projected)
        return projected


@kernel
def _propagate_maxima(
    sets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    anchors: np.ndarray,
    targets: np.ndarray,
    projected: np.ndarray,
) -> None:
    for i in range(len(sets)):
        for edge in range(np.uintp(starts[i]), np.uintp(ends[i])):
            value = sets[i, np.uintp(anchors[edge])]
            if value and value > projected[i, targets[edge]]:
                projected[i, targets[edge]] = value

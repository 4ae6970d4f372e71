"""The graph as undirected, unlabeled adjacency lists, for entity disambiguation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import kge

# A hub such as the United States is adjacent to most entities, so an edge to it is weak evidence.
MAX_CONTEXT_DEGREE = 500


@dataclass(frozen=True)
class AdjacencyList:
    """CSR layout: the sorted neighbors of row r are `rows[offsets[r] : offsets[r + 1]]`. Row -1 has none."""

    offsets: np.ndarray  # [entity_count + 1]
    rows: np.ndarray  # [directed_edge_count]

    @classmethod
    def from_graph(cls, graph: kge.Graph | None) -> Self:
        if graph is None or not graph.entities:
            return cls(np.zeros(1, np.int64), np.empty(0, np.int32))
        entity_count = len(graph.entities)
        heads, _, tails = graph.triples.T.astype(np.int64)
        edges = np.sort(np.concatenate([heads * entity_count + tails, tails * entity_count + heads]))
        edges = edges[np.diff(edges, prepend=-1) > 0]  # np.unique uses a hash table, which is far slower
        offsets = np.searchsorted(edges, np.arange(entity_count + 1) * entity_count)
        return cls(offsets, (edges % entity_count).astype(np.int32))

    def get_neighbors(self, row: int) -> np.ndarray:
        return self.rows[self.offsets[row] : self.offsets[row + 1]] if row >= 0 else self.rows[:0]

    def compute_degree_prior(self, row: int) -> float:
        """Return the entity's fraction of all edges, with add-one smoothing."""
        return (len(self.get_neighbors(row)) + 1) / (len(self.rows) + 1)

    def has_supporting_edge(self, context_row: int, row: int) -> bool:
        """Return whether the two entities are adjacent and `context_row` is not a hub."""
        neighbors = self.get_neighbors(context_row)
        return len(neighbors) <= MAX_CONTEXT_DEGREE and row in neighbors

    def compute_walk_probability(self, start: int, end: int) -> float:
        """Sum the probabilities that a random walk from `start` is at `end` after one and two steps."""
        start_neighbors, end_neighbors = self.get_neighbors(start), self.get_neighbors(end)
        if not len(start_neighbors) or not len(end_neighbors):
            return 0.0
        smaller, larger = sorted((start_neighbors, end_neighbors), key=len)
        shared = smaller[larger.take(larger.searchsorted(smaller), mode="clip") == smaller]
        two_steps = (1 / (self.offsets[shared + 1] - self.offsets[shared])).sum()
        one_step = start_neighbors.take(start_neighbors.searchsorted(end), mode="clip") == end
        return float(one_step + two_steps) / len(start_neighbors)

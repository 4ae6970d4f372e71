"""Similarities, which score queries against entities. A higher score means more similar."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kge import kernels, nn
from kge.kernels.formulas import compute_all_scores, compute_scores
from kge.kernels.interface import Formula
from kge.utils.arrays import Array


class Similarity(ABC):
    @abstractmethod
    def compute_reference_scores(self, queries: Array, entities: Array) -> Array:
        """Reduce the last axis of `queries` and `entities` without a kernel, with broadcasting."""

    @abstractmethod
    def score_all_entities(self, queries: Array, entities: Array) -> Array:
        """Score `queries` [batch, width] against every entity, without gradients -> [batch, entities]."""

    def score_per_query_candidates(
        self, queries: Array, table: nn.SparseEmbedding, candidates: Array
    ) -> Array:
        """Score query i against the rows `candidates[i]` of `table` -> [batch, k]."""
        rows = table.gather_rows(candidates.flatten())
        return self.compute_reference_scores(queries[:, None], rows.reshape(*candidates.shape, rows.shape[1]))

    def score_shared_candidates(self, queries: Array, table: nn.SparseEmbedding, candidates: Array) -> Array:
        """Score every query against the rows `candidates` [k] of `table` -> [batch, k]."""
        return self.score_per_query_candidates(queries, table, candidates.expand(len(queries), -1))


@dataclass(frozen=True)
class KernelSimilarity(Similarity):
    """A similarity that the kernel backends compute without a [batch, k, width] tensor."""

    formula: Formula

    def compute_reference_scores(self, queries: Array, entities: Array) -> Array:
        return compute_scores(self.formula, queries, entities)

    def score_all_entities(self, queries: Array, entities: Array) -> Array:
        if isinstance(queries, np.ndarray):
            return compute_all_scores(self.formula, queries, entities)
        return kernels.get_backend(queries.device).score_all(self.formula, queries.detach(), entities)

    def score_per_query_candidates(
        self, queries: Array, table: nn.SparseEmbedding, candidates: Array
    ) -> Array:
        if isinstance(queries, np.ndarray):
            return super().score_per_query_candidates(queries, table, candidates)
        return nn.PairScores.apply(self.formula, queries, table, table.get_row_indices(candidates))


class DotProduct(KernelSimilarity):
    """Uses a matrix product where the queries share their candidates."""

    def __init__(self) -> None:
        super().__init__(Formula("dot"))

    def score_all_entities(self, queries: Array, entities: Array) -> Array:
        return queries @ entities.T

    def score_shared_candidates(self, queries: Array, table: nn.SparseEmbedding, candidates: Array) -> Array:
        return queries @ table.gather_rows(candidates).T

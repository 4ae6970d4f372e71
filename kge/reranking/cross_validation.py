"""Ranks of the triples that the ranker was fitted on, each by the network that never saw it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kge.models.base import Model
from kge.reranking.examples import RankingExamples
from kge.reranking.scorer import demote_scores
from kge.triples.index import encode_query_keys


@dataclass(frozen=True)
class StoredLogitScorer:
    """A `Scorer` for the queries of `examples` alone, whose candidates have the given `logits`."""

    model: Model
    examples: RankingExamples
    logits: np.ndarray  # [queries, candidates]
    offset: float = 0.0

    @property
    def query_chunk_size(self) -> int:
        return self.model.query_chunk_size

    def score(self, anchors: Tensor, relations: Tensor, targets: Tensor, /) -> Tensor:
        return self.score_all_targets(anchors, relations).gather(1, targets[:, None])[:, 0]

    def score_all_targets(self, anchors: Tensor, relations: Tensor, /) -> Tensor:
        keys = encode_query_keys(self.examples.anchors, self.examples.relations)
        order = keys.argsort()
        queries = order[keys[order].searchsorted(encode_query_keys(anchors.numpy(), relations.numpy()))]
        scores, candidates = (
            demote_scores(self.model.score_all_targets(anchors, relations).cpu()),
            self.examples.candidates[queries],
        )
        rows, columns = np.nonzero(candidates >= 0)
        scores[rows, candidates[rows, columns]] = torch.from_numpy(self.logits[queries[rows], columns])
        return scores


def select_covered_triples(examples: RankingExamples, triples: np.ndarray) -> np.ndarray:
    """Return the `triples` [n, 3] whose head query and tail query are both in `examples`."""
    keys, (heads, relations, tails) = encode_query_keys(examples.anchors, examples.relations), triples.T
    return triples[
        np.isin(encode_query_keys(heads, 2 * relations), keys)
        & np.isin(encode_query_keys(tails, 2 * relations + 1), keys)
    ]

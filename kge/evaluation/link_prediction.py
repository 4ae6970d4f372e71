"""All link prediction metrics of one model, beside those of its embedding and of the degree baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kge.evaluation import ranking
from kge.evaluation.calibration import CalibrationMeter
from kge.evaluation.classification import build_classification_report, score_triples
from kge.evaluation.degree_baseline import DegreeBaseline
from kge.models.base import Model
from kge.parallel.process_group import ProcessGroup
from kge.queries.scorer import Scorer
from kge.reranking.reranker import Reranker
from kge.reranking.scorer import RerankedScorer
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex, encode_query_keys, to_directed_examples
from kge.utils.console import track_progress


def find_ranked_sides(triples: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
    """Return a mask [2, n]: whether each triple's tail (row 0) and head (row 1) is in the mask `allowed`."""
    targets = triples[:, [2, 0]].T
    return np.ones(targets.shape, bool) if allowed is None else (targets >= 0) & allowed[targets]


@dataclass(frozen=True, kw_only=True)
class LinkPredictionEvaluation:
    """Held-out triples and the protocol for ranking them. Ids are those of `graph`.

    Attributes:
        graph: The model's graph. Rules and degrees use only its training triples.
        triples: [n, 3], with -1 for a name that is not in `graph`. Each has a side that is `allowed`.
        relation_ids: [n], the index of each triple's relation in `relation_names`.
        relation_names: The relation names of the evaluated data.
        known: The triples that are filtered from the ranks.
        calibration_answers: [m, 3], the `triples` that are positives in calibration.
        allowed: A mask [entities] of the candidates. Only answers that are candidates are ranked.
        negatives: [k, 3], false triples for the AUC, whose relations are among those of `triples`.
        process_group: The processes that share the ranking.
    """

    graph: Graph
    triples: np.ndarray
    relation_ids: np.ndarray
    relation_names: Sequence[str]
    known: TripleIndex
    calibration_answers: np.ndarray
    allowed: np.ndarray | None
    negatives: np.ndarray | None
    process_group: ProcessGroup

    def compute_metrics(self, model: Model, reranker: Reranker | None) -> dict[str, Any]:
        """Return the model's report, with "degree_baseline", and "embedding_only" if there is a reranker."""
        scorer = RerankedScorer(model, reranker, self.graph.train) if reranker else None
        meter = None
        if scorer and scorer.reranker.has_probabilities:
            meter = CalibrationMeter(scorer, TripleIndex(self.calibration_answers), self.known)
        reranks = scorer is not None and scorer.reranker.improves_ranking
        embedding_ranks = self._rank_examples(model, None if reranks else meter)
        metrics = self._build_report(embedding_ranks, partial(score_triples, model))
        if scorer:
            ranks = self._rank_examples(scorer, meter) if reranks else embedding_ranks
            report = self._build_report(ranks, partial(score_triples, scorer if meter else model))
            metrics = report | {"embedding_only": metrics}
        if meter and (calibration := meter.build_report(self.process_group)):
            metrics["calibration"] = calibration
        baseline = DegreeBaseline(self.graph.train)
        ranks = baseline.rank_examples(self._examples, self.known, self._candidate_mask)
        return metrics | {"degree_baseline": self._build_report(ranks, baseline.score_triples)}

    @cached_property
    def _candidate_mask(self) -> np.ndarray:
        return np.ones(len(self.graph.entities), bool) if self.allowed is None else self.allowed

    @cached_property
    def _is_scored(self) -> np.ndarray:
        return find_ranked_sides(self.triples, self.allowed) & (self.triples >= 0).all(1)

    @cached_property
    def _examples(self) -> np.ndarray:
        return to_directed_examples(self.triples)[self._is_scored.ravel()]

    def _rank_examples(self, scorer: Scorer, meter: CalibrationMeter | None) -> np.ndarray:
        query_count = len(np.unique(encode_query_keys(self._examples[:, 0], self._examples[:, 1])))
        completed_count = 0
        with track_progress("evaluating", query_count) as report_progress:

            def observe_scores(anchors: np.ndarray, relations: np.ndarray, scores: Tensor) -> None:
                nonlocal completed_count
                if meter:
                    meter.add_queries(anchors, relations, scores)
                completed_count += len(anchors) * self.process_group.size
                report_progress(min(completed_count, query_count), "")

            scorer = scorer if self.allowed is None else _RestrictedScorer(scorer, self.allowed)
            return ranking.rank_examples(
                scorer, self._examples, self.known, self.process_group, observe_scores
            )

    def _build_report(
        self, example_ranks: np.ndarray, compute_scores: Callable[[np.ndarray], np.ndarray]
    ) -> dict[str, Any]:
        # A triple with a name that is not in the model cannot be scored, so all its candidates tie.
        tie_rank = (self._candidate_mask.sum() + 1) / 2
        ranks = np.where(find_ranked_sides(self.triples, self.allowed), tie_rank, np.nan)
        ranks[self._is_scored] = example_ranks
        triples = np.stack([self.triples[:, 0], self.relation_ids, self.triples[:, 2]], 1)
        report = ranking.build_report(ranks, triples, self.relation_names)
        if self.negatives is not None:
            is_positive = self._is_scored.any(0) & np.isin(self.triples[:, 1], self.negatives[:, 1])
            report["classification"] = build_classification_report(
                compute_scores, self.triples[is_positive], self.negatives, self.graph.relations
            )
        return report


class _RestrictedScorer:
    """A `Scorer` under which every target outside the mask `allowed` [entities] scores -inf."""

    def __init__(self, scorer: Scorer, allowed: np.ndarray):
        self._scorer, self._allowed = scorer, allowed
        self.offset, self.query_chunk_size = scorer.offset, scorer.query_chunk_size

    def score(self, anchors: Tensor, relations: Tensor, targets: Tensor, /) -> Tensor:
        scores = self._scorer.score(anchors, relations, targets).cpu()
        return scores.masked_fill_(torch.from_numpy(~self._allowed[targets.numpy()]), -torch.inf)

    def score_all_targets(self, anchors: Tensor, relations: Tensor, /) -> Tensor:
        if isinstance(self._scorer, RerankedScorer):
            scores = self._scorer.score_all_targets(anchors, relations, self._allowed)
        else:
            scores = self._scorer.score_all_targets(anchors, relations).cpu()
        return scores.masked_fill_(torch.from_numpy(~self._allowed), -torch.inf)

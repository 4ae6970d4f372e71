"""How well the probabilities of each query's best new links match the fraction that is held out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kge.parallel.process_group import ProcessGroup
from kge.reranking.calibration import CALIBRATED_LINK_COUNT
from kge.reranking.scorer import RerankedScorer
from kge.triples.index import TripleIndex

BIN_COUNT = 10
MIN_BIN_LINK_COUNT = 100  # for a bin to count toward "max_error"


class CalibrationMeter:
    """Accumulates the best links of each query from the scores that ranking computes.

    Args:
        scorer: Gives the probabilities.
        answers: The held-out triples, which are the positives.
        known: All known triples. Those that are not in `answers` are not selected as links.
    """

    def __init__(self, scorer: RerankedScorer, answers: TripleIndex, known: TripleIndex):
        self._scorer, self._answers, self._known = scorer, answers, known
        self._totals = np.zeros((4, BIN_COUNT))

    def add_queries(self, anchors: np.ndarray, relations: np.ndarray, scores: Tensor) -> None:
        """Add distinct queries [n]. `scores` [n, entities] orders their links, and is overwritten."""
        answers = self._answers.find_answers(anchors, relations)
        answer_scores = scores[answers]
        scores[self._known.find_answers(anchors, relations)] = -torch.inf
        scores[answers] = answer_scores
        entity_count = scores.shape[1]
        values, targets = (tensor.numpy() for tensor in scores.topk(min(CALIBRATED_LINK_COUNT, entity_count)))
        rows, columns = np.nonzero(values > -np.inf)
        logits, targets = values[rows, columns], targets[rows, columns]
        if not self._scorer.reranker.improves_ranking:  # `scores` are the embedding's
            examples = np.stack([anchors[rows], relations[rows], targets])
            logits = self._scorer.score(*torch.from_numpy(examples)).numpy()
        is_answer = np.isin(rows * entity_count + targets, answers[0] * entity_count + answers[1])
        self._totals += sum_by_bin(self._scorer.to_probabilities(logits), is_answer)

    def build_report(self, process_group: ProcessGroup) -> dict[str, Any] | None:
        """Summarize the queries that all processes have added."""
        return summarize_bins(process_group.all_reduce_array(self._totals.copy()))


def sum_by_bin(probabilities: np.ndarray, is_answer: np.ndarray) -> np.ndarray:
    """Return [4, bins]: the link count, and the sums of probabilities, answers and squared errors."""
    bins = np.minimum((probabilities * BIN_COUNT).astype(np.int64), BIN_COUNT - 1)
    terms = None, probabilities, is_answer, (probabilities - is_answer) ** 2
    return np.stack([np.bincount(bins, weights, BIN_COUNT) for weights in terms])


def summarize_bins(totals: np.ndarray) -> dict[str, Any] | None:
    """Convert the `totals` of `sum_by_bin` to a report, or to None if there are no links."""
    link_count, _, answer_count, squared_error = totals.sum(1).tolist()
    if not link_count:
        return None
    bins = [
        {
            "min_probability": index / BIN_COUNT,
            "max_probability": (index + 1) / BIN_COUNT,
            "links": int(count),
            "mean_probability": probability_sum / count if count else None,
            "observed_fraction": answer_sum / count if count else None,
        }
        for index, (count, probability_sum, answer_sum, _) in enumerate(totals.T.tolist())
    ]
    counts, probability_sums, answer_sums, _ = totals[:, totals[0] >= MIN_BIN_LINK_COUNT]
    base_rate = answer_count / link_count
    return {
        "links": int(link_count),
        "brier": squared_error / link_count,
        "constant_brier": base_rate * (1 - base_rate),
        "max_error": max((abs(probability_sums - answer_sums) / counts).tolist(), default=None),
        "bins": bins,
    }

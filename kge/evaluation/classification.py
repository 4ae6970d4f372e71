"""Triple classification: how well scores separate held-out triples from false ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from kge.evaluation.ranking import group_by_relation
from kge.models.serialization import check_finite
from kge.queries.scorer import Scorer

_TRIPLE_CHUNK_SIZE = 4096


def compute_auc(positive_scores: np.ndarray, negative_scores: np.ndarray) -> float:
    """Return the fraction of (positive, negative) pairs that are ordered correctly; a tie counts half."""
    negative_scores = np.sort(negative_scores)
    counts = [negative_scores.searchsorted(positive_scores, side).sum() for side in ("left", "right")]
    return float(sum(counts) / (2 * len(positive_scores) * len(negative_scores)))


def score_triples(scorer: Scorer, triples: np.ndarray) -> np.ndarray:
    """Score the tail of each of `triples` [n, 3] as an answer to (head, relation, ?)."""
    chunks = torch.from_numpy(triples.astype(np.int64) * (1, 2, 1)).split(_TRIPLE_CHUNK_SIZE)
    scores = torch.cat([scorer.score(*chunk.T).cpu() for chunk in chunks])
    check_finite(scores)
    return scores.numpy()


def build_classification_report(
    compute_scores: Callable[[np.ndarray], np.ndarray],
    positives: np.ndarray,
    negatives: np.ndarray,
    relation_names: Sequence[str],
) -> dict[str, Any]:
    """Return the AUC overall and by relation. `positives` and `negatives` must have the same relations."""
    positive_scores, negative_scores = compute_scores(positives), compute_scores(negatives)

    def summarize_scores(positive_scores: np.ndarray, negative_scores: np.ndarray) -> dict[str, Any]:
        auc = compute_auc(positive_scores, negative_scores)
        return {"auc": auc, "positives": len(positive_scores), "negatives": len(negative_scores)}

    negative_indices = group_by_relation(negatives)
    by_relation = {
        relation_names[relation]: summarize_scores(
            positive_scores[indices], negative_scores[negative_indices[relation]]
        )
        for relation, indices in group_by_relation(positives).items()
    }
    return summarize_scores(positive_scores, negative_scores) | {"relations": by_relation}

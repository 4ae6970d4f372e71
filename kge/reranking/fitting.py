"""Fitting the ranker's networks, each without its own fold, and deciding whether they beat the embedding."""

import math
import time
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from kge.reranking.examples import RankingExamples
from kge.reranking.features import FEATURES
from kge.reranking.network import FOLD_COUNT, HIDDEN_SIZES, RankerNetwork, assign_folds, get_weight_shapes
from kge.utils.console import track_progress

_EPOCHS, _MIN_STEPS, _MIN_TIMED_STEPS = 8, 100, 50
_LEARNING_RATE, _WARM_UP_FRACTION, _MAX_GRADIENT_NORM = 0.01, 0.1, 10.0
_WEIGHT_DECAY, _DROPOUT = 0.4, 0.1
_DECAYED_QUERY_COUNT = 4000  # with more queries, the weight decay falls
_POINTWISE_WEIGHT = 0.1  # of the logistic loss, which makes the logits of different queries comparable
_SAMPLED_CANDIDATE_COUNT = 24
_SAMPLING_TEMPERATURE = 1.7
_INITIAL_LOGIT = -5.0
_MIN_DEGREE_QUANTILE = 0.02
_STATISTICS_QUERY_COUNT, _PREDICTION_CHUNK_SIZE = 3000, 32


def fit_network(
    splits: Sequence[RankingExamples], relation_count: int, seed: int, max_seconds: float = math.inf
) -> RankerNetwork:
    """Train on `splits`. If `max_seconds` is too short for all steps, the schedule follows the clock.

    Only the first split is divided into folds. The others come from auxiliary embeddings, whose scores
    differ, so the network is told which kind a query is of.
    """
    start_time, generator = time.monotonic(), torch.Generator().manual_seed(seed)
    data, query_count = _TrainingData(splits), sum(len(split.anchors) for split in splits)
    sample = torch.randperm(len(splits[0].anchors), generator=generator)[:_STATISTICS_QUERY_COUNT]
    features, is_candidate = torch.from_numpy(splits[0].features)[sample], data.is_candidate[sample]
    network = create_network(
        features[is_candidate],
        data.is_answer[sample][is_candidate],
        data.relations,
        relation_count,
        generator,
    )
    del features
    first_layer_shape = network.weights["input_bias"].shape
    auxiliary_bias = torch.zeros(first_layer_shape)
    weights = [weight.requires_grad_() for weight in (*network.weights.values(), auxiliary_bias)]
    weight_decay = _WEIGHT_DECAY * min(1, _DECAYED_QUERY_COUNT / query_count) ** 0.5
    optimizer = torch.optim.AdamW(weights, _LEARNING_RATE, weight_decay=weight_decay, fused=True)
    batch_size = int(np.clip(query_count // 250, 32, 128))
    step_count = max(_MIN_STEPS, _EPOCHS * query_count // batch_size)
    # Most candidates are easy negatives, so a step samples them by rank at first, and later by logit.
    priorities = -torch.arange(data.is_answer.shape[1]).clamp(max=32).log1p().expand(query_count, -1)
    step, progress, order, uses_logits = 0, 0.0, torch.empty(0, dtype=torch.int64), False
    with track_progress("fitting the ranker", step_count) as report_progress:
        while progress < 1:
            if len(order) < batch_size:
                order = torch.randperm(query_count, generator=generator)
            if progress >= 2 * _WARM_UP_FRACTION and not uses_logits:
                priorities = torch.cat([predict_logits(network, split).mean(0) for split in splits])
                priorities, uses_logits = priorities / _SAMPLING_TEMPERATURE, True
            batch, order = order[:batch_size].sort().values, order[batch_size:]
            columns, importance = _sample_candidates(
                priorities[batch], data.is_answer[batch], data.is_candidate[batch], generator
            )
            indices, is_auxiliary = (batch[:, None], columns), batch >= len(splits[0].anchors)
            is_in_fold = (data.folds[indices] == torch.arange(FOLD_COUNT)[:, None, None]) & ~is_auxiliary[
                :, None
            ]
            is_active = (
                torch.rand((FOLD_COUNT, len(batch), first_layer_shape[2]), generator=generator) >= _DROPOUT
            )
            logits = network.compute_logits(
                data.gather_features(batch, columns),
                data.relations[batch],
                auxiliary_bias * is_auxiliary[:, None],
                is_active / (1 - _DROPOUT),
            )
            is_used = data.is_candidate[indices] & ~is_in_fold
            optimizer.zero_grad()
            (
                compute_ranking_loss(logits, data.is_answer[indices], is_used, importance) / len(batch)
            ).backward()
            torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(
                (progress + 1 / step_count) / _WARM_UP_FRACTION, (1 - progress) / (1 - _WARM_UP_FRACTION)
            )
            optimizer.step()
            step += 1
            clock_progress = (time.monotonic() - start_time) / max(max_seconds, 1e-3)
            progress = max(step / step_count, min(clock_progress, step / _MIN_TIMED_STEPS))
            report_progress(int(min(progress, 1) * step_count), "")
    for weight in weights:
        weight.requires_grad_(False)
    return network


def create_network(
    features: Tensor, is_answer: Tensor, relations: Tensor, relation_count: int, generator: torch.Generator
) -> RankerNetwork:
    """Initialize a network for a sample of `features` [n, features], with weights for `relations`."""
    feature_count, first_size = features.shape[1], HIDDEN_SIZES[0]
    fitted_relations = relations.unique()
    relation_rows = torch.zeros(relation_count, dtype=torch.int64)
    relation_rows[fitted_relations] = 1 + torch.arange(len(fitted_relations))
    shapes = get_weight_shapes(feature_count, 1 + len(fitted_relations))
    weights = {name: torch.zeros(shape) for name, shape in shapes.items()}
    weights["input"].normal_(0, 0.6 * feature_count**-0.5, generator=generator)
    weights["hidden"].normal_(0, first_size**-0.5, generator=generator)
    weights["output_bias"].fill_(_INITIAL_LOGIT)
    deviations, means = torch.std_mean(features.float(), 0, correction=0)
    bounds = torch.stack(features.float().aminmax(dim=0))
    # If no entity with few facts was among the answers, the networks would rule out every new entity.
    is_degree = torch.tensor([name.endswith(("_degree", "_relation_count")) for name in FEATURES])
    if is_answer.any():
        bounds[0, is_degree] = features[is_answer][:, is_degree].float().quantile(_MIN_DEGREE_QUANTILE, 0)
    # A feature that never varied gets no weight, rather than a random one.
    return RankerNetwork(weights, bounds, means, (deviations > 0) / (deviations + 0.01), relation_rows)


class _TrainingData:
    """The concatenation of `splits` as tensors, except for the features, which are too large to copy."""

    def __init__(self, splits: Sequence[RankingExamples]):
        anchors, relations, candidates, is_answer = (
            np.concatenate([getattr(split, name) for split in splits])
            for name in ("anchors", "relations", "candidates", "is_answer")
        )
        self.relations, self.is_candidate, self.is_answer, self.folds = map(
            torch.from_numpy,
            (relations >> 1, candidates >= 0, is_answer, assign_folds(anchors[:, None], candidates)),
        )
        self._features = [torch.from_numpy(split.features) for split in splits]
        self._starts = torch.tensor([0, *map(len, self._features)]).cumsum(0)

    def gather_features(self, queries: Tensor, columns: Tensor) -> Tensor:
        """Return the features of `columns` [n, k] of the sorted `queries` [n]."""
        bounds = pairwise(torch.searchsorted(queries, self._starts).tolist())
        return torch.cat(
            [
                features[queries[low:high, None] - start, columns[low:high]]
                for features, start, (low, high) in zip(self._features, self._starts, bounds, strict=False)
            ]
        )


def _sample_candidates(
    priorities: Tensor, is_answer: Tensor, is_candidate: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Priority sampling (Duffield et al. 2007): return columns and their inverse inclusion probabilities."""
    weights = (priorities - priorities.amax(1, keepdim=True)).exp().masked_fill(is_answer, 1e12)
    weights *= is_candidate
    keys = weights / torch.rand(weights.shape, generator=generator).clamp(min=1e-6)
    keys, columns = keys.topk(_SAMPLED_CANDIDATE_COUNT + 1)
    columns = columns[:, :-1]
    importance = (keys[:, -1:] / weights.gather(1, columns).clamp(min=1e-20)).clamp(min=1)
    return columns, importance.masked_fill(is_answer.gather(1, columns), 1)


def compute_ranking_loss(logits: Tensor, is_answer: Tensor, is_used: Tensor, importance: Tensor) -> Tensor:
    """Sum each answer's cross-entropy against the query's non-answers, and each candidate's logistic loss."""
    negatives = (
        (logits + importance.log()).masked_fill(is_answer | ~is_used, -1e4).logsumexp(-1, keepdim=True)
    )
    listwise = softplus(negatives - logits) * (is_answer & is_used)
    pointwise = softplus(torch.where(is_answer, -logits, logits)) * (importance * is_used)
    return listwise.sum() + _POINTWISE_WEIGHT * pointwise.sum()


@torch.no_grad()
def predict_logits(network: RankerNetwork, examples: RankingExamples) -> Tensor:
    """Return the logits of every network -> [folds, queries, candidates]."""
    features, relations = (
        torch.from_numpy(array).split(_PREDICTION_CHUNK_SIZE)
        for array in (examples.features, examples.relations >> 1)
    )
    return torch.cat(list(map(network.compute_logits, features, relations, strict=True)), 1)


def compute_gains(examples: RankingExamples, logits: np.ndarray) -> np.ndarray:
    """Return each answer's reciprocal rank under the network that never saw it, minus the embedding's."""
    rows, columns = np.nonzero(examples.is_answer)
    is_negative = ((examples.candidates >= 0) & ~examples.is_answer)[rows]
    folds = assign_folds(examples.anchors[rows], examples.candidates[rows, columns])
    reranked, bare = (
        1 / (1 + ((scores >= np.take_along_axis(scores, columns[:, None], 1)) & is_negative).sum(1))
        for scores in (logits[folds, rows], examples.embedding_scores[rows])
    )
    return reranked - bare

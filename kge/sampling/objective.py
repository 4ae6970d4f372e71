"""A link-prediction batch and its loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from kge.kernels.backend import get_backend
from kge.models.base import Model
from kge.models.training_config import TrainingConfig
from kge.nn.losses import compute_n3_penalty, compute_softmax_loss

_NEGATIVE_RELATION_COUNT = 4


class Batch(NamedTuple):
    """One process's shard of a batch. Tensors are [batch] unless a comment gives their shape."""

    anchors: Tensor
    relations: Tensor  # directed
    targets: Tensor
    positive_weights: Tensor  # the paper's A
    negative_weights: Tensor  # the paper's B
    candidates: Tensor  # negative sampling: [batch, 1 + negatives], the target first; softmax: [k], sorted
    # Sampled softmax: [k], each candidate's log probability of being sampled; infinity masks a repeat.
    log_inclusion: Tensor | None
    unique_relations: Tensor  # [r], sorted; those of the whole batch, not of the shard
    relation_count: Tensor | None = None  # a scalar, if `unique_relations` is padded beyond this length


def compute_batch_loss(model: Model, batch: Batch, config: TrainingConfig) -> Tensor:
    """Return the mean loss of `batch`, including the N3 and relation-prediction terms in `config`."""
    relation_indices = torch.searchsorted(batch.unique_relations, batch.relations)
    relation_rows, operators = model.get_operators(batch.unique_relations)
    anchors = model.entities.gather_rows(batch.anchors)
    queries = model.transform_anchors(anchors, operators.index_select(0, relation_indices))

    if config.loss == "softmax":
        loss = _compute_entity_softmax_loss(model, batch, anchors, queries)
    else:
        scores = model.similarity.score_per_query_candidates(queries, model.entities, batch.candidates)
        loss = get_backend(model.device).compute_negative_sampling_loss(
            scores + model.offset, batch.positive_weights, batch.negative_weights, config.temperature
        )

    if not (config.n3 or config.relation_weight):
        return loss
    targets = model.entities.gather_rows(batch.targets)
    if config.n3:
        penalty = compute_n3_penalty(anchors, model.entity_parts)
        penalty = penalty + compute_n3_penalty(targets, model.entity_parts)
        relation_penalty = compute_n3_penalty(relation_rows, model.relation_parts)
        loss = loss + config.n3 * (penalty + relation_penalty.index_select(0, relation_indices)).mean()
    if config.relation_weight:
        loss = loss + config.relation_weight * _compute_relation_loss(
            model, anchors, targets, operators, relation_indices, batch.relation_count
        )
    return loss


def _compute_entity_softmax_loss(model: Model, batch: Batch, anchors: Tensor, queries: Tensor) -> Tensor:
    candidates = batch.candidates
    logits = model.similarity.score_shared_candidates(queries, model.entities, candidates)
    target_indices = torch.searchsorted(candidates, batch.targets)
    if batch.log_inclusion is None:
        return compute_softmax_loss(logits, target_indices, batch.positive_weights)
    logits = logits - batch.log_inclusion
    # Add the anchor entity as a hard negative; uniform sampling rarely includes it.
    anchor_logits = model.similarity.compute_reference_scores(queries, anchors)
    anchor_logits = anchor_logits - logits.gather(1, target_indices[:, None])[:, 0]
    # `torch.isin` would synchronize with the host.
    is_candidate = candidates[torch.searchsorted(candidates[:-1], batch.anchors)] == batch.anchors
    anchor_logits = anchor_logits.masked_fill(is_candidate, -torch.inf)
    return compute_softmax_loss(logits, target_indices, batch.positive_weights, anchor_logits)


def _compute_relation_loss(
    model: Model, anchors: Tensor, targets: Tensor, operators: Tensor, indices: Tensor, count: Tensor | None
) -> Tensor:
    """Relation prediction (Chen et al. 2021): classify `indices` among the first `count` `operators`."""
    relation_queries = model.build_relation_queries(anchors, targets)
    if relation_queries is not None:
        logits = linear(relation_queries, operators)
    else:
        # A distance model needs one transform per negative relation, so it uses a few, evenly spaced.
        size = len(operators) if count is None else count
        columns = torch.arange(min(1 + _NEGATIVE_RELATION_COUNT, len(operators)), device=indices.device)
        scores = []
        for shift in torch.maximum(columns, columns * (size - 1) // _NEGATIVE_RELATION_COUNT):
            queries = model.transform_anchors(anchors, operators.index_select(0, (indices + shift) % size))
            scores.append(model.similarity.compute_reference_scores(queries, targets))
        logits, indices = torch.stack(scores, 1), torch.zeros_like(indices)
    if count is not None:
        logits = logits.masked_fill(torch.arange(logits.shape[1], device=logits.device) >= count, -torch.inf)
    return cross_entropy(logits, indices)

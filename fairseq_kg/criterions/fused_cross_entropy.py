"""fairseq's label-smoothed cross-entropy, fused with the output projection.

The [token_count, vocabulary_size] logits are a step's largest tensor, and fairseq makes about ten passes
over them. Here they are computed in chunks, without padding, and differentiated while the chunk is in cache.
"""

from typing import Any

import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from torch import Tensor

_LOGIT_CHUNK_SIZE = 1 << 21


def enable_fused_loss(criterion: Any) -> Any:
    """Patch `criterion` in place, so that --criterion and the class name in checkpoints are unchanged."""
    if type(criterion) is LabelSmoothedCrossEntropyCriterion and not criterion.ignore_prefix_size:
        original_forward = criterion.forward

        def forward(model: Any, sample: dict[str, Any], reduce: bool = True) -> Any:
            can_fuse = reduce and sample["target"].is_cpu and not criterion.report_accuracy
            if can_fuse and getattr(model, "has_linear_output", False):
                return _compute_fused_loss(criterion, model, sample)
            return original_forward(model, sample, reduce)

        criterion.forward = forward
    return criterion


def _compute_fused_loss(
    criterion: Any, model: Any, sample: dict[str, Any]
) -> tuple[Tensor, int, dict[str, Any]]:
    features, _ = model(**sample["net_input"], features_only=True)
    is_token, weights = sample["target"] != criterion.padding_idx, model.decoder.output_projection.weight
    features = features[is_token].float()
    # The loss is linear in the logits, except for the log partition function.
    log_partition_sum = _LogPartitionSum.apply(features, weights, model.training)
    nll_loss = log_partition_sum - (features * weights.index_select(0, sample["target"][is_token])).sum()
    smoothing_loss = len(weights) * log_partition_sum - (features.sum(0) * weights.sum(0)).sum()
    smoothing_weight = criterion.eps / (len(weights) - 1)
    loss = (1 - criterion.eps - smoothing_weight) * nll_loss + smoothing_weight * smoothing_loss
    counts = {"ntokens": sample["ntokens"], "nsentences": len(is_token)}
    sample_size = counts["nsentences" if criterion.sentence_avg else "ntokens"]
    log = {"loss": loss.detach(), "nll_loss": nll_loss.detach(), "sample_size": sample_size, **counts}
    return loss, sample_size, log


class _LogPartitionSum(torch.autograd.Function):
    """Sums logsumexp(features @ weights.T) for features [token_count, dim] and weights [vocabulary, dim]."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, training: bool) -> Tensor:
        total = torch.zeros(())
        feature_gradient, weight_gradient = torch.empty_like(features), torch.zeros_like(weights)
        if torch.is_autocast_enabled("cpu"):
            features, weights = (tensor.to(torch.get_autocast_dtype("cpu")) for tensor in (features, weights))
        row_count = max(1, _LOGIT_CHUNK_SIZE // len(weights))
        for chunk, chunk_gradient in zip(
            features.split(row_count), feature_gradient.split(row_count), strict=True
        ):
            logits = chunk @ weights.T
            probabilities = logits.softmax(1)
            total += (logits.amax(1).float() - probabilities.amax(1).float().log()).sum()
            if training:
                chunk_gradient.copy_(probabilities @ weights)
                weight_gradient += probabilities.T @ chunk
        ctx.gradients = feature_gradient, weight_gradient
        return total

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * output_gradient for gradient in ctx.gradients), None

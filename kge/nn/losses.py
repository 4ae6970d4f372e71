"""Loss terms and regularizers. The negative-sampling loss has a kernel, so it is a backend method."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid, softplus

from kge.nn.complex import COMPLEX


def compute_softmax_loss(
    logits: Tensor, target_indices: Tensor, weights: Tensor, extra_logits: Tensor | None = None
) -> Tensor:
    """Return the weighted mean cross-entropy over `logits` [batch, k].

    `extra_logits` [batch] is one more column, relative to the target's logit. Appending it would copy the
    matrix.
    """
    losses = cross_entropy(logits, target_indices, reduction="none")
    if extra_logits is not None:
        losses = losses + softplus(extra_logits - losses)
    return (weights * losses).mean()


def compute_margin_loss(positive: Tensor, scores: Tensor, is_answer: Tensor, gamma: float) -> Tensor:
    """PolyE's eq. 6. `positive` is [batch]; the negatives are the `scores` [batch, k] of non-answers."""
    negative_sums = logsigmoid(gamma - scores).masked_fill(is_answer, 0).sum(1)
    negative = negative_sums / (~is_answer).sum(1).clamp(min=1)
    return -(logsigmoid(positive - gamma) + negative).mean()


def compute_filtered_softmax_loss(
    positive: Tensor, scores: Tensor, is_answer: Tensor, entity_count: int
) -> Tensor:
    """Return the mean cross-entropy of each answer against the non-answers alone, as in filtered ranking.

    The answers are `positive` [batch] and those among `scores` [batch, k], a uniform sample of the entities.
    """
    negative = scores.masked_fill(is_answer, -1e4).logsumexp(1) + math.log(entity_count / scores.shape[1])
    rows, columns = is_answer.nonzero().T
    losses = softplus(negative - positive).index_add(
        0, rows, softplus(negative[rows] - scores[rows, columns])
    )
    return (losses / (1 + is_answer.sum(1))).mean()


def compute_n3_penalty(rows: Tensor, parts: tuple[str, ...]) -> Tensor:
    """Return each row's sum of cubed moduli (Lacroix et al. 2018). A leading angle part is excluded."""
    if parts == COMPLEX:
        return _CubedModuli.apply(rows.unflatten(1, (2, -1)))
    if parts[0] == "angle":
        rows = rows[:, rows.shape[1] // len(parts) :]
    return _CubedModuli.apply(rows[:, None])


class _CubedModuli(torch.autograd.Function):
    """[rows, components, dim] -> [rows]. The gradient, 3 |z| z, takes one pass and is defined at 0."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        squares = values[:, 0].square()
        for component in values.unbind(1)[1:]:
            squares.addcmul_(component, component)
        moduli = squares.sqrt()
        ctx.save_for_backward(values, moduli)
        return squares.mul_(moduli).sum(1)

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor) -> Tensor:
        values, moduli = ctx.saved_tensors
        return values * (moduli * (3 * d_sums[:, None]))[:, None]

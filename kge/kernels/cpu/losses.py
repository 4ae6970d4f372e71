"""The CPU kernel that computes the negative-sampling loss and its gradient in one pass."""

import numpy as np
from numba import prange
from numpy import float32 as f32

from kge.kernels.cpu.jit import parallel_kernel, row_kernel

Array = np.ndarray


@row_kernel
def _compute_exp(x: f32) -> f32:
    """Compute exp(x) for x <= 0 as 2^n times a Taylor series, which vectorizes, unlike libm's."""
    x = max(x, f32(-80))
    n = np.rint(x * f32(np.log2(np.e)))
    remainder, series = x - n * f32(np.log(2)), f32(1)
    for k in range(6, 0, -1):
        series = f32(1) + series * remainder * f32(1 / k)
    return series * np.int32((np.int32(n) + 127) << 23).view(f32)


@row_kernel
def _compute_softplus_and_sigmoid(x: f32) -> tuple[f32, f32]:
    exponential = _compute_exp(-abs(x))
    z, series = exponential / (f32(2) + exponential), f32(0)  # log(1 + exponential) = 2 atanh(z)
    for k in range(11, 0, -2):
        series = f32(1 / k) + series * z * z
    return max(x, f32(0)) + f32(2) * z * series, (f32(1) if x > 0 else exponential) / (f32(1) + exponential)


@row_kernel
def _compute_negative_term(
    scores: Array, max_score: f32, weight: f32, temperature: f32, gradient: Array
) -> f32:
    normalizer = loss = f32(0)
    for j in range(len(scores)):
        adversarial_weight = _compute_exp(temperature * (scores[j] - max_score))
        softplus, sigmoid = _compute_softplus_and_sigmoid(scores[j])
        normalizer += adversarial_weight
        loss += adversarial_weight * softplus
        gradient[j] = adversarial_weight * sigmoid
    weight /= normalizer
    for j in range(len(scores)):
        gradient[j] *= weight
    return weight * loss


@parallel_kernel
def compute_losses(
    scores: Array,
    max_scores: Array,
    positive_weights: Array,
    negative_weights: Array,
    temperature: f32,
    losses: Array,
    gradient: Array,
) -> None:
    """Fill `losses` [batch] and `gradient` [batch, 1 + negatives]; `max_scores` is over the negatives."""
    scale = f32(0.5 / len(scores))
    for i in prange(len(scores)):
        softplus, sigmoid = _compute_softplus_and_sigmoid(-scores[i, 0])
        gradient[i, 0] = -scale * positive_weights[i] * sigmoid
        negative = _compute_negative_term(
            scores[i, 1:], max_scores[i], scale * negative_weights[i], temperature, gradient[i, 1:]
        )
        losses[i] = scale * positive_weights[i] * softplus + negative

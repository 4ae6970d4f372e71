"""Adapts the numba kernels to the backend interface."""

import math
from typing import Any, override

import numba
import numpy as np
import torch
from torch import Tensor

from kge.kernels.cpu import losses, optimizers, polynomials, similarities
from kge.kernels.cpu.grouping import group_by_id
from kge.kernels.cpu.jit import CACHE_LINE_BYTES
from kge.kernels.interface import BufferAllocator, Formula, PairBackward, RowGradient, UpdateRule
from kge.kernels.reference import Backend

# numba's pool would start with every core and raise torch's thread count too, ignoring OMP_NUM_THREADS.
_thread_count = torch.get_num_threads()
numba.set_num_threads(min(_thread_count, numba.get_num_threads()))
torch.set_num_threads(_thread_count)

_PADDED_GRADIENT_COUNT = 3  # numba compiles once per tuple length, so shorter tuples are padded


def allocate_table(*shape: int) -> Tensor:
    """Allocate uninitialized, cache-aligned float32 storage.

    NumPy requests huge pages and torch does not. They make random row access twice as fast.
    """
    padding = CACHE_LINE_BYTES // 4
    buffer = np.empty(math.prod(shape) + padding, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // 4
    return torch.from_numpy(buffer[start : start - padding]).view(shape)


def _to_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class NumbaBackend(Backend):
    prefers_static_shapes = False

    @override
    def allocate_zeros(self, shape: tuple[int, ...], device: torch.device) -> Tensor:
        return allocate_table(*shape).zero_()

    @override
    def score_pairs(
        self, formula: Formula, queries: Tensor, table: Tensor, candidates: Tensor
    ) -> tuple[Tensor, PairBackward]:
        kernels, thread_count = similarities.get_kernels(formula.name), torch.get_num_threads()
        groups = group_by_id(_to_array(candidates).reshape(-1), len(table))
        thread_bounds = groups.split_work(thread_count)
        inputs = np.float32(formula.angle_scale), _to_array(queries), _to_array(table), *groups, thread_bounds
        scores = torch.empty(candidates.shape)
        kernels.score_pairs(*inputs, scores.numpy().ravel())

        def compute_gradients(d_scores: Tensor, allocate: BufferAllocator) -> tuple[Tensor, RowGradient]:
            d_queries, d_rows = torch.empty(thread_count, *queries.shape), allocate(len(groups.ids))
            kernels.compute_pair_gradients(
                *inputs, _to_array(d_scores).ravel(), d_queries.numpy(), d_rows.numpy()
            )
            return d_queries.sum(0), RowGradient(torch.from_numpy(groups.ids), d_rows)

        return scores, compute_gradients

    @override
    def score_all(self, formula: Formula, queries: Tensor, entities: Tensor) -> Tensor:
        scores = torch.zeros(len(queries), len(entities))
        inputs = np.float32(formula.angle_scale), _to_array(queries), _to_array(entities)
        similarities.get_kernels(formula.name).score_all(*inputs, torch.get_num_threads(), scores.numpy())
        return scores

    @override
    def score_polynomials(self, coefficients: Tensor, points: Tensor) -> Tensor:
        scores = np.empty((len(coefficients), len(points)), np.float32)
        polynomials.score_all(_to_array(coefficients), points.numpy(), scores, (0,) * coefficients.shape[1])
        return torch.from_numpy(scores)

    @override
    def compute_negative_sampling_loss(
        self, scores: Tensor, positive_weights: Tensor, negative_weights: Tensor, temperature: float
    ) -> Tensor:
        return _NegativeSamplingLoss.apply(scores, positive_weights, negative_weights, temperature)

    @override
    def update_rows(
        self, rule: UpdateRule, values: Tensor, state: Tensor, gradients: list[RowGradient], scalars: Tensor
    ) -> None:
        ids = np.concatenate([gradient.ids.numpy() for gradient in gradients])
        blocks = [_to_array(gradient.rows) for gradient in gradients]
        blocks += [blocks[0][:0]] * (_PADDED_GRADIENT_COUNT - len(blocks))
        groups = group_by_id(ids, len(values), keep_empty=rule.is_dense)
        arrays = values.numpy(), state.numpy(), *groups, tuple(blocks)
        step_size, epsilon = scalars.numpy()
        optimizers.get_update_kernel(rule.name)(
            *arrays, step_size, epsilon, np.float32(rule.l3), torch.get_num_threads()
        )


class _NegativeSamplingLoss(torch.autograd.Function):
    """The forward kernel also computes the gradient."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, positive_weights: Tensor, negative_weights: Tensor, temperature: float
    ) -> Tensor:
        arrays = map(_to_array, (scores, scores[:, 1:].amax(1), positive_weights, negative_weights))
        ctx.gradient, row_losses = torch.empty(scores.shape), np.empty(len(scores), np.float32)
        arguments: Any = *arrays, np.float32(temperature), row_losses, ctx.gradient.numpy()
        losses.compute_losses(*arguments)
        return torch.tensor(row_losses.sum()) + 0 * scores.sum()  # fastmath may not propagate a NaN

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.gradient * d_loss, None, None, None

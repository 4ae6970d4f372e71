"""The CPU kernel that sums each row's gradients and applies the optimizer update in one pass."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import prange
from numpy import float32 as f32

from kge.kernels.cpu.jit import prefetch_row, row_kernel, specialize_kernel
from kge.kernels.interface import ADAM_BETA1, ADAM_BETA2

Array = np.ndarray


@row_kernel
def _apply_adagrad(values: Array, squares: Array, gradient: Array, step_size: f32, epsilon: f32) -> None:
    for k in range(len(values)):
        square = squares[k] + gradient[k] * gradient[k]
        values[k] -= step_size * gradient[k] / (np.sqrt(square) + epsilon)
        squares[k] = square


@row_kernel
def _apply_adam(
    values: Array, means: Array, squares: Array, gradient: Array, step_size: f32, epsilon: f32
) -> None:
    for k in range(len(values)):
        mean = means[k] + f32(1 - ADAM_BETA1) * (gradient[k] - means[k])
        square = squares[k] + f32(1 - ADAM_BETA2) * (gradient[k] * gradient[k] - squares[k])
        values[k] -= step_size * mean / (np.sqrt(square) + epsilon)
        means[k], squares[k] = mean, square


@row_kernel
def _sum_gradients(row: Array, l3: f32, positions: Array, blocks: tuple[Array, ...], total: Array) -> None:
    for k in range(len(row)):
        total[k] = f32(3) * l3 * row[k] * abs(row[k])
    for position in positions:
        index = 0
        while position >= len(blocks[index]):
            position, index = position - len(blocks[index]), index + 1
        gradient = blocks[index][position]
        for k in range(len(row)):
            total[k] += gradient[k]


@cache
def get_update_kernel(optimizer_name: str) -> Callable[..., None]:
    """Return the kernel for one optimizer, so that a run compiles no other."""
    is_adam = optimizer_name == "adam"

    @specialize_kernel(optimizer_name)
    def update_rows(
        values: Array, state: Array, ids: Array, starts: Array, order: Array, blocks: tuple[Array, ...],
        step_size: f32, epsilon: f32, l3: f32, thread_count: int,
    ) -> None:  # fmt: skip
        """Update the rows `ids`. `order` indexes the concatenation of the gradient `blocks`."""
        for thread in prange(thread_count):
            total = np.empty(values.shape[1], f32)
            for group in range(len(ids) * thread // thread_count, len(ids) * (thread + 1) // thread_count):
                row = ids[group]
                prefetch_row(values, ids, group)
                prefetch_row(state[0], ids, group)
                _sum_gradients(values[row], l3, order[starts[group] : starts[group + 1]], blocks, total)
                if is_adam:
                    _apply_adam(values[row], state[0, row], state[1, row], total, step_size, epsilon)
                else:
                    _apply_adagrad(values[row], state[0, row], total, step_size, epsilon)

    return update_rows

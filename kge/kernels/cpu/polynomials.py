"""The CPU kernel that evaluates polynomials by Horner's rule, without storing the powers of the points."""

import numpy as np
from numba import prange

from kge.kernels.cpu.jit import parallel_kernel, row_kernel

_POINT_BLOCK_SIZE = 64  # points that stay in cache during one pass over the queries

Array = np.ndarray


@parallel_kernel
def score_all(coefficients: Array, points: Array, scores: Array, powers: tuple[int, ...]) -> None:
    """Fill `scores` [queries, points] from `coefficients` [queries, len(powers), dim].

    Only the length of `powers` is used. It is a compile-time constant, so the loop over powers unrolls.
    """
    for block in prange(-(-len(points) // _POINT_BLOCK_SIZE)):
        start = block * _POINT_BLOCK_SIZE
        for query in range(len(coefficients)):
            for point in range(start, min(start + _POINT_BLOCK_SIZE, len(points))):
                scores[query, point] = _compute_mean_value(coefficients[query], points[point], powers)


@row_kernel
def _compute_mean_value(coefficients: Array, point: Array, powers: tuple[int, ...]) -> np.float32:
    total = np.float32(0)
    for i in range(len(point)):
        value = coefficients[len(powers) - 1, i]
        for power in range(len(powers) - 2, -1, -1):
            value = value * point[i] + coefficients[power, i]
        total += value
    return total / np.float32(len(point))

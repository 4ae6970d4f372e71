"""The CPU kernels of the similarities: the score and gradient of one pair, and the loops over pairs.

No [batch, candidates, width] tensor is built. Pairs are grouped by entity, so each entity row is read once
and its gradient accumulates in cache, without atomics. Each thread has its own buffer of query gradients.

These are in one file because numba's cache tracks only the file that defines the called function.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import float32 as f32

from kge.kernels.cpu.jit import kernel, prefetch_row, row_kernel, specialize_kernel
from kge.kernels.interface import SQRT_EPSILON

# A similarity is a sum of terms: two for "polar", and otherwise one. Each term has its own pass, so that the
# columns it reads stay in cache.
_ANGULAR_TERM = 0
_EPSILON = f32(SQRT_EPSILON)
_QUERY_BLOCK_SIZE = 16  # queries that stay in cache during one pass over the table
_GRADIENT_BLOCK_ELEMENTS = 1 << 19  # query elements in one pass of the gradient kernel

Array = np.ndarray


@row_kernel
def _fill_zeros(row: Array) -> None:
    for k in range(len(row)):
        row[k] = 0


@row_kernel
def _score_dot(_term: int, query: Array, entity: Array) -> f32:
    total = f32(0)
    for k in range(len(entity)):
        total += query[k] * entity[k]
    return total


@row_kernel
def _add_dot_gradient(
    _term: int, query: Array, entity: Array, _angle_scale: f32, weight: f32, d_query: Array, d_entity: Array
) -> None:
    for k in range(len(entity)):
        q, e = query[k], entity[k]
        d_query[k] += weight * e
        d_entity[k] += weight * q


@row_kernel
def _multiply_by_sign(weight: f32, value: f32) -> f32:
    return (weight if value > 0 else f32(0)) - (weight if value < 0 else f32(0))


@row_kernel
def _score_l1(_term: int, query: Array, entity: Array) -> f32:
    total = f32(0)
    for k in range(len(entity)):
        total += abs(query[k] - entity[k])
    return -total


@row_kernel
def _add_l1_gradient(
    _term: int, query: Array, entity: Array, _angle_scale: f32, weight: f32, d_query: Array, d_entity: Array
) -> None:
    for k in range(len(entity)):
        gradient = _multiply_by_sign(weight, query[k] - entity[k])
        d_query[k] -= gradient
        d_entity[k] += gradient


@row_kernel
def _score_moduli(_term: int, query: Array, entity: Array) -> f32:
    dim = len(entity) // 2
    query_im, entity_im = query[dim:], entity[dim:]
    total = f32(0)
    for k in range(dim):
        re, im = query[k] - entity[k], query_im[k] - entity_im[k]
        total += np.sqrt(re * re + im * im)
    return -total


@row_kernel
def _add_moduli_gradient(
    _term: int, query: Array, entity: Array, _angle_scale: f32, weight: f32, d_query: Array, d_entity: Array
) -> None:
    dim = len(entity) // 2
    query_im, entity_im, d_query_im, d_entity_im = query[dim:], entity[dim:], d_query[dim:], d_entity[dim:]
    for k in range(dim):
        re, im = query[k] - entity[k], query_im[k] - entity_im[k]
        gradient = weight / np.sqrt(re * re + im * im + _EPSILON)
        d_query[k] -= gradient * re
        d_query_im[k] -= gradient * im
        d_entity[k] += gradient * re
        d_entity_im[k] += gradient * im


@row_kernel
def _compute_sines_and_cosines(entity: Array, angle_scale: f32, output: Array) -> None:
    """Write (sines, cosines) of the row's first half. Taylor polynomials vectorize, and libm does not."""
    dim = len(entity) // 2
    cosines = output[dim:]
    for k in range(dim):
        # Reduce to [-pi/2, pi/2]. A shift by pi negates both results, which leaves |sin(a - b)| unchanged.
        half_turns = entity[k] * angle_scale * f32(1 / np.pi)
        x = (half_turns - np.rint(half_turns)) * f32(np.pi)
        sine_over_x = cosine = f32(1)
        for n in range(12, 0, -2):
            sine_over_x = f32(1) - sine_over_x * x * x * f32(1 / (n * (n + 1)))
            cosine = f32(1) - cosine * x * x * f32(1 / (n * (n - 1)))
        output[k], cosines[k] = sine_over_x * x, cosine


@row_kernel
def _score_angular(query: Array, entity: Array) -> f32:
    dim = len(query) // 4
    query_cosine, cosine = query[dim:], entity[dim:]
    total = f32(0)
    for k in range(dim):
        total += abs(query[k] * cosine[k] - query_cosine[k] * entity[k])
    return -total


@row_kernel
def _add_angular_gradient(
    query: Array, entity: Array, angle_scale: f32, weight: f32, d_query: Array, d_entity: Array
) -> None:
    dim = len(query) // 4
    query_cosine, cosine, d_query_cosine = query[dim:], entity[dim:], d_query[dim:]
    for k in range(dim):
        q_sin, q_cos, e_sin, e_cos = query[k], query_cosine[k], entity[k], cosine[k]
        gradient = _multiply_by_sign(weight, q_sin * e_cos - q_cos * e_sin)
        d_query[k] -= gradient * e_cos
        d_query_cosine[k] += gradient * e_sin
        d_entity[k] += gradient * angle_scale * (q_sin * e_sin + q_cos * e_cos)


@row_kernel
def _score_radial(query: Array, entity: Array) -> f32:
    dim = len(query) // 4
    query_modulus, scale, modulus = query[2 * dim :], query[3 * dim :], entity[dim:]
    total = _EPSILON
    for k in range(dim):
        difference = query_modulus[k] - scale[k] * modulus[k]
        total += difference * difference
    return -np.sqrt(total)


@row_kernel
def _add_radial_gradient(query: Array, entity: Array, weight: f32, d_query: Array, d_entity: Array) -> None:
    dim = len(query) // 4
    query_modulus, scale, modulus = query[2 * dim :], query[3 * dim :], entity[dim:]
    d_query_modulus, d_scale, d_modulus = d_query[2 * dim :], d_query[3 * dim :], d_entity[dim:]
    weight /= -_score_radial(query, entity)
    for k in range(dim):
        q_scale, e_modulus = scale[k], modulus[k]
        gradient = weight * (query_modulus[k] - q_scale * e_modulus)
        d_query_modulus[k] -= gradient
        d_scale[k] += gradient * e_modulus
        d_modulus[k] += gradient * q_scale


@kernel
def _prepare_entity(term: int, entity: Array, angle_scale: f32, scratch: Array) -> Array:
    """Do the per-entity computation that all pairs with `entity` share."""
    if term != _ANGULAR_TERM:
        return entity
    _compute_sines_and_cosines(entity, angle_scale, scratch)
    return scratch


@row_kernel
def _score_polar(term: int, query: Array, entity: Array) -> f32:
    return _score_angular(query, entity) if term == _ANGULAR_TERM else _score_radial(query, entity)


@row_kernel
def _add_polar_gradient(
    term: int, query: Array, entity: Array, angle_scale: f32, weight: f32, d_query: Array, d_entity: Array
) -> None:
    if term == _ANGULAR_TERM:
        _add_angular_gradient(query, entity, angle_scale, weight, d_query, d_entity)
    else:
        _add_radial_gradient(query, entity, weight, d_query, d_entity)


_ROW_KERNELS = {
    "dot": (_score_dot, _add_dot_gradient),
    "l1": (_score_l1, _add_l1_gradient),
    "moduli": (_score_moduli, _add_moduli_gradient),
    "polar": (_score_polar, _add_polar_gradient),
}


class SimilarityKernels(NamedTuple):
    score_pairs: Callable[..., None]
    compute_pair_gradients: Callable[..., None]
    score_all: Callable[..., None]


@cache
def get_kernels(formula_name: str) -> SimilarityKernels:
    """Return the loops for one similarity, so that a run compiles no other."""
    score_term, add_term_gradient = _ROW_KERNELS[formula_name]
    is_polar = formula_name == "polar"  # a constant to numba, which omits the branches that it disables
    term_count = 1 + is_polar

    @specialize_kernel(formula_name)
    def score_pairs(
        angle_scale: f32, queries: Array, table: Array, ids: Array, starts: Array, order: Array,
        thread_bounds: Array, scores: Array,
    ) -> None:  # fmt: skip
        """Fill the flat `scores` [batch * candidates], given the candidates grouped by entity."""
        candidate_count = np.uint32(len(scores) // len(queries))
        grouped_scores = np.empty(len(order), f32)  # indexed like `order`, to avoid false sharing
        for thread in prange(len(thread_bounds) - 1):
            scratch = np.empty(table.shape[1], f32)
            for term in range(term_count):
                for group in range(thread_bounds[thread], thread_bounds[thread + 1]):
                    prefetch_row(table, ids, group)
                    entity = table[ids[group]]
                    if is_polar:
                        entity = _prepare_entity(term, entity, angle_scale, scratch)
                    for position in range(starts[group], starts[group + 1]):
                        score = score_term(
                            term, queries[np.uint32(order[position]) // candidate_count], entity
                        )
                        grouped_scores[position] = grouped_scores[position] + score if term else score
        for position in range(len(order)):
            scores[order[position]] = grouped_scores[position]

    @specialize_kernel(formula_name)
    def compute_pair_gradients(
        angle_scale: f32, queries: Array, table: Array, ids: Array, starts: Array, order: Array,
        thread_bounds: Array, d_scores: Array, d_queries: Array, d_rows: Array,
    ) -> None:  # fmt: skip
        """Fill `d_queries` [thread_count, batch, query width] and `d_rows` [len(ids), entity width]."""
        candidate_count = np.uint32(len(d_scores) // len(queries))
        block_size = max(1, _GRADIENT_BLOCK_ELEMENTS // table.shape[1])
        for thread in prange(len(thread_bounds) - 1):
            scratch, thread_d_queries = np.empty(table.shape[1], f32), d_queries[thread]
            for query in range(len(queries)):
                _fill_zeros(thread_d_queries[query])
            for block_start in range(0, len(queries), block_size):
                for term in range(term_count):
                    for group in range(thread_bounds[thread], thread_bounds[thread + 1]):
                        prefetch_row(table, ids, group)
                        entity, d_entity = table[ids[group]], d_rows[group]
                        if is_polar:
                            entity = _prepare_entity(term, entity, angle_scale, scratch)
                        if block_start == 0 and term == 0:
                            _fill_zeros(d_entity)
                        for position in range(starts[group], starts[group + 1]):
                            pair = np.uint32(order[position])
                            i = pair // candidate_count
                            if block_start <= i < block_start + block_size:
                                weight, d_query = d_scores[pair], thread_d_queries[i]
                                add_term_gradient(
                                    term, queries[i], entity, angle_scale, weight, d_query, d_entity
                                )

    @specialize_kernel(formula_name)
    def score_all(angle_scale: f32, queries: Array, table: Array, thread_count: int, scores: Array) -> None:
        """Add to `scores` [batch, entities]."""
        for thread in prange(thread_count):
            scratch = np.empty(table.shape[1], f32)
            for block_start in range(0, len(queries), _QUERY_BLOCK_SIZE):
                for j in range(
                    len(table) * thread // thread_count, len(table) * (thread + 1) // thread_count
                ):
                    for term in range(term_count):
                        entity = table[j]
                        if is_polar:
                            entity = _prepare_entity(term, entity, angle_scale, scratch)
                        for i in range(block_start, min(block_start + _QUERY_BLOCK_SIZE, len(queries))):
                            scores[i, j] += score_term(term, queries[i], entity)

    return SimilarityKernels(score_pairs, compute_pair_gradients, score_all)

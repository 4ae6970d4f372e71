"""The similarity functions, on NumPy arrays or torch tensors. They define the results of every kernel."""

from collections.abc import Sequence

import numpy as np

from kge.kernels.interface import SQRT_EPSILON, Formula
from kge.utils.arrays import Array, get_namespace, split_last_axis

PART_COUNTS = {"dot": (1, 1), "l1": (1, 1), "moduli": (2, 2), "polar": (4, 2)}  # of a query, of an entity
_CACHED_ELEMENT_COUNT = 1 << 17  # of a [queries, entities, width] temporary that stays in the CPU's cache

type Parts = Sequence[Array]


def compute_scores(formula: Formula, queries: Array, entities: Array) -> Array:
    """Reduce the last axis of `queries` and `entities`, with broadcasting. Higher means more similar."""
    return compare_parts(formula, *split_parts(formula, queries, entities))


def compute_all_scores(formula: Formula, queries: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Score every query against every entity -> [queries, entities]. For many queries a kernel is faster."""
    scores = np.empty((len(queries), len(entities)), np.float32)
    chunk_size = max(1, _CACHED_ELEMENT_COUNT // max(1, queries.size))
    for start in range(0, len(entities), chunk_size):
        chunk = slice(start, start + chunk_size)
        scores[:, chunk] = compute_scores(formula, queries[:, None], entities[chunk])
    return scores


def split_parts(formula: Formula, queries: Array, entities: Array) -> tuple[Parts, Parts]:
    query_count, entity_count = PART_COUNTS[formula.name]
    if query_count == 1:  # the backward pass of a split makes a copy
        return [queries], [entities]
    return split_last_axis(queries, query_count), split_last_axis(entities, entity_count)


def compare_parts(formula: Formula, query: Parts, entity: Parts) -> Array:
    """Compute `compute_scores` from the result of `split_parts`."""
    xp = get_namespace(query[0])
    if formula.name == "dot":
        return (query[0] * entity[0]).sum(-1)
    if formula.name == "l1":
        return -abs(query[0] - entity[0]).sum(-1)
    if formula.name == "moduli":
        real, imaginary = query[0] - entity[0], query[1] - entity[1]
        return -xp.sqrt(real * real + imaginary * imaginary + SQRT_EPSILON).sum(-1)
    # Polar: sum |w sin(a - angle)| + L2(m - scale * modulus), for an entity (angle, modulus). A query is
    # (w sin a, w cos a, m, scale), so that a kernel needs no sine per pair.
    query_sine, query_cosine, query_modulus, scale = query
    angle, modulus = entity[0] * formula.angle_scale, entity[1]
    angular = abs(query_sine * xp.cos(angle) - query_cosine * xp.sin(angle)).sum(-1)
    radial = xp.sqrt(xp.square(query_modulus - scale * modulus).sum(-1) + SQRT_EPSILON)
    return -angular - radial

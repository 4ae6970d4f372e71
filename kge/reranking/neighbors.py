"""A linear autoencoder over attributes (EASE, Steck 2019), in which an entity is a sum of its neighbors.

A rule with constants weighs each attribute alone. Ridge regression weighs them jointly, so redundant ones
count once. Solved over entities instead of attributes, it needs one inverse of an entities x entities matrix.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kge.reranking.adjacency import Adjacency, find_sorted, has_target, kernel

NEIGHBOR_FEATURES = ("neighbor_vote", "neighbor_weight")
_NEIGHBOR_COUNT, _MIN_DEGREE = 256, 5
_MAX_ENTITY_COUNT = 16_000  # the matrix takes 1 GB
_MAX_PAIR_COUNT = 2_000_000_000  # over all attributes, of their holders
_FLOPS_PER_THREAD = 4e10
_RIDGE, _ATTRIBUTE_EXPONENT, _DEGREE_EXPONENT = 30.0, 0.1, 0.25
_ROW_CHUNK_SIZE, _SOLVER_CHUNK_SIZE = 512, 32
_SOLVER_TOLERANCE, _MAX_SOLVER_ITERATIONS = 1e-3, 100


class Neighbors(NamedTuple):
    entities: np.ndarray  # [n], sorted: the entities that have neighbors
    columns: np.ndarray  # [n, k], int16 indices into `entities`, sorted in each row
    weights: np.ndarray  # [n, k]


def fit_neighbors(graph: Adjacency, max_seconds: float = math.inf) -> Neighbors:
    """Fit the entities of highest degree, as many as an inverse within about `max_seconds` allows."""
    import torch
    from scipy.linalg import lapack

    degrees = _count_degrees(graph)
    affordable_count = (max(max_seconds, 0.1) * _FLOPS_PER_THREAD * torch.get_num_threads()) ** (1 / 3)
    count = int(min(_MAX_ENTITY_COUNT, affordable_count, np.count_nonzero(degrees >= _MIN_DEGREE)))
    entities = np.sort(np.argsort(-degrees, kind="stable")[:count])
    shape = count, min(count, _NEIGHBOR_COUNT)
    neighbors = Neighbors(entities, np.zeros(shape, np.int16), np.zeros(shape, np.float32))
    if not count:
        return neighbors
    holders, scales = _build_holder_matrix(graph, entities)
    attributes, matrix = holders.T.tocsr(), np.empty((count, count), np.float32)
    chunks = [slice(start, start + _ROW_CHUNK_SIZE) for start in range(0, count, _ROW_CHUNK_SIZE)]
    for chunk in chunks:
        matrix[chunk] = (attributes[chunk] @ holders).toarray()
    matrix[np.diag_indices(count)] += _RIDGE
    # In place; the result is the lower triangle of `matrix`, with zeros above it.
    lapack.spotri(lapack.spotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)
    for chunk in chunks:
        indices = np.arange(count)[chunk]
        inverse_rows = matrix[chunk] + matrix[:, chunk].T
        inverse_rows[np.arange(len(indices)), indices] /= 2
        _store_weights(neighbors, indices, inverse_rows, scales)
    return neighbors


def refit_neighbors(neighbors: Neighbors, graph: Adjacency, changed_entities: np.ndarray) -> Neighbors:
    """Return `neighbors` with the rows of `changed_entities` fitted to `graph`, or added if they are absent.

    A row is one column of the inverse, which conjugate gradients find without forming the matrix.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    neighbors = _insert_entities(neighbors, _select_new_entities(neighbors, graph, changed_entities))
    indices, count = np.flatnonzero(np.isin(neighbors.entities, changed_entities)), len(neighbors.entities)
    if not len(indices):
        return neighbors
    holders, scales = _build_holder_matrix(graph, neighbors.entities)
    attributes = holders.T.tocsr()

    def multiply(values: np.ndarray) -> np.ndarray:
        return (attributes @ (holders @ values.reshape(count, -1))).ravel() + _RIDGE * values

    for start in range(0, len(indices), _SOLVER_CHUNK_SIZE):
        chunk = indices[start : start + _SOLVER_CHUNK_SIZE]
        unit_vectors = (np.arange(count)[:, None] == chunk).astype(np.float32).ravel()
        operator = LinearOperator((len(unit_vectors),) * 2, multiply, dtype=np.float32)
        solution, _ = cg(operator, unit_vectors, rtol=_SOLVER_TOLERANCE, maxiter=_MAX_SOLVER_ITERATIONS)
        _store_weights(neighbors, chunk, solution.reshape(count, -1).T, scales)
    return neighbors


def _count_degrees(graph: Adjacency) -> np.ndarray:
    return np.diff(graph.group_starts[graph.entity_starts])


def _build_holder_matrix(graph: Adjacency, entities: np.ndarray) -> tuple[Any, np.ndarray]:
    """Return the sparse matrix [attributes, entities] and its column scales. `entities` may hold -1."""
    from scipy import sparse

    degrees, sizes = _count_degrees(graph), np.diff(graph.group_starts)
    values = (sizes ** (-_ATTRIBUTE_EXPONENT / 2)).astype(np.float32).repeat(sizes)
    # A removed entity is -1, which selects the extra, empty column.
    shape = len(sizes), len(degrees) + 1
    holders = sparse.csr_array((values, graph.targets, graph.group_starts), shape)[:, entities]
    sizes = np.diff(holders.indptr).astype(np.int64)
    order = sizes.argsort(kind="stable")[np.count_nonzero(sizes == 0) :]
    smoothed_degrees = np.append(degrees, 0)[entities] + 5
    scales = ((smoothed_degrees / smoothed_degrees.mean()) ** -_DEGREE_EXPONENT).astype(np.float32)
    holders = holders[order[np.square(sizes[order]).cumsum() <= _MAX_PAIR_COUNT]]
    return holders @ sparse.diags_array(scales), scales


def _store_weights(
    neighbors: Neighbors, indices: np.ndarray, inverse_rows: np.ndarray, scales: np.ndarray
) -> None:
    """Fill the rows `indices` of `neighbors` from the same rows of the inverse matrix."""
    diagonal, width = (np.arange(len(indices)), indices), neighbors.columns.shape[1]
    rows = inverse_rows * scales
    rows /= -rows[diagonal][:, None]
    rows[diagonal] = 0
    columns = np.sort(np.argpartition(-np.abs(rows), width - 1)[:, :width])
    neighbors.columns[indices], neighbors.weights[indices] = columns, np.take_along_axis(rows, columns, 1)


def _select_new_entities(neighbors: Neighbors, graph: Adjacency, entities: np.ndarray) -> np.ndarray:
    """Return those of `entities` that have no row and need one.

    The ranker reads a vote of 0 as evidence against a link, unless many entities of that degree had no row.
    """
    degrees, fitted = _count_degrees(graph), neighbors.entities[neighbors.entities >= 0]
    entities = np.setdiff1d(entities, fitted)
    if not len(fitted):
        return entities[:0]
    if 2 * len(fitted) < len(degrees) - len(entities):
        entities = entities[degrees[entities] >= np.quantile(degrees[fitted], 0.02)]
    return entities[: np.iinfo(np.int16).max - len(neighbors.entities)]


def _insert_entities(neighbors: Neighbors, entities: np.ndarray) -> Neighbors:
    """Return a copy of `neighbors` that has a row of zeros for each of `entities`."""
    columns, weights = (np.pad(array, ((0, len(entities)), (0, 0))) for array in neighbors[1:])
    return _sort_rows(Neighbors(np.concatenate([neighbors.entities, entities]), columns, weights))


def remap_neighbors(neighbors: Neighbors, new_ids: np.ndarray) -> Neighbors:
    """Return `neighbors` for a graph in which entity `i` has the id `new_ids[i]`, or -1 if it is gone."""
    entities = np.append(new_ids, -1)[neighbors.entities].astype(np.int64)  # -1 stays -1
    return _sort_rows(neighbors._replace(entities=entities))


def _sort_rows(neighbors: Neighbors) -> Neighbors:
    order = neighbors.entities.argsort(kind="stable")
    columns = order.argsort().astype(np.int16)[neighbors.columns[order]]
    column_order = columns.argsort(1)
    return Neighbors(
        neighbors.entities[order],
        *(np.take_along_axis(array, column_order, 1) for array in (columns, neighbors.weights[order])),
    )


@kernel
def compute_neighbor_features(
    graph: Adjacency,
    neighbors: Neighbors,
    inverse_groups: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """Return `NEIGHBOR_FEATURES` [n, 2]: the weights of the neighbors that have the target, and of it.

    `inverse_groups` [entities] is `map_sources_to_groups` of the relation from targets to sources.
    """
    entities, columns, weights = neighbors.entities, neighbors.columns.ravel(), neighbors.weights.ravel()
    features, width = np.zeros((len(sources), 2), np.float32), neighbors.columns.shape[1]
    for pair in range(len(sources)):
        start = width * find_sorted(entities, 0, len(entities), sources[pair])
        if start < 0:
            continue
        group = inverse_groups[targets[pair]]
        edge, end = (graph.group_starts[group], graph.group_starts[group + 1]) if group >= 0 else (0, 0)
        is_hub = end - edge > 8 * width  # searching it is faster than merging the two sorted lists
        for index in range(start, start + width):
            neighbor = entities[columns[index]]
            while not is_hub and edge < end and graph.targets[edge] < neighbor:
                edge += 1
            if (
                has_target(graph, group, neighbor)
                if is_hub
                else edge < end and graph.targets[edge] == neighbor
            ):
                features[pair, 0] += weights[index]
            if neighbor == targets[pair]:
                features[pair, 1] = weights[index]
    return features

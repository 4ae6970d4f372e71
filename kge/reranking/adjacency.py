"""The facts of a graph as adjacency lists for the rule kernels.

Each fact is two directed edges. A group is the edges that share a source and a directed relation.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from kge.kernels.cpu.deferred import defer_inner_kernel, defer_kernel
from kge.triples.index import to_directed_examples

kernel = partial(defer_kernel, nogil=True, error_model="numpy")
# Without reference counting, a call costs nothing; such a function must neither allocate nor return an array.
inner_kernel = partial(defer_inner_kernel, error_model="numpy", _nrt=False)


class Adjacency(NamedTuple):
    """Edges sorted by source, directed relation and target."""

    entity_starts: np.ndarray  # [entities + 1], offsets into the groups
    group_starts: np.ndarray  # [groups + 1], offsets into `targets`
    group_sources: np.ndarray  # [groups]
    group_relations: np.ndarray  # [groups]
    targets: np.ndarray  # [edges]
    inverse_groups: np.ndarray  # [edges], the group that holds the reverse of each edge
    relation_starts: np.ndarray  # [directed relations + 1], offsets into `relation_groups`
    relation_groups: np.ndarray  # [groups], sorted by relation


def build_adjacency(triples: np.ndarray, entity_count: int, relation_count: int) -> Adjacency:
    """Index `triples` [n, 3], which may have duplicates."""
    sources, relations, targets = to_directed_examples(triples).T
    codes = (sources.astype(np.int64) * (2 * relation_count) + relations) * entity_count + targets
    del sources, relations, targets
    codes.sort()
    keys, targets = np.divmod(codes[np.diff(codes, prepend=-1) > 0], entity_count)
    del codes
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    sources, relations = (column.astype(np.int32) for column in np.divmod(keys[starts], 2 * relation_count))
    relation_groups = relations.argsort(kind="stable").astype(np.int32)
    graph = Adjacency(
        sources.searchsorted(np.arange(entity_count + 1, dtype=np.int32)),
        np.append(starts, len(keys)),
        sources,
        relations,
        targets.astype(np.int32),
        np.empty(len(keys), np.int32),
        relations[relation_groups].searchsorted(np.arange(2 * relation_count + 1, dtype=np.int32)),
        relation_groups,
    )
    _fill_inverse_groups(graph)
    return graph


@kernel
def _fill_inverse_groups(graph: Adjacency) -> None:
    for group in range(len(graph.group_sources)):
        for edge in range(graph.group_starts[group], graph.group_starts[group + 1]):
            graph.inverse_groups[edge] = find_group(
                graph, graph.targets[edge], graph.group_relations[group] ^ 1
            )


@inner_kernel
def find_sorted(values: np.ndarray, start: int, end: int, value: int) -> int:
    """Return the index of `value` in the sorted `values[start:end]`, or -1."""
    low, high = start, end
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low if low < end and values[low] == value else -1


@inner_kernel
def find_group(graph: Adjacency, source: int, relation: int) -> int:
    """Return the group of `source` and the directed `relation`, or -1."""
    return find_sorted(
        graph.group_relations, graph.entity_starts[source], graph.entity_starts[source + 1], relation
    )


@inner_kernel
def has_target(graph: Adjacency, group: int, target: int) -> bool:
    """Whether `group`, which may be -1, has an edge to `target`."""
    starts = graph.group_starts
    return group >= 0 and find_sorted(graph.targets, starts[group], starts[group + 1], target) >= 0


@kernel
def has_edges(
    graph: Adjacency, sources: np.ndarray, relations: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return a mask [n] of the (source, directed relation, target) examples that are facts."""
    mask = np.empty(len(sources), np.bool_)
    for index in range(len(sources)):
        mask[index] = has_target(graph, find_group(graph, sources[index], relations[index]), targets[index])
    return mask


def get_relation_groups(graph: Adjacency, relation: int) -> np.ndarray:
    """Return the groups of the directed `relation`, sorted by source."""
    return graph.relation_groups[graph.relation_starts[relation] : graph.relation_starts[relation + 1]]


def map_sources_to_groups(graph: Adjacency, relation: int) -> np.ndarray:
    """Return each entity's group for the directed `relation`, or -1 -> [entities]."""
    groups, source_groups = (
        get_relation_groups(graph, relation),
        np.full(len(graph.entity_starts) - 1, -1, np.int32),
    )
    source_groups[graph.group_sources[groups]] = groups
    return source_groups


def get_group_sizes(graph: Adjacency, groups: np.ndarray) -> np.ndarray:
    """Return the edge count of each of `groups`, which is 0 for -1."""
    return np.where(groups >= 0, graph.group_starts[groups + 1] - graph.group_starts[groups], 0)

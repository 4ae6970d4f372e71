"""Holds out valid and test triples. Duplicates stay in one split, and every name stays in train."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kge.triples.duplicates import DuplicateDetector, find_parallel_indices
from kge.triples.graph import Graph
from kge.triples.statistics import warn_about_leaks

HELD_OUT_FRACTION = 0.05
SPLIT_SEED = 0  # not the training seed: every run on one file must hold out the same triples
MAX_HELD_OUT_COUNT = 10_000
MIN_HELD_OUT_COUNT = 5  # a metric over fewer triples is noise
_CANDIDATES_PER_TRIPLE = 10  # per triple to hold out; only the candidates are grouped, which saves time

logger = logging.getLogger(__name__)


def with_splits(
    graph: Graph, seed: int = SPLIT_SEED, *, is_stored: Callable[[Graph], bool] | None = None
) -> Graph:
    """Hold out valid and test triples, each with its duplicates, keeping every entity and relation in train.

    Args:
        graph: Its existing splits are kept. If it has test but no valid triples, only valid is added,
            so that model selection never uses the test split.
        seed: The seed of the random selection.
        is_stored: For resuming: whether an existing run was started on a given split graph. Runs of
            earlier releases keep their split, which ignores duplicates.
    """
    if len(graph.valid) or len(graph.test):
        warn_about_leaks(graph)
    if len(graph.valid):
        if not len(graph.test):
            logger.warning("There are no test triples, so only validation metrics can be reported")
        return graph
    if graph.presplit and not len(graph.test):
        logger.warning(
            "There are no valid or test triples, so training uses everything and is not evaluated; "
            "pass the training file instead of its directory to have it split"
        )
        return graph

    missing_splits = ["valid"] if len(graph.test) else ["valid", "test"]
    sizes = dict.fromkeys(missing_splits, get_default_split_size(len(graph.train)))
    if is_stored:
        stored_graph = hold_out_triples(graph, sizes, seed, groups_duplicates=False)
        if _has_enough_triples(stored_graph, missing_splits) and is_stored(stored_graph):
            warn_about_leaks(stored_graph)
            return stored_graph
    split_graph = hold_out_triples(graph, sizes, seed)
    if not _has_enough_triples(split_graph, missing_splits):
        logger.warning(
            "The graph is too small or sparse to hold out %s triples, so training uses all %d",
            " and ".join(missing_splits),
            len(graph.train),
        )
        return graph
    counts = (f"{len(getattr(split_graph, split))} triples for {split}" for split in missing_splits)
    logger.info("Holding out %s (seed %d)", " and ".join(counts), seed)
    return split_graph


def get_default_split_size(triple_count: int) -> int:
    return min(int(HELD_OUT_FRACTION * triple_count), MAX_HELD_OUT_COUNT)


def hold_out_triples(
    graph: Graph,
    sizes: Mapping[str, int],
    seed: int,
    relations: Sequence[int] = (),
    groups_duplicates: bool = True,
) -> Graph:
    """Move triples from train to other splits. If too few are removable, the sizes shrink in proportion.

    Args:
        graph: The graph to split.
        sizes: The maximum number of triples, by split.
        seed: The seed of the random selection.
        relations: The IDs of the relations to select from; by default all. A selected triple's duplicates
            under other relations move with it, and do not count toward `sizes`.
        groups_duplicates: False only to reproduce the split of an earlier release.
    """
    if not (total_size := sum(sizes.values())):
        return graph
    is_selected = np.isin(graph.train[:, 1], relations) if relations else np.ones(len(graph.train), bool)
    order = np.random.default_rng(seed).permutation(len(graph.train))
    if relations:  # so that other relations keep an entity in train where they can
        order = order[is_selected[order].argsort(kind="stable")]
    is_required = _find_required_triples(graph, order)
    candidates = order[(is_selected & ~is_required)[order]][::-1][: _CANDIDATES_PER_TRIPLE * total_size]

    # A group is named by its first selected triple, so that its chance does not depend on its size.
    members = representatives = candidates
    if groups_duplicates:
        members = find_parallel_indices(graph.train, graph.train[candidates], len(graph.entities))
        members = members[(~is_selected[members]).argsort(kind="stable")]
        representatives = members[DuplicateDetector(graph).assign_groups(graph.train[members])]
    group_sizes = np.bincount(representatives[is_selected[members]], minlength=len(graph.train))
    group_sizes[representatives[is_required[members]]] = 0
    candidates = candidates[group_sizes[candidates] > 0]

    split_graph, held_out_indices = graph, []
    for split, positions in _distribute_groups(group_sizes[candidates].tolist(), sizes).items():
        indices = np.sort(members[np.isin(representatives, candidates[positions])])
        split_graph = replace(split_graph, **{split: graph.train[indices]})
        held_out_indices.append(indices)
    return replace(split_graph, train=np.delete(graph.train, np.concatenate(held_out_indices), axis=0))


def _has_enough_triples(graph: Graph, splits: Sequence[str]) -> bool:
    return all(len(getattr(graph, split)) >= MIN_HELD_OUT_COUNT for split in splits)


def _find_required_triples(graph: Graph, order: np.ndarray) -> np.ndarray:
    """Return a mask of the training triples that are, in `order`, the first with an entity or relation."""
    is_required, positions = np.zeros(len(order), bool), np.empty_like(order)
    positions[order] = np.arange(len(order))
    for names, columns in ((graph.entities, (0, 2)), (graph.relations, (1,))):
        first_positions = np.full(len(names), len(order))
        for column in columns:
            np.minimum.at(first_positions, graph.train[:, column], positions)
        is_required[order[first_positions[first_positions < len(order)]]] = True
    return is_required


def _distribute_groups(group_sizes: list[int], sizes: Mapping[str, int]) -> dict[str, list[int]]:
    """Return the indices of each split's groups. Each group in turn goes to the least full split."""
    total_size = sum(sizes.values())
    available_count = min(sum(group_sizes), total_size)
    # Reversed, so that ties go to test, as the stored splits of earlier releases require.
    capacities = {split: sizes[split] * available_count // total_size for split in reversed(list(sizes))}
    remaining = {split: capacity for split, capacity in capacities.items() if capacity}
    indices: dict[str, list[int]] = {split: [] for split in sizes}
    for index, group_size in enumerate(group_sizes):
        if not any(remaining.values()):
            break
        if splits := [split for split, count in remaining.items() if count >= group_size]:
            split = max(splits, key=lambda split: remaining[split] / capacities[split])
            indices[split].append(index)
            remaining[split] -= group_size
    return indices

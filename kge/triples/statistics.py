"""Graph statistics: sizes, leakage between splits and unseen entities."""

import logging
from typing import Any

import numpy as np

from kge.triples.duplicates import DuplicateDetector, find_parallel_indices
from kge.triples.graph import DUPLICATES, SPLITS, Graph

logger = logging.getLogger(__name__)


def stats(graph: Graph) -> dict[str, Any]:
    """Return JSON-serializable counts for `graph`. "triples" counts unique triples across all splits."""
    leaked_count, duplicate_count = count_leaks(graph)
    return {
        "entities": len(graph.entities),
        "relations": len(graph.relations),
        "triples": len(graph.encode_unique_triples(graph.triples)),
        **{split: len(getattr(graph, split)) for split in SPLITS},
        "duplicates": graph.skipped.get(DUPLICATES, 0),
        "leaked": leaked_count,
        "leaked_duplicates": duplicate_count,
        "valid_unseen": count_unseen(graph, graph.valid),
        "test_unseen": count_unseen(graph, graph.test),
        "labels": len(graph.labels),
        "types": len(graph.types),
        "same_as": len(graph.same_as),
        "skipped": {reason: count for reason, count in graph.skipped.items() if reason != DUPLICATES},
    }


def is_in_train(graph: Graph, triples: np.ndarray) -> np.ndarray:
    """Return a mask [n] of the `triples` [n, 3] that are in train. An ID of -1 matches nothing."""
    keys, train = graph.encode_triples(triples), np.sort(graph.encode_triples(graph.train))
    return (train.searchsorted(keys, "right") > train.searchsorted(keys, "left")) & (triples >= 0).all(1)


def count_leaks(graph: Graph) -> tuple[int, int]:
    """Count the valid and test triples that are in train, and the others that have a duplicate there."""
    held_out = np.concatenate([graph.valid, graph.test])
    if not len(held_out):
        return 0, 0
    is_leaked = is_in_train(graph, held_out)
    return int(is_leaked.sum()), count_leaked_duplicates(graph, held_out[~is_leaked])


def count_leaked_duplicates(graph: Graph, triples: np.ndarray) -> int:
    """Count the held-out `triples` [n, 3] of `graph` that have a duplicate in train."""
    train = graph.train[find_parallel_indices(graph.train, triples, len(graph.entities))]
    if not len(train):
        return 0
    pairs = np.stack(DuplicateDetector(graph).find_duplicate_pairs(np.concatenate([train, triples])))
    is_held_out = pairs >= len(train)
    return len(np.unique(pairs.max(0)[is_held_out[0] != is_held_out[1]]))


def warn_about_leaks(graph: Graph) -> None:
    """Log a warning for each kind of leak from train into the valid and test triples."""
    leaked_count, duplicate_count = count_leaks(graph)
    if leaked_count:
        logger.warning(
            "%d valid or test triples are also in train; the final metrics omit them", leaked_count
        )
    if duplicate_count:
        logger.warning(
            "%d of %d valid and test triples are in train reversed or under an equivalent relation, "
            "which inflates the metrics; `kge split` writes a split without this leak",
            duplicate_count,
            len(graph.valid) + len(graph.test),
        )


def count_unseen(graph: Graph, triples: np.ndarray) -> int:
    """Count the `triples` [n, 3] whose head or tail does not occur in train."""
    is_seen = np.zeros(len(graph.entities), bool)
    is_seen[graph.train[:, ::2]] = True
    return int((~is_seen[triples[:, ::2]]).any(axis=1).sum())

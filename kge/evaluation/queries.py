"""Filtered MRR on logical queries: each hard answer is ranked among the non-answers."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kge.evaluation.ranking import rank_targets
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.queries.datasets import QueriesByStructure, QuerySet
from kge.queries.symbolic_executor import iter_query_chunks
from kge.queries.tree import WITH_NEGATION, WITHOUT_NEGATION, QueryBatch
from kge.utils.console import track_progress

_PREFETCH_CHUNK_SIZE = 2500


def compute_reciprocal_ranks(scores: np.ndarray, easy: np.ndarray, hard: np.ndarray) -> np.ndarray:
    """Average each query's reciprocal ranks over its hard answers: [queries, entities] -> [queries]."""
    rows, targets = np.nonzero(hard)
    answer_rows, answers = np.nonzero(easy | hard)
    starts, ends = answer_rows.searchsorted(rows, "left"), answer_rows.searchsorted(rows, "right")
    ranks = rank_targets(np.ascontiguousarray(scores), rows, targets, starts, ends, answers)
    return np.bincount(rows, 1 / ranks) / np.bincount(rows)


def sample_query_subset(queries: QueriesByStructure, count: int) -> QueriesByStructure:
    """Select at most `count` queries of each structure, deterministically."""
    return {
        name: batch[np.random.default_rng(0).permutation(len(batch))[:count]]
        for name, batch in queries.items()
    }


def compute_query_metrics(
    score_queries: Callable[[QueryBatch], np.ndarray],
    query_set: QuerySet,
    split: str,
    queries: QueriesByStructure,
    process_group: ProcessGroup = SINGLE_PROCESS_GROUP,
    prefetch_queries: Callable[[QueryBatch], None] = lambda _: None,
) -> dict[str, Any]:
    """Return the mean MRR without and with negation, and each structure's MRR and query count.

    `prefetch_queries` is given large batches before `score_queries` gets them in small ones.
    """
    # Sorted by relation, so that neighboring queries share cached rows.
    shards = {name: batch[np.lexsort(batch.ids.T)][process_group.shard] for name, batch in queries.items()}
    sums, completed_count = np.zeros(len(queries)), 0
    with track_progress("answering", sum(map(len, shards.values()))) as report_progress:
        for index, (name, shard) in enumerate(shards.items()):
            for batch in _iter_batches(shard, len(query_set.graph.entities), prefetch_queries):
                scores = score_queries(batch)
                sums[index] += compute_reciprocal_ranks(scores, *query_set.get_answers(split, batch)).sum()
                report_progress(completed_count := completed_count + len(batch), name)
    counts = {name: len(batch) for name, batch in queries.items()}
    totals = zip(queries, process_group.all_reduce_array(sums).tolist(), strict=True)
    mrr = {name: total / counts[name] for name, total in totals}
    averages = {
        key: float(np.mean(values))
        for key, names in {"avg_epfo": WITHOUT_NEGATION, "avg_neg": WITH_NEGATION}.items()
        if (values := [mrr[name] for name in names if name in mrr])
    }
    return averages | mrr | {"queries": counts}


def _iter_batches(
    queries: QueryBatch, entity_count: int, prefetch_queries: Callable[[QueryBatch], None]
) -> Iterator[QueryBatch]:
    for start in range(0, len(queries), _PREFETCH_CHUNK_SIZE):
        prefetch_queries(block := queries[start : start + _PREFETCH_CHUNK_SIZE])
        yield from (block[chunk] for chunk in iter_query_chunks(len(block), entity_count))

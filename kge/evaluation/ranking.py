"""Filtered ranking in both directions, in bounded memory, with the mean rank for ties."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from kge.errors import NonFiniteError
from kge.kernels.cpu.cache import create_cached_dispatcher
from kge.models.base import Model
from kge.nn.sharded_embedding import ShardedEmbedding
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.queries.scorer import Scorer
from kge.triples.index import TripleIndex, encode_query_keys, to_directed_examples

type ScoreCallback = Callable[[np.ndarray, np.ndarray, Tensor], None]


def compute_filtered_ranks(
    scorer: Scorer,
    triples: np.ndarray,
    known: TripleIndex,
    process_group: ProcessGroup = SINGLE_PROCESS_GROUP,
) -> np.ndarray:
    """Rank each triple's tail (row 0) and head (row 1), filtering `known` answers: [n, 3] -> [2, n]."""
    return rank_examples(scorer, to_directed_examples(triples), known, process_group).reshape(2, -1)


def rank_examples(
    scorer: Scorer,
    examples: np.ndarray,
    known: TripleIndex,
    process_group: ProcessGroup = SINGLE_PROCESS_GROUP,
    on_scores: ScoreCallback | None = None,
) -> np.ndarray:
    """Rank the target of each of the directed `examples`, filtering `known` answers: [n, 3] -> [n].

    The processes divide the queries or, if `scorer` is a model with a sharded entity table, the entities.

    `on_scores(anchors, relations, scores)` receives each distinct query once, on one of the processes.
    It may overwrite `scores` [queries, entities], which cover only that process's shard of a sharded table.
    """
    if isinstance(scorer, Model) and isinstance(scorer.entities, ShardedEmbedding):
        return _rank_in_shards(scorer, scorer.entities, examples, known, on_scores)
    starts, ends = known.find_answer_ranges(examples[:, 0], examples[:, 1])
    ranks = np.zeros(len(examples))
    for anchors, relations, indices, rows in _split_queries(examples, scorer.query_chunk_size, process_group):
        scores = scorer.score_all_targets(anchors, relations).cpu().numpy()
        targets = examples[indices, 2]
        ranks[indices] = rank_targets(scores, rows, targets, starts[indices], ends[indices], known.targets)
        if on_scores:
            on_scores(anchors.numpy(), relations.numpy(), torch.from_numpy(scores))
        del scores  # free this chunk before the next is allocated
    return process_group.all_reduce_array(ranks)


def _rank_in_shards(
    model: Model,
    table: ShardedEmbedding,
    examples: np.ndarray,
    known: TripleIndex,
    on_scores: ScoreCallback | None,
) -> np.ndarray:
    """Each process counts the entities of its shard that outrank each target."""
    group, ranks = table.group, np.zeros(len(examples))
    starts, ends = known.find_answer_ranges(examples[:, 0], examples[:, 1])
    local_targets, answers = (
        np.where(ids % group.size == group.rank, ids // group.size, -1)
        for ids in (examples[:, 2], known.targets)
    )
    for anchors, relations, indices, rows in _split_queries(examples, model.query_chunk_size):
        table.fetch_rows([anchors.numpy()] * group.size)
        queries, targets = model.embed_queries(anchors, relations), local_targets[indices]
        scores = model.similarity.score_all_entities(queries, table.local_rows).cpu().numpy()
        target_scores = group.all_reduce_array(np.where(targets >= 0, scores[rows, targets], 0))
        ranks[indices] = _compute_ranks(
            scores, rows, targets, target_scores, starts[indices], ends[indices], answers
        )
        if on_scores:
            shard = group.shard
            on_scores(anchors.numpy()[shard], relations.numpy()[shard], torch.from_numpy(scores)[shard])
        del scores
    # A rank is the number of higher scores plus (ties + 1) / 2, and every shard has added that 1 / 2.
    return _check_ranks(group.all_reduce_array(ranks)) - (group.size - 1) / 2


def _split_queries(
    examples: np.ndarray, max_size: int, group: ProcessGroup = SINGLE_PROCESS_GROUP
) -> Iterator[tuple[Tensor, Tensor, np.ndarray, np.ndarray]]:
    """Yield this rank's chunks of the distinct queries of `examples`, so that each is scored only once.

    A chunk has the queries' anchors and relations, the indices of their examples, and each example's query.
    """
    keys = encode_query_keys(examples[:, 0], examples[:, 1])
    _, first_indices, query_indices = np.unique(keys, return_index=True, return_inverse=True)
    order = query_indices.argsort(kind="stable")
    sorted_query_indices = query_indices[order]
    chunk_size = min(max_size, -(-len(first_indices) // group.size))
    for start in range(0, len(first_indices), chunk_size)[group.shard]:
        anchors, relations, _ = torch.from_numpy(examples[first_indices[start : start + chunk_size]]).long().T
        low, high = sorted_query_indices.searchsorted([start, start + chunk_size])
        yield anchors, relations, order[low:high], sorted_query_indices[low:high] - start


def rank_targets(
    scores: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    answers: np.ndarray,
) -> np.ndarray:
    """Rank `targets[i]` in `scores[rows[i]]`, filtering the sorted `answers[starts[i]:ends[i]]`."""
    return _check_ranks(_compute_ranks(scores, rows, targets, scores[rows, targets], starts, ends, answers))


def _check_ranks(ranks: np.ndarray) -> np.ndarray:
    if np.isnan(ranks).any():
        raise NonFiniteError("the model's scores contain NaN; train it with a lower `rate`")
    return ranks


@partial(create_cached_dispatcher, parallel=True)
def _compute_ranks(
    scores: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    target_scores: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    answers: np.ndarray,
) -> np.ndarray:
    """A target or an answer is -1 if it is not among the columns of `scores`."""
    ranks = np.empty(len(targets))
    for i in prange(len(targets)):
        row, target_score = scores[rows[i]], target_scores[i]
        higher_count = lower_count = tie_count = 0
        for j in range(len(row)):
            higher_count += row[j] > target_score
            lower_count += row[j] < target_score
            tie_count += row[j] == target_score
        has_nan = higher_count + lower_count + tie_count != len(row)
        for index in range(starts[i], ends[i]):
            answer = answers[index]
            # A triple that occurs in two splits is listed twice.
            if answer >= 0 and answer != targets[i] and (index == starts[i] or answer != answers[index - 1]):
                higher_count -= row[answer] > target_score
                tie_count -= row[answer] == target_score
        ranks[i] = np.nan if has_nan else higher_count + (tie_count + 1) / 2
    return ranks


def rank_summary(ranks: np.ndarray) -> dict[str, float]:
    """Compute MRR, hits@1, hits@3, hits@10 and the mean of 1-based `ranks`."""
    hits = {f"hits@{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
    return {"mrr": float((1 / ranks).mean()), **hits, "mean_rank": float(ranks.mean())}


def group_by_relation(triples: np.ndarray) -> dict[int, np.ndarray]:
    """Map each relation of `triples` [n, 3], in increasing order, to the indices of its triples."""
    order = triples[:, 1].argsort(kind="stable")
    relations, starts = np.unique(triples[order, 1], return_index=True)
    return dict(zip(relations.tolist(), np.split(order, starts[1:]), strict=True))


def build_report(ranks: np.ndarray, triples: np.ndarray, relation_names: Sequence[str]) -> dict[str, Any]:
    """Summarize `ranks` [2, n] overall, by predicted side and by relation. NaN marks an unranked side."""

    def summarize_ranks(values: np.ndarray) -> dict[str, float]:
        return rank_summary(values[~np.isnan(values)])

    by_relation = {
        relation_names[relation]: {**summarize_ranks(ranks[:, indices]), "triples": len(indices)}
        for relation, indices in group_by_relation(triples).items()
    }
    sides = {
        side: summarize_ranks(values)
        for side, values in zip(("tail", "head"), ranks, strict=True)
        if not np.isnan(values).all()
    }
    return {**summarize_ranks(ranks), "triples": len(triples), "sides": sides, "relations": by_relation}

"""Evaluate a loaded model on a query set, matching entities and relations by name."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kge.config import QueryOptions
from kge.errors import InputError
from kge.evaluation.queries import compute_query_metrics, sample_query_subset
from kge.inference.embeddings import Embeddings
from kge.inference.evaluation import check_process_group
from kge.inference.predictor import Predictor
from kge.inference.query_engine import QueryEngine
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.queries.betae import read_query_set
from kge.queries.datasets import QueriesByStructure, QuerySet, hash_query_files, is_query_set
from kge.queries.fuzzy_executor import FuzzyExecutor
from kge.queries.symbolic_executor import SymbolicExecutor, iter_query_chunks
from kge.queries.tree import QueryBatch
from kge.triples.graph import SPLITS, remap_triples
from kge.triples.index import TripleIndex, is_row_in
from kge.triples.statistics import is_in_train

log = logging.getLogger(__name__)


def evaluate_queries(
    embeddings: Embeddings,
    data: str | PathLike[str],
    split: Literal["valid", "test"] = "test",
    sample: int | None = None,
    options: QueryOptions | None = None,
    team: ProcessGroup = SINGLE_PROCESS_GROUP,
) -> dict[str, Any]:
    """Compute the MRR of each query structure. The executor sees only the model's training triples.

    Answers that follow from held-out triples that the model was trained on are not ranked.

    Args:
        embeddings: A loaded model.
        data: The directory of a query set.
        split: The split to rank.
        sample: The maximum number of queries per structure.
        options: The executor and its settings.
        team: The process group from `distributed`.
    """
    if not is_query_set(data):
        raise InputError("this is not a query set; create one with `kge sample-queries`", data)
    if sample is not None and sample < 1:
        raise InputError(f"`sample` must be 1 or more, not {sample}")
    query_set = read_query_set(Path(data))
    graph = query_set.graph
    if split == "train" or not (queries := query_set.get_queries(split)):
        raise InputError(f"there are no held-out {split} queries", data)
    check_process_group(team, embeddings, graph, lambda: (split, sample, options, hash_query_files(data)))
    entity_map, relation_map = embeddings.graph.map_names_to_ids(graph.entities, graph.relations)
    for names, ids in ((graph.entities, entity_map), (graph.relations, relation_map)):
        if (ids < 0).any():
            name = names[ids.argmin()]
            raise InputError(f"{name!r} is not in the model; train it on this query set's graph", data)
    predictor = Predictor(embeddings.model, embeddings.graph, embeddings.reranker, embeddings.graph.train)
    executor = QueryEngine(predictor).create_executor(options or QueryOptions())

    def prefetch_queries(batch: QueryBatch) -> None:
        if isinstance(executor, FuzzyExecutor):
            executor.prefetch_anchors(batch.remap_ids(entity_map, relation_map))

    def score_queries(batch: QueryBatch) -> np.ndarray:
        return executor.score_queries(batch.remap_ids(entity_map, relation_map)).take(entity_map, 1)

    queries = sample_query_subset(queries, sample) if sample else queries
    earlier_triples = np.concatenate([getattr(graph, name) for name in SPLITS[: SPLITS.index(split)]])
    leaked = getattr(graph, split)
    leaked = leaked[is_in_train(embeddings.graph, remap_triples((entity_map, relation_map), leaked))]
    if len(leaked := leaked[~is_row_in(leaked, earlier_triples)]):
        log.warning(
            "the model was trained on %d %s triples, so answers that follow from them are not ranked",
            *(len(leaked), split),
        )
        query_set = _UnseenAnswers(query_set, np.concatenate([earlier_triples, leaked]))
        if not (queries := query_set.filter_queries(split, queries)):
            raise InputError(
                f"every {split} answer follows from the model's training triples; train it on this query set",
                data,
            )
    metrics = compute_query_metrics(score_queries, query_set, split, queries, team, prefetch_queries)
    return metrics | {"triples_trained_on": len(leaked)}


class _UnseenAnswers(QuerySet):
    """A view of `query_set` in which a hard answer that follows from `seen_triples` is an easy one."""

    def __init__(self, query_set: QuerySet, seen_triples: np.ndarray):
        super().__init__(query_set.graph)
        self._query_set = query_set
        self._executor = SymbolicExecutor(TripleIndex(seen_triples), len(self.graph.entities))

    def get_answers(self, split: str, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        easy, hard = self._query_set.get_answers(split, queries)
        is_seen = hard & self._executor.compute_answers(queries)
        return easy | is_seen, hard & ~is_seen

    def filter_queries(self, split: str, queries: QueriesByStructure) -> QueriesByStructure:
        """Return the `queries` that still have a hard answer."""
        filtered = {}
        for name, batch in queries.items():
            chunks = iter_query_chunks(len(batch), len(self.graph.entities))
            mask = np.concatenate([self.get_answers(split, batch[chunk])[1].any(1) for chunk in chunks])
            if mask.any():
                filtered[name] = batch[mask]
        return filtered

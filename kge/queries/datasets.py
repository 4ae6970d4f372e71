"""Query sets: a graph with queries for each split, sampled from it or read from a directory."""

import io
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import polars as pl

from kge.datasets.betae import is_betae
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.queries.sampler import QueryPredicate, QuerySampler, compute_easy_and_hard_answers, has_hard_answers
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, TRAINING_STRUCTURES, WITH_NEGATION, QueryBatch
from kge.triples.builder import TRIPLE_FIELDS
from kge.triples.graph import SPLITS, Graph, Label
from kge.triples.index import TripleIndex
from kge.triples.splitting import with_splits
from kge.utils.resume import check_same_request
from kge.utils.storage import hash_file, read_arrays, write_arrays, write_directory_atomically
from kge.utils.validation import parse_document

QUERIES_FILE = "queries.safetensors"
FORMAT = 1
_NEGATION_DIVISOR = 10  # the protocol trains on a tenth as many queries of each structure with negation

log = logging.getLogger(__name__)

type QueriesByStructure = dict[str, QueryBatch]


class _SamplingRequest(TypedDict):
    data: str  # the graph's digest
    seed: int
    train: int | None
    held_out: int


class _QuerySetHeader(TypedDict):
    format: int
    request: _SamplingRequest


class QuerySet:
    """Queries in the ids of `graph`. Their answers are computed from its splits."""

    def __init__(self, graph: Graph, queries: dict[str, QueriesByStructure] | None = None):
        self.graph, self._queries = graph, queries or {}
        self.get_executor = cache(self._create_executor)

    def get_queries(self, split: str) -> QueriesByStructure:
        return self._queries.get(split, {})

    def get_answers(self, split: str, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the easy and hard answer masks of held-out queries, each [queries, entities]."""
        return compute_easy_and_hard_answers(queries, *self.get_executors(split))

    def get_executors(self, split: str) -> tuple[SymbolicExecutor, SymbolicExecutor]:
        """Return executors over the splits before `split`, and over those including it."""
        return self.get_executor(SPLITS[SPLITS.index(split) - 1]), self.get_executor(split)

    def sample_split(self, split: str, count: int, seed: int, links: int | None = None) -> None:
        """Sample `count` queries of each structure. 1p gets all possible queries, or at most `links`."""
        if not len(triples := getattr(self.graph, split)):
            return
        is_training = split == "train"
        sampler, batches = QuerySampler(self.get_executor(split)), {}
        predicate: QueryPredicate = sampler.has_answer
        if not is_training:
            observed, complete = self.get_executors(split)
            predicate = partial(has_hard_answers, observed=observed, complete=complete)
        for index, (name, structure) in enumerate(STRUCTURES.items()):
            rng = np.random.default_rng([seed, SPLITS.index(split), index])
            if name == "1p":
                executor = SymbolicExecutor(TripleIndex(triples), len(self.graph.entities))
                queries = QuerySampler(executor).list_link_queries()
                if links is not None:
                    queries = queries[rng.permutation(len(queries))[:links]]
                batches[name] = sampler.filter_queries(queries, predicate)
            elif not is_training or name in TRAINING_STRUCTURES:
                size = -(-count // _NEGATION_DIVISOR) if is_training and name in WITH_NEGATION else count
                batches[name] = queries = sampler.sample_unique_queries(structure, size, predicate, rng)
                if len(queries) < size and links is None:
                    log.warning("sampled only %d of %d %s queries for %s", len(queries), size, name, split)
        self._queries[split] = {name: queries for name, queries in batches.items() if len(queries)}

    def _create_executor(self, last_split: str) -> SymbolicExecutor:
        triples = [getattr(self.graph, split) for split in SPLITS[: SPLITS.index(last_split) + 1]]
        return SymbolicExecutor(TripleIndex(np.concatenate(triples)), len(self.graph.entities))


def sample_queries(
    data: Any, out: str | PathLike[str], seed: int = 0, train: int | None = None, held_out: int = 5000
) -> dict[str, dict[str, int]]:
    """Sample and write a query set; return the query count by split and structure.

    Args:
        data: Anything that `read_graph` accepts.
        out: The output directory.
        seed: The random seed.
        train: Training queries per structure; by default the number of 1p queries.
        held_out: Validation and test queries per structure.
    """
    if min(seed, train or 0, held_out) < 0:
        raise InputError("`seed`, `train` and `held_out` must be 0 or more")
    graph, directory = read_graph(data), Path(out)
    with write_directory_atomically(directory, "query set") as temporary_directory:
        path = directory / QUERIES_FILE
        stored: Mapping[str, Any] = _read_queries_file(path)[1]["request"] if path.exists() else {}

        def is_stored(split_graph: Graph) -> bool:
            return drop_unseen_entities(split_graph).compute_digest() == stored["data"]

        graph = drop_unseen_entities(with_splits(graph, is_stored=is_stored if stored else None))
        query_set = QuerySet(graph)
        request = _SamplingRequest(data=graph.compute_digest(), seed=seed, train=train, held_out=held_out)
        if stored:
            check_same_request(stored, request, directory)
        if train is None:
            train = len(query_set.get_executor("train").edges.find_query_starts())
        for split, count in zip(SPLITS, (train, held_out, held_out), strict=True):
            if count:
                log.info("sampling %s queries", split)
                query_set.sample_split(split, count, seed)
        _write_query_set(query_set, request, temporary_directory)
    return {
        split: {name: len(batch) for name, batch in query_set.get_queries(split).items()} for split in SPLITS
    }


def drop_unseen_entities(graph: Graph) -> Graph:
    """Remove the entities and relations that are in no training triple, and their held-out triples."""
    entities, relations = np.unique(graph.train[:, ::2]), np.unique(graph.train[:, 1])

    def filter_triples(triples: np.ndarray) -> np.ndarray:
        triples = triples[np.isin(triples[:, ::2], entities).all(1) & np.isin(triples[:, 1], relations)]
        columns = map(np.searchsorted, (entities, relations, entities), triples.T, strict=True)
        return np.stack(list(columns), 1, dtype=np.int32)

    return replace(
        graph,
        entities=[graph.entities[index] for index in entities],
        relations=[graph.relations[index] for index in relations],
        train=filter_triples(graph.train),
        valid=filter_triples(graph.valid),
        test=filter_triples(graph.test),
    )


def _write_query_set(query_set: QuerySet, request: _SamplingRequest, directory: Path) -> None:
    """The graph is written as plain tables, so every command also accepts `directory` as a graph."""
    graph, tables = query_set.graph, {}
    vocabularies = pl.Series(graph.entities), pl.Series(graph.relations), pl.Series(graph.entities)
    for split in SPLITS:
        if len(triples := getattr(graph, split)):
            columns = zip(TRIPLE_FIELDS, vocabularies, triples.T, strict=True)
            tables[split] = pl.DataFrame({field: names.gather(ids) for field, names, ids in columns})
    identifiers = {*graph.entities, *graph.relations}
    if labels := [label for label in graph.labels if label.id in identifiers]:
        labels.sort(key=Label.get_display_priority)
        tables["labels"] = pl.DataFrame([label[:2] for label in labels], ["id", "name"], orient="row")
    for name, table in tables.items():
        table.write_parquet(buffer := io.BytesIO())  # polars would not raise OSError on a full disk
        (directory / f"{name}.parquet").write_bytes(buffer.getbuffer())
    arrays = {
        f"{split}.{name}": batch.ids.astype(np.int32)
        for split in SPLITS
        for name, batch in query_set.get_queries(split).items()
    }
    arrays["names"] = np.frombuffer(json.dumps([graph.entities, graph.relations]).encode(), np.uint8)
    write_arrays(directory / QUERIES_FILE, arrays, _QuerySetHeader(format=FORMAT, request=request))


def is_query_set(data: Any) -> bool:
    """Whether `data` is the path of a query set, in the layout of `sample_queries` or of BetaE."""
    if not isinstance(data, str | PathLike):
        return False
    path = Path(data)
    return (path / QUERIES_FILE).is_file() or (is_betae(path) and any(path.glob("*-queries.pkl")))


def hash_query_files(data: Any) -> list[str]:
    """Hash the query and answer files, if `data` is a query set."""
    patterns = (QUERIES_FILE, "*-queries.pkl", "*-answers.pkl") if is_query_set(data) else ()
    return [hash_file(path) for pattern in patterns for path in sorted(Path(data).glob(pattern))]


def _read_queries_file(path: Path) -> tuple[dict[str, np.ndarray], _QuerySetHeader]:
    arrays, header = read_arrays(path, FORMAT)
    return arrays, parse_document(_QuerySetHeader, header, path)


def read_native_query_set(directory: Path) -> QuerySet:
    path = directory / QUERIES_FILE
    arrays, _ = _read_queries_file(path)  # read first, because its format version covers the directory
    graph = read_graph(directory)
    queries: dict[str, QueriesByStructure] = {}
    try:
        id_maps = graph.map_names_to_ids(*json.loads(arrays.pop("names").tobytes()))
        for key, ids in arrays.items():
            split, name = key.split(".")
            batch = QueryBatch(STRUCTURES[name], ids.astype(np.int64))
            queries.setdefault(split, {})[name] = remap_stored_queries(batch, id_maps)
    except LookupError, TypeError, ValueError:
        raise InputError(
            "the queries are damaged or do not match the graph in this directory", path
        ) from None
    for split, batches in queries.items():
        queries[split] = {name: batches[name] for name in STRUCTURES if name in batches}
    return QuerySet(graph, queries)


def remap_stored_queries(queries: QueryBatch, id_maps: tuple[np.ndarray, np.ndarray]) -> QueryBatch:
    """Map stored queries to a graph's ids, with the bounds check that kernels omit."""
    remapped = queries.remap_ids(*id_maps)
    if (queries.ids < 0).any() or (remapped.ids < 0).any():
        raise LookupError("a query has an entity or relation that is in no triple")
    return remapped

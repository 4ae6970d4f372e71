"""Read the queries and answers of a directory in BetaE's layout."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kge.datasets.betae import is_betae, read_names
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.queries.datasets import QueriesByStructure, QuerySet, read_native_query_set, remap_stored_queries
from kge.queries.tree import STRUCTURES, Operator, QueryBatch, Structure
from kge.utils.pickles import read_pickled_dict

_UNION, _NEGATION = -1, -2


def read_query_set(directory: Path) -> QuerySet:
    return BetaEQuerySet(directory) if is_betae(directory) else read_native_query_set(directory)


def to_nested_tuple(structure: Structure, slots: Iterator[Any], union: Any, negation: Any) -> tuple[Any, ...]:
    """Fill BetaE's notation from `slots`: (source, (steps...)) for a chain, else a tuple of branches."""
    if structure.op in (Operator.AND, Operator.OR):
        branches = tuple(to_nested_tuple(operand, slots, union, negation) for operand in structure.operands)
        return (*branches, (union,)) if structure.op == Operator.OR else branches
    operand = structure.operands[0]
    source = (
        next(slots) if operand.op == Operator.ANCHOR else to_nested_tuple(operand, slots, union, negation)
    )
    source, steps = source if operand.op in (Operator.PROJECT, Operator.NOT) else (source, ())
    return source, (*steps, negation if structure.op == Operator.NOT else next(slots))


def _flatten_query(query: Any) -> list[int]:
    if isinstance(query, tuple):
        return [slot_id for part in query for slot_id in _flatten_query(part)]
    return [] if query in (_UNION, _NEGATION) else [query]


class BetaEQuerySet(QuerySet):
    """The 14 structures with their stored answers. The De Morgan forms of 2u and up are skipped."""

    def __init__(self, directory: Path):
        super().__init__(read_graph(directory))
        self._directory, self._read_answers = directory, cache(read_pickled_dict)
        self._id_maps = self.graph.map_names_to_ids(*read_names(directory))
        self._stored_queries: dict[tuple[Structure, bytes], Any] = {}

    def get_queries(self, split: str) -> QueriesByStructure:
        path = self._directory / f"{split}-queries.pkl"
        if split not in self._queries and path.exists():
            stored, batches = read_pickled_dict(path), {}
            try:
                for name, structure in STRUCTURES.items():
                    structure_key = to_nested_tuple(structure, iter(structure.slots), "u", "n")
                    if queries := sorted(stored.get(structure_key, ())):
                        ids = np.array(list(map(_flatten_query, queries)), np.int64)
                        batches[name] = remap_stored_queries(QueryBatch(structure, ids), self._id_maps)
                        keys = ((structure, row.tobytes()) for row in batches[name].ids)
                        self._stored_queries.update(zip(keys, queries, strict=True))
            except LookupError, TypeError, ValueError, OverflowError, RecursionError:
                raise InputError("the queries do not match the graph in this directory", path) from None
            self._queries[split] = batches
        return super().get_queries(split)

    def get_answers(self, split: str, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        masks = np.zeros((2, len(queries), len(self.graph.entities)), bool)
        for kind, rows in zip(("easy", "hard"), masks, strict=True):
            path = self._directory / f"{split}-{kind}-answers.pkl"
            stored = self._read_answers(path)
            for ids, row in zip(queries.ids, rows, strict=True):
                try:
                    answers = stored.get(self._stored_queries[queries.structure, ids.tobytes()], ())
                    entities = self._id_maps[0][np.fromiter(answers, np.uint32)]
                except LookupError, TypeError, ValueError, OverflowError:
                    raise InputError("the answers do not match the graph in this directory", path) from None
                row[entities[entities >= 0]] = True
                if kind == "hard" and not row.any():
                    raise InputError(
                        "a query has no hard answer; the file may be from another query set", path
                    )
        return masks[0], masks[1]

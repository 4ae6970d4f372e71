"""The baseline of `sample-queries`: the same protocol on Python's dicts and sets, one query at a time."""

import pickle
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

from features.feature import read_rows
from features.graphs import SAMPLED
from kge.queries.tree import STRUCTURES, TRAINING_STRUCTURES, WITH_NEGATION, Operator, Structure

HELD_OUT, MAX_HARD_ANSWERS, ATTEMPTS = 20, 100, 20_000

Edges = dict[str, dict[tuple[str, bool], set[str]]]


def _read_edges(*splits: str) -> Edges:
    edges: Edges = defaultdict(lambda: defaultdict(set))
    for head, relation, tail in (row for split in splits for row in read_rows(f"graph/{split}.tsv")):
        edges[head][relation, False].add(tail)
        edges[tail][relation, True].add(head)
    return edges


def _sample_query(structure: Structure, entity: str, edges: Edges) -> tuple[Any, ...]:
    if structure.op == Operator.ANCHOR:
        return Operator.ANCHOR, entity
    if structure.op != Operator.PROJECT:
        return structure.op, *(_sample_query(operand, entity, edges) for operand in structure.operands)
    (relation, backwards), sources = random.choice(list(edges[entity].items()))
    return (
        Operator.PROJECT,
        _sample_query(structure.operands[0], random.choice(list(sources)), edges),
        (relation, not backwards),
    )


def _compute_answers(query: tuple[Any, ...], edges: Edges) -> set[str]:
    op, *operands = query
    if op == Operator.ANCHOR:
        return {operands[0]}
    if op == Operator.PROJECT:
        return set().union(
            *(edges[source].get(operands[1], ()) for source in _compute_answers(operands[0], edges))
        )
    kept = [_compute_answers(operand, edges) for operand in operands if operand[0] != Operator.NOT]
    joined = set.union(*kept) if op == Operator.OR else set.intersection(*kept)
    return joined.difference(
        *(_compute_answers(operand[1], edges) for operand in operands if operand[0] == Operator.NOT)
    )


def sample_queries() -> None:
    random.seed(0)
    splits, queries_by_structure, smaller = ("train", "valid", "test"), defaultdict(set), {}
    for count, split in enumerate(splits, 1):
        edges, split_edges = _read_edges(*splits[:count]), _read_edges(split)
        entities = list(edges)
        queries_by_structure[split, "1p"] = {
            (entity, link) for entity in split_edges for link in split_edges[entity]
        }
        for name in TRAINING_STRUCTURES[1:] if split == "train" else list(STRUCTURES)[1:]:
            negates, queries = name in WITH_NEGATION, queries_by_structure[split, name]
            target_count, failure_count = HELD_OUT if smaller else SAMPLED // (10 if negates else 1), 0
            while len(queries) < target_count and (failure_count := failure_count + 1) < ATTEMPTS:
                query = _sample_query(STRUCTURES[name], random.choice(entities), edges)
                if smaller:
                    before, after = _compute_answers(query, smaller), _compute_answers(query, edges)
                    changes = [after - before, before - after][: 1 + negates]
                    keep = all(0 < len(change) <= MAX_HARD_ANSWERS for change in changes)
                else:
                    keep = not negates or bool(_compute_answers(query, edges))
                if keep and query not in queries:
                    queries.add(query)
                    failure_count = 0
        smaller = edges
    Path("peer.pkl").write_bytes(pickle.dumps(queries_by_structure))

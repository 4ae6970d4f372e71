"""Answer a logical query that is written with entity and relation names."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from kge.config import QueryOptions
from kge.errors import InputError
from kge.inference.query_engine import QueryEngine
from kge.inference.query_types import select_type_by_split
from kge.models.serialization import check_finite
from kge.queries.fuzzy_executor import FuzzyExecutor, select_top_indices
from kge.queries.fuzzy_sets import CrispOperators, PathEdge, PathFinder, find_no_paths, rerank_best_members
from kge.queries.plan import Plan, QueryPlan
from kge.queries.search import (
    Bindings,
    Branch,
    FuzzyPlanSearch,
    PlanSearch,
    create_path_finder,
    select_row,
    split_bindings,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fact:
    head: str
    relation: str
    tail: str
    probability: float
    known: bool


@dataclass(frozen=True)
class QueryAnswer:
    entity: str  # of the first answer variable
    label: str | None
    score: float
    proved: bool  # follows from the known triples, under the closed-world assumption
    because: list[Fact]  # the best paths from the query's anchors; empty with PolyE's executor
    split: str | None = None  # if proved, the first split whose triples, with those before it, prove it
    bindings: dict[str, str] = field(default_factory=dict)  # the entity of each answer variable, such as "?x"


class _ScoredBatch(NamedTuple):
    """The scores of the last answer variable, for a batch of bindings of the others."""

    bindings: Bindings
    scores: np.ndarray  # [rows, entities]
    is_candidate: np.ndarray
    get_finder: Callable[[int], PathFinder]  # of a row


class _Match(NamedTuple):
    entities: tuple[int, ...]  # of each answer variable
    score: float
    is_proved: bool
    get_finder: Callable[[], PathFinder]


def answer_query(
    text: str,
    engine: QueryEngine,
    *,
    k: int,
    new_only: bool,
    options: QueryOptions,
    allowed: np.ndarray | None,
) -> list[QueryAnswer]:
    """Return the `k` best answers to the query `text`. `allowed` [entities] masks the permitted ones."""
    from kge.queries.planner import (  # deferred, so that `predict` does not import lark
        NameLookups,
        plan_query,
    )

    predictor = engine.predictor
    get_type_masks = cache(partial(select_type_by_split, predictor, engine.splits))
    plan = plan_query(
        text, NameLookups(predictor.entities.get_id, predictor.relations.get_id, get_type_masks)
    )
    if allowed is not None and len(plan.variables) > 1:
        raise InputError(
            "`type` and `candidates` need a single answer variable; write '?x is TYPE' in the query"
        )
    query = plan.to_query_batch()
    executor = engine.create_executor(
        replace(options, engine=options.engine or "fuzzy") if query is None else options
    )
    prover, search = (PlanSearch(CrispOperators(engine.symbolic)) for _ in range(2))
    if has_paths := isinstance(executor, FuzzyExecutor):
        root = Branch(FuzzyPlanSearch(executor, search, plan.root.search_depth), {})
        batches = _score_bindings(plan.root, len(plan.variables) - 1, root, allowed)
    elif query is None:
        raise InputError(
            'PolyE has no comparisons, types, cycles or multiple answer variables; use `engine="fuzzy"`'
        )
    else:
        check_finite(scores := executor.score_queries(query))
        batches = iter([_ScoredBatch({}, scores, np.ones(scores.shape, bool), lambda _: find_no_paths)])
    matches, proved_count = _select_matches(batches, plan, prover, k, new_only, allowed)
    if search.is_truncated or prover.is_truncated:
        log.warning(
            "the search stopped after %d entities, so answers may be missing; restrict its variables with a "
            "type or a link to a named entity",
            search.max_binding_count,
        )
    if not new_only and (omitted_count := proved_count - sum(match.is_proved for match in matches)):
        log.info("the graph proves %d more answers; increase `k` to list them", omitted_count)
    explanations = _explain_matches(matches, plan, engine)
    return [
        _decode_answer(engine, plan, match, split, path if has_paths else [])
        for match, (split, path) in zip(matches, explanations, strict=True)
    ]


def _score_bindings(
    plan: Plan, unbound_count: int, branch: Branch, allowed: np.ndarray | None = None
) -> Iterator[_ScoredBatch]:
    """Bind `unbound_count` more answer variables, and score the last one for each batch of bindings."""
    search, bindings = branch
    if unbound_count:
        for row in split_bindings(bindings):
            for inner in search.iter_branches(plan, row):
                yield from _score_bindings(plan.operands[1], unbound_count - 1, inner)
        return
    sets = search.compute_sets(plan, bindings)
    sets = sets if bindings else rerank_best_members(sets, allowed)
    scores = search.broadcast_memberships(sets, bindings)
    if bindings:
        get_finder = partial(_create_row_finder, plan, branch)
        yield _ScoredBatch(bindings, scores, scores > 0, get_finder)
    else:
        yield _ScoredBatch(bindings, scores, scores > 0, lambda _: sets.find_paths)


def _create_row_finder(plan: Plan, branch: Branch, row: int) -> PathFinder:
    return create_path_finder(plan, Branch(branch.search, select_row(branch.bindings, row)))


def _select_matches(
    batches: Iterator[_ScoredBatch],
    plan: QueryPlan,
    prover: PlanSearch,
    k: int,
    new_only: bool,
    allowed: np.ndarray | None,
) -> tuple[list[_Match], int]:
    """Return the `k` best matches, and the number of all proved ones."""
    matches, proved_count = list[_Match](), 0
    for bindings, scores, is_candidate, get_finder in batches:
        is_proved = prover.compute_memberships(plan.last_set, bindings) > 0
        if prover.is_truncated:  # an answer with score 1 has a proof, so it must not be listed as predicted
            is_candidate = is_candidate & (scores < 1)
        if allowed is not None:
            is_candidate, is_proved = is_candidate & allowed, is_proved & allowed
        proved_count += int(np.count_nonzero(is_proved))
        indices = np.flatnonzero(is_candidate & ~is_proved if new_only else is_candidate | is_proved)
        indices = indices[select_top_indices(scores.take(indices), k)]
        for row, entity in zip(*(ids.tolist() for ids in np.divmod(indices, scores.shape[1])), strict=True):
            entities = (*(ids.item() for ids in select_row(bindings, row).values()), entity)
            matches.append(
                _Match(
                    entities, scores.item(row, entity), is_proved.item(row, entity), partial(get_finder, row)
                )
            )
        matches = sorted(matches, key=lambda match: -match.score)[:k]
    return matches, proved_count


def _explain_matches(
    matches: list[_Match], plan: QueryPlan, engine: QueryEngine
) -> list[tuple[str | None, list[PathEdge]]]:
    """Return each match's split and path. That of a proved match has only triples up to its split."""
    groups: dict[tuple[int, ...], list[_Match]] = {}
    for match in matches:
        groups.setdefault(match.entities[:-1], []).append(match)
    explanations: dict[tuple[int, ...], tuple[str | None, list[PathEdge]]] = {}
    for prefix, group in groups.items():
        bindings = dict(zip(plan.variables[:-1], np.array(prefix, np.int64)[:, None], strict=True))
        proved, predicted = (
            np.array([match.entities[-1] for match in group if match.is_proved == is_proved], np.int64)
            for is_proved in (True, False)
        )
        parts: list[tuple[str | None, np.ndarray, PathFinder]] = [(None, predicted, group[0].get_finder())]
        for split_index, split in enumerate(engine.splits):
            if len(proved):
                search = PlanSearch(CrispOperators(engine.get_split_executor(split)), split_index)
                sets = search.compute_sets(plan.last_set, bindings)
                is_member = sets.memberships[0].take(proved, mode="clip") > 0
                parts.append((split, proved[is_member], sets.find_paths))
                proved = proved[~is_member]
        for name, entities, find_paths in parts:
            if len(entities):
                for entity, path in zip(entities.tolist(), find_paths(entities), strict=True):
                    explanations[*prefix, entity] = name, path
    return [explanations[match.entities] for match in matches]


def _decode_answer(
    engine: QueryEngine, plan: QueryPlan, match: _Match, split: str | None, path: list[PathEdge]
) -> QueryAnswer:
    entities, relations = engine.predictor.entities, engine.predictor.relations

    def decode_edge(edge: PathEdge) -> Fact:
        relation, is_inverse = divmod(edge.relation, 2)
        head, tail = (edge.target, edge.source) if is_inverse else (edge.source, edge.target)
        triple = entities.names[head], relations.names[relation], entities.names[tail]
        return Fact(*triple, edge.probability, known=edge.probability == 1)

    names, (label, *_) = entities.get_names_and_labels(list(match.entities))
    bindings = dict(zip(plan.variables, names, strict=True))
    return QueryAnswer(
        names[0], label, match.score, match.is_proved, list(map(decode_edge, path)), split, bindings
    )

"""Execute a plan. A variable that cannot be eliminated in tree order is bound to each candidate in turn."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kge.errors import InputError
from kge.queries.fuzzy_executor import FuzzyExecutor, select_members
from kge.queries.fuzzy_sets import (
    CrispOperators,
    FuzzySets,
    PathEdge,
    PathFinder,
    find_no_paths,
    intersect_sets,
    merge_paths,
    reduce_to_maximum,
    rerank_best_members,
    unite_sets,
)
from kge.queries.plan import Plan, SearchOperator
from kge.queries.symbolic_executor import iter_query_chunks
from kge.queries.tree import Operator

# The search on the known triples may try this many bindings, divided by the entity count.
_BINDING_BUDGET, _MIN_BINDING_COUNT, _MAX_BINDING_COUNT = 1 << 29, 256, 50_000

type Bindings = dict[str, np.ndarray]  # variable -> its entity in each set of a batch, [sets] or [1]


class Branch(NamedTuple):
    """A batch of bindings, and the search that continues from them."""

    search: PlanSearch
    bindings: Bindings


class PlanSearch:
    """Executes plans exactly on the known triples, until its budget of bindings is spent.

    `split_index` is that of the last split that `operators` knows, and selects the members of each type.
    """

    def __init__(self, operators: CrispOperators, split_index: int = -1):
        self.operators, self._split_index, self.is_truncated = operators, split_index, False
        self.max_binding_count = self._remaining_count = int(
            np.clip(_BINDING_BUDGET // operators.entity_count, _MIN_BINDING_COUNT, _MAX_BINDING_COUNT)
        )

    def reset_budget(self) -> None:
        self._remaining_count = self.max_binding_count

    def compute_sets(self, plan: Plan, bindings: Bindings) -> FuzzySets:
        """Return the set of `plan` for each row of `bindings`."""
        operators = self.operators
        match plan.op:
            case Operator.ANCHOR:
                return operators.select_entities(np.array([plan.id]))
            case Operator.PROJECT if plan.operands[0].op == Operator.ANCHOR:
                return operators.project_anchors(np.array([plan.operands[0].id]), np.array([plan.id]))
            case Operator.UNIVERSE:
                return FuzzySets(np.ones((1, 1)))
            case SearchOperator.TYPE:
                return FuzzySets(plan.masks[None, self._split_index].astype(np.float64))
            case SearchOperator.BOUND:
                return operators.select_entities(bindings[plan.variable])
            case SearchOperator.BIND:
                rows = [self._search_variable(plan, row) for row in split_bindings(bindings)]
                return FuzzySets(np.concatenate([row.memberships for row in rows]), rows[0].find_paths)
            case Operator.NOT:
                return operators.negate_sets(self._compute_complete_sets(plan.operands[0], bindings))
        operands = [self.compute_sets(operand, bindings) for operand in plan.operands]
        match plan.op:
            case Operator.PROJECT:
                # Reranking for each candidate of a search would multiply its cost by their number.
                sources = operands[0] if bindings else rerank_best_members(operands[0])
                return operators.project_sets(sources, np.full(len(sources.memberships), plan.id))
            case SearchOperator.EXISTS:
                return reduce_to_maximum(operands[0])
        return intersect_sets(operands) if plan.op == Operator.AND else unite_sets(operands)

    def compute_memberships(self, plan: Plan, bindings: Bindings) -> np.ndarray:
        """Like `compute_sets`, but return the memberships [rows of `bindings`, entities]."""
        return self.broadcast_memberships(self.compute_sets(plan, bindings), bindings)

    def broadcast_memberships(self, sets: FuzzySets, bindings: Bindings) -> np.ndarray:
        return np.broadcast_to(sets.memberships, (_count_rows(bindings), self.operators.entity_count))

    def iter_branches(self, plan: Plan, bindings: Bindings) -> Iterator[Branch]:
        """Extend one row of `bindings` by each candidate of the BIND `plan`."""
        return self.iter_candidate_branches(plan, bindings, self.list_candidates(plan, bindings))

    def list_candidates(self, plan: Plan, bindings: Bindings) -> np.ndarray:
        return np.flatnonzero(self.compute_memberships(plan.operands[0], bindings)[0])

    def iter_candidate_branches(
        self, plan: Plan, bindings: Bindings, candidates: np.ndarray
    ) -> Iterator[Branch]:
        for chunk in iter_query_chunks(len(candidates), self.operators.entity_count):
            entities = candidates[chunk][: self._remaining_count]
            self.is_truncated |= len(entities) < len(candidates[chunk])
            if not len(entities):
                return
            self._remaining_count -= len(entities)
            yield Branch(self, bindings | {plan.variable: entities})

    def _compute_complete_sets(self, plan: Plan, bindings: Bindings) -> FuzzySets:
        """The negation of an incomplete set would prove wrong answers."""
        was_truncated, self.is_truncated = self.is_truncated, False
        sets = self.compute_sets(plan, bindings)
        if self.is_truncated:
            raise InputError(
                f"a negated condition needs a search over more than {self.max_binding_count} entities; "
                "restrict its variables with a type or a link to a named entity"
            )
        self.is_truncated = was_truncated
        return sets

    def _search_variable(self, plan: Plan, bindings: Bindings) -> FuzzySets:
        """Each entity gets its highest membership over the branches."""
        body, entity_count = plan.operands[1], self.operators.entity_count
        maxima, best_indices, branches = np.zeros(entity_count), np.full(entity_count, -1), list[Branch]()
        for search, batch in self.iter_branches(plan, bindings):
            memberships = search.compute_memberships(body, batch)
            improved = np.flatnonzero((batch_maxima := memberships.max(0)) > maxima)
            best_indices[improved] = len(branches) + memberships[:, improved].argmax(0)
            maxima[improved] = batch_maxima[improved]
            branches += [Branch(search, row) for row in split_bindings(batch)]

        def get_finder(index: int) -> PathFinder:
            return create_path_finder(body, branches[index]) if index >= 0 else find_no_paths

        return FuzzySets(
            maxima[None], lambda entities: merge_paths(entities, best_indices[entities], get_finder)
        )


class FuzzyPlanSearch(PlanSearch):
    """Predicts links for the `width` best candidates of each variable, and leaves the others to `exact`."""

    def __init__(self, executor: FuzzyExecutor, exact: PlanSearch, search_depth: int):
        super().__init__(executor)
        self.exact, self.width = exact, math.ceil(executor.beam_size ** (1 / max(search_depth, 1)))

    def reset_budget(self) -> None:
        self.exact.reset_budget()

    def iter_branches(self, plan: Plan, bindings: Bindings) -> Iterator[Branch]:
        best = select_members(self.compute_memberships(plan.operands[0], bindings)[0], self.width)
        for chunk in iter_query_chunks(len(best), self.operators.entity_count):
            yield Branch(self, bindings | {plan.variable: best[chunk]})
        others = np.setdiff1d(self.exact.list_candidates(plan, bindings), best)
        yield from self.exact.iter_candidate_branches(plan, bindings, others)


def create_path_finder(plan: Plan, branch: Branch) -> PathFinder:
    """Return a function that executes `plan` for the one row of `branch`, since a batch keeps no paths."""

    def find_paths(entities: np.ndarray) -> list[list[PathEdge]]:
        branch.search.reset_budget()
        return branch.search.compute_sets(plan, branch.bindings).find_paths(entities)

    return find_paths


def _count_rows(bindings: Bindings) -> int:
    return max(map(len, bindings.values()), default=1)


def select_row(bindings: Bindings, row: int) -> Bindings:
    return {variable: entities.take([row], mode="clip") for variable, entities in bindings.items()}


def split_bindings(bindings: Bindings) -> list[Bindings]:
    return [select_row(bindings, row) for row in range(_count_rows(bindings))]

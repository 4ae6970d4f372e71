"""Turn a parsed query into a plan, by eliminating its variables from the leaves to the answer variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from lark import Token

from kge.errors import InputError
from kge.queries.parser import (
    Formula,
    check_depth,
    collect_variables,
    create_error,
    parse_query,
    unquote_name,
)
from kge.queries.plan import Plan, QueryPlan, SearchOperator
from kge.queries.tree import Operator

MAX_NODES, MAX_SEARCH_DEPTH = 200, 4


class NameLookups(NamedTuple):
    """Each raises `InputError` for an unknown name."""

    get_entity_id: Callable[[str], int]
    get_relation_id: Callable[[str], int]
    get_type_masks: Callable[[str], np.ndarray]  # [splits, entities]


@dataclass(frozen=True)
class _Scope:
    context: Sequence[Formula]  # conditions that hold wherever the current set affects an answer
    bound: frozenset[str] = frozenset()
    depth: int = 1
    is_relaxed: bool = False  # drop the conditions that need a search, which gives a superset


def plan_query(text: str, lookups: NameLookups) -> QueryPlan:
    tokens, formula = parse_query(text)
    for token in tokens if len(tokens) > 1 else ():
        if token not in formula.variables:
            raise create_error(text, token.start_pos or 0, f"no condition has the answer variable {token}")
    variables = list(map(str, tokens))
    return QueryPlan(variables, _Planner(text, lookups).build_answers(variables, formula, _Scope([formula])))


class _Planner:
    def __init__(self, text: str, lookups: NameLookups):
        self._text, self._lookups, self._node_count = text, lookups, 0

    def build_answers(self, variables: Sequence[str], formula: Formula, scope: _Scope) -> Plan:
        if len(variables) == 1:
            return self._build_set(variables[0], [formula], scope)
        return self._bind_variable(
            variables[0], formula, scope, lambda inner: self.build_answers(variables[1:], formula, inner)
        )

    def _build_set(self, variable: str, conditions: Sequence[Formula], scope: _Scope) -> Plan:
        """Build the set of `variable` that satisfies `conditions`; unbound variables are existential."""
        if not conditions:
            return Plan(Operator.UNIVERSE)
        check_depth(self._text, conditions[0].position, scope.depth)
        conditions, scope = _flatten_conjunctions(conditions), replace(scope, depth=scope.depth + 1)
        groups = _group_conditions(scope.bound | {variable}, conditions)
        return self._combine_plans(
            conditions[0], Operator.AND, [self._build_branch(variable, group, scope) for group in groups]
        )

    def _build_branch(self, variable: str, conditions: list[Formula], scope: _Scope) -> Plan:
        """`conditions` are connected by unbound variables other than `variable`."""
        incident = [formula for formula in conditions if variable in formula.variables - scope.bound]
        if not incident:
            return self._build_constant(variable, conditions, scope)
        condition, remaining = incident[0], [other for other in conditions if other not in incident]
        others = sorted(collect_variables(incident) - scope.bound - {variable})
        is_loop = len(condition.terms) == 2 and all(
            (term.type, term) == ("VARIABLE", variable) for term in condition.terms
        )
        if scope.is_relaxed and (is_loop or condition.kind == "negation"):
            return Plan(Operator.UNIVERSE)
        if scope.is_relaxed or not (
            len(incident) > 1 or is_loop or (condition.kind == "negation" and others)
        ):
            return self._build_condition(variable, condition, remaining, scope)
        selected = max(
            others,
            key=lambda other: sum(other in formula.variables for formula in incident),
            default=variable,
        )

        def build_body(inner: _Scope) -> Plan:
            body = self._build_set(variable, conditions, inner)
            if selected != variable:
                return body
            return self._build_node(
                condition, Operator.AND, Plan(SearchOperator.BOUND, variable=variable), body
            )

        return self._bind_variable(selected, condition, scope, build_body)

    def _build_condition(
        self, variable: str, condition: Formula, remaining: list[Formula], scope: _Scope
    ) -> Plan:
        """Only `condition` has `variable`, and `remaining` restricts its other variables."""
        if condition.kind in ("any", "negation"):
            operands = [
                self._build_set(variable, [part, *remaining], replace(scope, context=[*scope.context, part]))
                for part in condition.parts
            ]
            return self._build_node(
                condition, Operator.OR if condition.kind == "any" else Operator.NOT, *operands
            )
        if condition.kind == "membership":
            return Plan(
                SearchOperator.TYPE, masks=self._resolve_name(self._lookups.get_type_masks, condition.name)
            )
        head, tail = condition.terms
        is_inverse = (head.type, head) == ("VARIABLE", variable)
        source = self._build_term(tail if is_inverse else head, remaining, scope)
        if condition.kind == "equality":
            return source
        relation = 2 * self._resolve_name(self._lookups.get_relation_id, condition.name) + is_inverse
        return replace(self._build_node(condition, Operator.PROJECT, source), id=relation)

    def _build_term(self, term: Token, conditions: list[Formula], scope: _Scope) -> Plan:
        if term.type != "VARIABLE":
            return Plan(Operator.ANCHOR, id=self._resolve_name(self._lookups.get_entity_id, term))
        if term in scope.bound:
            return Plan(SearchOperator.BOUND, variable=str(term))
        return self._build_set(str(term), conditions, scope)

    def _build_constant(self, variable: str, conditions: list[Formula], scope: _Scope) -> Plan:
        """Build a set that has all entities or none, since `conditions` do not depend on `variable`."""
        if scope.is_relaxed:
            return Plan(Operator.UNIVERSE)
        condition, variables = conditions[0], collect_variables(conditions)
        if not variables & scope.bound:
            raise create_error(
                self._text,
                condition.position,
                f"this condition is not connected to {variable}; a variable starts with ?, "
                "and one that is shared with an 'or' must occur in all its branches",
            )
        if unbound := variables - scope.bound:
            operand = self._build_set(min(unbound), conditions, scope)
        elif condition.parts:
            return self._build_condition(variable, condition, [], scope)
        else:
            name = max(variables)
            members = self._build_condition(name, condition, [], scope)
            operand = self._build_node(
                condition, Operator.AND, Plan(SearchOperator.BOUND, variable=name), members
            )
        return self._build_node(condition, SearchOperator.EXISTS, operand)

    def _bind_variable(
        self, variable: str, condition: Formula, scope: _Scope, build_body: Callable[[_Scope], Plan]
    ) -> Plan:
        if len(scope.bound) == MAX_SEARCH_DEPTH:
            cause = (
                f"the query needs a search over more than {MAX_SEARCH_DEPTH} variables, which is the limit"
            )
            raise create_error(self._text, condition.position, cause)
        context = [formula for formula in _flatten_conjunctions(scope.context) if formula.kind != "negation"]
        candidates = self._build_set(variable, context, replace(scope, is_relaxed=True))
        body = build_body(replace(scope, bound=scope.bound | {variable}))
        return replace(self._build_node(condition, SearchOperator.BIND, candidates, body), variable=variable)

    def _combine_plans(self, condition: Formula, op: Operator, operands: list[Plan]) -> Plan:
        operands = [operand for operand in operands if operand.op != Operator.UNIVERSE] or operands[:1]
        return operands[0] if len(operands) == 1 else self._build_node(condition, op, *operands)

    def _resolve_name[T](self, lookup: Callable[[str], T], token: Token | None) -> T:
        assert token is not None
        try:
            return lookup(unquote_name(token))
        except InputError as error:
            hint = "; quote names with double quotes" if token.startswith(("'", "‘")) else ""
            raise create_error(self._text, token.start_pos or 0, f"{error}{hint}") from None

    def _build_node(self, condition: Formula, op: Operator | SearchOperator, *operands: Plan) -> Plan:
        self._node_count += 1
        if self._node_count > MAX_NODES:
            cause = f"the query has more than {MAX_NODES} nodes, which is the limit"
            raise create_error(self._text, condition.position, cause)
        return Plan(op, operands)


def _flatten_conjunctions(conditions: Sequence[Formula]) -> list[Formula]:
    return [
        part
        for formula in conditions
        for part in (_flatten_conjunctions(formula.parts) if formula.kind == "all" else [formula])
    ]


def _group_conditions(ignored: frozenset[str], conditions: Sequence[Formula]) -> list[list[Formula]]:
    """Group the conditions that are connected by variables other than the `ignored` ones, in source order."""
    groups: list[tuple[frozenset[str], list[Formula]]] = []
    for condition in conditions:
        variables, members = condition.variables - ignored, [condition]
        for group_variables, group_members in [group for group in groups if group[0] & variables]:
            variables, members = variables | group_variables, members + group_members
        groups = [*(group for group in groups if not group[0] & variables), (variables, members)]
    ordered = [sorted(members, key=lambda member: member.position) for _, members in groups]
    return sorted(ordered, key=lambda members: members[0].position)

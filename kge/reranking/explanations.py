"""Rules in readable form, and the facts that ground them for one triple."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kge.reranking.adjacency import Adjacency, map_sources_to_groups
from kge.reranking.constant_rules import find_constant_rules, mine_constant_rules
from kge.reranking.path_features import find_rule_paths
from kge.reranking.path_rules import MIN_SUPPORT, SMOOTHING, PathRules

_INNER_VARIABLES = "ABCDE"


class Atom(NamedTuple):
    """A triple in its stored direction. A string is a variable, and an integer an id."""

    subject: int | str
    relation: int
    object: int | str


@dataclass(frozen=True)
class Rule:
    """`confidence` is `support` / (the cases in which the body holds and the head is decidable + 5)."""

    head: Atom
    body: tuple[Atom, ...]
    confidence: float
    support: int


@dataclass(frozen=True)
class Evidence:
    rule: Rule
    path: list[tuple[int, int, int]]  # the facts that ground the body, in their stored direction


def _orient[S, T](source: S, directed_relation: int, target: T) -> tuple[S | T, int, S | T]:
    return (
        (target, directed_relation >> 1, source)
        if directed_relation & 1
        else (source, directed_relation >> 1, target)
    )


def _summarize_sides(rules: PathRules, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the confidence and the support of each rule, on the side where it is more confident."""
    confidences = rules.index.confidences[indices] * (rules.supports[indices] >= MIN_SUPPORT)
    return confidences.max(1), rules.supports[indices, confidences.argmax(1)]


def _build_path_rule(rules: PathRules, index: int, confidence: float, support: int) -> Rule:
    relations = [relation for relation in rules.bodies[index].tolist() if relation >= 0]
    variables = pairwise(["X", *_INNER_VARIABLES[: len(relations) - 1], "Y"])
    body = (
        Atom(*_orient(source, relation, target))
        for relation, (source, target) in zip(relations, variables, strict=True)
    )
    return Rule(Atom("X", int(rules.relations[index]), "Y"), tuple(body), float(confidence), int(support))


def _build_constant_rule(
    graph: Adjacency, relation: int, attribute: int, answer: int, support: int, body_count: int
) -> Rule:
    variable = "Y" if relation & 1 else "X"
    head, body = _orient(variable, relation, answer), _orient(*_get_attribute(graph, attribute), variable)
    return Rule(Atom(*head), (Atom(*body),), support / (body_count + SMOOTHING), support)


def _get_attribute(graph: Adjacency, attribute: int) -> tuple[int, int]:
    """Return the constant, and the directed relation from it to the attribute's holders."""
    return int(graph.group_sources[attribute]), int(graph.group_relations[attribute])


def _select_confident_rows(counts: np.ndarray, max_count: int) -> list[list[int]]:
    """Return the best rows of `counts`, whose last two columns are a rule's support and body count."""
    counts = counts[counts[:, -2] >= MIN_SUPPORT]
    return counts[
        np.argsort(-counts[:, -2] / (counts[:, -1] + SMOOTHING), kind="stable")[:max_count]
    ].tolist()


def find_evidence(
    graph: Adjacency, rules: PathRules, head: int, relation: int, tail: int, max_count: int
) -> list[Evidence]:
    """Return the most confident rules that predict a triple, each with its most specific path."""
    rows, evidence = find_rule_paths(graph, rules.index, head, relation, tail), []
    confidences, supports = _summarize_sides(rules, rows[:, 0])
    for row in np.argsort(-confidences, kind="stable")[:max_count]:
        index, _, *entities = rows[row].tolist()
        steps: Iterable[tuple[int, int, int]] = zip(
            entities, rules.bodies[index].tolist(), entities[1:], strict=False
        )
        path = [_orient(*step) for step in steps if step[1] >= 0]
        evidence.append(Evidence(_build_path_rule(rules, index, confidences[row], supports[row]), path))
    for entity, directed_relation, answer in ((head, 2 * relation, tail), (tail, 2 * relation + 1, head)):
        groups = map_sources_to_groups(graph, directed_relation)
        counts = find_constant_rules(graph, entity, directed_relation, groups, answer)
        for attribute, support, body_count in _select_confident_rows(counts, max_count):
            rule = _build_constant_rule(graph, directed_relation, attribute, answer, support, body_count)
            evidence.append(Evidence(rule, [_orient(*_get_attribute(graph, attribute), entity)]))
    return sorted(evidence, key=lambda item: -item.rule.confidence)[:max_count]


def list_rules(graph: Adjacency, rules: PathRules, relation: int | None, max_count: int) -> list[Rule]:
    """Return the most confident rules. Rules with constants are listed only for one `relation`."""
    indices = np.arange(len(rules.relations))
    indices = indices if relation is None else indices[rules.relations == relation]
    confidences, supports = _summarize_sides(rules, indices)
    result = [
        _build_path_rule(rules, indices[row], confidences[row], supports[row])
        for row in np.argsort(-confidences, kind="stable")[:max_count]
    ]
    for directed_relation in () if relation is None else (2 * relation, 2 * relation + 1):
        counts = mine_constant_rules(
            graph, directed_relation, map_sources_to_groups(graph, directed_relation)
        )
        rows = _select_confident_rows(counts, max_count)
        result += [_build_constant_rule(graph, directed_relation, *row) for row in rows]
    return sorted(result, key=lambda rule: -rule.confidence)[:max_count]

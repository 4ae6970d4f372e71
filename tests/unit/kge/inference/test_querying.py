"""Queries on a loaded model, against brute-force enumeration on small random graphs."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import kge
from kge import Graph, InputError, QueryOptions
from kge.inference.embeddings import Embeddings
from kge.models import MODELS
from kge.models.base import ModelConfig

pytestmark = pytest.mark.slow

ENTITIES, RELATIONS, VARIABLES = ["e0", "e1", "e2", "e3", "e4"], ["r0", "r1"], ["?a", "?b", "?c", "?d"]
TYPES = {"Even": ["e0", "e2", "e4"], "Small": ["e0", "e1"]}


def create_model(graph, facts="all"):
    """An untrained model is enough, since proved answers do not depend on the weights."""
    config, model_class = ModelConfig("complex", 4, 9.0, True), MODELS["complex"]
    counts = len(graph.entities), len(graph.relations)
    weights = model_class.initialize_weights(config, *counts, 1.0, torch.Generator().manual_seed(0))
    return Embeddings(model_class(config, weights), graph, "softmax", facts=facts)


def sample_graph(rng):
    triples = rng.permutation(np.array(list(product(range(5), range(2), range(5))), np.int32))
    return Graph(ENTITIES, RELATIONS, triples[:11], triples[11:14], triples[14:17], types=TYPES)


def sample_formula(rng, depth):
    def sample_term():
        return str(rng.choice(ENTITIES if rng.random() < 0.2 else VARIABLES))

    if depth and rng.random() < 0.75:
        kind = str(rng.choice(["and", "or", "not"], p=[0.55, 0.2, 0.25]))
        part_count = {"and": rng.integers(2, 4), "or": 2, "not": 1}[kind]
        return kind, *(sample_formula(rng, depth - 1) for _ in range(part_count))
    kind = str(rng.choice([*RELATIONS, "!=", "=", "is"], p=[0.37, 0.37, 0.14, 0.04, 0.08]))
    terms = [str(rng.choice(VARIABLES)), str(rng.choice(list(TYPES))) if kind == "is" else sample_term()]
    return kind, *(terms[::-1] if kind in RELATIONS and rng.random() < 0.5 else terms)


def format_formula(formula):
    kind, *parts = formula
    if kind in ("and", "or"):
        return "(" + f" {kind} ".join(map(format_formula, parts)) + ")"
    if kind == "not":
        return f"not {format_formula(parts[0])}"
    return f"{kind}({parts[0]}, {parts[1]})" if kind in RELATIONS else f"{parts[0]} {kind} {parts[1]}"


def list_variables(formula):
    return {variable for variable in VARIABLES if variable in format_formula(formula)}


def list_positive_variables(formula):
    kind, *parts = formula
    if kind in ("and", "or"):
        return set().union(*map(list_positive_variables, parts))
    return set() if kind in ("not", "!=") else list_variables(formula)


def is_satisfied(formula, values, triples):
    """A variable is quantified at the outermost conjunction where two parts have it, or else at its atom.

    At least one of its occurrences in that conjunction must be positive.
    """
    kind, *parts = formula
    if kind == "not":
        return not is_satisfied(parts[0], values, triples)
    if kind == "or":
        return any(is_satisfied(part, values, triples) for part in parts)
    quantified = [
        variable
        for variable in sorted(list_variables(formula) - values.keys())
        if kind != "and"
        or (
            variable in list_positive_variables(formula)
            and sum(variable in list_variables(part) for part in parts) > 1
        )
    ]
    for entities in product(ENTITIES, repeat=len(quantified)):
        extended = values | dict(zip(quantified, entities, strict=True))
        if kind == "and":
            is_true = all(is_satisfied(part, extended, triples) for part in parts)
        else:
            left, right = (extended.get(term, term) for term in parts)
            is_true = {"=": left == right, "!=": left != right, "is": left in TYPES.get(right, ())}.get(
                kind, (left, kind, right) in triples
            )
        if is_true:
            return True
    return False


def list_split_triples(graph):
    """Map each split to its named triples and those of the splits before it."""
    names = [(ENTITIES[head], RELATIONS[relation], ENTITIES[tail]) for head, relation, tail in graph.triples]
    return {"train": set(names[:11]), "valid": set(names[:14]), "test": set(names)}


def assert_answers_match_enumeration(model, variables, formula, beam):
    text, split_triples = (
        f"{', '.join(variables)} : {format_formula(formula)}",
        list_split_triples(model.graph),
    )
    answers, expected = model.query(text, 1000, options=QueryOptions(beam=beam)), {}
    for entities in product(ENTITIES, repeat=len(variables)):
        values = dict(zip(variables, entities, strict=True))
        if is_satisfied(formula, values, split_triples["test"]):
            expected[entities] = next(
                split for split, triples in split_triples.items() if is_satisfied(formula, values, triples)
            )
    keys = [tuple(map(answer.bindings.get, variables)) for answer in answers]
    assert len(set(keys)) == len(keys), text
    assert {
        key: answer.split for key, answer in zip(keys, answers, strict=True) if answer.proved
    } == expected, text
    assert [answer.score for answer in answers] == sorted((answer.score for answer in answers), reverse=True)
    for answer in answers:
        assert 0 < answer.score <= 1, text
        assert answer.proved or answer.split is None
        for fact in answer.because:
            assert fact.known == (
                (fact.head, fact.relation, fact.tail) in split_triples[answer.split or "test"]
            )
            assert fact.known or not answer.proved, text
        if "not" not in text and "!=" not in text:
            assert (answer.score == 1) == answer.proved, text
            assert np.prod([fact.probability for fact in answer.because]) <= answer.score * 1.001, text


@pytest.mark.parametrize("seed", range(6))
def test_random_queries_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    model, answered_count = create_model(sample_graph(rng)), 0
    for _ in range(40):
        formula = sample_formula(rng, 3)
        variables = sorted(list_variables(formula))[: rng.choice([1, 1, 2, 3])]
        try:
            assert_answers_match_enumeration(model, variables, formula, int(rng.choice([1, 4, 256])))
        except InputError as error:
            assert "not connected" in str(error) or "200 nodes" in str(error)
        else:
            answered_count += 1
    assert answered_count >= 15


@pytest.mark.parametrize(
    "formula",
    [
        ("r0", "?a", "?a"),
        ("and", ("r0", "?a", "?b"), ("r1", "?b", "?a")),
        ("and", ("r0", "?a", "?b"), ("r0", "?b", "?c"), ("r1", "?c", "?a")),
        ("and", ("r0", "?a", "?b"), ("r0", "?b", "?c"), ("r1", "?c", "?d"), ("r0", "?d", "?b")),
        ("and", ("r0", "e1", "?b"), ("not", ("r1", "?b", "?a"))),
        ("and", ("r0", "?a", "?b"), ("r0", "?c", "?b"), ("!=", "?a", "?c"), ("is", "?c", "Even")),
        ("and", ("r1", "?a", "?d"), ("not", ("and", ("r0", "?a", "?b"), ("r1", "?b", "?a")))),
    ],
    ids=format_formula,
)
def test_cyclic_query_matches_enumeration(formula):
    for seed in range(4):
        model = create_model(sample_graph(np.random.default_rng(seed)))
        assert_answers_match_enumeration(model, ["?a"], formula, beam=1 + 255 * (seed % 2))


def test_cycle_scores_its_best_binding():
    model = create_model(sample_graph(np.random.default_rng(0)))
    answers = model.query("?a : r0(?a, ?b) and r1(?b, ?a)", new_only=True)
    pairs = model.query("?b, ?a : r0(?a, ?b) and r1(?b, ?a)", k=25)
    assert answers
    for answer in answers:
        best = next(pair for pair in pairs if pair.bindings["?a"] == answer.entity)
        assert (answer.score, answer.because) == (pytest.approx(best.score), best.because)
        assert np.prod([fact.probability for fact in answer.because]) == pytest.approx(answer.score)


def test_inequality_leaves_only_the_sibling():
    model = create_model(kge.read_graph([("Ann", "child_of", "Pat"), ("Bob", "child_of", "Pat")]))
    (answer,) = model.query("?s : child_of(Ann, ?p) and child_of(?s, ?p) and ?s != Ann")
    assert (answer.entity, answer.proved, answer.split, answer.bindings) == (
        "Bob",
        True,
        "train",
        {"?s": "Bob"},
    )


def test_each_negation_has_its_own_variable_of_the_same_name():
    triples = [(name, "lives_in", "Rome") for name in ("Ann", "Bob", "Cat")]
    model = create_model(kge.read_graph([*triples, ("Ann", "spouse", "Dan"), ("Bob", "child", "Eve")]))
    answers = model.query("?x : lives_in(?x, Rome) and not spouse(?x, ?y) and not child(?x, ?y)")
    assert [answer.entity for answer in answers if answer.proved] == ["Cat"]


@pytest.mark.parametrize(
    ("relation", "type_name"), [("r0", "r0:head"), ("is_a", "e4"), ("rdf:type", "e4")], ids=str
)
def test_type_from_held_out_triples_has_their_split(relation, type_name):
    train, valid, test = np.array([[[index, 0, 4]] for index in range(3)], np.int32)
    graph = Graph(ENTITIES, [relation], train, valid, test)
    graph, text = replace(graph, types=graph.collect_rdf_types()), f"?a : ?a is {type_name}"
    splits = {answer.entity: answer.split for answer in create_model(graph).query(text)}
    assert splits == {"e0": "train", "e1": "valid", "e2": "test"}
    assert [answer.entity for answer in create_model(graph, "train").query(text)] == ["e0"]


def test_type_without_training_members_is_empty_in_train():
    graph = Graph(ENTITIES, RELATIONS, *np.array([[[0, 0, 1]], [[2, 1, 3]]], np.int32))
    assert [answer.split for answer in create_model(graph).query("?a : ?a is r1:head")] == ["valid"]
    assert create_model(graph, "train").query("?a : ?a is r1:head") == []


def test_whitespace_after_a_type_is_ignored():
    model = create_model(sample_graph(np.random.default_rng(0)))
    expected = model.query("?a : ?a is r0:head and ?a is r1:tail")
    assert expected and model.query("?a : ?a is r0:head\n  and ( ?a is r1:tail )") == expected


def test_exhausted_search_lists_no_provable_answer_as_predicted(monkeypatch):
    monkeypatch.setattr("kge.queries.search._MAX_BINDING_COUNT", 1)
    model = create_model(kge.read_graph([(name, "r0", name) for name in ENTITIES]))
    assert model.query("?a : r0(?a, ?a)", new_only=True) == []
    assert [answer.proved for answer in model.query("?a : r0(?a, ?a)")] == [True]


def test_model_with_training_facts_proves_nothing_from_held_out_triples():
    graph = sample_graph(np.random.default_rng(0))
    answers = create_model(graph, "train").query("?a, ?b : r0(?a, ?b)", k=25)
    proved = {(answer.bindings["?a"], "r0", answer.bindings["?b"]) for answer in answers if answer.proved}
    assert proved == {triple for triple in list_split_triples(graph)["train"] if triple[1] == "r0"}


def test_exhausted_search_warns_and_is_refused_under_negation(monkeypatch, caplog):
    monkeypatch.setattr("kge.queries.search._MAX_BINDING_COUNT", 1)
    model, cycle = create_model(sample_graph(np.random.default_rng(0))), "r0(?a, ?b) and r1(?b, ?a)"
    with caplog.at_level(logging.WARNING, "kge"):
        model.query(f"?a : {cycle}")
    assert "the search stopped after 1 entities" in caplog.text
    with pytest.raises(InputError, match="a negated condition needs a search over more than 1 entities"):
        model.query(f"?a : not ({cycle})")


def test_invalid_type_restrictions_are_refused():
    model = create_model(sample_graph(np.random.default_rng(0)))
    with pytest.raises(InputError, match=r"at character 27 of the query: .*nearest: 'Even'"):
        model.query("?a : r0(?a, ?b) and ?b is Evn")
    with pytest.raises(InputError, match="need a single answer variable"):
        model.query("?a, ?b : r0(?a, ?b)", type="Even")


def test_command_prints_each_variable_and_the_split(trained, kge_command):
    lines = kge_command(
        "query", trained, '?p, ?t : "member of"(?p, ?t) and ?p = Zoë', "-k", 1
    ).out.splitlines()
    header, row = (line.split("\t") for line in lines)
    assert header == ["?p", "?p label", "?t", "?t label", "score", "status", "because", "split"]
    assert row[:7] == ["person0.0", "Zoë", "team0", "", "1.0000", "proved", "member of(Zoë, team0)"]
    assert row[7] in ("train", "valid", "test")

from functools import cache

import numpy as np
import pytest
import torch

import kge
from kge.inference.query_engine import QueryEngine
from kge.queries.fuzzy_executor import FuzzyExecutor
from kge.queries.link_probabilities import LinkProbabilities
from kge.queries.relation_statistics import RelationStatistics
from kge.queries.sampler import QuerySampler
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, Operator

pytestmark = pytest.mark.slow

NEGATION_SCALE = 3.0


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained, facts="train")


@pytest.fixture(scope="module")
def symbolic(model):
    return SymbolicExecutor(model.known, len(model.graph.entities))


def create_links(model):
    return LinkProbabilities(model.model, RelationStatistics(model.known, model.graph))


def sample_queries(symbolic, name):
    return QuerySampler(symbolic).draw_queries(STRUCTURES[name], 60, np.random.default_rng(0))[0][:4]


@cache
def compute_relation_matrix(model, relation):
    """Compute the manual's link probabilities for all pairs, with dense matrices."""
    count = len(model.graph.entities)
    facts = np.zeros((2 * len(model.graph.relations), count, count), bool)
    for head, index, tail in model.graph.train:
        facts[2 * index, head, tail] = facts[2 * index + 1, tail, head] = True
    known, linked_weight = facts[relation], RelationStatistics(model.known, model.graph).linked_pair_weight
    scores = model.model.score_all_targets(torch.arange(count), torch.full((count,), relation))
    softmax = scores.double().softmax(1).numpy() * ~known * ~np.eye(count, dtype=bool)
    weights = np.where(known.any(1), known.sum(1) ** 0.8, 0.5) / np.sqrt(softmax.sum(1) + 1e-9)
    odds = 0.2 * weights[:, None] * softmax * np.where(facts.any(0), linked_weight, 1)
    if not (known & known.T).any():
        odds[known.T] = 0
    matrix = odds / (1 + odds)
    for body in facts:
        probability = min(0.95, 0.25 * linked_weight * (body & known).sum() / ((body & ~known).sum() + 5))
        matrix = np.maximum(matrix, body * probability * (probability >= 0.05))
    return np.where(known, 1, matrix.clip(max=0.9999))


def compute_reference_scores(model, query):
    sets = [compute_reference_scores(model, operand) for operand in query.operands]
    if query.op == Operator.ANCHOR:
        return np.eye(len(model.graph.entities))[query.root_ids[0]]
    if query.op == Operator.PROJECT:
        values = sets[0][:, None] * compute_relation_matrix(model, query.root_ids[0])
        return np.sqrt(1 - np.prod(1 - values**2, 0))
    if query.op == Operator.NOT:
        return (1 - sets[0]) ** NEGATION_SCALE
    return np.prod(sets, 0) if query.op == Operator.AND else 1 - np.prod(1 - np.array(sets), 0)


@pytest.mark.parametrize("name", STRUCTURES)
def test_scores_match_dense_reference(model, symbolic, name, monkeypatch):
    monkeypatch.setattr("kge.queries.fuzzy_executor._MIN_RELATIVE_MEMBERSHIP", 0)
    queries, links = sample_queries(symbolic, name), create_links(model)
    expected = [compute_reference_scores(model, queries[[row]]) for row in range(4)]
    scores = FuzzyExecutor(links, symbolic, 1000, NEGATION_SCALE).score_queries(queries)
    assert scores == pytest.approx(np.stack(expected), abs=1e-4)
    # For any beam size, exactly the proved answers have membership 1.
    if not queries.structure.has_operator(Operator.NOT):
        scores = FuzzyExecutor(links, symbolic, 1, NEGATION_SCALE).score_queries(queries)
        assert np.array_equal(scores == 1, symbolic.compute_answers(queries))


def test_candidate_rows_cover_the_range_and_keep_its_order(model, symbolic, monkeypatch):
    monkeypatch.setattr("kge.queries.relation_statistics._MIN_RESTRICTED_ENTITY_COUNT", 0)
    monkeypatch.setattr("kge.queries.fuzzy_executor._FULL_ROW_COUNT", 0)
    links, relation = create_links(model), 2 * model.relations.get_id("member of")
    candidates = links.statistics.get_summary(relation).candidates
    assert {model.graph.entities[index] for index in candidates} == {f"team{index}" for index in range(12)}
    sources = np.array(model.entities.get_ids(["person3.0", "person4.1"]))
    for source, row in zip(sources, links.get_candidate_rows(sources, relation), strict=True):
        assert np.array_equal(
            row.argsort(), compute_relation_matrix(model, relation)[source, candidates].argsort()
        )
    executor = FuzzyExecutor(links, symbolic, 8, NEGATION_SCALE)
    sets = executor.project_sets(executor.select_entities(sources), np.full(2, relation))
    assert np.array_equal(np.flatnonzero(sets.memberships[0]), candidates)
    assert [path[0].probability for path in sets.find_paths(candidates)] == pytest.approx(
        sets.memberships[0, candidates]
    )


def test_rows_are_reused_and_a_full_cache_changes_no_score(model, symbolic, monkeypatch):
    queries = sample_queries(symbolic, "3p")
    executor = FuzzyExecutor(create_links(model), symbolic, 16, NEGATION_SCALE)
    expected = executor.score_queries(queries)
    monkeypatch.setattr("kge.queries.link_probabilities._CACHE_BYTES", 1000)
    scores = FuzzyExecutor(create_links(model), symbolic, 16, NEGATION_SCALE).score_queries(queries)
    assert scores == pytest.approx(expected, abs=1e-5)
    monkeypatch.setattr(model.model, "embed_queries", None)
    assert np.array_equal(executor.score_queries(queries), expected)


def test_named_entity_gets_the_scaled_odds_of_the_reranker(model, monkeypatch):
    monkeypatch.setattr(model.predictor, "scorer", model.reranked)
    anchor, relation = model.entities.get_id("person3.0"), 2 * model.relations.get_id("lives in")
    executor = QueryEngine(model.predictor).create_executor(kge.QueryOptions())
    (memberships,) = executor.project_anchors(np.array([anchor]), np.array([relation])).memberships
    cities = [f"city{index}" for index in range(4)]
    probabilities = model.predict_probabilities([("person3.0", "lives in", city) for city in cities])
    expected = 0.3 * probabilities / (1 - 0.7 * probabilities)
    assert memberships[model.entities.get_ids(cities)] == pytest.approx(expected, rel=1e-3)


def test_path_leads_to_the_answer_and_bounds_its_score(trained, teams):
    answers = kge.load(trained).query('?city : "member of"(?who, team0) and "lives in"(?who, ?city)', k=5)
    assert [(answer.entity, answer.proved) for answer in answers if answer.proved or answer.score == 1] == [
        ("city0", True)
    ]
    for answer in answers:
        member, residence = answer.because
        assert (member.relation, member.tail) == ("member of", "team0")
        assert (member.head, residence.tail) == (residence.head, answer.entity)
        assert 0 < member.probability * residence.probability <= 1.001 * answer.score
        assert [fact.known for fact in answer.because] == [
            (fact.head, fact.relation, fact.tail) in teams for fact in answer.because
        ]

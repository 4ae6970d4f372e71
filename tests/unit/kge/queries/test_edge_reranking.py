"""Fuzzy execution with a reranker, against dense matrices of `predict`'s probabilities."""

import json
from functools import cache

import numpy as np
import pytest
import torch

import kge
from kge.inference.query_engine import QueryEngine
from kge.queries.sampler import QuerySampler
from kge.queries.tree import STRUCTURES, Operator

pytestmark = pytest.mark.slow

QUERY = '?city : "member of"(?who, team0) and "lives in"(?who, ?city)'


@pytest.fixture(scope="module")
def model(trained):
    model = kge.load(trained, facts="train")
    model.predictor.scorer = model.reranked
    return model


@pytest.fixture(scope="module")
def executor(model):
    return QueryEngine(model.predictor).create_executor(kge.QueryOptions(beam=1000))


def sample_queries(executor, name):
    return QuerySampler(executor.symbolic).draw_queries(STRUCTURES[name], 60, np.random.default_rng(0))[0][:2]


@cache
def compute_relation_matrix(model, executor, relation):
    """The embedding's matrix only marks the links that are known or ruled out."""
    count = executor.entity_count
    matrix = np.stack(executor.links.get_full_rows(np.arange(count), np.full(count, relation)), dtype=float)
    sources, targets = map(torch.from_numpy, np.nonzero((matrix > 0) & (matrix < 1)))
    scores = model.reranked.score(sources, torch.full_like(sources, relation), targets)
    probabilities = model.reranked.to_probabilities(scores.numpy())
    matrix[sources, targets] = (0.3 * probabilities / (1 - 0.7 * probabilities)).clip(max=0.9999)
    return matrix


def compute_reference_scores(model, executor, query):
    sets = [compute_reference_scores(model, executor, operand) for operand in query.operands]
    if query.op == Operator.ANCHOR:
        return np.eye(executor.entity_count)[query.root_ids[0]]
    if query.op == Operator.PROJECT:
        values = sets[0][:, None] * compute_relation_matrix(model, executor, int(query.root_ids[0]))
        return np.sqrt(1 - np.prod(1 - values**2, 0))
    return np.prod(sets, 0) if query.op == Operator.AND else 1 - np.prod(1 - np.array(sets), 0)


@pytest.fixture
def no_limits(monkeypatch):
    monkeypatch.setattr("kge.queries.fuzzy_executor._MIN_RELATIVE_MEMBERSHIP", 0)
    monkeypatch.setattr("kge.queries.fuzzy_sets.RERANKED_MEMBER_COUNT", 1000)
    monkeypatch.setattr("kge.queries.edge_reranking._MAX_EDGE_COUNT", 10**6)
    monkeypatch.setattr("kge.queries.edge_reranking._MIN_RELATIVE_VALUE", 0)


@pytest.mark.parametrize("name", ["1p", "2p", "2i", "pi", "up"])
def test_scores_without_limits_match_dense_reference(model, executor, name, no_limits):
    queries = sample_queries(executor, name)
    expected = [compute_reference_scores(model, executor, queries[[row]]) for row in range(len(queries))]
    assert executor.score_queries(queries) == pytest.approx(np.stack(expected), abs=1e-4)


@pytest.mark.parametrize("name", ["3p", "ip", "pin", "inp"])
def test_scores_do_not_depend_on_the_batch_and_only_proofs_reach_one(executor, name):
    queries = sample_queries(executor, name)
    scores = executor.score_queries(queries)
    assert scores[1:] == pytest.approx(executor.score_queries(queries[1:]), abs=1e-4)
    assert not ((scores == 1) & ~executor.symbolic.compute_answers(queries)).any()


def test_last_link_of_the_best_answer_has_the_scaled_odds_of_predict(model, no_limits):
    link = model.query(QUERY, k=1, new_only=True)[0].because[-1]
    (probability,) = model.predict_probabilities([(link.head, link.relation, link.tail)])
    assert link.probability == pytest.approx(0.3 * probability / (1 - 0.7 * probability), rel=1e-3)


def test_candidate_outside_the_best_answers_is_reranked(model, monkeypatch):
    monkeypatch.setattr("kge.queries.fuzzy_sets.RERANKED_MEMBER_COUNT", 1)
    entity = model.query(QUERY, k=10, new_only=True)[-1].entity
    (expected,) = model.query(f"{QUERY} and ?city = {entity}", k=1)
    assert model.query(QUERY, candidates=[entity])[0].score == pytest.approx(expected.score, rel=1e-4)


def test_written_query_has_the_scores_of_evaluation(model):
    executor = QueryEngine(model.predictor).create_executor(kge.QueryOptions())
    queries = sample_queries(executor, "2p")[:1]
    anchor, *relations = queries.ids[0].tolist()
    terms = [json.dumps(model.graph.entities[anchor]), "?x", "?y"]
    conditions = []
    for hop, relation in enumerate(relations):
        head, tail = terms[hop + relation % 2], terms[hop + 1 - relation % 2]
        conditions.append(f'"{model.graph.relations[relation // 2]}"({head}, {tail})')
    answers = model.query(f"?y : {' and '.join(conditions)}", k=5, new_only=True)
    expected = executor.score_queries(queries)[0, model.entities.get_ids([row.entity for row in answers])]
    assert len(answers) == 5 and [row.score for row in answers] == pytest.approx(expected, rel=1e-4)

from collections import defaultdict

import numpy as np
import pytest

from kge.reranking.adjacency import build_adjacency
from kge.reranking.path_features import RULE_FEATURES, compute_path_features
from kge.reranking.path_rules import MIN_SUPPORT, SMOOTHING, mine_path_rules
from kge.triples.index import to_directed_examples

pytestmark = pytest.mark.slow


def list_pairs_by_body(triples, max_length):
    edges, pairs = to_directed_examples(triples).tolist(), defaultdict(set)
    paths = [((), (entity,)) for entity in {edge[0] for edge in edges}]
    for _ in range(max_length):
        paths = [
            ((*body, relation), (*entities, target))
            for body, entities in paths
            for source, relation, target in edges
            if source == entities[-1] and target not in entities
        ]
        for body, entities in paths:
            pairs[body].add((entities[0], entities[-1]))
    return pairs


def count_rules(triples, max_length):
    rules = {}
    for body, pairs in list_pairs_by_body(triples, max_length).items():
        for relation in set(triples[:, 1].tolist()):
            facts = {(head, tail) for head, _, tail in triples[triples[:, 1] == relation].tolist()}
            if len(pairs & facts) >= MIN_SUPPORT and body != (2 * relation,):
                sides = [{fact[side] for fact in facts} for side in (0, 1)]
                body_counts = [sum(pair[side] in sides[side] for pair in pairs) for side in (0, 1)]
                rules[relation, body] = [len(pairs & facts)] * 2, body_counts
    return rules


def test_mined_counts_equal_exhaustive_counts(random_graph):
    rules = mine_path_rules(build_adjacency(*random_graph), seed=0)
    columns = (array.tolist() for array in (rules.relations, rules.bodies, rules.supports, rules.body_counts))
    mined = {
        (relation, tuple(step for step in body if step >= 0)): (supports, body_counts)
        for relation, body, supports, body_counts in zip(*columns, strict=True)
    }
    assert mined
    assert mined == count_rules(random_graph[0], len(rules.path_limits))


def test_rule_features_equal_their_formulas(random_graph):
    triples, entity_count, relation_count = random_graph
    graph = build_adjacency(*random_graph)
    rules = mine_path_rules(graph, seed=0)
    pairs_by_body, counts = (
        function(triples, len(rules.path_limits)) for function in (list_pairs_by_body, count_rules)
    )
    heads, tails = np.divmod(np.arange(entity_count**2), entity_count)
    for relation in range(relation_count):
        features = compute_path_features(graph, rules.index, 2 * relation, heads, tails)[0]
        for head, tail, pair_features in zip(heads, tails, features, strict=True):
            for side in (0, 1):
                confidences = [
                    supports[side] / (body_counts[side] + SMOOTHING)
                    for (rule_relation, body), (supports, body_counts) in counts.items()
                    if rule_relation == relation and (head, tail) in pairs_by_body[body]
                ]
                actual = dict(zip(RULE_FEATURES, pair_features[side], strict=True))
                best = sorted([*confidences, 0, 0], reverse=True)[:2]
                assert [actual["best_rule"], actual["second_rule"]] == pytest.approx(best)
                assert np.exp(-actual["noisy_or"]) == pytest.approx(np.prod(1 - np.array(confidences)), 1e-4)


def test_zero_time_limit_mines_consistent_counts_from_a_sample():
    chain = np.stack([np.arange(3000), np.zeros(3000, int), np.arange(1, 3001)], 1)
    triples = np.concatenate([chain, chain[:, ::-1] + (0, 1, 0)]).astype(np.int32)
    rules = mine_path_rules(build_adjacency(triples, 3001, 2), seed=0, max_seconds=0)
    assert len(rules.relations) == 2
    assert (rules.supports == rules.body_counts).all()
    assert 0 < rules.supports.max() < 3000

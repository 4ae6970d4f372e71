import numpy as np
import pytest
import torch

import kge
from kge.inference.search import score_triples
from kge.reranking.adjacency import build_adjacency
from kge.reranking.features import FeatureExtractor
from kge.reranking.neighbors import fit_neighbors
from kge.reranking.path_rules import mine_path_rules
from kge.reranking.scorer import RerankedScorer
from kge.training.recipes import resolve_config
from kge.training.trainer import create_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained, "cpu", facts="train")


@pytest.mark.parametrize("name", ["complex", "rotate", "hake", "transe", "distmult"])
def test_features_are_equal_from_either_side_beyond_sampling_limits(name):
    generator, entity_count = np.random.default_rng(0), 3000
    hubs = np.minimum(generator.zipf(1.5, 9000), entity_count) - 1
    columns = generator.integers(entity_count, size=9000), generator.integers(2, size=9000), hubs
    graph = kge.Graph(list(map(str, range(entity_count))), ["r", "s"], np.stack(columns, 1).astype(np.int32))
    embedding = create_model(resolve_config(graph, kge.Options(model=name, dim=4)), entity_count, 2)
    adjacency = build_adjacency(graph.train, entity_count, 2)
    rules, neighbors = mine_path_rules(adjacency, 0, max_seconds=0), fit_neighbors(adjacency)
    extractor = FeatureExtractor(embedding, adjacency, rules, neighbors)
    ids = np.array([0, 1, 2, 5, 20, 100, 500, 2000])
    anchors, targets = ids.repeat(len(ids)), np.tile(ids, len(ids))
    forward, backward = (
        extractor.compute_features(relation, anchors, targets).reshape(len(ids), len(ids), -1)
        for relation in (2, 3)
    )
    np.testing.assert_allclose(forward, backward.swapaxes(0, 1), atol=1e-4)


def test_rows_agree_with_single_scores_and_facts_come_first(model):
    anchors, relations = torch.tensor([0, 0, 3, 0]), torch.tensor([4, 0, 5, 4])
    rows = model.reranked.score_all_targets(anchors, relations)
    targets = torch.arange(rows.shape[1])
    for anchor, relation, row in zip(anchors, relations, rows, strict=True):
        scores = model.reranked.score(targets, (relation ^ 1).expand_as(targets), anchor.expand_as(targets))
        assert row.tolist() == pytest.approx(scores.tolist(), abs=1e-3)
        facts = model.known.find_answers(anchor[None].numpy(), relation[None].numpy())[1]
        assert set(np.flatnonzero(model.reranked.to_probabilities(row.numpy()) == 1)) == set(facts)


def test_evidence_consists_of_facts_that_ground_its_rule(model):
    facts, triples = set(map(tuple, model.graph.train.tolist())), model.graph.triples[::7]
    evidence_count = 0
    for triple, evidence in zip(triples.tolist(), model.reranked.explain(triples, 20), strict=True):
        for item in evidence:
            assert set(item.path) <= facts - {tuple(triple)}
            bindings = {}
            for atom, fact in zip((item.rule.head, *item.rule.body), (triple, *item.path), strict=True):
                for term, value in zip(atom, fact, strict=True):
                    assert (bindings.setdefault(term, value) if isinstance(term, str) else term) == value
            evidence_count += 1
    assert evidence_count > len(triples)


def test_scores_survive_renumbering(model):
    graph, embedding = model.graph, model.model
    relation_ids = np.roll(np.arange(len(graph.relations), dtype=np.int32), 1)
    weights = embedding.get_weights()
    relations = weights["relations"].view(len(relation_ids), -1)[relation_ids.argsort()]
    renumbered = type(embedding)(
        embedding.config, weights | {"relations": relations.view_as(weights["relations"])}
    )
    reranker = model.reranker.remap_ids(np.arange(len(graph.entities)), relation_ids, len(relation_ids))

    def renumber_triples(triples):
        return np.stack([triples[:, 0], relation_ids[triples[:, 1]], triples[:, 2]], 1)

    scorer = RerankedScorer(renumbered, reranker, renumber_triples(graph.train))
    expected = score_triples(model.reranked, graph.test)
    probabilities = scorer.to_probabilities(score_triples(scorer, renumber_triples(graph.test)))
    assert probabilities == pytest.approx(scorer.to_probabilities(expected), abs=0.02)

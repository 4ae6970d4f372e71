import numpy as np
import pytest

from kge.reranking.adjacency import build_adjacency, map_sources_to_groups
from kge.reranking.neighbors import compute_neighbor_features, fit_neighbors, refit_neighbors, remap_neighbors

pytestmark = pytest.mark.slow
ENTITY_COUNT = 20
TRIPLES = np.unique(np.random.default_rng(0).integers((20, 2, 20), size=(200, 3)), axis=0).astype(np.int32)
SOURCES, TARGETS = np.divmod(np.arange(ENTITY_COUNT**2), ENTITY_COUNT)


def compute_votes(triples, neighbors, sources, targets):
    graph = build_adjacency(triples, ENTITY_COUNT, 2)
    return compute_neighbor_features(graph, neighbors, map_sources_to_groups(graph, 1), sources, targets)


def test_weights_solve_ridge_regression_and_votes_apply_them():
    neighbors = fit_neighbors(build_adjacency(TRIPLES, ENTITY_COUNT, 2))
    facts = np.zeros((ENTITY_COUNT, 2, ENTITY_COUNT))
    facts[*TRIPLES.T] = 1
    attributes = np.hstack([facts.reshape(ENTITY_COUNT, -1), facts.T.reshape(ENTITY_COUNT, -1)])
    degrees = attributes.sum(1) + 5
    scales = (degrees / degrees.mean()) ** -0.25
    rows = attributes * attributes.sum(0).clip(1) ** -0.05 * scales[:, None]
    for entity in range(ENTITY_COUNT):
        others = np.delete(rows, entity, 0)
        solution = np.linalg.solve(others @ others.T + 30 * np.eye(len(others)), others @ rows[entity])
        expected = np.insert(solution, entity, 0) * scales / scales[entity]
        assert neighbors.weights[entity] == pytest.approx(expected, abs=1e-5)
    votes, weights = compute_votes(TRIPLES, neighbors, SOURCES, TARGETS).T
    assert votes == pytest.approx((neighbors.weights @ facts[:, 0]).ravel(), abs=1e-5)
    assert weights == pytest.approx(neighbors.weights.ravel())


def test_votes_survive_renumbering_entities():
    neighbors = fit_neighbors(build_adjacency(TRIPLES, ENTITY_COUNT, 2))
    new_ids = np.random.default_rng(0).permutation(ENTITY_COUNT).astype(np.int32)
    triples = np.stack([new_ids[TRIPLES[:, 0]], TRIPLES[:, 1], new_ids[TRIPLES[:, 2]]], 1)
    sources, targets = new_ids[[SOURCES, TARGETS]].astype(np.int64)
    actual = compute_votes(triples, remap_neighbors(neighbors, new_ids), sources, targets)
    assert actual == pytest.approx(compute_votes(TRIPLES, neighbors, SOURCES, TARGETS), abs=1e-6)


def test_refitted_row_of_new_entity_matches_full_fit():
    graph = build_adjacency(TRIPLES, ENTITY_COUNT, 2)
    trained = fit_neighbors(build_adjacency(TRIPLES[(TRIPLES[:, ::2] != 7).all(1)], ENTITY_COUNT, 2))
    neighbors, expected = refit_neighbors(trained, graph, np.array([7])), fit_neighbors(graph)
    assert neighbors.entities.tolist() == list(range(ENTITY_COUNT))
    assert neighbors.weights[7] == pytest.approx(expected.weights[7, neighbors.columns[7]], abs=1e-3)
    np.testing.assert_array_equal(np.delete(neighbors.weights, 7, 0), trained.weights)


def test_removed_entity_stays_removed_in_later_update():
    neighbors = fit_neighbors(build_adjacency(TRIPLES, ENTITY_COUNT, 2))
    neighbors = remap_neighbors(neighbors, np.arange(ENTITY_COUNT) - 1)
    assert remap_neighbors(neighbors, np.arange(ENTITY_COUNT - 1)).entities.tolist() == list(range(-1, 19))

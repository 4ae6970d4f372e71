import numpy as np
import pytest
import torch

import kge
from kge.inference.plots import entity_map
from kge.models import MODELS
from kge.models.base import ModelConfig


def create_embeddings(vectors, triples, types):
    names = [f"e{index:02}" for index in range(len(vectors))]
    types = {name: [names[index] for index in indices] for name, indices in types.items()}
    graph = kge.Graph(names, ["r"], np.array(triples, np.int32), types=types)
    weights = {"entities": torch.tensor(vectors).float(), "relations": torch.ones(1, len(vectors[0]))}
    model = MODELS["distmult"](ModelConfig("distmult", len(vectors[0]), 0.0, False), weights)
    return kge.Embeddings(model, graph, "softmax")


def test_sample_keeps_small_types_and_hubs_and_layout_separates_clusters(monkeypatch):
    monkeypatch.setattr(entity_map, "_MAX_LANDMARK_COUNT", 30)
    clusters = np.repeat([0, 1, 2], [60, 30, 8])
    vectors = np.eye(5)[clusters] + np.random.default_rng(0).normal(0, 0.05, (98, 5))
    types = {"large": range(98), "medium": range(60, 90), "small": range(90, 98)}
    result = entity_map.build_entity_map(create_embeddings(vectors, [(59, 0, 0), (59, 0, 1)], types), 48)
    assert [(group.name, group.size) for group in result.groups] == [
        ("large", 20),
        ("medium", 20),
        ("small", 8),
    ]
    assert result.names[0] == "e59" and result.points.min() > -1e-6 and result.points.max() < 1 + 1e-6
    distances = np.linalg.norm(result.points[:, None] - result.points, axis=2) + np.eye(48) * 9
    assert (result.group_indices[distances.argmin(1)] == result.group_indices).all()


@pytest.mark.parametrize("entity_count", [4, 12])
def test_untyped_entities_are_grouped_by_relation_side(entity_count):
    triples = [(0, 0, 2), (1, 0, 2), (2, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0), (0, 0, 0), (0, 0, 2)]
    result = entity_map.build_entity_map(create_embeddings([[1]] * entity_count, triples, {}))
    groups = {
        name: result.groups[index].name
        for name, index in zip(result.names, result.group_indices, strict=True)
    }
    assert [groups[f"e0{index}"] for index in range(4)] == ["r:head", "r:head", "r:tail", "other"]
    assert np.isfinite(result.points).all()

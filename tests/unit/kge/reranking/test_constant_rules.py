import numpy as np
import pytest

from kge.reranking.adjacency import build_adjacency, map_sources_to_groups
from kge.reranking.constant_rules import CONSTANT_FEATURES, compute_constant_features
from kge.reranking.path_rules import SMOOTHING
from kge.triples.index import to_directed_examples

pytestmark = pytest.mark.slow


def list_confidences(edges, entity, relation, answer):
    confidences = []
    for _, *attribute in (edge for edge in edges if edge[0] == entity):
        holders = {edge[0] for edge in edges if edge[1:] == attribute}
        support = sum([holder, relation, answer] in edges for holder in holders)
        body_count = len(holders & {edge[0] for edge in edges if edge[1] == relation})
        confidences.append(support / (body_count + SMOOTHING))
    return np.array(confidences)


@pytest.mark.parametrize("relation", [0, 3])
def test_features_equal_their_formulas(random_graph, relation):
    graph, edges = build_adjacency(*random_graph), to_directed_examples(random_graph[0]).tolist()
    anchors, targets = np.divmod(np.arange(random_graph[1] ** 2), random_graph[1])
    groups = np.stack([map_sources_to_groups(graph, relation ^ side) for side in (0, 1)])
    features = compute_constant_features(graph, relation, groups, anchors, targets)
    assert features.any()
    for anchor, target, pair_features in zip(anchors, targets, features, strict=True):
        for example in ((anchor, relation, target), (target, relation ^ 1, anchor)):
            actual = dict(zip(CONSTANT_FEATURES, pair_features[example[1] & 1], strict=True))
            confidences = list_confidences(edges, *example)
            assert actual["best_constant_rule"] == pytest.approx(confidences.max(initial=0))
            assert actual["constant_rule_sum"] == pytest.approx(np.square(confidences).sum(), 1e-5)

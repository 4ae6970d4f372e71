import numpy as np
import pytest

from kge import Graph
from kge.queries.relation_statistics import RelationStatistics
from kge.triples.index import TripleIndex

PARENT, CHILD = 0, 1


def create_statistics(valid):
    """Forty pairs have both a parent and a child triple; twenty more have only the child triple."""
    train = [(index, PARENT, 100 + index) for index in range(40)]
    train += [(100 + index, CHILD, index) for index in range(60)]
    graph = Graph(list(map(str, range(200))), ["parent", "child"], np.int32(train), np.int32(valid))
    return RelationStatistics(TripleIndex(graph.train), graph)


def test_inverse_relation_implies_the_missing_edges():
    statistics = create_statistics([(index, PARENT, 100 + index) for index in range(40, 50)])
    summary = statistics.get_summary(2 * PARENT)
    assert statistics.linked_pair_weight == 1
    assert np.array_equal(summary.edges.sources, np.arange(60))
    assert np.array_equal(summary.edges.targets, 100 + np.arange(60))
    assert summary.edges.probabilities == pytest.approx([1] * 40 + [0.25 * 40 / (20 + 5)] * 20)
    assert not summary.has_self_loops and not summary.has_reverse_edges


def test_no_edge_is_implied_if_held_out_pairs_are_never_linked():
    statistics = create_statistics([(index, PARENT, 199 - index) for index in range(50)])
    assert statistics.linked_pair_weight == pytest.approx(5 / (50 * 0.8 + 5))
    assert statistics.get_summary(2 * PARENT).edges.probabilities.tolist() == [1] * 40

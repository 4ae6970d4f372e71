import numpy as np
import pytest

import kge
from kge.inference.candidates import find_type_members
from kge.inference.new_links import NewLinkFilter

DRUGS = {f"drug{index}" for index in range(12)}
TRIPLES = [
    *((f"drug{index}", "binds", f"gene{index}") for index in range(12)),
    *((f"gene{index}", "causes", f"disease{index}") for index in range(12)),
    *((f"drug{index}", "resembles", f"drug{index + 1}") for index in range(1, 8)),
    *((f"drug{index + 1}", "resembles", f"drug{index}") for index in range(8)),
    *(("gene0", "regulates", tail) for tail in ("gene0", "gene1")),
    *((head, "regulates", "gene0") for head in ("gene1", "gene2", "gene3")),
]


def find_new_targets(triples, anchor, relation, is_inverse=False):
    graph = kge.read_graph(triples)
    types = find_type_members(graph, kge.Vocabulary("entity", graph.entities, []))
    link_filter = NewLinkFilter(kge.TripleIndex(graph.train), len(graph.entities), types.values())
    query = [graph.entities.index(anchor)], [2 * graph.relations.index(relation) + is_inverse]
    (mask,) = link_filter.select_new_targets(*map(np.array, query), check_types=True)
    return set(np.array(graph.entities)[mask])


@pytest.mark.parametrize("is_inverse", [False, True])
def test_filter_omits_anchor_symmetric_reverse_and_wrong_type(is_inverse):
    assert find_new_targets(TRIPLES, "drug0", "resembles", is_inverse) == DRUGS - {"drug0", "drug1"}


def test_filter_omits_reverse_of_edge_stored_once():
    triples = [(h, r, t) for h, r, t in TRIPLES if r != "resembles" or h < t]
    assert find_new_targets(triples, "drug2", "resembles") == DRUGS - {"drug1", "drug2", "drug3"}


def test_filter_keeps_self_loop_and_reverse_if_relation_has_some():
    assert "gene2" in find_new_targets(TRIPLES, "gene0", "regulates")
    assert "gene2" in find_new_targets(TRIPLES, "gene2", "regulates")


def test_filter_infers_no_type_without_evidence():
    assert find_new_targets([("a", "r", "b"), ("c", "s", "d")], "a", "r") == {"c", "d"}


def test_filter_uses_stated_types_in_small_graph():
    types = [("a", "is_a", "drug"), ("c", "is_a", "drug"), ("b", "is_a", "gene"), ("d", "is_a", "gene")]
    assert find_new_targets([("a", "binds", "b"), *types], "a", "binds") & set("abcd") == {"d"}

from dataclasses import replace

from kge.datasets.loading import read_graph
from kge.triples.graph import RDF_TYPE, Label

TRIPLES = [("Zürich", "in", "Schweiz"), ("Bern", "in", "Schweiz"), ("Bern", "near", "Zürich")]


def test_repr_shows_counts():
    assert repr(read_graph(TRIPLES)) == "Graph(entities=3, relations=2, train=3, valid=0, test=0)"


def test_rdf_types_do_not_change_digest():
    graph = read_graph([*TRIPLES, ("Bern", RDF_TYPE, "City"), ("Zürich", "rdf:type", "City")])
    assert graph.types == {"City": ["Bern", "Zürich"]}
    assert graph.compute_digest() == replace(graph, types={}).compute_digest()


def test_node_types_change_digest():
    graph = read_graph(TRIPLES)
    variants = {}, {"City": ["Bern"]}, {"City": ["Zürich"]}
    assert len({replace(graph, types=types).compute_digest() for types in variants}) == 3


def test_multilingual_label_is_displayed_unless_english_exists():
    labels = [Label("a", "Ay", language) for language in ("de", "mul", "en")]
    assert sorted(labels, key=Label.get_display_priority) == labels[::-1]

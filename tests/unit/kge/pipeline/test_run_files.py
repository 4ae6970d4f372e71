from dataclasses import replace

from kge import Options, read_graph
from kge.pipeline.run_files import build_request

GRAPH = read_graph([("a", "r", "b")])


def test_types_named_by_iri_change_request():
    graphs = [replace(GRAPH, types=types) for types in ({}, {"http://x/A": ["a"]}, {"http://x/A": ["b"]})]
    assert len({build_request(None, graph, Options())["data"] for graph in graphs}) == 3


def test_released_run_with_rdf_labels_keeps_its_request(tmp_path):
    (path := tmp_path / "labels.ttl").write_text("<a> a <http://x/A> .")
    graph, stored_digest = replace(GRAPH, types={"http://x/A": ["a"]}), GRAPH.compute_digest()
    assert build_request(None, graph, Options(labels=path), stored_digest)["data"] == stored_digest

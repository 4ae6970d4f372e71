import networkx
import pytest

from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.graph import Label

KEYS = '<key id="v" for="node" attr.name="{}"/><key id="e" for="edge" attr.name="{}"/>'
GRAPHML_BY_TOOL = {
    "TinkerPop": KEYS.format("labelV", "labelE")
    + """<key id="n" for="node" attr.name="name"/><graph edgedefault="directed">
    <node id="1"><data key="v">City</data><data key="n">Bonn</data></node><node id="2"/>
    <edge source="1" target="2"><data key="e">in</data></edge></graph>""",
    "Neo4j": """<graph edgedefault="directed"><node id="1" labels=":City"><data key="name">Bonn</data></node>
    <edge source="1" target="2" label="in"/></graph>""",
    "Gephi": KEYS.format("label", "Edge Label")
    + """<key id="t" for="edge" attr.name="Type"/><key id="k" for="node" attr.name="kind"/><graph>
    <node id="1"><data key="v">Bonn</data><data key="k">City</data></node>
    <edge source="1" target="2"><data key="t">Directed</data><data key="e">in</data></edge></graph>""",
    "yEd": """<key id="k" attr.name="kind" for="node"/><graph xmlns:y="y:"><node id="group"><graph>
    <node id="1"><data key="k">City</data>
    <data key="d"><y:Shape><y:NodeLabel>Bonn</y:NodeLabel></y:Shape></data>
    </node></graph></node>
    <edge source="1" target="2"><data key="g"><y:Line><y:EdgeLabel>in</y:EdgeLabel></y:Line></data></edge>
    </graph>""",
    "key default": KEYS.format("type", "weight")
    + """<key id="r" for="edge" attr.name="relation"><default>in</default></key><graph>
    <node id="1" label="Bonn"><data key="v">City</data></node><edge source="1" target="2"/></graph>""",
}


def format_graphml(content):
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{content}</graphml>'


@pytest.mark.parametrize("name", ["g.graphml", "g.xml.gz"])
@pytest.mark.parametrize("tool", GRAPHML_BY_TOOL)
def test_graphml_gives_relations_labels_and_types(write_file, get_named_triples, tool, name):
    graph = read_graph(write_file(name, format_graphml(GRAPHML_BY_TOOL[tool])))
    assert get_named_triples(graph) == [("1", "in", "2")]
    assert (graph.labels, graph.types) == ([Label("1", "Bonn")], {"City": ["1"]})


def test_undirected_edge_is_one_triple(write_file, get_named_triples):
    content = """<graph edgedefault="undirected"><edge source="b" target="a"/><edge source="a" target="b"/>
    <edge source="c" target="d" directed="true"/><edge source="d" target="c" directed="true"/>
    <hyperedge/></graph>"""
    graph = read_graph(write_file("g.graphml", format_graphml(content)))
    assert [triple[::2] for triple in get_named_triples(graph)] == [("b", "a"), ("c", "d"), ("d", "c")]
    assert graph.skipped == {"duplicate triples": 1, "hyperedges": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<graph>\n<edge source="a"/></graph>', "g.graphml:2: the <edge> has no target attribute"),
        ("<graph>", "g.graphml:1: the XML cannot be read"),
        ("<graph/>", "g.graphml: the file contains no triples"),
    ],
)
def test_invalid_graphml_is_rejected(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_file("g.graphml", format_graphml(content)))


@pytest.mark.parametrize("graph_class", ["Graph", "DiGraph", "MultiGraph", "MultiDiGraph"])
def test_networkx_graph_equals_its_graphml(tmp_path, get_named_triples, graph_class):
    source = getattr(networkx, graph_class)()
    source.add_node(1, name="Bonn", kind="City")
    source.add_edge(1, "Germany", relation="in", weight=0.5)
    source.add_edge(1, 2)
    networkx.write_graphml(source, tmp_path / "g.graphml")
    graph = read_graph(source)
    assert get_named_triples(graph) == [("1", "in", "Germany"), ("1", "related_to", "2")]
    assert (graph.labels, graph.types) == ([Label("1", "Bonn")], {"City": ["1"]})
    assert graph.compute_digest() == read_graph(tmp_path / "g.graphml").compute_digest()


def test_string_keys_of_multigraph_are_relations():
    source = networkx.MultiDiGraph([("a", "b", "knows", {}), ("a", "b", "likes", {})])
    source.add_node("a", category=["Person", "Author"], name=float("nan"))
    graph = read_graph(source)
    assert (graph.relations, graph.labels) == (["knows", "likes"], [])
    assert graph.types == {"Author": ["a"], "Person": ["a"]}


def test_columns_select_relation_attribute(caplog):
    source = networkx.DiGraph([("a", "b", {"verb": "knows"})])
    assert read_graph(source).relations == ["related_to"]
    assert "columns=['source', 'verb', 'target']" in caplog.text
    assert read_graph(source, columns=["source", "verb", "target"]).relations == ["knows"]
    with pytest.raises(InputError, match=r"an edge attribute \(verb\)"):
        read_graph(source, columns=["source", "typo", "target"])


def test_nodes_with_same_text_are_rejected():
    with pytest.raises(InputError, match="two nodes have the same text"):
        read_graph(networkx.Graph([(1, "1")]))

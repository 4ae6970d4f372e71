import pytest

from kge.datasets.labels import attach_labels, attach_types
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.graph import Label
from kge.utils.table_file import TableFile

GRAPH = read_graph([("1", "in", "2")])
LABELS, TYPES = [Label("1", "Bonn")], {"City": ["1"]}


@pytest.mark.parametrize(
    ("text", "labels", "types"),
    [
        ("1,Bonn", LABELS, {}),
        ("label,id\nBonn,1", LABELS, {}),
        ("id,name\n1,Bonn\n2,", LABELS, {}),
        ("id,name,description\n1,Bonn,a city", LABELS, {}),
        ("id,name,kind\n1,Bonn,City\n2,,", LABELS, TYPES),
        ("entity,type\n1,City", [], TYPES),
        ("name,type\n1,City", [], TYPES),
        ("Id,Label,timeset,Type\n1,Bonn,,City", LABELS, TYPES),
        ("id,cityId:ID(Place),title,size:int,:LABEL\n7,1,Bonn,3,City;Seat", LABELS, TYPES | {"Seat": ["1"]}),
        ("name:ID,:LABEL\n1,City", [], TYPES),
        ("_id,_labels,name\n1,:City:Seat,Bonn", LABELS, TYPES | {"Seat": ["1"]}),
        ("~id,~label,type:string,name:String\n1,City,other,Bonn", LABELS, TYPES),
        ("~id,~label,code\n1,City,BN", [], TYPES),
        ("id,category,name\n1,ex:City|ex:Seat,Bonn", LABELS, {"ex:City": ["1"], "ex:Seat": ["1"]}),
    ],
)
def test_nodes_table_gives_labels_and_types(write_file, text, labels, types):
    graph = attach_labels(GRAPH, write_file("nodes.csv", text))
    assert (graph.labels, graph.types) == (labels, types)


def test_columns_select_id_name_and_type(write_file):
    path = write_file("nodes.csv", "City,Bonn,1")
    with pytest.raises(InputError, match="add a header row"):
        attach_labels(GRAPH, path)
    graph = attach_labels(GRAPH, TableFile(path, columns=[3, 2, 1]))
    assert (graph.labels, graph.types) == (LABELS, TYPES)


def test_overlapping_id_spaces_match_edges(write_file, tmp_path):
    write_file("relationships.csv", ":START_ID(Person),:END_ID(Movie),:TYPE\n1,1,ACTED_IN")
    write_file("movie_nodes.csv", "id:ID(Movie),title\n1,Jaws")
    write_file("person_nodes.csv", "id:ID(Person),name\n1,Roy")
    graph = read_graph(tmp_path)
    assert graph.entities == ["Movie:1", "Person:1"]
    assert graph.labels == [Label("Movie:1", "Jaws"), Label("Person:1", "Roy")]


def test_rdf_labels_file_gives_types_that_digest_omits(write_file):
    label = '<1> <http://www.w3.org/2000/01/rdf-schema#label> "Bonn" .'
    graph = attach_labels(GRAPH, write_file("typed.ttl", label + "<1> a <http://x/City> ."))
    assert (graph.labels, graph.types) == (LABELS, {"http://x/City": ["1"]})
    assert graph.compute_digest() == attach_labels(GRAPH, write_file("untyped.ttl", label)).compute_digest()


def test_labels_must_describe_graph_or_its_base(write_file):
    path, addition = write_file("nodes.csv", "id,name,kind\n1,Bonn,City"), read_graph([("3", "in", "4")])
    with pytest.raises(InputError, match="no id in this file is in the graph"):
        attach_labels(addition, path)
    assert read_graph(GRAPH, attach_labels(addition, path, GRAPH)).types == TYPES


def test_empty_labels_file_is_rejected(write_file):
    with pytest.raises(InputError, match="contains no labels"):
        attach_labels(GRAPH, write_file("nodes.csv", "id,name\n"))


def test_types_that_differ_only_in_case_are_reported(write_file, caplog):
    graph = attach_labels(GRAPH, write_file("nodes.csv", "id,kind\n1,City\n2,CITY"))
    assert graph.types == {"CITY": ["2"], "City": ["1"]}
    assert "'CITY' and 'City' differ only in spelling" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "a\tDrug\nb\tDisease\nc\t\n",
        "id\tname\tkind\na\tAspirin\tDrug\nb\tpain\tDisease\n",
        "type\tentity\nDrug\ta\nDisease\tb\n",
        "node\tlabel\na\tDrug\nb\tDisease\n",
    ],
)
def test_types_file_adds_only_types(text, tmp_path):
    (tmp_path / "types.tsv").write_text(text)
    graph = attach_types(read_graph([("a", "r", "b"), ("c", "r", "b")]), tmp_path / "types.tsv")
    assert (graph.types, graph.labels) == ({"Disease": ["b"], "Drug": ["a"]}, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [("id\tname\na\tAspirin\n", "contains no types"), ("Drug\ta\n", "id, type in that order")],
)
def test_types_file_without_usable_types_is_refused(text, message, tmp_path):
    (tmp_path / "types.tsv").write_text(text)
    with pytest.raises(InputError, match=message):
        attach_types(read_graph([("a", "r", "b")]), tmp_path / "types.tsv")

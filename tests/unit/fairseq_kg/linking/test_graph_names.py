import numpy as np
import pytest

from fairseq_kg.linking.graph_names import collect_names, derive_name
from fairseq_kg.linking.name_tables import read_names
from kge import Graph, Label, read_graph


def write_names_file(tmp_path, text):
    path = tmp_path / "names.tsv"
    path.write_bytes(text.encode())
    return [path]


def collect_name_rows(entities, labels=(), same_as=(), files=()):
    graph = Graph(entities, [], np.empty((0, 3), np.int32), labels=list(labels), same_as=list(same_as))
    return [name[:3] for name in collect_names(graph, read_names(files), "en-GB", "de")]


@pytest.mark.parametrize(
    ("identifier", "name"),
    [
        ("New_York_City", "New York City"),
        ("http://dbpedia.org/resource/S%C3%A3o_Paulo", "São Paulo"),
        ("http://dbpedia.org/resource/AC/DC", "AC/DC"),
        ("https://example.org/places#Cape_Town", "Cape Town"),
        ("https://example.org/places/Rome/", "Rome"),
        ("http://www.wikidata.org/entity/Q64", ""),
        ("00260881", ""),
    ],
)
def test_name_is_derived_from_identifier(identifier, name):
    assert derive_name(identifier) == name


def test_labels_are_selected_by_language():
    labels = [
        Label("m", "Minga", "de", preferred=False),
        Label("m", "München (Stadt)", "de"),
        Label("m", "Monaco", "it"),
        Label("m", "Munich", "en"),
        Label("m", "Muenchen", "en", preferred=False),
        Label("r", "Rome"),
    ]
    assert collect_name_rows(["m", "r", "Cape_Town"], labels) == [
        ("m", "Munich", "München"),
        ("m", "Muenchen", "München"),
        ("r", "Rome", None),
        ("Cape_Town", "Cape Town", None),
    ]


def test_same_as_provides_target_name():
    munich, muenchen = "http://dbpedia.org/resource/Munich", "http://de.dbpedia.org/resource/M%C3%BCnchen"
    assert collect_name_rows(
        [munich, muenchen, "Rome"], [Label("x", "Rom", "de")], [(muenchen, munich), ("Rome", "x")]
    ) == [
        (munich, "Munich", "München"),
        ("Rome", "Rome", "Rom"),
    ]


def test_table_rows_override_graph_labels_and_inherit_missing_targets(tmp_path):
    labels = [Label("m", "Munich", "en"), Label("m", "Landkreis München", "de"), Label("r", "Rom", "de")]
    files = write_names_file(tmp_path, "m\tMUC\nm\tMunich City\tMünchen\nr\tRome\n")
    assert collect_name_rows(["m", "r"], labels, files=files) == [
        ("m", "MUC", "München"),
        ("m", "Munich City", "München"),
        ("r", "Rome", "Rom"),
        ("m", "Munich", "München"),
    ]


def test_entity_without_triples_gives_its_name():
    labels = [Label("jaws", "Jaws", "en"), Label("jaws", "Der weiße Hai", "de"), Label("x", "Rom", "de")]
    assert collect_name_rows([], labels) == [("jaws", "Jaws", "Der weiße Hai")]


def test_relations_and_equivalents_without_triples_give_no_name():
    labels = [
        Label("r", "director"),
        Label("http://www.wikidata.org/entity/P57", "director", "en"),
        Label("twin", "Rome", "en"),
    ]
    graph = Graph(["Rome"], ["r"], np.array([[0, 0, 0]], np.int32), labels=labels, same_as=[("twin", "Rome")])
    assert [name.entity for name in collect_names(graph, (), "en", "de")] == ["Rome"]


def test_multilingual_label_applies_unless_language_has_its_own():
    labels = [
        Label("a", "Ada Lovelace", "mul"),
        Label("a", "Ada", "de", preferred=False),
        Label("r", "Roma", "mul"),
        Label("r", "Rom", "de"),
    ]
    assert collect_name_rows(["a", "r"], labels) == [
        ("a", "Ada Lovelace", "Ada Lovelace"),
        ("r", "Roma", "Rom"),
    ]


@pytest.mark.parametrize(("relation", "expected_name"), [("#in", "Cape Town"), ("mentions", "#Cape Town")])
def test_leading_hash_is_removed_only_from_relative_iri(relation, expected_name):
    graph = Graph(["#Cape_Town"], [relation], np.array([[0, 0, 0]], np.int32))
    assert [name.source for name in collect_names(graph, (), "en", "de")] == [expected_name]


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("zh-Hant", "倫敦"),
        ("zh-TW", "倫敦"),
        ("zh", "伦敦"),
        ("deu_Latn", "Lunden"),
        ("pt-BR", "Londres BR"),
        ("pt-PT", "Londres"),
    ],
)
def test_target_label_is_selected_by_script_and_region(tmp_path, language, expected):
    labels = '"London"@en-GB, "倫敦"@zh-Hant, "伦敦"@zh-Hans, "Lunden"@de, "Londres BR"@pt-BR, "Londres"@pt'
    (tmp_path / "graph.ttl").write_text(f"<x:a> <x:r> <x:b> ; <http://schema.org/name> {labels} .", "utf-8")
    names = collect_names(read_graph(tmp_path / "graph.ttl"), [], "en", language)
    assert next(names)[:3] == ("x:a", "London", expected)

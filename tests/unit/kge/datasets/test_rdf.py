import pyoxigraph
import pytest

from kge.datasets import rdf_syntaxes
from kge.datasets.formats import is_rdf_file
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.graph import RDF_TYPE, Label

PREFIXES = """
@prefix : <x:> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix schema: <http://schema.org/> .
"""
TURTLE = PREFIXES + ':a a :City ; :near :b ; :size 3 ; rdfs:label "Zürich"@de ; owl:sameAs :z .'
SUBCLASS_OF = "http://www.w3.org/2000/01/rdf-schema#subClassOf"
LINE = "<x:a> <x:r> <x:b> .\n"
XML = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="x:"
 xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#" xml:base="http://x/g" xml:lang="de">
<rdf:Description rdf:ID="a"><e:r rdf:nodeID="n"/><rdfs:label>{}</rdfs:label></rdf:Description>
<rdf:Description rdf:nodeID="n"><e:r rdf:resource="#b"/></rdf:Description>
</rdf:RDF>"""


@pytest.mark.parametrize(
    ("suffix", "syntax"),
    [
        *((f".{syntax}", syntax) for syntax in ("nt", "nq", "trig", "n3", "rdf", "jsonld")),
        *((".owl", "rdf"), (".owl", "ttl"), (".xml", "rdf"), (".json", "jsonld")),
        *((".rdf.gz", "rdf"), (".nq.zst", "nq")),
    ],
)
def test_every_syntax_yields_same_graph(write_file, suffix, syntax):
    quads = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    text = pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.from_extension(syntax)).decode()
    path = write_file(f"g{suffix}", "\ufeff" + text)
    graph, expected = read_graph(path), read_graph(write_file("expected.ttl", TURTLE))
    assert is_rdf_file(path)
    assert graph.compute_digest() == expected.compute_digest()
    assert (graph.types, graph.skipped) == ({"x:City": ["x:a"]}, {"literals": 1})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.nq", "<x:a> <x:r> <x:b> <x:g> .\n<x:b> <x:r> <x:c> .\n"),
        ("g.trig", PREFIXES + ":g { :a :r :b } :b :r :c ."),
        ("g.n3", PREFIXES + ":a :r :b . {?x :r ?y} => {?y :r ?x} . :a :doubts { :c :r :d } . :b :r :c ."),
    ],
)
def test_named_graphs_are_merged_and_formulas_are_skipped(write_file, get_named_triples, name, text):
    graph = read_graph(write_file(name, text))
    assert get_named_triples(graph) == [("x:a", "x:r", "x:b"), ("x:b", "x:r", "x:c")]


@pytest.mark.parametrize("suffix", [".ttl", ".trig", ".n3"])
def test_relative_prefix_is_independent_of_file_location(write_file, get_named_triples, suffix):
    graph = read_graph(write_file(f"g{suffix}", "[] <s> <b> . @prefix : <#> . :a :r <b> ."))
    assert get_named_triples(graph) == [("#a", "#r", "b"), ("_:blank1", "s", "b")]


def test_relative_iris_stay_as_written(write_file):
    assert read_graph(write_file("g.ttl", "<../a> <r> </a>, <a> .")).entities == ["../a", "/a", "a"]


@pytest.mark.parametrize("chunk_size", [1, 1000])
@pytest.mark.parametrize(
    "malformed_line",
    [
        r"<http://x/a\nb> <x:r> <x:b> .",
        '<x:c> <x:r> "open .',
        "<x:c> <x:r> <x:d .",
        "<x:c> <x:r> <x:d>",
        "oops",
    ],
)
def test_malformed_line_is_skipped_and_counted(write_file, caplog, monkeypatch, malformed_line, chunk_size):
    monkeypatch.setattr(rdf_syntaxes, "_CHUNK_SIZE", chunk_size)
    graph = read_graph(write_file("g.nt", f'{LINE}{malformed_line}\n<x:e> <x:r> <x:f> .\n<x:e> <x:s> "1" .'))
    assert graph.entities == ["x:a", "x:b", "x:e", "x:f"]
    assert graph.skipped == {"malformed statements": 1, "literals": 1}
    assert "the first on line 2" in caplog.text


def test_schema_names_are_labels(write_file):
    text = PREFIXES + ':a :r :b ; schema:name "Ay"@mul ; <https://schema.org/alternateName> "A" .'
    labels = read_graph(write_file("g.ttl", text)).labels
    assert labels == [Label("x:a", "Ay", "mul"), Label("x:a", "A", "", False)]


def test_labels_alone_are_read_if_triples_are_not_required(write_file):
    graph = read_graph(write_file("g.ttl", PREFIXES + ':a rdfs:label "Ay" .'), require_triples=False)
    assert (graph.entities, graph.train.shape, graph.labels) == ([], (0, 3), [Label("x:a", "Ay")])


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1", "windows-1252", "utf-16"])
def test_xml_declaration_and_entities_are_applied(write_file, get_named_triples, monkeypatch, encoding):
    monkeypatch.setattr(rdf_syntaxes, "_CHUNK_SIZE", 1)
    prolog = f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE rdf:RDF [<!ENTITY city "Zürich">]>'
    graph = read_graph(write_file("g.rdf", prolog + XML.format("&city;"), encoding))
    assert graph.labels == [Label("http://x/g#a", "Zürich", "de")]
    assert get_named_triples(graph) == [
        ("_:blank1", "x:r", "http://x/g#b"),
        ("http://x/g#a", "x:r", "_:blank1"),
    ]


def test_undeclared_xml_encoding_requires_option(write_file):
    path = write_file("g.rdf", XML.format("Zürich"), "cp1252")
    with pytest.raises(InputError, match='encoding="cp1252"'):
        read_graph(path)
    assert read_graph(path, encoding="cp1252").labels[0].text == "Zürich"


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE rdf:RDF [<!ENTITY name SYSTEM "{text}">]>',
        '<!DOCTYPE rdf:RDF SYSTEM "{dtd}">',
        '<!DOCTYPE rdf:RDF [<!ENTITY % other SYSTEM "{dtd}"> %other;]>',
    ],
)
def test_xml_reads_no_other_file(write_file, doctype):
    paths = {"text": write_file("name.txt", "Ay"), "dtd": write_file("name.dtd", '<!ENTITY name "Ay">')}
    with pytest.raises(InputError, match="external entities are not read"):
        read_graph(write_file("g.rdf", doctype.format(**paths) + XML.format("&name;")))


def test_xml_entity_expansion_is_bounded(write_file):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(7))
    doctype = f'<!DOCTYPE rdf:RDF [<!ENTITY e0 "text">{entities}]>'
    assert read_graph(write_file("unused.rdf", doctype + XML.format("&e0;"))).labels[0].text == "text"
    with pytest.raises(InputError, match="expansion is limited"):
        read_graph(write_file("g.rdf", doctype + XML.format("&e7;")))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.nt", TURTLE, r"g.nt:2: this is not valid N-Triples .* \.ttl for Turtle"),
        ("g.ttl", PREFIXES + ":a :r oops .", "g.ttl:7: this is not valid Turtle"),
        ("g.n3", PREFIXES + ":a :r oops .", "g.n3:7: this is not valid N3"),
        ("g.rdf", XML.removesuffix("</rdf:RDF>"), "g.rdf:5: the XML cannot be read"),
        ("g.rdf", "", "the XML cannot be read"),
        ("g.xml", '<gexf xmlns="x:"><graph/></gexf>', "the root element is <gexf>"),
        ("g.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "save the file as RDF/XML"),
        ("g.owl", "Prefix(:=<x:>)", "functional and Manchester syntaxes"),
        ("g.gexf", "", "export the graph as GraphML"),
        ("g.jsonld", '{"@context": "https://context.invalid/", "@id": "x:a"}', "remote context"),
        ("g.jsonld", '{"@context": {"@import": "https://context.invalid/"}, "@id": "x:a"}', "remote context"),
        ("g.jsonld", '{"@context": "context.jsonld", "@id": "x:a"}', "remote context"),
        pytest.param("g.jsonld", '{"x:r": ' * 300 + "1" + "}" * 300, "more than 256 levels", id="depth"),
        ("g.jsonld", '{"@id": "x:a"', "this is not valid JSON-LD"),
    ],
)
def test_invalid_file_is_rejected(write_file, name, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_file(name, text))


def format_restriction(constraint):
    return f"[ a owl:Restriction ; owl:onProperty :part_of ; {constraint} ]"


SOME_WHEEL = format_restriction("owl:someValuesFrom :Wheel")
EDGE, PARENT_EDGE = ("x:Spoke", "x:part_of", "x:Wheel"), ("x:Spoke", SUBCLASS_OF, "x:Rod")


@pytest.mark.parametrize(
    ("axiom", "expected_edges", "skipped_count"),
    [
        (f"rdfs:subClassOf {SOME_WHEEL}", [EDGE], 0),
        (f"a {SOME_WHEEL}", [EDGE], 0),
        (f"rdfs:subClassOf {format_restriction('owl:hasValue :Wheel')}", [EDGE], 0),
        (
            f"rdfs:subClassOf {format_restriction('owl:onClass :Wheel ; owl:qualifiedCardinality 1')}",
            [EDGE],
            0,
        ),
        (f"rdfs:subClassOf {format_restriction('owl:onClass :Wheel ; owl:qualifiedCardinality 0')}", [], 1),
        (f"rdfs:subClassOf {format_restriction('owl:allValuesFrom :Wheel')}", [], 1),
        (f"rdfs:subClassOf {format_restriction(f'owl:someValuesFrom {SOME_WHEEL}')}", [], 1),
        (f"rdfs:subClassOf [ owl:complementOf {SOME_WHEEL} ]", [], 1),
        (f"rdfs:subClassOf [ owl:unionOf (:Rod {SOME_WHEEL}) ]", [], 1),
        (f"owl:disjointWith {SOME_WHEEL}", [], 1),
        (
            f"owl:equivalentClass [ a owl:Class ; owl:intersectionOf (:Rod {SOME_WHEEL}) ]",
            [PARENT_EDGE, EDGE],
            0,
        ),
        (f"owl:intersectionOf (:Rod {SOME_WHEEL})", [PARENT_EDGE, EDGE], 0),
    ],
)
def test_existential_restrictions_become_edges(
    write_file, get_named_triples, axiom, expected_edges, skipped_count
):
    graph = read_graph(write_file("g.ttl", f"{PREFIXES} [] a :Thing . :Spoke {axiom} ."))
    assert get_named_triples(graph) == [("_:blank1", RDF_TYPE, "x:Thing"), *expected_edges]
    assert graph.skipped.get("OWL class expressions", 0) == skipped_count


def test_axiom_nodes_are_not_entities(write_file, get_named_triples):
    axioms = """[] a owl:AllDifferent ; owl:distinctMembers (:a :b) . :p owl:propertyChainAxiom (:q :r) .
        [] a owl:Axiom ; owl:annotatedSource :Spoke ; owl:annotatedTarget :Rod ."""
    path = write_file("g.ttl", f"{PREFIXES} :Spoke rdfs:subClassOf {SOME_WHEEL} . {axioms}")
    assert get_named_triples(read_graph(path)) == [EDGE]

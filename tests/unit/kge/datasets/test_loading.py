import unicodedata

import numpy as np
import pandas
import polars as pl
import pytest

from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.graph import Label
from kge.utils.files import DECOMPRESSORS

TRIPLES = [("Zürich", "in", "Schweiz"), ("Bern", "in", "Schweiz"), ("Bern", "near", "Zürich")]
TSV = "".join("\t".join(triple) + "\n" for triple in TRIPLES)
PREFIXES = """
@prefix : <x:> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""


def get_named_triples(graph, split="train"):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in getattr(graph, split)]


def assert_is_expected_graph(graph):
    assert graph.entities == ["Bern", "Schweiz", "Zürich"]
    assert graph.relations == ["in", "near"]
    assert graph.train.tolist() == [[0, 0, 1], [0, 1, 2], [2, 0, 1]]
    assert graph.train.dtype == graph.valid.dtype == np.int32
    assert graph.valid.shape == graph.test.shape == (0, 3)


@pytest.mark.parametrize(("name", "separator"), [("g.tsv", "\t"), ("g.csv", ",")])
def test_names_are_not_parsed_as_numbers_or_nulls(write_file, name, separator):
    triples = [("007", "1", "7"), ("nan", "r", "NA"), ("null", "r", "a")]
    assert get_named_triples(read_graph(write_file(name, "\n".join(map(separator.join, triples))))) == triples


def test_quotes_are_literal_in_tsv_and_parsed_in_csv(write_file):
    expected = [('"Big" Al', "r", "b, c"), ('"c', "r", "d")]
    assert get_named_triples(read_graph(write_file("g.tsv", '"Big" Al\tr\tb, c\n"c\tr\td\n'))) == expected
    assert (
        get_named_triples(read_graph(write_file("g.csv", '"""Big"" Al",r, "b, c" \n"""c",r,d\n'))) == expected
    )


FILE_VARIANTS = {
    "clean": TSV,
    "bom": "\ufeff" + TSV,
    "crlf": TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "blank lines": "\n" + TSV.replace("\n", "\n \n\t\t\n"),
    "spaces": TSV.replace("\t", " \t\u00a0"),
    "empty last column": TSV.replace("\n", "\t\n"),
    "no final newline": TSV.rstrip(),
    "decomposed": TSV.replace("ü", unicodedata.normalize("NFD", "ü"), 1),
    "other order": "".join(reversed(TSV.splitlines(keepends=True))),
    "header": "head\trelation\ttail\n" + TSV,
    "other header": "\ufeffSubject\tPREDICATE\tobject\n" + TSV,
    "header in other order": "tail\thead\trelation\n" + "".join(f"{t}\t{h}\t{r}\n" for h, r, t in TRIPLES),
    "concatenated files": "".join(f"\ufeffhead\trelation\ttail\n{line}\n" for line in TSV.splitlines()),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize(("name", "separator"), [("g.txt", "\t"), ("g.csv", ","), ("g.csv", ";")])
def test_file_variants_yield_same_graph(write_file, variant, name, separator):
    assert_is_expected_graph(read_graph(write_file(name, FILE_VARIANTS[variant].replace("\t", separator))))


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".parquet", ".nt", ".ttl"])
def test_every_format_yields_same_ids(tmp_path, suffix, compression):
    rdf = "".join(f"<{h}> <{r}> <{t}> .\r\n" for h, r, t in TRIPLES)
    rdf = "\ufeff" + unicodedata.normalize("NFD", rdf)
    texts = {".tsv": TSV, ".csv": TSV.replace("\t", ","), ".nt": rdf, ".ttl": rdf}
    path = tmp_path / f"g{suffix}{compression}"
    with DECOMPRESSORS.get(path.suffix, open)(path, "wb") as file:
        if suffix in texts:
            file.write(texts[suffix].encode())
        else:
            pl.DataFrame(TRIPLES, orient="row").write_parquet(tmp_path / "plain")
            file.write((tmp_path / "plain").read_bytes())
    assert_is_expected_graph(read_graph(str(path)))


@pytest.mark.parametrize("first", [("head", "part of", "body"), ("head", "head", "tail")])
def test_first_row_is_triple_unless_valid_header(write_file, first):
    assert first in get_named_triples(read_graph(write_file("g.tsv", "\t".join(first) + "\n" + TSV)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.tsv", TSV + "a\tb\n", "g.tsv:4: expected 3 columns .* found 2; .*tab-separated"),
        ("g.csv", "a,b,c\na,b,c,d\n", "g.csv:2: expected 3 columns .* found 4; .* quote a cell"),
        ("g.tsv", "My graph\n" + TSV, "g.tsv:1: .* start a title or comment with"),
        ("g.tsv", "", "g.tsv: the file contains no triples"),
        ("g.tsv", "head\trelation\ttail\n", "g.tsv: the file contains no triples"),
        ("g.ttl", PREFIXES + ":a :size 3 .", "g.ttl: there are no triples that link two entities"),
    ],
)
def test_invalid_file_error_has_location_and_hint(write_file, name, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_file(name, text))


def test_rdf_rejects_invalid_utf8(tmp_path):
    (tmp_path / "g.nt").write_bytes("<x:a> <x:r> <x:b> .\n<x:ü> <x:r> <x:b> .\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"g\.nt:2: this is not UTF-8"):
        read_graph(tmp_path / "g.nt")


def test_rdf_rejects_oversized_literal(write_file):
    with pytest.raises(InputError, match=r"g\.nt: .* limit of 16 MB"):
        read_graph(write_file("g.nt", f'<x:a> <x:r> "{"a" * 17_000_000}" .'))


def test_missing_path_error_lists_benchmarks(tmp_path):
    with pytest.raises(InputError, match=r"absent: no such file, directory or benchmark .*WN18RR"):
        read_graph(tmp_path / "absent")


def test_rdf_separates_labels_links_and_literals(write_file):
    links = write_file("links.ttl", PREFIXES + ':a :r :b ; :size 3 ; :motto "hi"@en .')
    labels = write_file(
        "labels.ttl",
        PREFIXES + ':a rdfs:label " Ay "@EN-GB ; skos:prefLabel "Ay"@en ; skos:altLabel "A", "" .',
    )
    graph = read_graph(links, labels, write_file("same.ttl", PREFIXES + ":a owl:sameAs :z ."))
    assert get_named_triples(graph) == [("x:a", "x:r", "x:b")]
    assert graph.entities == ["x:a", "x:b"]
    assert graph.labels == [Label("x:a", "Ay", "en"), Label("x:a", "A", "", False)]
    assert graph.same_as == [("x:a", "x:z")]
    assert graph.skipped == {"literals": 2, "empty names": 1}


def test_rdf_blank_nodes_are_deterministic_and_file_scoped(write_file):
    text = PREFIXES + '_:b :r [ rdfs:label "inner" ] . _:b :r :a .'
    one, two = write_file("one/g.ttl", text), write_file("two/g.ttl", text)
    graph = read_graph(one, two)
    assert (len(graph.entities), len(graph.train)) == (5, 4)
    assert get_named_triples(graph) == get_named_triples(read_graph(one, two))
    for merged in (graph, read_graph(read_graph(one), read_graph(two))):
        inner = {tail for _, _, tail in get_named_triples(merged)} - {"x:a"}
        assert {label.id for label in merged.labels} == inner
        assert len(inner) == 2


def test_directory_with_mixed_formats_and_labels(write_file, tmp_path):
    write_file("train.tsv.gz", TSV)
    write_file("dev.csv", "Basel,in,Schweiz\n")
    write_file("Test.txt", "Zürich\tnear\tBern\n")
    write_file("labels.tsv", "id\tname\nBern\tBerne\nBasel\tBâle\nBern\tBärn\nBern\tBerne\n")
    graph = read_graph(tmp_path)
    assert get_named_triples(graph) == sorted(TRIPLES)
    assert get_named_triples(graph, "valid") == [("Basel", "in", "Schweiz")]
    assert get_named_triples(graph, "test") == [("Zürich", "near", "Bern")]
    assert graph.labels == [Label("Bern", "Berne"), Label("Basel", "Bâle"), Label("Bern", "Bärn", "", False)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"test.txt": TSV}, "the directory has no training file"),
        ({"train.txt": "\n", "test.txt": TSV}, "train.txt: the training file contains no triples"),
        ({"train.txt": TSV, "valid.txt": TSV, "dev.txt": TSV}, "dev.txt and valid.txt are alternatives"),
        ({"train.txt": TSV, "labels.tsv": "Berne\tBern\n"}, "labels.tsv: no id in this file is in the graph"),
    ],
)
def test_invalid_directory_is_rejected(write_file, tmp_path, files, message):
    for name, text in files.items():
        write_file(name, text)
    with pytest.raises(InputError, match=message):
        read_graph(tmp_path)


@pytest.fixture
def openke_train_path(write_file):
    write_file("entity2id.txt", "3\nZürich\t0\nSchweiz\t1\nBern 2\n")
    write_file("relation2id.txt", "2\r\nnear\t0\r\nin\t1\r\n")
    return write_file("train2id.txt", "3\n0 1 1\n2\t1\t1\n2 0 0\n")


def test_openke_ids_resolve_to_names(openke_train_path, write_file):
    write_file("valid2id.txt", "0\n")
    assert_is_expected_graph(read_graph(openke_train_path))
    assert_is_expected_graph(read_graph(openke_train_path.parent))
    test = write_file("test2id.txt", "1\n0 2 0\n")
    assert (
        get_named_triples(read_graph(openke_train_path), "test")
        == get_named_triples(read_graph(test))
        == [("Zürich", "near", "Bern")]
    )


def test_openke_without_name_files_uses_ids(write_file):
    assert get_named_triples(read_graph(write_file("train2id.txt", "1\n5 6 0\n"))) == [("5", "0", "6")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train2id.txt", "2\n0 1 1\n", "train2id.txt:1: the declared count is 2 but 1 rows follow"),
        ("train2id.txt", "1\n0 9 1\n", "train2id.txt:2: tail 9 is not in entity2id.txt"),
        ("train2id.txt", "1\n0 1\n", "train2id.txt:2: expected three IDs"),
        ("entity2id.txt", "2\na 0\nb 0\n", "entity2id.txt:3: duplicate ID"),
        ("entity2id.txt", "", "train2id.txt:2: head 0 is not in entity2id.txt"),
    ],
)
def test_openke_rejects_invalid_file(openke_train_path, write_file, name, text, message):
    write_file(name, text)
    with pytest.raises(InputError, match=message):
        read_graph(openke_train_path)


def test_in_memory_sources_are_read_and_merged(write_file):
    frame = pl.DataFrame(TRIPLES, ["subject", "predicate", "object"], orient="row")
    assert_is_expected_graph(read_graph(TRIPLES))
    assert_is_expected_graph(read_graph(frame.select("object", "subject", "predicate")))
    assert_is_expected_graph(
        read_graph(read_graph(TRIPLES[:1]), frame[1], write_file("g.tsv", "\t".join(TRIPLES[2])))
    )
    assert get_named_triples(read_graph([(1, "r", np.int64(2))])) == [("1", "r", "2")]


def test_pandas_frame_is_read():
    assert_is_expected_graph(read_graph(pandas.DataFrame(TRIPLES)))
    frame = pandas.DataFrame(TRIPLES, columns=["head", "relation", "tail"])
    assert_is_expected_graph(read_graph(frame[["tail", "relation", "head"]]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "expected a path, a data frame or a list of tuples"),
        ([], "there are no triples"),
        ([("a", "r", "b"), ("a", "r")], "triples:2: expected 3 columns"),
        ([("a", "r", float("nan"))], "triples:1: expected"),
        (("ann", "has", "cat"), "triples:1: expected"),
        (pl.DataFrame({"a": ["x"], "b": ["y"], "relation": ["r"]}), "the columns are a, b, relation"),
        (pl.DataFrame({"a": ["x"], "b": ["r"], "c": [1.0]}), "column 'c' holds Float64"),
        (pl.DataFrame({"a": ["x"], "b": ["r"], "c": [None]}), "triples:1: the tail is empty"),
    ],
)
def test_invalid_in_memory_source_is_rejected(source, message):
    with pytest.raises(InputError, match=message):
        read_graph(source)

import zipfile

import pandas
import polars as pl
import pytest

from kge.datasets import archives
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.graph import Label
from kge.utils.table_file import TableFile

TRAIN, VALID = "a\tr\tb\n", "b\tr\ta\n"


@pytest.fixture(params=["directory", "archive"])
def write_dataset(request, tmp_path, write_file):
    """Return a function that writes files to a directory, or to a ZIP archive as macOS creates it."""

    def write_dataset(files, encoding="utf-8"):
        paths = [write_file(f"data/{name}", text, encoding) for name, text in files.items()]
        if request.param == "directory":
            return tmp_path / "data"
        with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
            for path in paths:
                archive.write(path, f"data/{path.name}")
                archive.writestr(f"__MACOSX/data/._{path.name}", "metadata")
            archive.writestr("README.txt", "text")
        return tmp_path / "data.zip"

    return write_dataset


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": TRAIN, "val.txt": VALID},
        {"train.txt": TRAIN, "train.jsonl": "[]", "valid.txt": VALID, "val.txt": TRAIN},
        {"train.jsonl.zst": '["a", "r", "b"]', "dev.nq": "<b> <r> <a> <g> ."},
        {
            "train2id.txt": "1\n0 1 0",
            "valid2id.txt": "1\n1 0 0",
            "entity2id.txt": "2\na 0\nb 1",
            "relation2id.txt": "1\nr 0",
        },
    ],
)
def test_splits_are_found(write_dataset, get_named_triples, files):
    graph = read_graph(write_dataset(files))
    assert get_named_triples(graph) == [("a", "r", "b")]
    assert get_named_triples(graph, "valid") == [("b", "r", "a")]
    assert graph.presplit


def test_table_options_apply_to_every_split(write_dataset, get_named_triples):
    files = {"train.csv": "von,nach,art\nä,b,r", "test.csv": "von,nach,art\nb,ä,r", "labels.csv": "ä,Ä"}
    path = write_dataset(files, "cp1252")
    options = {"columns": [1, 3, 2], "header": True, "encoding": "cp1252"}
    for graph in (read_graph(path, **options), read_graph(TableFile(path, **options))):
        assert get_named_triples(graph) == [("ä", "r", "b")]
        assert get_named_triples(graph, "test") == [("b", "r", "ä")]
        assert graph.labels == [Label("ä", "Ä")]


@pytest.mark.parametrize("frame_class", [pl.DataFrame, pl.LazyFrame, pandas.DataFrame])
def test_columns_apply_to_data_frame(get_named_triples, frame_class):
    frame = frame_class({"von": ["a"], "nach": ["b"], "art": ["r"]})
    assert get_named_triples(read_graph(frame, columns=["von", "art", 2])) == [("a", "r", "b")]
    with pytest.raises(InputError, match="von, nach, art"):
        read_graph(frame, columns=["von", "typo"])


def test_edges_and_nodes_files_are_one_unsplit_graph(write_dataset, get_named_triples):
    files = {
        "edges-5k.sif.gz": "source\tmetaedge\ttarget\n" + TRAIN,
        "metaedges.tsv": "metaedge\tedges\nr\t1",
        "nodes.tsv": "id\tname\tkind\na\tAy\tGene",
    }
    graph = read_graph(write_dataset(files))
    assert get_named_triples(graph) == [("a", "r", "b")]
    assert (graph.labels, graph.types, graph.presplit) == ([Label("a", "Ay")], {"Gene": ["a"]}, False)


def test_unusable_nodes_file_is_ignored_with_warning(write_dataset, caplog):
    assert read_graph(write_dataset({"train.txt": TRAIN, "nodes.txt": "0\ta\n1\tb"})).labels == []
    assert "Ignoring the nodes file" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges_a.tsv": TRAIN, "edges_b.tsv": VALID}, r"several edges files \(edges_a.tsv, edges_b.tsv\)"),
        ({"edges.tsv": TRAIN, "test.tsv": VALID}, "no training file"),
        ({"a.tsv": TRAIN, "b.tsv": VALID}, "no training file"),
        ({"train.txt": TRAIN, "test.txt": VALID + "a\t\tb"}, r"data(\.zip)?/test\.txt:2: "),
    ],
)
def test_invalid_dataset_is_rejected(write_dataset, files, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_dataset(files))


def write_archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("documentation", [{}, {"LICENSE": "text"}])
def test_archive_of_one_graph_file_is_unsplit(tmp_path, documentation):
    graph = read_graph(write_archive(tmp_path / "g.zip", {"g.ttl": "<a> <r> <b> ."} | documentation))
    assert (graph.entities, graph.presplit) == (["a", "b"], False)


def test_archive_member_paths_are_not_followed(tmp_path):
    members = {f"{tmp_path}/train.txt": TRAIN, f"{tmp_path}/test.txt": VALID}
    assert len(read_graph(write_archive(tmp_path / "g.zip", members)).test) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["g.zip"]


def test_archive_with_several_graphs_is_rejected(tmp_path):
    with pytest.raises(InputError, match="several directories, such as a and b"):
        read_graph(write_archive(tmp_path / "g.zip", {"a/train.txt": TRAIN, "b/train.txt": TRAIN}))


def test_archive_expansion_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_MIN_SIZE_LIMIT", 0)
    with pytest.raises(InputError, match="over 200 times its size"):
        read_graph(write_archive(tmp_path / "g.zip", {"train.txt": "\n" * 1_000_000, "test.txt": VALID}))


def test_corrupt_archive_is_rejected(tmp_path):
    path = write_archive(tmp_path / "g.zip", {"train.txt": TRAIN, "test.txt": VALID})
    path.write_bytes(path.read_bytes().replace(b"train.txt", b"train.tsv", 1))
    with pytest.raises(InputError, match=r"g\.zip: the archive cannot be extracted"):
        read_graph(path)


def test_encrypted_archive_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "graph.zip", "w") as archive:
        archive.writestr("train.tsv", "a\tr\tb\n")
        archive.getinfo("train.tsv").flag_bits |= 1  # the encryption flag
    with pytest.raises(InputError, match=r"graph\.zip: the archive is encrypted"):
        read_graph(path)

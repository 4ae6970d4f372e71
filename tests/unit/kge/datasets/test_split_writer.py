import json
from dataclasses import replace

import numpy as np
import pytest

import kge
from kge import InputError, Label


def test_default_split_equals_automatic_split(teams_file, tmp_path, kge_command):
    expected = kge.with_splits(kge.read_graph(teams_file))
    counts = json.loads(kge_command("split", teams_file, "--out", tmp_path, "--json").out)
    assert counts == {split: len(getattr(expected, split)) for split in ("train", "valid", "test")}
    assert kge.read_graph(tmp_path).compute_digest() == expected.compute_digest()
    assert (tmp_path / "test.tsv").read_text().startswith("head\trelation\ttail\n")


@pytest.mark.parametrize(
    "name",
    ["a\tb", "a\nb", "a\rb", '"a"', "#a", "a,b;c", "a\u2028b", "a\x85b", "007", "nan", "a\\tb", "head"],
)
def test_names_and_annotations_survive(teams, tmp_path, name):
    graph = kge.read_graph([*teams, (name, name, "team0"), ("team0", name, name)])
    labels = [Label(name, "Zoë", "de", preferred=False), Label("team0", name)]
    graph = replace(graph, labels=labels, same_as=[(name, "other")], types={name: ["team0"]})
    kge.write_splits(graph, tmp_path)
    assert kge.read_graph(tmp_path).compute_digest() == kge.with_splits(graph).compute_digest()


def test_relations_and_fractions_select_triples(teams_file, tmp_path, kge_command):
    flags = "--relation", "lives in", "member of", "--valid-fraction", 0, "--test-fraction", 0.25
    kge_command("split", teams_file, *flags, "--out", tmp_path)
    graph = kge.read_graph(tmp_path)
    assert (len(graph.valid), len(graph.test)) == (0, 36)
    assert {graph.relations[index] for index in graph.test[:, 1]} == {"lives in", "member of"}


def test_inverse_of_selected_relation_is_held_out_too(teams, tmp_path):
    inverses = [(tail, "has member", head) for head, relation, tail in teams if relation == "member of"]
    assert kge.write_splits(teams + inverses, tmp_path, "member of", 0.1, 0.1)["test"] == 2 * 7
    assert kge.stats(kge.read_graph(tmp_path))["leaked_duplicates"] == 0


def test_existing_splits_are_merged_and_seed_changes_result(teams, tmp_path):
    graph = kge.read_graph(teams)
    kge.write_splits(replace(graph, train=graph.train[5:], test=graph.train[:10]), tmp_path, seed=1)
    assert kge.read_graph(tmp_path).compute_digest() == kge.with_splits(graph, 1).compute_digest()
    assert not np.array_equal(kge.read_graph(tmp_path).test, kge.with_splits(graph).test)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"relation": "live in"}, "nearest: 'lives in'"),
        ({"test_fraction": 10}, "`test_fraction` must"),
        ({"test_fraction": float("nan")}, "`test_fraction` must"),
        ({"test_fraction": 0.5, "valid_fraction": 0.5}, "add up"),
        ({"test_fraction": 0, "valid_fraction": 0}, "add up"),
        ({"test_fraction": 1e-9}, "raise `test_fraction`"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_invalid_argument_is_refused(teams, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        kge.write_splits(teams, tmp_path / "out", **arguments)
    assert not list(tmp_path.iterdir())


def test_sparse_graph_warns_or_is_refused(teams, tmp_path, caplog):
    star = [("hub", "r", leaf) for leaf in range(500)]
    with pytest.raises(InputError, match="none of the 500 triples"):
        kge.write_splits(star, tmp_path)
    kge.write_splits(star + teams[:42], tmp_path, test_fraction=0.3)
    assert "instead of 163" in caplog.text


def test_edited_output_is_not_overwritten(teams, tmp_path):
    kge.write_splits(teams, tmp_path)
    kge.write_splits(teams, tmp_path, seed=1)
    (tmp_path / "test.tsv").write_text("a\tr\tb\n")
    with pytest.raises(InputError, match=r"test\.tsv"):
        kge.write_splits(teams, tmp_path)
    assert (tmp_path / "test.tsv").read_text() == "a\tr\tb\n"

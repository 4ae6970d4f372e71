from dataclasses import replace

import numpy as np
import pytest

from kge.datasets.loading import read_graph
from kge.triples import splitting
from kge.triples.splitting import with_splits
from kge.triples.statistics import stats


@pytest.fixture(scope="module")
def graph():
    """Sparse, so that many entities and relations have only one triple."""
    return read_graph(np.random.default_rng(0).integers(0, [1500, 600, 1500], (2000, 3)))


def sort_rows(triples):
    return sorted(map(tuple, triples.tolist()))


@pytest.mark.parametrize("seed", range(5))
def test_split_keeps_every_entity_and_relation_in_train(graph, seed):
    result = with_splits(graph, seed)
    assert len(result.valid) == len(result.test) == 100
    assert sort_rows(result.triples) == sort_rows(graph.train)
    assert len(np.unique(result.train[:, ::2])) == len(graph.entities)
    assert len(np.unique(result.train[:, 1])) == len(graph.relations)


def test_split_is_determined_by_seed(graph):
    assert sort_rows(with_splits(graph, 1).test) == sort_rows(with_splits(graph, 1).test)
    assert sort_rows(with_splits(graph, 1).test) != sort_rows(with_splits(graph, 2).test)


def test_split_size_is_capped(graph, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_HELD_OUT_COUNT", 30)
    result = with_splits(graph, 0)
    assert len(result.valid) == len(result.test) == 30


@pytest.mark.parametrize("triples", [[("a", "r", "b")], [("hub", "r", leaf) for leaf in range(500)]])
def test_small_or_sparse_graph_is_not_split(triples, caplog):
    graph = read_graph(triples)
    assert with_splits(graph, 0) is graph
    assert "too small or sparse" in caplog.text


def test_valid_is_added_when_only_test_exists(graph):
    presplit_graph = replace(graph, train=graph.train[10:], test=graph.train[:10])
    result = with_splits(presplit_graph, 0)
    assert sort_rows(result.test) == sort_rows(presplit_graph.test)
    assert len(result.valid) == 99
    assert sort_rows(result.triples) == sort_rows(graph.train)


def test_test_split_is_not_added_when_valid_exists(graph, caplog):
    presplit_graph = replace(graph, train=graph.train[10:], valid=graph.train[:10])
    assert with_splits(presplit_graph, 0) is presplit_graph
    assert "no test triples" in caplog.text


def test_train_only_directory_is_not_split_but_its_file_is(graph, tmp_path, caplog):
    np.savetxt(tmp_path / "train.txt", graph.train, "%d", "\t")
    (tmp_path / "valid.txt").touch()
    assert len(with_splits(read_graph(tmp_path), 0).train) == 2000
    assert "no valid or test triples" in caplog.text
    assert len(with_splits(read_graph(tmp_path / "train.txt"), 0).train) == 1800


def test_leaked_triples_are_kept_and_logged(graph, caplog):
    presplit_graph = replace(graph, valid=graph.train[:2], test=graph.train[2:5])
    assert with_splits(presplit_graph, 0) is presplit_graph
    assert "5 valid or test triples are also in train" in caplog.text


def create_duplicated_graph(relation_lists, fraction=1.0):
    """List each random edge under a relation of each list, reversed after "~"; `fraction` get the copies."""
    rng, triples = np.random.default_rng(0), []
    for head, tail in {tuple(sorted(rng.choice(200, 2, replace=False))) for _ in range(1500)}:
        for relations in relation_lists[: None if rng.random() < fraction else 1]:
            name = str(rng.choice(relations))
            triples.append((tail, name[1:], head) if name.startswith("~") else (head, name, tail))
    return read_graph(triples)


def get_entity_pairs(triples):
    return set(map(frozenset, triples[:, ::2].tolist()))


@pytest.mark.parametrize(
    ("relation_lists", "fraction"),
    [
        ([["r"], ["~r"]], 1),
        ([["r"], ["~r"]], 0.03),
        ([["r"], ["~s"]], 1),
        ([["r"], ["~s"]], 0.2),
        ([["r"], ["s"]], 1),
        ([["r"], ["~r"], ["s"], ["~t"]], 1),
        ([["a", "b", "c"], ["~x", "~y", "~z"]], 1),
    ],
)
def test_duplicates_stay_in_one_split(relation_lists, fraction):
    graph = create_duplicated_graph(relation_lists, fraction)
    result = with_splits(graph)
    pairs = [get_entity_pairs(triples) for triples in (result.train, result.valid, result.test)]
    assert sum(map(len, pairs)) == len(get_entity_pairs(graph.train))
    assert sort_rows(result.triples) == sort_rows(graph.train)
    assert 0.045 < len(result.test) / len(graph.train) <= 0.05
    assert len(np.unique(result.train[:, ::2])) == len(graph.entities)
    assert stats(result)["leaked_duplicates"] == 0


def test_duplicates_are_not_overrepresented_in_held_out_triples():
    graph = create_duplicated_graph([["r"], ["~r"]], 1 / 3)  # half of the triples have a duplicate
    tests = [with_splits(graph, seed).test for seed in range(20)]
    assert np.mean([len(get_entity_pairs(test)) / len(test) for test in tests]) == pytest.approx(
        0.75, abs=0.03
    )


def test_chance_overlap_of_dense_relations_is_not_leakage():
    heads, relations, tails = np.nonzero(np.random.default_rng(0).random((20, 4, 20)) < 0.4)
    graph = read_graph(np.stack([heads, relations, tails + 20], 1))
    assert stats(replace(graph, train=graph.train[30:], test=graph.train[:30]))["leaked_duplicates"] == 0


def test_pair_with_many_parallel_relations_is_one_group():
    graph = read_graph([(head, relation, head + 1) for head in range(60) for relation in range(150)])
    result = with_splits(graph)
    assert len(result.test) and get_entity_pairs(result.test).isdisjoint(get_entity_pairs(result.train))


def test_graph_without_duplicates_keeps_split_of_earlier_release(graph):
    assert (
        with_splits(graph).compute_digest() == with_splits(graph, is_stored=lambda _: True).compute_digest()
    )


def test_leaked_duplicates_are_kept_and_logged(graph, caplog):
    presplit_graph = replace(graph, valid=graph.train[:3, ::-1])
    assert with_splits(presplit_graph) is presplit_graph
    assert "3 of 3 valid and test triples are in train reversed" in caplog.text

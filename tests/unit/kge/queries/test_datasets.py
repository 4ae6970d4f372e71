"""Sampling query sets, and reading the native and BetaE layouts."""

import json
import os
import pickle
import shutil
from collections import defaultdict

import numpy as np
import pytest

import kge
from kge.queries.betae import read_query_set, to_nested_tuple
from kge.queries.tree import STRUCTURES, TRAINING_STRUCTURES, WITH_NEGATION, Operator
from kge.utils.storage import read_arrays, write_arrays


@pytest.fixture(scope="module")
def random_graph():
    rng = np.random.default_rng(0)
    triples = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rng.integers((60, 4, 60), size=(500, 3))]
    return kge.with_splits(kge.read_graph(triples))


@pytest.fixture(scope="module")
def native_directory(random_graph, tmp_path_factory):
    out = tmp_path_factory.mktemp("queries")
    kge.sample_queries(random_graph, out, train=100, held_out=20)
    return out


def has_inverse_pair(queries):
    """Whether some relation directly follows its inverse."""
    source = queries.operands[0] if queries.op == Operator.PROJECT else None
    is_inverse = source and source.op == Operator.PROJECT and (source.root_ids == queries.root_ids ^ 1).any()
    return bool(is_inverse) or any(map(has_inverse_pair, queries.operands))


def test_sampled_queries_follow_protocol(native_directory, random_graph):
    queries = read_query_set(native_directory)
    assert queries.graph.compute_digest() == random_graph.compute_digest()
    assert list(queries.get_queries("train")) == list(TRAINING_STRUCTURES)
    assert list(queries.get_queries("test")) == list(STRUCTURES)
    for name, batch in queries.get_queries("train").items():
        assert name == "1p" or len(batch) == (10 if name in WITH_NEGATION else 100)
        assert queries.get_executor("train").compute_answers(batch).any(1).all()
    for split in ("valid", "test"):
        observed, complete = queries.get_executors(split)
        for name, batch in queries.get_queries(split).items():
            easy, hard = queries.get_answers(split, batch)
            assert hard.any(1).all() and not (easy & hard).any() and not has_inverse_pair(batch)
            assert len(np.unique(batch.ids, axis=0)) == len(batch) and (
                name in ("1p", "3in") or len(batch) == 20
            )
            assert (observed.compute_answers(batch) & ~complete.compute_answers(batch)).any(1).all() == (
                name in WITH_NEGATION
            )
        assert queries.get_answers(split, queries.get_queries(split)["1p"])[1].sum() == 2 * len(
            getattr(random_graph, split)
        )
    first, second = queries.get_queries("train")["2i"].operands
    assert (first.ids != second.ids).any(1).all()


def test_seed_determines_queries(native_directory, random_graph, tmp_path):
    for seed in (0, 1):
        kge.sample_queries(random_graph, out := tmp_path / str(seed), seed, train=100, held_out=20)
        same = (out / "queries.safetensors").read_bytes() == (
            native_directory / "queries.safetensors"
        ).read_bytes()
        assert same == (seed == 0)


def test_sampling_warns_when_structure_has_too_few_queries(kge_command, tmp_path):
    (tmp_path / "star.tsv").write_text("".join(f"hub\tr\tleaf{n}\n" for n in range(5)))
    result = kge_command(
        "sample-queries", tmp_path / "star.tsv", "--train", 100, "--out", tmp_path / "q", "--json"
    )
    assert "only 0 of 100 3p queries" in result.err and json.loads(result.out)["train"]["1p"] == 6


def test_entities_absent_from_training_are_dropped(tmp_path):
    for split, text in (("train", "a\tr\tb\nb\tr\tc\n"), ("valid", "a\tr\tc\na\tr\tnew\n")):
        (tmp_path / f"{split}.txt").write_text(text)
    kge.sample_queries(tmp_path, tmp_path / "q", held_out=1)
    graph = kge.read_graph(tmp_path / "q")
    assert graph.entities == ["a", "b", "c"] and graph.valid.tolist() == [[0, 0, 2]]


def test_to_nested_tuple_matches_betae_notation():
    def format_structure(name):
        return to_nested_tuple(STRUCTURES[name], iter(STRUCTURES[name].slots), "u", "n")

    assert format_structure("3p") == ("e", ("r", "r", "r"))
    assert format_structure("pni") == (("e", ("r", "r", "n")), ("e", ("r",)))
    assert format_structure("up") == ((("e", ("r",)), ("e", ("r",)), ("u",)), ("r",))


@pytest.fixture
def betae(native_directory, tmp_path):
    """The same query set in BetaE's layout, with the entity ids reversed."""
    queries = read_query_set(native_directory)
    graph, max_id = queries.graph, len(queries.graph.entities) - 1
    files = {"id2ent": dict(enumerate(reversed(graph.entities)))}
    files["id2rel"] = dict(enumerate(sign + name for name in graph.relations for sign in "+-"))
    for split in ("train", "valid", "test"):
        rows = (
            f"{max_id - h}\t{2 * r}\t{max_id - t}\n{max_id - t}\t{2 * r + 1}\t{max_id - h}\n"
            for h, r, t in getattr(graph, split)
        )
        (tmp_path / f"{split}.txt").write_text("".join(rows))
    files |= {f"test-{kind}": defaultdict(set) for kind in ("queries", "easy-answers", "hard-answers")}
    for batch in queries.get_queries("test").values():
        remapped = batch.remap_ids(max_id - np.arange(max_id + 1), np.arange(len(graph.relations)))
        for ids, easy, hard in zip(remapped.ids.tolist(), *queries.get_answers("test", batch), strict=True):
            query = to_nested_tuple(batch.structure, iter(ids), -1, -2)
            files["test-queries"][
                to_nested_tuple(batch.structure, iter(batch.structure.slots), "u", "n")
            ].add(query)
            files["test-easy-answers"][query] = set((max_id - np.flatnonzero(easy)).tolist())
            files["test-hard-answers"][query] = set((max_id - np.flatnonzero(hard)).tolist())
    for name, content in files.items():
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps(content, 2))
    return tmp_path


@pytest.mark.slow
def test_betae_layout_matches_native_graph_and_metrics(betae, native_directory, random_graph, tmp_path):
    assert (
        kge.read_graph(betae).compute_digest() == random_graph.compute_digest()
        and kge.stats(kge.read_graph(betae))["skipped"] == {}
    )
    kge.fit(betae, tmp_path / "model", kge.Options(dim=4, steps=20, eval=False, rerank=False))
    actual, expected = (
        kge.evaluate_queries(kge.load(tmp_path / "model"), data) for data in (betae, native_directory)
    )
    assert actual.pop("queries") == expected.pop("queries") and actual == pytest.approx(expected)


def test_pickle_with_callable_is_rejected_without_execution(betae):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(betae / "ran"),)

    (betae / "test-queries.pkl").write_bytes(pickle.dumps({"1p": DirectoryCreator()}))
    with pytest.raises(kge.InputError, match=r"test-queries\.pkl: .*mkdir"):
        read_query_set(betae).get_queries("test")
    assert not (betae / "ran").exists()


@pytest.mark.parametrize("query", [(999, (0,)), (0, (-7,)), ("a", (0,)), (0, (0, 0))])
def test_query_with_invalid_ids_is_rejected(betae, query):
    (betae / "test-queries.pkl").write_bytes(pickle.dumps({("e", ("r",)): {query}}))
    with pytest.raises(kge.InputError, match="queries do not match the graph"):
        read_query_set(betae).get_queries("test")


def test_invalid_header_names_file_and_key(native_directory, tmp_path):
    path = shutil.copytree(native_directory, tmp_path / "copy") / "queries.safetensors"
    arrays, header = read_arrays(path, 1)
    header["request"]["seed"] = "zero"
    write_arrays(path, arrays, header)
    with pytest.raises(kge.InputError, match=r"queries\.safetensors: .*request\.seed"):
        read_query_set(path.parent)

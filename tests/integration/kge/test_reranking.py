import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import kge
from kge.pipeline import reranking
from kge.reranking.serialization import RERANKER_FILE

OPTIONS = kge.Options(dim=4, steps=60, n3=0.01, device="cpu")


@pytest.fixture(scope="module")
def families():
    """Random families, in which `grandparent` follows from two `parent` facts. Few share an ancestor."""
    generator = np.random.default_rng(0)
    parents = {child: generator.integers(child + 1, child + 60) for child in range(500)}
    triples = [(f"p{child}", "parent", f"p{parent}") for child, parent in parents.items()]
    triples += [(f"p{a}", "grandparent", f"p{parents[b]}") for a, b in parents.items() if b in parents]
    graph = kge.read_graph(triples)
    held_out = generator.permutation(
        np.flatnonzero(graph.train[:, 1] == graph.relations.index("grandparent"))
    )
    valid, test = graph.train[held_out[:50]], graph.train[held_out[50:100]]
    return replace(graph, train=np.delete(graph.train, held_out[:100], 0), valid=valid, test=test)


@pytest.fixture(scope="module")
def run(families, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reranked")
    return directory, kge.fit(families, directory, OPTIONS)


def test_default_run_learns_the_rule_that_its_embedding_misses(families, run):
    directory, metrics = run
    assert metrics["reranking"]["kept"]
    assert metrics["valid"]["cross_validated"]
    for split in ("valid", "test"):
        assert metrics[split]["mrr"] > 0.9
        assert metrics["embedding_only"][split]["mrr"] < 0.5
    assert kge.evaluate(kge.load(directory), families)["mrr"] == metrics["test"]["mrr"]
    assert {path.name for path in directory.iterdir() if path.suffix == ".safetensors"} == {
        "model.safetensors",
        RERANKER_FILE,
    }


def test_test_triples_do_not_reach_the_reranker(families, run, tmp_path):
    # These triples would add rules, change degrees, and turn some of the ranker's negatives into facts.
    other_test = np.concatenate([families.valid[:, ::-1], families.train[:40] ^ (0, 1, 0)]).astype(np.int32)
    metrics = kge.fit(replace(families, test=other_test), tmp_path, OPTIONS)
    assert metrics["test"]["mrr"] != run[1]["test"]["mrr"]
    assert (tmp_path / RERANKER_FILE).read_bytes() == (run[0] / RERANKER_FILE).read_bytes()


def test_predictions_use_held_out_facts_unless_restricted_to_train(families, run):
    head, relation, tail = families.test[0]
    triple = families.entities[head], families.relations[relation], families.entities[tail]
    assert kge.load(run[0]).predict_probabilities([triple])[0] == 1
    assert 0.5 < kge.load(run[0], facts="train").predict_probabilities([triple])[0] < 1


def test_interrupted_run_resumes_from_its_features(families, run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reranking, "fit_reranker", interrupt)
        kge.fit(families, tmp_path, OPTIONS)
    monkeypatch.setattr("kge.training.reranker_training.mine_path_rules", interrupt)
    assert kge.fit(families, tmp_path, OPTIONS)["test"] == run[1]["test"]
    assert (tmp_path / RERANKER_FILE).read_bytes() == (run[0] / RERANKER_FILE).read_bytes()


def test_bare_run_has_the_same_embedding_and_can_gain_a_reranker(families, run, tmp_path):
    bare = kge.fit(families, tmp_path, replace(OPTIONS, rerank=False))
    assert (
        bare["test"]["mrr"]
        == bare["embedding_only"]["test"]["mrr"]
        == run[1]["embedding_only"]["test"]["mrr"]
    )
    assert kge.fit(families, tmp_path, OPTIONS) == json.loads(json.dumps(bare))
    assert not (tmp_path / RERANKER_FILE).exists()
    assert kge.fit(families, tmp_path, replace(OPTIONS, rerank=True))["test"] == run[1]["test"]
    with pytest.raises(kge.InputError, match="holds a reranked run"):
        kge.fit(families, tmp_path, replace(OPTIONS, rerank=False))


def test_paper_recipe_and_sub_models_are_bare(families, tmp_path):
    kge.fit(families, tmp_path / "paper", kge.Options(recipe="paper", dim=4, steps=2, negatives=4))
    kge.fit(families, tmp_path / "mbs", kge.Options(model="transe", counts="mbs", dim=4, steps=2))
    assert list(tmp_path.rglob(RERANKER_FILE)) == [tmp_path / "mbs" / RERANKER_FILE]


def test_run_without_evaluation_is_reranked_from_an_inner_split(families, tmp_path):
    graph = kge.Graph(families.entities, families.relations, families.train)
    metrics = kge.fit(graph, tmp_path, replace(OPTIONS, eval=False))
    assert metrics["reranking"]["fitted_on"] == "inner split"
    assert not (tmp_path / reranking.INNER_SPLIT_DIRECTORY).exists()
    model = kge.load(tmp_path)
    assert len(model.graph.train) == len(families.train)
    report = kge.evaluate(model, families)
    assert report["mrr"] > 0.9 > 0.5 > report["embedding_only"]["mrr"]


def test_graph_too_small_for_a_ranker_still_predicts(tmp_path):
    metrics = kge.fit([("a", "r", "b"), ("b", "r", "c")], tmp_path, OPTIONS)
    assert not metrics["reranking"]["kept"]
    assert kge.load(tmp_path).predict("a", "r", None, k=1)[0].entity == "b"


def test_reranker_of_another_model_is_refused(run, trained, tmp_path):
    shutil.copy(trained / "model.safetensors", tmp_path)
    shutil.copy(run[0] / RERANKER_FILE, tmp_path)
    with pytest.raises(kge.InputError, match="belongs to another"):
        kge.load(tmp_path)


def test_stored_reranker_gives_its_recorded_probabilities():
    directory = Path(__file__).parents[2] / "data" / "kge-reranked"
    rows = json.loads((directory / "expected.json").read_text())
    model = kge.load(directory, "cpu", facts="train")
    actual = model.predict_probabilities([row["triple"] for row in rows])
    assert actual == pytest.approx([row["probability"] for row in rows], rel=1e-3)


def test_auxiliary_split_adds_examples(families, tmp_path, monkeypatch):
    monkeypatch.setattr("kge.training.reranker_training._MIN_AUXILIARY_FACT_COUNT", 0)
    monkeypatch.setattr("kge.training.reranker_training._MAX_AUXILIARY_SPLIT_COUNT", 1)
    metrics = kge.fit(families, tmp_path, OPTIONS)
    assert metrics["reranking"]["auxiliary_queries"] > metrics["reranking"]["queries"]
    assert metrics["test"]["mrr"] > 0.9
    assert not list(tmp_path.glob("*checkpoint*"))


def test_update_resolves_names_and_gives_a_new_relation_no_probability(trained, tmp_path):
    rows = [("Zoë", "mentors", "PERSON3.1"), ("person0.0", "mentors", "person3.2")]
    metrics = kge.fit(rows, tmp_path, kge.Options(warm_start=str(trained), eval=False))
    assert (metrics["update"]["added_entities"], metrics["update"]["added_relations"]) == (0, 1)
    model = kge.load(tmp_path)
    predictions = model.predict("person0.0", "mentors", None, k=3)
    assert {row.entity for row in predictions[:2]} == {"person3.1", "person3.2"}
    assert [row.probability for row in predictions] == [1, 1, None]
    with pytest.raises(kge.InputError, match="'mentors' has no probabilities"):
        model.predict_probabilities([("person0.0", "mentors", "person3.3")])
    with pytest.raises(kge.InputError, match="'Sam' is ambiguous"):
        kge.fit([("Sam", "lives in", "city2")], tmp_path / "other", kge.Options(warm_start=trained))


def test_unlikely_links_do_not_tie(trained):
    scores = [row.score for row in kge.load(trained).predict("team0", "lives in", None, k=1000)]
    assert len(set(scores)) > 0.95 * len(scores)

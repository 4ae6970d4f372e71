"""Warm starts that add and remove facts."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import kge
from kge import InputError, Options
from kge.pipeline import update
from kge.training.trainer import Trainer

ADDED = [("Ada", "works with", "person3.0"), ("person3.1", "works with", "Ada"), ("Ada", "lives in", "city1")]
BARE_OPTIONS = Options(dim=8, steps=5, n3=0.003, rate=0.07, batch_size=32, eval=False, rerank=False)


def name_triples(graph, triples):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples]


def load_bare_model(directory):
    model = kge.load(directory)
    return type(model)(model.model, model.graph, model.loss)


@pytest.fixture(scope="module")
def updated(trained, tmp_path_factory):
    directory = tmp_path_factory.mktemp("updated")
    return directory, kge.fit(ADDED, directory, Options(warm_start=trained))


@pytest.fixture(scope="module")
def bare(teams, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bare")
    kge.fit(teams, directory, BARE_OPTIONS)
    return directory


def test_small_update_keeps_other_vectors_and_predictions(trained, updated):
    old, new = kge.load(trained), kge.load(updated[0])
    np.testing.assert_array_equal(new.vectors(old.graph.entities), old.vectors())
    patterns = [(f"person{team}.2", "works with", None) for team in range(12) if team != 3]
    overlaps = [
        len({row.entity for row in before} & {row.entity for row in after})
        for before, after in zip(old.predict_many(patterns), new.predict_many(patterns), strict=True)
    ]
    assert np.mean(overlaps) >= 9


@pytest.mark.parametrize("load_model", [kge.load, load_bare_model])
def test_new_entity_gets_predictions(updated, load_model):
    assert load_model(updated[0]).predict("Ada", "member of", None)[0].entity == "team3"


def test_new_entity_has_probabilities_like_trained_entity(updated):
    """Ada's three facts imply her team and her colleagues, as the facts of a trained person do."""
    links = [("member of", "team3"), *(("works with", f"person3.{index}") for index in range(2, 6))]
    links += [("member of", "team4"), ("works with", "person9.4")]
    probabilities = kge.load(updated[0]).predict_probabilities([("Ada", *link) for link in links])
    assert probabilities[:5].min() > 0.85 and probabilities[5:].max() < 0.1


def test_later_update_adjusts_offset_and_neighbors_of_added_entity(updated, tmp_path):
    facts = [("Ada", "works with", f"person3.{index}") for index in range(1, 6)]
    kge.fit([("Aaron", "lives in", "city0"), *facts], tmp_path, Options(warm_start=updated[0], eval=False))
    old, new = kge.load(updated[0]), kge.load(tmp_path)
    added, neighbors = new.reranker.added_entities, new.reranker.neighbors
    assert added.ids.tolist() == sorted(new.entities.get_ids(["Aaron", "Ada"]))
    ada = new.entities.get_id("Ada")
    assert added.logit_offsets[added.ids == ada] < old.reranker.added_entities.logit_offsets
    row = neighbors.entities.searchsorted(ada)
    nearest = neighbors.entities[neighbors.columns[row, neighbors.weights[row].argmax()]]
    assert new.graph.entities[nearest].startswith("person3.")


def test_small_update_reports_change_and_reuses_reranker(trained, updated):
    directory, metrics = updated
    assert {key: count for key, count in metrics["update"].items() if count} == {
        "added_facts": 3,
        "added_entities": 1,
    }
    assert metrics["settings"] == json.loads((trained / "run.json").read_text())["settings"]
    assert metrics["reranking"]["reused"] and kge.load(directory).reranker
    assert metrics["test"]["triples"] == len(kge.load(trained).graph.test)
    assert kge.fit(ADDED, directory, Options(warm_start=trained)) == metrics
    with pytest.raises(InputError, match="other data"):
        kge.fit(ADDED, directory, Options(warm_start=trained), remove=[("person0.0", "lives in", "city0")])


def test_slow_evaluation_is_omitted(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(update, "_MAX_EVALUATED_TRIPLES", 10)
    metrics = kge.fit(ADDED, tmp_path, Options(warm_start=trained, rerank=False))
    assert not {"valid", "test", "embedding_only", "reranking"} & metrics.keys()
    assert kge.load(tmp_path).reranker is None


def test_held_out_fact_stays_held_out(trained, tmp_path):
    old = kge.load(trained)
    facts = name_triples(old.graph, old.graph.test[:2])
    metrics = kge.fit(facts, tmp_path, Options(warm_start=trained, eval=False))
    new = kge.load(tmp_path)
    assert metrics["update"]["added_facts"] == 0 and new.graph.compute_digest() == old.graph.compute_digest()
    np.testing.assert_array_equal(new.vectors(), old.vectors())


def test_continued_training_inherits_settings_unless_given(bare, tmp_path):
    kge.fit(ADDED, tmp_path / "small", Options(warm_start=bare))
    options = Options(warm_start=tmp_path / "small", steps=3, rate=0.01, rerank=False)
    metrics = kge.fit([("Bo", "lives in", "city0")], tmp_path / "continued", options)
    expected = json.loads((bare / "run.json").read_text())["settings"]
    assert metrics["settings"] == expected | {"steps": 3, "rate": 0.01, "warm_up": 0.2}
    assert "update" not in metrics


@pytest.mark.parametrize(
    ("fact_count", "overrides", "is_small"),
    [(20, {}, True), (21, {}, False), (3, {"n3": 0.003, "dim": 8}, True), (3, {"n3": 0.1}, False)],
)
def test_size_and_options_select_continued_training(
    bare, tmp_path, monkeypatch, fact_count, overrides, is_small
):
    monkeypatch.setattr("kge.training.link_prediction_task.MIN_STEPS", 1)
    monkeypatch.setattr("kge.training.link_prediction_task._EPOCHS", 0)
    facts = [(f"newcomer{index}", "lives in", "city0") for index in range(fact_count)]
    metrics = kge.fit(facts, tmp_path, Options(warm_start=bare, rerank=False, **overrides))
    assert ("update" in metrics) == is_small


def test_interrupted_continued_training_resumes_as_such(bare, tmp_path, monkeypatch):
    """An earlier release trained all weights for any number of facts."""
    monkeypatch.setattr("kge.training.link_prediction_task.MIN_STEPS", 1)
    monkeypatch.setattr("kge.training.link_prediction_task._EPOCHS", 0)
    options = Options(warm_start=bare, rerank=False)
    with monkeypatch.context() as patch:
        patch.setattr(update.SmallUpdate, "from_run", lambda *arguments: None)
        expected = kge.fit(ADDED, tmp_path, options)
    (tmp_path / "metrics.json").unlink()
    assert kge.fit(ADDED, tmp_path, options)["history"] == expected["history"]


def test_interrupted_small_update_gives_same_weights(trained, updated, tmp_path, monkeypatch):
    shutil.copytree(updated[0], tmp_path, dirs_exist_ok=True)
    for name in ("metrics.json", "reranker.safetensors"):
        (tmp_path / name).unlink()
    monkeypatch.delattr(Trainer, "step")
    assert kge.fit(ADDED, tmp_path, Options(warm_start=trained))["test"] == updated[1]["test"]
    np.testing.assert_array_equal(kge.load(tmp_path).vectors(), kge.load(updated[0]).vectors())


def test_model_without_run_file_is_updated(bare, tmp_path):
    (tmp_path / "model").mkdir()
    shutil.copy(bare / "model.safetensors", tmp_path / "model")
    assert (
        kge.fit(ADDED, tmp_path / "new", Options(warm_start=tmp_path / "model"))["update"]["added_facts"] == 3
    )


def test_removed_fact_is_not_known_or_cited(trained, tmp_path, kge_command):
    removed = ("person0.0", "member of", "team0")
    (tmp_path / "removed.tsv").write_text("Zoë\tmember of\tteam0\n", encoding="utf-8")
    arguments = "--warm-start", trained, "--remove", tmp_path / "removed.tsv", "--out", tmp_path / "new"
    assert "removed facts\t1" in kge_command("train", *arguments, "--no-eval").out

    def collect_cited_facts(model):
        triples = np.array([model.encode_pattern((f"person0.{i}", "member of", None)) for i in range(6)])
        triples[:, 2] = model.entities.get_id("team0")
        evidence = [item for items in model.reranked.explain(triples, 1000) for item in items]
        return {fact for item in evidence for fact in name_triples(model.graph, item.path)}

    old, new = kge.load(trained), kge.load(tmp_path / "new")
    assert removed in collect_cited_facts(old) - collect_cited_facts(new)
    assert not any(row.known for row in new.predict("Zoë", "member of", None))


def test_entity_and_relation_without_facts_are_removed(teams, trained, tmp_path):
    removed = [fact for fact in teams if "person0.0" in fact or "lives in" in fact]
    options = Options(warm_start=trained, eval=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kge.training.graph_change._SMALL_COUNT_RANGE", (100, 100))
        counts = kge.fit(None, tmp_path, options, remove=removed)["update"]
    assert (counts["removed_entities"], counts["removed_relations"]) == (5, 1)
    model = kge.load(tmp_path)
    assert set(name_triples(model.graph, model.graph.triples)) == set(teams) - set(removed)
    assert "Zoë" not in model.entities and model.graph.relations == ["member of", "works with"]
    assert model.predict("person5.0", "member of", None)[0].entity == "team5"


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ([("person0.0", "lives in", "city3")], r"lacks 1 of the 1 facts.*'city3'\)$"),
        ([("city0", "lives in", "person0.0")], "head and tail swapped"),
        ([("persn0.0", "lives in", "city0")], "`remove`.*nearest: 'person0.0'"),
        (None, "leaves no training triple"),
    ],
)
def test_invalid_removal_is_refused(teams, bare, tmp_path, facts, message):
    with pytest.raises(InputError, match=message):
        kge.fit(None, tmp_path / "new", Options(warm_start=bare), remove=facts or teams)
    assert not (tmp_path / "new").exists()


def test_removal_and_missing_data_require_warm_start(teams, tmp_path):
    with pytest.raises(InputError, match="`remove` requires `warm_start`"):
        kge.fit(teams, tmp_path, remove=teams[:1])
    with pytest.raises(InputError, match="pass a graph"):
        kge.fit(None, tmp_path)


def test_rdf_update_keeps_blank_node_vectors_and_removes_types(tmp_path):
    lines = [f"_:n{index} <http://x/r> <http://x/e{index}> ." for index in range(12)]
    lines += [f"<http://x/e{index}> a <http://x/Class> ." for index in range(2)]
    for name, selection in {"graph": lines, "type": lines[-1:], "blank": lines[:1]}.items():
        (tmp_path / f"{name}.ttl").write_text("\n".join(selection))
    kge.fit(tmp_path / "graph.ttl", tmp_path / "old", replace(BARE_OPTIONS, steps=1))
    options = Options(warm_start=tmp_path / "old")
    kge.fit(None, tmp_path / "new", options, remove=tmp_path / "type.ttl")

    def get_blank_node_vectors(model):
        facts = name_triples(model.graph, model.graph.train)
        return {tail: model.vector(head).tolist() for head, _, tail in facts if head.startswith("_:")}

    old, new = kge.load(tmp_path / "old"), kge.load(tmp_path / "new")
    assert get_blank_node_vectors(new) == get_blank_node_vectors(old)
    assert new.graph.types == {"http://x/Class": ["http://x/e0"]}
    with pytest.raises(InputError, match="blank node"):
        kge.fit(None, tmp_path / "refused", options, remove=tmp_path / "blank.ttl")


def test_leaked_test_triple_stays_in_train(teams, tmp_path):
    graph = kge.read_graph(teams)
    kge.fit(replace(graph, test=graph.train[:2]), tmp_path / "old", BARE_OPTIONS)
    metrics = kge.fit(ADDED, tmp_path / "new", Options(warm_start=tmp_path / "old"))
    assert "test" not in metrics and len(kge.load(tmp_path / "new").graph.train) == len(teams) + len(ADDED)

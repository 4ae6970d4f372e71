"""Whole PolyE training runs."""

import json
from dataclasses import replace

import numpy as np
import pytest

import kge
from kge.training import loop


def test_held_out_triples_do_not_leak_through_the_sub_model(teams, tmp_path):
    kge.fit(teams[:-3], tmp_path / "complex", kge.Options(dim=2, steps=1, eval=False, rerank=False))
    options = kge.Options(model="polye", sub_model=tmp_path / "complex", steps=1)
    assert "test" not in kge.fit(teams, tmp_path / "unsplit", options)
    kge.sample_queries(teams, tmp_path / "queries", train=0, held_out=1)
    with pytest.raises(kge.InputError, match="`sub_model`"):
        kge.fit(tmp_path / "queries", tmp_path / "split", options)
    with pytest.raises(kge.InputError, match="seed"):
        kge.sample_queries(teams, tmp_path / "queries", seed=1, train=0, held_out=1)


def test_network_projection_supports_tuning_on_stored_queries_and_warm_start(leaky_teams, tmp_path):
    kge.sample_queries(leaky_teams, tmp_path / "queries", train=20, held_out=2)
    options = kge.Options(model="polye", projection="network", dim=4, steps=2, stored_queries=True)
    assert kge.tune(tmp_path / "queries", tmp_path / "tuned", options, trials=1)["queries"]["test"]["2p"] > 0
    new_triples = [("newcomer", "member of", "team0")]
    kge.fit(
        new_triples,
        tmp_path / "grown",
        kge.Options(warm_start=tmp_path / "tuned" / "best", steps=2, eval=False),
    )
    assert kge.load(tmp_path / "grown").vector("newcomer").shape == (4,)


def test_sub_model_entities_are_matched_by_name_and_frozen(teams, tmp_path):
    kge.fit(teams[::-1], tmp_path / "complex", kge.Options(dim=8, steps=200, n3=0.01, rerank=False))
    options = kge.Options(model="polye", sub_model=tmp_path / "complex", steps=100)
    kge.fit(teams, tmp_path / "polye", options)
    polye, complex_model = kge.load(tmp_path / "polye"), kge.load(tmp_path / "complex")
    vectors = [
        np.stack([model.vector(name)[:16] for name in polye.graph.entities]).ravel()
        for model in (polye, complex_model)
    ]
    assert np.corrcoef(vectors)[0, 1] > 0.9999
    with pytest.raises(kge.InputError, match="must be a ComplEx"):
        kge.fit(teams, tmp_path / "twice", replace(options, sub_model=tmp_path / "polye"))
    with pytest.raises(kge.InputError, match="warm-start that"):
        kge.fit(teams, tmp_path / "warm", kge.Options(warm_start=tmp_path / "polye"))


@pytest.mark.parametrize(
    ("options", "min_mrr"),
    [
        ({"steps": 100}, 0.4),
        ({"projection": "complex", "steps": 100}, 0.4),
        ({"projection": "network"}, 0.4),
        ({"recipe": "paper", "steps": 200}, 0.25),
    ],
)
def test_model_learns_to_answer_queries(options, min_mrr, leaky_teams, tmp_path):
    options = kge.Options(model="polye", dim=16, batch_size=128, **{"steps": 300} | options)
    metrics = kge.fit(leaky_teams, tmp_path, options)
    assert metrics["queries"]["test"]["avg_epfo"] > min_mrr  # random ranking gives 0.06
    assert metrics["queries"]["test"]["avg_neg"] > min_mrr / 2
    if options.recipe == "paper":
        assert metrics["history"][-1]["loss"] < 1  # eq. 6 is at least 2 ln 2 if all scores are equal
    model = kge.load(tmp_path)
    assert np.abs(model.vectors()).max() <= 1
    text = '?x : "member of"(?x, team0) or "member of"(?x, team7)'
    assert sum(answer.proved for answer in model.query(text, k=12)) >= 20 * min_mrr  # random ranking gives 1
    assert model.query(text, options=kge.QueryOptions(engine="fuzzy"))[0].because
    with pytest.raises(kge.InputError, match="`beam`"):
        model.query(text, options=kge.QueryOptions(beam=3))


def test_run_on_stored_queries_resumes_to_the_same_weights(kge_command, teams, tmp_path, monkeypatch):
    def save_and_interrupt(trainer, state, path):
        save(trainer, state, path)
        raise KeyboardInterrupt

    kge.sample_queries(teams, tmp_path / "queries", train=50, held_out=5)
    flags = "--model", "polye", "--dim", 4, "--steps", 10, "--stored-queries"
    kge_command("train", tmp_path / "queries", *flags, "--out", tmp_path / "uninterrupted")
    options, save = kge.Options(model="polye", dim=4, steps=10, stored_queries=True), loop.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", save_and_interrupt)
        kge.fit(tmp_path / "queries", tmp_path / "resumed", replace(options, checkpoint_seconds=0))
    resumed = kge.fit(tmp_path / "queries", tmp_path / "resumed", options)
    assert np.array_equal(*(kge.load(tmp_path / name).vectors() for name in ("uninterrupted", "resumed")))
    evaluated = json.loads(
        kge_command("evaluate", tmp_path / "uninterrupted", tmp_path / "queries", "--json").out
    )
    assert evaluated["avg_epfo"] == pytest.approx(resumed["queries"]["test"]["avg_epfo"])

"""Complete runs: reproducibility, resuming, invalid input, sub-models, warm starts and tuning."""

import json
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import kge
from kge import InputError, LockHeldError, NonFiniteError, Options
from kge.training import loop
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.trainer import Trainer
from kge.utils.storage import lock_directory, read_arrays, write_arrays

TINY_GRAPH = Path(__file__).parents[2] / "data" / "kge" / "graph"
SMALL_OPTIONS = Options(dim=8, steps=60, n3=0.01, rerank=False)


def load_weights(directory):
    return kge.load(directory).vectors()


def list_reranked_directories(directory):
    return {path.parent.name for path in directory.rglob("reranker.safetensors")}


def interrupt_at_step(monkeypatch, call_count):
    """Interrupt the `call_count`-th step from now, and remove the lower bound on the checkpoint interval."""
    step, step_calls = Trainer.step, []

    def count_step(self, index):
        step_calls.append(index)
        if len(step_calls) == call_count:
            raise KeyboardInterrupt
        return step(self, index)

    monkeypatch.setattr(Trainer, "step", count_step)
    monkeypatch.setattr(loop, "_SAVE_INTERVAL_RATIO", 0)
    return step_calls


@pytest.mark.parametrize(
    "options", [SMALL_OPTIONS, Options(model="hake", recipe="paper", dim=8, steps=60, negatives=4)]
)
def test_fit_is_deterministic_across_resume(teams, tmp_path, monkeypatch, options):
    expected = kge.fit(teams, tmp_path / "expected", options)
    kge.fit(teams, tmp_path / "other", replace(options, seed=1))
    step_calls = interrupt_at_step(monkeypatch, 40)
    with pytest.raises(KeyboardInterrupt):
        kge.fit(teams, tmp_path / "resumed", replace(options, checkpoint_seconds=0))
    resumed = kge.fit(teams, tmp_path / "resumed", options)
    assert len(step_calls) < 70 and resumed["history"] == expected["history"]
    assert np.array_equal(load_weights(tmp_path / "resumed"), load_weights(tmp_path / "expected"))
    assert not np.array_equal(load_weights(tmp_path / "other"), load_weights(tmp_path / "expected"))


def test_time_limit_resolves_to_reproducible_step_count(teams, tmp_path):
    timed = kge.fit(teams, tmp_path / "timed", Options(dim=8, steps=10**7, max_minutes=0.03, rerank=False))
    settings = timed["settings"]
    assert timed["steps"] <= settings["steps"] < 10**7
    repeated = kge.fit(teams, tmp_path / "repeated", Options(dim=8, steps=settings["steps"], rerank=False))
    assert repeated["settings"] == settings
    point_count = len(timed["history"]) - (timed["stopped"] == "time")
    assert repeated["history"][:point_count] == timed["history"][:point_count]


def test_early_stopping_keeps_best_model(teams, tmp_path, monkeypatch):
    mrrs, validated_weights = iter([0.1, 0.5, 0.3, 0.4, 0.9]), []

    def compute_validation_mrr(self, model):
        validated_weights.append(model.entities.values.numpy().copy())
        return next(mrrs)

    monkeypatch.setattr(LinkPredictionTask, "compute_validation_mrr", compute_validation_mrr)
    metrics = kge.fit(teams, tmp_path, replace(SMALL_OPTIONS, steps=200, patience=2))
    assert (metrics["stopped"], metrics["best_step"], metrics["steps"]) == ("patience", 20, 40)
    assert np.array_equal(load_weights(tmp_path), validated_weights[1])


def test_fit_refuses_changed_request_and_held_lock(teams, tmp_path):
    first = kge.fit(teams, tmp_path, SMALL_OPTIONS)
    with pytest.raises(InputError, match=r"`dim=8` \(now `dim=9`\)"):
        kge.fit(teams, tmp_path, replace(SMALL_OPTIONS, dim=9))
    with pytest.raises(InputError, match="other data"):
        kge.fit(teams[1:], tmp_path, SMALL_OPTIONS)
    with lock_directory(tmp_path), pytest.raises(LockHeldError, match="another run"):
        kge.fit(teams, tmp_path, SMALL_OPTIONS)
    assert kge.fit(teams, tmp_path, SMALL_OPTIONS) == first


def test_divergence_leaves_directory_reusable(teams, tmp_path):
    with pytest.raises(NonFiniteError, match="rate"):
        kge.fit(teams, tmp_path, replace(SMALL_OPTIONS, rate=1e30))
    assert not (tmp_path / "model.safetensors").exists()
    assert kge.fit(teams, tmp_path, SMALL_OPTIONS)["settings"]["steps"] == 60


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dim": 0}, "`dim` should be greater than 0"),
        ({"n3": float("nan")}, "`n3` should be a finite"),
        ({"model": "conve"}, "`model` should be 'complex'"),
        ({"alpha": 1.0}, "requires `counts="),
        ({"counts": "mix", "mix_ratio": 2.0}, "`mix_ratio` should be less than or equal to 1"),
        ({"device": "abacus"}, "abacus"),
        ({"dim": 8.5}, "`dim` should be a valid integer"),
        ({"seed": 2**64}, "`seed` should be less"),
        ({"dim": 10**9}, "GB"),
        ({"model": "rotate", "negatives": 10**9}, "GB"),
        ({"model": "polye", "dim": 10**6}, "GB"),
        ({"model": "polye", "batch_size": 10**9}, "GB"),
    ],
)
def test_invalid_options_write_no_output(teams, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        kge.fit(teams, tmp_path / "out", Options(**overrides))
    assert not (tmp_path / "out").exists()


def test_tiny_graph_trains_with_default_options(tmp_path):
    metrics = kge.fit([("a", "r", "b"), ("b", "r", "c")], tmp_path)
    assert "test" not in metrics and kge.load(tmp_path).predict("a", "r", None)[0].entity == "b"


def test_mix_trains_or_loads_sub_model(teams, trained, tmp_path):
    options = replace(SMALL_OPTIONS, counts="mix", subsampling="freq")
    kge.fit(teams, tmp_path / "automatic", options)
    kge.fit(
        teams[::-1], tmp_path / "explicit", replace(options, sub_model=tmp_path / "automatic" / "sub-model")
    )
    kge.fit(teams, tmp_path / "cbs", replace(options, counts="cbs"))
    assert np.array_equal(load_weights(tmp_path / "automatic"), load_weights(tmp_path / "explicit"))
    assert not np.array_equal(load_weights(tmp_path / "automatic"), load_weights(tmp_path / "cbs"))
    with pytest.raises(InputError, match="negative-sampling"):
        kge.fit(teams, tmp_path / "softmax", replace(options, sub_model=trained))


@pytest.mark.parametrize("repeats_old_data", [False, True])
def test_warm_start_adds_entities_and_keeps_accuracy(teams, trained, tmp_path, repeats_old_data):
    added = [("Ada", "works with", f"person3.{index}") for index in range(6)]
    added += [(tail, relation, head) for head, relation, tail in added]
    metrics = kge.fit(
        teams * repeats_old_data + added, tmp_path, Options(warm_start=trained, steps=100, rerank=False)
    )
    model = kge.load(tmp_path)
    assert model.predict("Ada", "member of", None)[0].entity == "team3"
    assert model.predict("Zoë", "member of", None)[0].entity == "team0"
    assert metrics["test"]["mrr"] > kge.evaluate(kge.load(trained).without_reranker(), teams)["mrr"] - 0.05
    assert metrics["test"]["triples_trained_on"] == 0


def test_warm_start_never_holds_out_trained_triples(teams, tmp_path):
    kge.fit(teams, tmp_path / "all", replace(SMALL_OPTIONS, eval=False))
    added = [("Ada", "lives in", "city0")]
    assert "test" not in kge.fit(
        added, tmp_path / "more", Options(warm_start=tmp_path / "all", steps=5, rerank=False)
    )


def test_warm_start_copies_rows_by_name_and_checks_shape(trained, tmp_path):
    added = [("Aaron", "admires", "team0")]  # sorts first, so that every id shifts
    kge.fit(added, tmp_path / "frozen", Options(warm_start=trained, steps=1, rate=1e-12, rerank=False))
    triples = [("person2.1", "lives in", "city0"), ("person2.1", "works with", "person5.0")]
    expected = kge.load(trained).without_reranker().score(triples)
    np.testing.assert_allclose(kge.load(tmp_path / "frozen").score(triples), expected, rtol=1e-5)
    with pytest.raises(InputError, match="`dim=16`, not 4"):
        kge.fit(added, tmp_path / "other", Options(warm_start=trained, dim=4))


def test_tensorboard_logs_learning_curve(teams, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    metrics = kge.fit(teams, tmp_path, replace(SMALL_OPTIONS, tensorboard=True))
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("valid_mrr")
    assert [event.value for event in logged] == pytest.approx(
        [point["valid_mrr"] for point in metrics["history"]]
    )
    assert (tmp_path / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_tune_resumes_mid_trial_and_exports_best(teams, tmp_path, monkeypatch):
    options = Options(dim=8, steps=20, checkpoint_seconds=0)
    expected = kge.tune(teams, tmp_path / "expected", options, trials=3)
    interrupt_at_step(monkeypatch, 32)
    with pytest.raises(KeyboardInterrupt):
        kge.tune(teams, tmp_path / "resumed", options, trials=3)
    assert kge.tune(teams, tmp_path / "resumed", options, trials=3)["trials"] == expected["trials"]
    assert len({trial["rate"] for trial in expected["trials"]}) == 3
    best = max(trial["valid_mrr"] for trial in expected["trials"])
    metrics = kge.evaluate(kge.load(tmp_path / "expected" / "best"), teams, "valid")
    assert metrics["embedding_only"]["mrr"] == best
    winner = next(trial["number"] for trial in expected["trials"] if trial["valid_mrr"] == best)
    for name in ("expected", "resumed"):
        assert list_reranked_directories(tmp_path / name) == {"best", str(winner)}


def test_continued_study_reranks_only_new_winner(tmp_path, monkeypatch):
    mrrs = iter([0.1, 0.2])
    monkeypatch.setattr(LinkPredictionTask, "get_tuning_objective", staticmethod(lambda metrics: next(mrrs)))
    for trial_count in (1, 2):
        kge.tune(TINY_GRAPH, tmp_path, Options(dim=2, steps=2), trials=trial_count)
        assert list_reranked_directories(tmp_path) == {"best", str(trial_count - 1)}


def test_finished_study_is_reranked_only_on_request(tmp_path):
    options = Options(dim=2, steps=2)
    expected = kge.tune(TINY_GRAPH, tmp_path, replace(options, rerank=False), trials=1)
    assert kge.tune(TINY_GRAPH, tmp_path, options, trials=1) == expected
    assert not list_reranked_directories(tmp_path)
    kge.tune(TINY_GRAPH, tmp_path, replace(options, rerank=True), trials=1)
    assert list_reranked_directories(tmp_path) == {"best", "0"}


def test_tune_mix_follows_paper_selection(teams, tmp_path):
    result = kge.tune(
        teams,
        tmp_path,
        Options(model="rotate", dim=8, steps=10, counts="mix", subsampling="uniq", rerank=False),
    )
    trials = result["trials"]
    assert [trial["sub_model"] for trial in trials[:4]] == [
        "complex-none",
        "complex-base",
        "rotate-none",
        "rotate-base",
    ]
    assert {trial["alpha"] for trial in trials[:9]} == {2, 1, 0.5, 0.1, 0.05, 0.01}
    assert [trial["mix_ratio"] for trial in trials[9:]] == [0.1, 0.3, 0.5, 0.7, 0.9]

    def find_best(candidates):
        return max(candidates, key=lambda trial: trial["valid_mrr"])

    assert result["best"]["sub_model"] == find_best(trials[:4])["sub_model"]
    assert result["best"]["mix_ratio"] == find_best(trials[9:])["mix_ratio"]
    assert json.loads((tmp_path / "best" / "metrics.json").read_text())["settings"]["counts"] == "mix"


@pytest.fixture
def interrupted_run(teams, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at_step(patch, 12)
        kge.fit(teams, tmp_path, replace(SMALL_OPTIONS, checkpoint_seconds=0))
    return tmp_path


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "run.json"])
def test_damaged_or_newer_run_file_is_named(teams, interrupted_run, name):
    original = (path := interrupted_run / name).read_bytes()
    for content, message in [
        (original[:-9], "damaged or truncated.*delete it"),
        (re.sub(b"settings|entities", b"whatever", original), "damaged"),
        (re.sub(rb'(format\\?": )1', rb"\g<1>2", original), "format 2 is newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            kge.fit(teams, interrupted_run, SMALL_OPTIONS)


def test_run_with_damaged_or_missing_model_is_not_finished(teams, interrupted_run):
    kge.fit(teams, interrupted_run, SMALL_OPTIONS)
    original = (path := interrupted_run / "model.safetensors").read_bytes()
    path.write_bytes(original[:-9])
    with pytest.raises(InputError, match=r"model\.safetensors: .*truncated"):
        kge.fit(teams, interrupted_run, SMALL_OPTIONS)
    path.unlink()
    kge.fit(teams, interrupted_run, SMALL_OPTIONS)
    assert path.read_bytes() == original


def test_repeated_run_restores_deleted_reranker(tmp_path):
    kge.fit(TINY_GRAPH, tmp_path, options := Options(dim=2, steps=2))
    original = (path := tmp_path / "reranker.safetensors").read_bytes()
    path.unlink()
    kge.fit(TINY_GRAPH, tmp_path, options)
    assert path.read_bytes() == original


def test_interrupted_evaluation_does_not_retrain(teams, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("kge.training.task.evaluate_split", Mock(side_effect=KeyboardInterrupt))
        kge.fit(teams, tmp_path, SMALL_OPTIONS)
    saved, step_calls = load_weights(tmp_path), interrupt_at_step(monkeypatch, 0)
    assert kge.fit(teams, tmp_path, SMALL_OPTIONS)["settings"]["steps"] == 60 and np.array_equal(
        load_weights(tmp_path), saved
    )
    assert len(step_calls) == 1  # the warm-up


def test_changed_queries_count_as_changed_data(teams, tmp_path):
    options = Options(model="polye", projection="network", dim=2, steps=1, eval=False)
    for seed in (0, 1):
        kge.sample_queries(teams, tmp_path / str(seed), seed, train=10, held_out=0)
    kge.fit(tmp_path / "0", tmp_path / "out", options)
    with pytest.raises(InputError, match="other data"):
        kge.fit(tmp_path / "1", tmp_path / "out", options)


def test_diverged_trial_has_no_metric(teams, tmp_path):
    with pytest.raises(NonFiniteError, match="every trial diverged"):
        kge.tune(teams, tmp_path, replace(SMALL_OPTIONS, rate=1e30), trials=2)
    trials = json.loads((tmp_path / "tuning.json").read_text())["trials"]
    assert [trial["valid_mrr"] for trial in trials] == [None, None]


def test_labels_matching_no_entity_are_refused(teams, tmp_path):
    (swapped := tmp_path / "labels.tsv").write_text("Ann\tperson0.0\n")
    with pytest.raises(InputError, match=r"labels\.tsv"):
        kge.fit(teams, tmp_path / "out", replace(SMALL_OPTIONS, labels=swapped))


def test_memory_check_uses_cgroup_limit(teams, tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text("1000000000\n")
    monkeypatch.setattr("kge.utils.memory._CGROUP_LIMIT_FILES", [limit])
    with pytest.raises(InputError, match=r"this machine has 1\.0"):
        kge.fit(teams, tmp_path / "out", Options(dim=100_000))


def test_edited_run_file_reports_file_and_key(teams, interrupted_run):
    original = json.loads((path := interrupted_run / "run.json").read_text())
    for key, value in [("steps", "8"), ("optimiser", "sgd"), ("batch_size", 0), ("unknown", 1)]:
        path.write_text(json.dumps(original | {"settings": original["settings"] | {key: value}}))
        with pytest.raises(InputError, match=rf"run\.json: .*'settings\.{key}'"):
            kge.fit(teams, interrupted_run, SMALL_OPTIONS)


def test_edited_checkpoint_header_reports_file_and_key(teams, interrupted_run):
    arrays, header = read_arrays(path := interrupted_run / "checkpoint.safetensors", 1)
    header["progress"]["steps"] = "8"
    write_arrays(path, arrays, header)
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: .*'progress\.steps'"):
        kge.fit(teams, interrupted_run, SMALL_OPTIONS)

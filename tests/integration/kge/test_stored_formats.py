"""Files that an earlier version wrote, which every later one must read. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import kge
from kge.queries.betae import read_query_set
from kge.utils.storage import read_arrays, write_arrays

STORED = Path(__file__).parents[2] / "data" / "kge"
GRAPH = STORED / "graph"
OPTIONS = kge.Options(dim=2, steps=4, n3=0.01)


def copy_stored(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("complex", [3.99461, 2.61348, 1]),
        ("distmult", [1.05452, 2.35474, 1]),
        ("hake", [2.83201, 1.64579, 1]),
        ("rotate", [1.29072, 2.49051, 1]),
        ("transe", [0.7273, 1.2713, 1]),
        ("polye-complex", [-15.55613, -15.89816, -1.486]),
        ("polye-network", [0.50999, 0.53561, 0.5459]),
    ],
)
def test_stored_model_keeps_scores(name, expected):
    model = kge.load(STORED / "models" / name)
    scores = [
        model.score([("Zoë", "knows", "bob")])[0],
        model.predict(None, "in", "rome")[0].score,
        model.query("?y : knows(ann, ?x) and in(?x, ?y)")[0].score,
    ]
    assert scores == pytest.approx(expected, abs=1e-3)


def test_finished_run_returns_stored_metrics(tmp_path):
    metrics = kge.fit(GRAPH, copy_stored("finished-run", tmp_path), OPTIONS)
    assert metrics == json.loads((STORED / "finished-run" / "metrics.json").read_text())
    assert metrics["test"]["mrr"] == pytest.approx(7 / 24)
    assert not list(tmp_path.rglob("reranker.safetensors"))


def test_stored_checkpoint_resumes(tmp_path, caplog):
    caplog.set_level("INFO", "kge")
    metrics = kge.fit(GRAPH, copy_stored("halted-run", tmp_path), OPTIONS)
    assert "resuming at step 2" in caplog.text
    losses = [point["loss"] for point in metrics["history"]]
    assert losses == pytest.approx([1.88135, 1.86842, 1.80054, 1.70213], abs=1e-3)


def test_finished_study_migrates_and_continues(tmp_path):
    trials = kge.tune(GRAPH, copy_stored("study", tmp_path), OPTIONS, trials=3)["trials"]
    assert [trial["valid_mrr"] for trial in trials[:2]] == [0.625, 0.375]
    assert trials[1]["rate"] == 0.1588965740019246 and len(trials) == 3


def test_stored_query_set_keeps_queries_and_answers():
    queries = read_query_set(STORED / "query-set")
    assert queries.graph.entities == ["ann", "bob", "cy", "dee", "oslo", "rome"]
    assert queries.graph.labels == [kge.Label("ann", "Zoë")]
    two_hops = queries.get_queries("test")["2p"]  # knows(ann, ?x) and knows(?x, ?y)
    assert two_hops.ids.tolist() == [[0, 2, 2]]
    assert [mask[0].nonzero()[0].tolist() for mask in queries.get_answers("test", two_hops)] == [[2, 3], [0]]


def test_newer_study_or_query_set_is_refused(tmp_path):
    study, queries = copy_stored("study", tmp_path), copy_stored("query-set", tmp_path)
    (study / "tuning.json").write_text('{"format": 2}')
    with pytest.raises(kge.InputError, match=r"tuning\.json: format 2 is newer"):
        kge.tune(GRAPH, study, OPTIONS)
    write_arrays(queries / "queries.safetensors", {}, {"format": 2})
    (queries / "train.parquet").unlink()
    with pytest.raises(kge.InputError, match=r"queries\.safetensors: format 2 is newer"):
        read_query_set(queries)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda arrays, header: header.pop("loss"),
        lambda arrays, header: header["shape"].update(dim=0),
        lambda arrays, header: header["shape"].update(model="os.system"),
        lambda arrays, header: arrays.update(entities=arrays["entities"].astype("float16")),
        lambda arrays, header: arrays.update(train=arrays["train"] + 100),
    ],
)
def test_inconsistent_model_file_is_refused(tmp_path, corrupt):
    parts = read_arrays(STORED / "models" / "complex" / "model.safetensors", 1)
    corrupt(*parts)
    write_arrays(tmp_path / "model.safetensors", *parts)
    with pytest.raises(kge.InputError, match=r"model\.safetensors"):
        kge.load(tmp_path)


def test_unfinished_study_migrates_and_resumes_started_trial(tmp_path):
    path = copy_stored("study", tmp_path) / "tuning.json"
    stored = json.loads(path.read_text())
    diverged = stored["trials"][1] | {"valid_mrr": None}
    started = {"number": 0, "rate": 0.123, "relation_weight": 0.05}
    path.write_text(
        json.dumps({"format": 1, "request": stored["request"], "trials": [diverged], "started": [started]})
    )
    resumed, unchanged = kge.tune(GRAPH, path.parent, OPTIONS, trials=2)["trials"]
    assert resumed.pop("valid_mrr") > 0 and (resumed, unchanged) == (started, diverged)
    assert json.loads(path.read_text())["started"] == []


def test_study_recovers_from_partial_or_missing_journal(tmp_path):
    journal = (directory := copy_stored("study", tmp_path)) / "optuna-journal.log"
    kge.tune(GRAPH, directory, OPTIONS, trials=2)
    journal.write_bytes(journal.read_bytes() + b'{"op_code":')
    expected = kge.tune(GRAPH, directory, OPTIONS, trials=3)
    journal.write_text("not JSON\n")
    with pytest.raises(kge.InputError, match=r"optuna-journal\.log: .*damaged"):
        kge.tune(GRAPH, directory, OPTIONS, trials=3)
    journal.unlink()
    assert kge.tune(GRAPH, directory, OPTIONS, trials=3) == expected and len(expected["trials"]) == 3

"""Training, evaluation and tuning in several processes on loopback, and resuming after one is killed."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import kge
from fixtures.processes import TIMEOUT_SECONDS, list_listening_addresses, read_error_message, wait_until
from kge import Options

# The entity table of these is replicated, so they take the steps of a single process.
REPLICATED_CASES = {
    "full softmax": {"n3": 0.01, "batch_size": 33},
    "sampled softmax": {"n3": 0.01, "negatives": 50},
    "polye": {"model": "polye", "projection": "network", "batch_size": 64},
}
CASES = REPLICATED_CASES | {
    "complex": {"n3": 0.01, "negatives": 20},
    "mix": {"model": "rotate", "counts": "mix"},
}
# Each rank has a separate output directory, to show that only rank 0 needs the files.
RANK_SCRIPT = """
import json, sys, kge
from kge.parallel.process_group import ProcessGroup
from kge.training import curves
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.recipes import resolve_config
from kge.utils import devices

curves.render_learning_curves = lambda history: b""
devices.has_native_bfloat16 = lambda: False
data, out, cases = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
results, message_sizes = {"errors": []}, []
exchange_rows = ProcessGroup.exchange_rows

def record_exchange(self, sent, sent_counts, *arguments):
    message_sizes.append(sent_counts[1 - self.rank] * sent.shape[1])
    exchange_rows(self, sent, sent_counts, *arguments)

with kge.distributed() as group:
    for name, overrides in cases.items():
        options = kge.Options(dim=8, steps=20, rerank=False, **overrides)
        results[name] = kge.fit(data, f"{out}/{group.rank}/{name}", options, group)
    options = kge.Options(dim=8, max_minutes=0.01)
    results["timed"] = kge.fit(data, f"{out}/{group.rank}/timed", options, group)
    options = kge.Options(dim=8, steps=5, eval=False)
    results["unsplit"] = kge.fit(data, f"{out}/{group.rank}/unsplit", options, group)
    chain = kge.read_graph([(f"e{index}", "r", f"e{index + 1}") for index in range(20_000)])
    config = resolve_config(chain, kge.Options(model="transe", dim=8, batch_size=4))
    trainer = LinkPredictionTask(chain, False, "cpu", group=group).build_trainer(config)
    results["state_shape"] = trainer.optimizers["entities"].state.shape
    ProcessGroup.exchange_rows = record_exchange
    for step in range(3):
        trainer.step(step)
    results["max_message_size"] = int(group.broadcast_result(lambda: max(message_sizes)))
with kge.distributed() as group:
    for invalid_call in (
        lambda: kge.fit(data, f"{out}/other", kge.Options(seed=group.rank), group),
        lambda: kge.fit(data, f"{out}/{group.rank}/timed", kge.Options(dim=9), group),
        lambda: kge.evaluate(kge.load(f"{out}/0/{list(cases)[group.rank]}"), data, team=group),
    ):
        try:
            invalid_call()
        except kge.InputError as error:
            results["errors"].append(str(error))
print(json.dumps(results))
"""


def read_json_output(process):
    stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, stderr
    return json.loads(stdout)


def test_two_processes_match_single_process_training(launcher, teams_file, tmp_path, monkeypatch):
    processes = launcher.start_ranks("-c", RANK_SCRIPT, teams_file, tmp_path, json.dumps(CASES))
    monkeypatch.setattr("kge.utils.devices.has_native_bfloat16", lambda: False)
    expected = {
        name: kge.fit(
            teams_file, tmp_path / name, Options(dim=8, steps=20, device="cpu", rerank=False, **overrides)
        )
        for name, overrides in REPLICATED_CASES.items()
    }
    actual, worker_results = map(read_json_output, processes)
    assert actual == worker_results and not (tmp_path / "1").exists()
    for name in CASES:
        model = kge.load(tmp_path / "0" / name, "cpu")
        assert actual[name]["test"]["mrr"] == pytest.approx(kge.evaluate(model, teams_file)["mrr"], abs=0.01)
        if name in REPLICATED_CASES:
            losses = [[point["loss"] for point in results[name]["history"]] for results in (actual, expected)]
            np.testing.assert_allclose(*losses, rtol=1e-3, err_msg=name)
            vectors = kge.load(tmp_path / name).vectors()
            assert np.isclose(model.vectors(), vectors, atol=2e-3).mean() > 0.98, name
    assert actual["polye"]["queries"]["test"]["avg_epfo"] == pytest.approx(
        expected["polye"]["queries"]["test"]["avg_epfo"], abs=0.01
    )
    assert 0 < actual["timed"]["steps"] < 1000
    assert [actual[name]["reranking"]["fitted_on"] for name in ("timed", "unsplit")] == [
        "valid",
        "inner split",
    ]
    # A rank has 2 examples, each with an anchor and a target. The rows of their 64 negatives are not sent.
    assert 8 < actual["max_message_size"] <= 2 * 2 * 8
    assert actual["state_shape"] == [1, 10_001 + 1024, 8]  # half of the entities, and the cache
    options_error, resume_error, models_error = actual["errors"]
    assert "different data" in options_error and "different models" in models_error
    assert "dim" in resume_error and "9" in resume_error.rpartition("dim")[2]


def test_sharded_table_matches_whole_table_in_three_processes(launcher, tmp_path):
    tests_directory = str(Path(__file__).parents[2])
    code = (
        f"import sys; sys.path.append({tests_directory!r}); from fixtures.sharding_checks import main; main()"
    )
    processes = launcher.start_ranks("-c", code, tmp_path, directories=[None] * 3)
    logs = [process.communicate(timeout=TIMEOUT_SECONDS)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 3, "\n".join(logs)


def test_killed_worker_is_reported_and_torchrun_resumes_with_fewer_processes(launcher, teams_file, tmp_path):
    flags = "--dim 16 --negatives 20 --steps 400 --n3 0.01 --patience 0 --json"
    train_arguments = "-m", "kge.train", teams_file, *flags.split(), "--out", tmp_path
    main_process, _, worker = launcher.start_ranks(
        *train_arguments, "--checkpoint-seconds", 0, directories=[None] * 3
    )
    wait_until((tmp_path / "checkpoint.safetensors").exists, main_process, worker)
    worker.send_signal(signal.SIGSTOP)  # training must not finish while the sockets are listed
    if shutil.which("ss"):
        assert set(list_listening_addresses(main_process.pid, worker.pid)) == {"127.0.0.1"}
    worker.kill()
    assert "error: lost the connection to another process" in read_error_message(main_process, timeout=60)

    resumed = launcher.start_torchrun(*train_arguments)
    stdout, stderr = resumed.communicate(timeout=TIMEOUT_SECONDS)
    assert resumed.returncode == 0 and stderr.count("resuming at step") == 1, stderr
    metrics = json.loads(stdout)
    assert metrics["steps"] == 400 and metrics["test"]["mrr"] > 0.45  # random ranking gives 0.06
    assert (tmp_path / "reranker.safetensors").is_file()

    main_process, worker = launcher.start_ranks("-m", "kge", "evaluate", tmp_path, teams_file, "--json")
    evaluated = read_json_output(main_process)
    # The processes sum the probabilities in another order.
    assert evaluated.pop("calibration")["brier"] == pytest.approx(
        metrics["test"].pop("calibration")["brier"], rel=1e-4
    )
    assert evaluated.items() >= metrics["test"].items()
    assert worker.communicate(timeout=TIMEOUT_SECONDS)[0] == ""


def test_tuning_workers_share_study_and_resume_trial_of_killed_worker(launcher, teams_file, tmp_path):
    flags = "--dim", 8, "--steps", 300, "--trials", 4, "--checkpoint-seconds", 0, "--json", "--out", tmp_path
    tune_arguments = "-m", "kge", "tune", teams_file, *flags

    def read_study():
        return json.loads((tmp_path / "tuning.json").read_text())

    stopped_worker = launcher.start_process(*tune_arguments)
    wait_until((tmp_path / "trials" / "0" / "checkpoint.safetensors").exists, stopped_worker)
    stopped_worker.send_signal(signal.SIGSTOP)  # it is still alive, so it keeps the lock on its trial
    workers = [launcher.start_process(*tune_arguments) for _ in range(2)]
    wait_until(lambda: len(read_study()["trials"]) == 3, *workers)
    assert [trial["number"] for trial in read_study()["started"]] == [0]
    stopped_worker.kill()
    outputs, logs = zip(*(worker.communicate(timeout=TIMEOUT_SECONDS) for worker in workers), strict=True)
    assert outputs[0] == outputs[1], logs
    assert ["".join(logs).count(text) for text in ("resuming at step", "trial 0:", "trial 3:")] == [1, 1, 1]
    trials = json.loads(outputs[0])["trials"]
    assert [trial["number"] for trial in trials] == [0, 1, 2, 3]
    assert len({trial["rate"] for trial in trials}) == 4
    metrics = kge.evaluate(kge.load(tmp_path / "best", "cpu"), teams_file, "valid")
    assert metrics["embedding_only"]["mrr"] == pytest.approx(max(trial["valid_mrr"] for trial in trials))

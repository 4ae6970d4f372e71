"""`fairseq-kg run` in several processes on loopback."""

import json
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import fairseq_kg
from fairseq_kg.pipeline import planning, training
from fairseq_kg.pipeline.cluster import Cluster
from fixtures.processes import TIMEOUT_SECONDS, list_listening_addresses, read_error_message, wait_until

DATA_BIN = Path(__file__).parents[2] / "data" / "fairseq_kg" / "data-bin"
UPDATES = 100
KILL_MAIN_PROCESS_SCRIPT = """
import os, pathlib, signal, sys, torch.distributed, fairseq_kg
from fairseq_kg.pipeline.cluster import run_on_cluster
from kge.errors import WorkerError

def run_stages(cluster):
    # Otherwise training the graph embeddings would wait for the other ranks.
    assert "WORLD_SIZE" not in os.environ and not torch.distributed.is_initialized()
    cluster.check_shared_directory(pathlib.Path(sys.argv[1]))  # returns once the worker has connected
    os.kill(os.getpid(), signal.SIGKILL)

try:
    run_on_cluster(fairseq_kg.Budget(device="cpu"), run_stages)
except WorkerError as error:
    sys.exit(error)
"""


@pytest.fixture
def run_arguments(data, spm):
    flags = f"-m fairseq_kg run -s en -t de --method plain --updates {UPDATES} --device cpu --out out --json"
    return *flags.split(), "--train", data / "train", "--valid", data / "few", "--spm", spm


def test_killed_worker_is_reported_and_torchrun_resumes(launcher, run_arguments, tmp_path):
    main_process, worker = launcher.start_ranks(*run_arguments, directories=[tmp_path, tmp_path])
    checkpoint_directory = tmp_path / "out" / "plain" / "checkpoints"
    wait_until((checkpoint_directory / "checkpoint_last.pt").exists, main_process, worker)
    if shutil.which("ss"):
        assert set(list_listening_addresses(main_process.pid, worker.pid)) == {"127.0.0.1"}
    worker.kill()
    message = read_error_message(main_process, timeout=30)
    assert re.fullmatch(r"error: lost the connection to process 1 on \S+; run the same .* resume", message)

    resumed = launcher.start_torchrun(*run_arguments, cwd=tmp_path)
    stdout, stderr = resumed.communicate(timeout=TIMEOUT_SECONDS)
    assert resumed.returncode == 0, stderr
    log = (checkpoint_directory / "train.log").read_text(encoding="utf-8")
    assert log.count("training on 2 devices") == 2
    assert re.search(rf"Loaded checkpoint .* @ {UPDATES // 2} updates", log)
    (_, halfway_loss), (update_count, final_loss) = json.loads(stdout)["curves"]["plain"]["valid"]
    assert update_count == UPDATES and final_loss < halfway_loss
    assert fairseq_kg.Translator(tmp_path / "out" / "plain" / "model").translate(["I like Munich."])[0]


def test_unshared_output_directory_is_rejected_before_any_stage(launcher, run_arguments, tmp_path):
    (tmp_path / "worker" / "out").mkdir(parents=True)
    for process in launcher.start_ranks(*run_arguments, directories=[tmp_path, tmp_path / "worker"]):
        assert "the directory out is not shared; put --out on a shared" in read_error_message(process)
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_worker_reports_killed_main_process(launcher, tmp_path):
    main_process, worker = launcher.start_ranks("-c", KILL_MAIN_PROCESS_SCRIPT, tmp_path)
    assert main_process.wait(TIMEOUT_SECONDS) == -9
    assert read_error_message(worker, timeout=30).startswith("lost the connection to process 0 on ")


@pytest.mark.skipif(not shutil.which("ss"), reason="ss is not installed")
def test_local_trainers_listen_on_loopback_only(tmp_path):
    cluster = Cluster(fairseq_kg.Budget(updates=1000, processes=2, device="cpu"))
    arguments = planning.make_plan(cluster, "tiny", DATA_BIN).build_arguments(DATA_BIN, tmp_path, "cpu")
    with closing(cluster.run_trainers(arguments, tmp_path / training.LOG_FILE)) as lines:
        assert any("initialized host" in line for line in lines)
        addresses = list_listening_addresses(os.getpid())
    assert len(addresses) >= 3 and set(addresses) == {"127.0.0.1"}  # the store, and Gloo in each trainer

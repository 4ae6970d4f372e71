import shutil
from threading import Event

import pytest

import fairseq_kg
from fairseq_kg.pipeline import planning, training
from fairseq_kg.pipeline.cluster import Cluster
from fairseq_kg.pipeline.stages import StageCache
from kge import InputError


def test_stage_resumes_partial_output_and_backs_up_training(tmp_path):
    def write_output(output):
        output.mkdir(exist_ok=True)
        listings.append(sorted(path.name for path in output.iterdir()))
        (output / f"part{len(listings)}").touch()
        if len(listings) == 1:
            raise KeyboardInterrupt

    listings = []
    with pytest.raises(KeyboardInterrupt):
        StageCache(tmp_path, {}).run_stage("model", 1, write_output, keep_backup=True)
    for key in (1, 1, 2):
        StageCache(tmp_path, {}).run_stage("model", key, write_output, keep_backup=True)
    assert listings == [[], ["part1"], []] and (tmp_path / "model.old1" / "part2").exists()
    with pytest.raises(InputError, match=r"model\.old1"):
        StageCache(tmp_path, {}).run_stage("model.old1", 1, write_output)


def test_omitted_setting_does_not_restart_training(tmp_path):
    StageCache(tmp_path, {"max_minutes": 600}).run_stage(
        "tag/checkpoints", 1, lambda path: path.mkdir(parents=True)
    )
    (tmp_path / "tag" / "checkpoints" / "checkpoint_last.pt").touch()
    with pytest.raises(InputError, match=r"max.minutes.*600"):
        StageCache(tmp_path, {"max_minutes": None})


@pytest.mark.slow
def test_command_rejects_output_of_another_command(data, data_bins, tmp_path):
    inputs = fairseq_kg.GraphInputs(graph=data / "graph.tsv")
    StageCache(tmp_path / "run", {}).run_stage("names", 1, lambda path: path.mkdir(parents=True))
    with pytest.raises(InputError, match="fairseq-kg run"):
        fairseq_kg.train_graph_model(inputs, tmp_path / "run")
    with pytest.raises(InputError, match="translation data-bin"):
        fairseq_kg.prepare_graph(inputs, shutil.copytree(data_bins["plain"], tmp_path / "bin"))


def test_failed_job_stops_other_jobs_before_raising():
    def wait_for_stop(stop):
        started.set()
        stopped.append(stop.wait(60))

    def raise_error(stop):
        started.wait(60)
        raise InputError("the disk is full")

    started, stopped = Event(), []
    with pytest.raises(InputError, match="disk"):
        training.run_in_parallel(2, [wait_for_stop, raise_error])
    assert stopped == [True]


@pytest.mark.slow
def test_truncated_checkpoint_is_reported_and_kept(data_bins, tmp_path):
    (tmp_path / "checkpoint_last.pt").write_bytes(b"PK\x03\x04 and no more")
    cluster = Cluster(fairseq_kg.Budget(updates=10))
    plan = planning.make_plan(cluster, "tiny", data_bins["kg"])
    with pytest.raises(InputError, match=r"checkpoint_last\.pt"):
        training.train_model(plan, data_bins["kg"], tmp_path, "training", cluster)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint_last.pt"]

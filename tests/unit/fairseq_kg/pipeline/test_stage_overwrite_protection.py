"""A translation run never overwrites or deletes a file that a user added or modified."""

import shutil
from pathlib import Path

import pytest

from fairseq_kg.pipeline import training
from fairseq_kg.pipeline.stages import StageCache
from kge.utils.storage import write_directory_atomically

STORED = Path(__file__).parents[3] / "data" / "fairseq_kg"


def write_data_bin(output):
    with write_directory_atomically(output, "translation data-bin") as temporary_path:
        (temporary_path / "annotator").mkdir()
        (temporary_path / "annotator" / "annotator.json").write_text("generated")


def write_file(output):
    output.write_text("generated")


def write_translations(output):
    write_file(output)
    write_file(output.with_suffix(".txt"))


def run_stages(directory, key):
    stages = StageCache(directory, {})
    stages.run_stage("data-bin", key, write_data_bin)
    stages.run_stage("test.json", key, write_translations, extra_files=["test.txt"])
    stages.write_file("report.html", write_file)


def test_unmodified_outputs_are_replaced_without_backup(tmp_path):
    for key in (1, 1, 2):
        run_stages(tmp_path, key)
    assert not list(tmp_path.glob("*.old*"))


@pytest.mark.parametrize(
    ("name", "backup_name"),
    [
        ("data-bin/notes", "data-bin.old1/notes"),
        ("data-bin/annotator/.notes", "data-bin.old1/annotator/.notes"),
        ("data-bin/annotator/annotator.json", "data-bin.old1/annotator/annotator.json"),
        ("test.json", "test.json.old1"),
        ("test.txt", "test.txt.old1"),
        ("report.html", "report.html.old1"),
    ],
)
def test_changed_input_backs_up_user_file(name, backup_name, tmp_path):
    run_stages(tmp_path, 1)
    (tmp_path / name).write_text("user")
    run_stages(tmp_path, 2)
    assert (tmp_path / backup_name).read_text() == "user"
    assert len(list(tmp_path.glob("*.old*"))) == 1


def test_run_without_digests_backs_up_outdated_output(tmp_path):
    directory = shutil.copytree(STORED / "run", tmp_path / "run")
    data_bin = shutil.copytree(STORED / "data-bin", directory / "tag" / "data-bin")
    (data_bin / "annotator" / "notes").write_text("user")
    stages = StageCache(directory, {})
    stages.run_stage("tag/data-bin", "changed", write_data_bin)
    stages.run_stage("plan.json", "changed", write_file)
    assert (directory / "tag/data-bin.old1/annotator/notes").read_text() == "user"
    assert (directory / "plan.json.old1").read_bytes() == (STORED / "run/plan.json").read_bytes()


def test_added_file_does_not_invalidate_later_stage(tmp_path):
    write_data_bin(data_bin := tmp_path / "data-bin")
    older_data_bin = shutil.copytree(STORED / "data-bin", tmp_path / "older")
    embeddings = shutil.copytree(STORED.parents[1] / "data/kge/finished-run", tmp_path / "embeddings")
    (embeddings / "learning-curve.png").touch()
    inputs = [data_bin, data_bin / "annotator", older_data_bin, embeddings]
    output = StageCache(tmp_path, {}).run_stage("result", inputs, write_file)
    for directory in inputs:
        (directory / "notes").write_text("user")
    calls = []
    StageCache(tmp_path, {}).run_stage("result", inputs, calls.append)
    assert calls == []
    (data_bin / "annotator" / "annotator.json").write_text("modified")
    StageCache(tmp_path, {}).run_stage("result", inputs, calls.append)
    assert calls == [output]


def test_user_interval_checkpoint_is_renamed_before_fairseq_deletes_it(tmp_path):
    for name, content in (("last", "latest"), ("2_20", "latest"), ("1_10", "user")):
        (tmp_path / f"checkpoint_{name}.pt").write_text(content)
    training.back_up_interval_checkpoints(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "checkpoint_last.pt": "latest",
        "checkpoint_2_20.pt": "latest",
        "checkpoint_1_10.pt.old1": "user",
    }

"""`kge` never overwrites or deletes a file that a user added or modified."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import kge
from kge import InputError
from kge.pipeline import run_files

STORED = Path(__file__).parents[2] / "data" / "kge"


@pytest.fixture(scope="module")
def model():
    return kge.load(STORED / "models" / "complex", "cpu")


@pytest.mark.parametrize("suffix", [".tsv", ".txt", ".vec", ".npz"])
@pytest.mark.parametrize("directory", sorted((STORED / "models").iterdir()), ids=lambda path: path.name)
def test_export_replaces_export_of_any_model(model, directory, suffix, tmp_path):
    path, expected = tmp_path / f"vectors{suffix}", tmp_path / f"expected{suffix}"
    path.touch()
    for relations in (False, True):
        kge.export(kge.load(directory, "cpu"), path, relations)
    for output_path in (path, expected):
        kge.export(model, output_path)
    assert path.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("graph.tsv", b"a\tr\tb\n"),
        ("ids.tsv", b"0\t1\t2\n3\t1\t123456792\n"),
        ("exact.tsv", b"a\t0.5\t1.25\nb\t2\t0.75\n"),
        ("decimals.tsv", b"a\t0.1\t0.37\n"),
        ("float64.tsv", b"a\t0.123456789\t0.987654321\n"),
        ("annotated.tsv", b"a\t0.100000001\n# a comment\n"),
        ("scores.tsv", b"a\t0.100000001\nb\t0.300000012\n"),
        ("names.tsv", b"a\nb\n"),
        ("ids.txt", b"2 2\n0 1 2\n3 1 4\n"),
        ("notes.txt", b"one line\n"),
        ("fasttext.vec", b"1 2\nword 0.1234 -0.4321 \n"),
        ("binary.vec", b"\xff\x00\n\xfe \x80"),
        ("text.npz", b"not an archive"),
    ],
)
def test_export_refuses_other_file(model, name, content, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        kge.export(model, path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "arrays",
    [
        {"names": ["a"], "vectors": np.ones((1, 2), np.float32)},
        {"names": ["a"], "labels": [3], "vectors": np.ones((1, 2), np.float32)},
        {"names": ["a"], "labels": ["A"], "vectors": np.ones((1, 2))},
        {"names": [{}], "labels": ["A"], "vectors": np.ones((1, 2), np.float32)},
    ],
)
def test_export_refuses_other_npz(model, arrays, tmp_path):
    np.savez(path := tmp_path / "arrays.npz", **arrays)
    with pytest.raises(InputError, match=r"arrays\.npz"):
        kge.export(model, path)


def test_fit_keeps_user_curve_and_checkpoint(teams, tmp_path):
    (tmp_path / "learning-curve.png").write_text("curve")
    kge.fit(teams, tmp_path, options := kge.Options(steps=2, dim=4, rerank=False))
    assert (tmp_path / "learning-curve.png.old1").read_text() == "curve"
    (tmp_path / "checkpoint.safetensors").write_text("checkpoint")
    kge.fit(teams, tmp_path, options)
    assert (tmp_path / "checkpoint.safetensors").read_text() == "checkpoint"


@pytest.mark.parametrize("name", ["metrics.json", "model.safetensors"])
def test_interrupted_run_refuses_user_file(name, tmp_path):
    output = shutil.copytree(STORED / "halted-run", tmp_path / "out")
    (output / name).write_text('{"format": 1}')
    with pytest.raises(InputError, match=name):
        run_files.read_final_metrics(output)
    assert (output / "checkpoint.safetensors").exists()


def test_tune_keeps_file_added_to_losing_trial(teams, tmp_path):
    options = kge.Options(steps=2, dim=4, rerank=False)
    kge.tune(teams, tmp_path, options, trials=2)
    paths = [tmp_path / "trials" / number / "model.safetensors" for number in "01"]
    [deleted_path] = [path for path in paths if not path.exists()]
    deleted_path.write_text("user")
    kge.tune(teams, tmp_path, options, trials=3)
    assert deleted_path.read_text() == "user"

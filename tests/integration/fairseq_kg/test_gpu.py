"""Every feature on a GPU. Without one, the GPU cases are skipped and the inexpensive CPU cases still run."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import fairseq_kg
from fairseq_kg.pipeline import planning, training
from fairseq_kg.pipeline.cluster import Cluster
from kge import InputError

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "fairseq_kg"
NAMES, LINE, TRANSLATION = [("m", "Munich", "München")], "We are in Munich.", "Wir sind in München."

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
requires_two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="fewer than two GPUs")
requires_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
parametrize_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_gpu)])


def test_default_device_is_gpu_if_available():
    expected = "cuda" if torch.cuda.is_available() else "cpu"
    assert Cluster(fairseq_kg.Budget()).device == expected
    assert fairseq_kg.LinkPredictor(DATA_DIRECTORY / "graph-model").device == expected
    assert fairseq_kg.Translator(DATA_DIRECTORY / "model").device == expected


@parametrize_device
@pytest.mark.parametrize("model", ["model", "pretrained-model"])
def test_translator_saved_on_cpu_produces_expected_translation(model, device):
    # With int8, the output of so small a model depends on the instruction set of the CPU.
    assert fairseq_kg.Translator(DATA_DIRECTORY / model, NAMES, device=device, precision="float32").translate(
        [LINE]
    ) == [TRANSLATION]


@parametrize_device
@pytest.mark.parametrize("free", [False, True])
def test_graph_model_saved_on_cpu_produces_expected_predictions(free, device):
    predictor = fairseq_kg.LinkPredictor(DATA_DIRECTORY / "graph-model", device)
    [prediction] = predictor.predict("Rome", "in", None, 1, free)
    assert predictor.device == device and prediction.entity == "Italy"
    if device != "cpu":
        cpu_predictor = fairseq_kg.LinkPredictor(DATA_DIRECTORY / "graph-model", "cpu")
        [expected] = cpu_predictor.predict("Rome", "in", None, 1, free)
        assert prediction.score == pytest.approx(expected.score, abs=1e-3)
        expected_hits = cpu_predictor.evaluate("train", free=free)["hits@1"]
        assert predictor.evaluate("train", free=free)["hits@1"] == expected_hits


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_two_gpus)])
def test_two_processes_train_one_model(device, tmp_path):
    cluster = Cluster(fairseq_kg.Budget(updates=10, processes=2, device=device))
    plan = planning.make_plan(cluster, "tiny", DATA_DIRECTORY / "data-bin")
    training.train_model(plan, DATA_DIRECTORY / "data-bin", tmp_path, "training", cluster)
    assert "training on 2 devices" in (tmp_path / "train.log").read_text(encoding="utf-8")
    assert (tmp_path / "checkpoint_best.pt").exists()


@requires_gpu
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_training_resumes_on_other_device(devices, data_bins, tmp_path):
    for device, updates in zip(devices, (20, 40), strict=True):
        cluster = Cluster(fairseq_kg.Budget(updates=updates, device=device))
        plan = planning.make_plan(cluster, "tiny", data_bins["tag-hints"])
        training.train_model(plan, data_bins["tag-hints"], tmp_path, "training", cluster)
    losses = dict(training.read_learning_curves(tmp_path)["valid"])
    assert "Loaded checkpoint" in (tmp_path / "train.log").read_text(encoding="utf-8")
    assert losses[40] < losses[20]


@requires_gpu
def test_run_completed_on_gpu_is_not_repeated_on_cpu(inputs, tmp_path):
    inputs, budget = replace(inputs, embeddings=None, hints=True), fairseq_kg.Budget(updates=300)
    results = fairseq_kg.run(inputs, ["tag", "subword"], tmp_path, replace(budget, device="cuda"))
    assert all(scores["bleu"] > 30 for scores in results["tests"]["few"]["methods"].values())
    fairseq_kg.run(inputs, ["tag", "subword"], tmp_path, replace(budget, device="cpu"))
    assert not list(tmp_path.glob("**/*.old1"))
    translator = fairseq_kg.Translator(tmp_path / "tag" / "model", device="cpu")
    assert "München" in translator.translate(["I like Munich."])[0]


@requires_no_gpu
def test_missing_gpu_is_rejected_before_any_output(inputs, tmp_path):
    with pytest.raises(InputError, match='set `device="cpu"`'):
        fairseq_kg.run(inputs, ["tag"], tmp_path / "out", fairseq_kg.Budget(device="cuda"))
    with pytest.raises(InputError, match='`device="cuda"` cannot be used'):
        fairseq_kg.LinkPredictor(DATA_DIRECTORY / "graph-model", "cuda")
    with pytest.raises(InputError, match='`device="cuda"` cannot be used'):
        fairseq_kg.prepare(inputs, "kg", tmp_path / "out", device="cuda")
    assert not (tmp_path / "out").exists()

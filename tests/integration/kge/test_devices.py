"""Training and inference on a GPU, if one is available, and on a simulated accelerator."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

import kge
from fixtures.devices import CUDA, SIMULATED_DEVICE, SimulatedDeviceMode
from kge import Options
from kge.sampling.batches import BatchSampler, DeviceBatchSampler
from kge.training.trainer import Trainer
from kge.utils.devices import select_device


@pytest.fixture(params=[pytest.param(str(SIMULATED_DEVICE), id="simulated"), CUDA])
def device(request, monkeypatch):
    monkeypatch.setattr("kge.utils.devices.has_native_bfloat16", lambda: False)
    with nullcontext() if request.param == "cuda" else SimulatedDeviceMode():
        yield request.param


def collect_outputs(model, teams):
    """Return the numbers that every inference method gives."""
    patterns = [("person0.0", "member of", None), (None, "lives in", "city0"), ("person0.0", None, "team0")]
    text = '?y : ("works with"(person0.0, ?x) or "member of"(?x, team1)) and "lives in"(?x, ?y)'
    results = [*model.predict_many(patterns, 2, new_only=True), model.nearest("team0"), model.query(text, 3)]
    scores = [answer.score for answers in results for answer in answers]
    return [*scores, *model.score(teams[:3]), *model.vector("team0"), kge.evaluate(model, teams)["mrr"]]


@pytest.mark.parametrize(
    "options",
    [
        {"model": "complex", "negatives": 20, "n3": 0.01},
        {"model": "distmult", "counts": "mix", "loss": "negative-sampling"},
        {"model": "rotate", "relation_weight": 0.1},
        {"model": "transe", "loss": "softmax"},
        {"model": "hake", "recipe": "paper", "negatives": 8, "l3": 1e-4},
        {"model": "polye", "batch_size": 32},
        {"model": "polye", "recipe": "paper", "batch_size": 32},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_training_matches_cpu_and_models_load_on_either_device(device, options, teams, tmp_path, monkeypatch):
    monkeypatch.setattr("kge.training.query_task.QUERIES_PER_STRUCTURE", 3)
    monkeypatch.setattr("kge.nn.polynomials._TRAINING_STEPS", 3)
    # The CPU must draw the same per-query negatives as the accelerator.
    monkeypatch.setattr(BatchSampler, "to", lambda sampler, device: DeviceBatchSampler(sampler, device))
    options, losses = Options(dim=8, steps=4, rerank=False, **options), []
    for training_device in ("cpu", device):
        metrics = kge.fit(teams, tmp_path / training_device, replace(options, device=training_device))
        losses.append([point["loss"] for point in metrics["history"]])
        cpu_model, device_model = (kge.load(tmp_path / training_device, name) for name in ("cpu", device))
        assert device_model.model.device.type == device
        np.testing.assert_allclose(
            collect_outputs(device_model, teams), collect_outputs(cpu_model, teams), rtol=2e-3, atol=2e-3
        )
    np.testing.assert_allclose(*losses, rtol=0.01)


def collect_probabilities(model, teams):
    """Return the probabilities that every inference method of a reranked model gives."""
    patterns = [("person0.0", "member of", None), ("person0.0", None, "team0"), (None, "works with", None)]
    results = model.predict_many(patterns, 2, new_only=True)
    explanation = model.explain(*teams[0])
    assert explanation.evidence and model.rules()
    probabilities = [answer.probability for answers in results for answer in answers]
    return [*probabilities, explanation.probability, *model.predict_probabilities(teams[:3])]


def test_numpy_device_gives_the_same_results_as_torch(trained, teams):
    models = [kge.load(trained, device) for device in ("numpy", "cpu")]
    for collect in (collect_outputs, collect_probabilities):
        np.testing.assert_allclose(*(collect(model, teams) for model in models), atol=1e-4)


def test_reranker_trained_on_device_gives_the_same_probabilities_on_cpu(device, teams, tmp_path, monkeypatch):
    monkeypatch.setattr("kge.reranking.fitting._MIN_STEPS", 1)
    metrics = kge.fit(teams, tmp_path, Options(dim=8, steps=4, n3=0.01, device=device))
    assert metrics["reranking"]["queries"] > 0
    probabilities, expected = (
        collect_probabilities(kge.load(tmp_path, name), teams) for name in (device, "cpu")
    )
    np.testing.assert_allclose(probabilities, expected, atol=2e-3)


@pytest.mark.parametrize("starts_on_cpu", [True, False])
def test_run_resumes_and_warm_starts_on_another_device(device, starts_on_cpu, teams, tmp_path, monkeypatch):
    first, second = ("cpu", device) if starts_on_cpu else (device, "cpu")
    options = Options(dim=8, steps=6, n3=0.01, checkpoint_seconds=0, device=first, rerank=False)
    steps, take_step = [], Trainer.step

    def record_step(trainer, step):
        steps.append((step, trainer.model.device.type))
        if steps[-1] == (3, first):
            raise KeyboardInterrupt
        return take_step(trainer, step)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", record_step)
        patch.setattr("kge.training.loop._SAVE_INTERVAL_RATIO", 0)
        with pytest.raises(KeyboardInterrupt):
            kge.fit(teams, tmp_path / "resumed", options)
        kge.fit(teams, tmp_path / "resumed", replace(options, device=second))
    assert [entry for entry in steps if entry[0] > 0][-4:] == [
        (3, first),
        (3, second),
        (4, second),
        (5, second),
    ]
    kge.fit(teams, tmp_path / "uninterrupted", options)
    kge.fit(
        teams,
        tmp_path / "warm",
        Options(warm_start=tmp_path / "resumed", steps=1, rate=1e-9, device=second, rerank=False),
    )
    expected, vectors = (kge.load(tmp_path / name, "cpu").vectors() for name in ("uninterrupted", "warm"))
    assert np.isclose(vectors, expected, atol=1e-3).mean() > 0.98


@pytest.mark.parametrize(("has_gpu", "expected"), [(False, "cpu"), (True, "cuda")])
def test_default_device_is_the_gpu_if_available(monkeypatch, has_gpu, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    assert select_device(Options().device) == expected and select_device("cpu") == "cpu"

from argparse import Namespace

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion

from fairseq_kg.criterions.fused_cross_entropy import enable_fused_loss
from fixtures.fairseq_models import build_model

pytestmark = pytest.mark.slow


def run_train_step(directory, fused, *flags):
    task, model = build_model(directory, "--dropout", "0", *flags)
    task.load_dataset("train")
    sample = task.dataset("train").collater([task.dataset("train")[index] for index in range(40)])
    criterion = LabelSmoothedCrossEntropyCriterion(task, False, 0.1)
    optimizer = Namespace(backward=torch.Tensor.backward)
    _, _, log = task.train_step(
        sample, model, enable_fused_loss(criterion) if fused else criterion, optimizer, 0
    )
    return log, torch.cat([weights.grad.flatten() for weights in model.parameters()])


def test_fused_loss_matches_fairseq_in_float32_and_mixed_precision(data_bins, monkeypatch):
    monkeypatch.setattr("fairseq_kg.criterions.fused_cross_entropy._LOGIT_CHUNK_SIZE", 100_000)
    monkeypatch.setattr("fairseq_kg.tasks.base.has_native_bfloat16", lambda: True)
    expected_log, expected_gradients = run_train_step(data_bins["tag"], False, "--cpu-float32")
    for flags, min_error, max_error in ((["--cpu-float32"], 0, 1e-4), ([], 1e-4, 0.05)):
        log, gradients = run_train_step(data_bins["tag"], True, *flags)
        assert log == pytest.approx(
            {key: float(value) for key, value in expected_log.items()}, rel=max_error / 10
        )
        assert min_error < (gradients - expected_gradients).norm() / expected_gradients.norm() < max_error

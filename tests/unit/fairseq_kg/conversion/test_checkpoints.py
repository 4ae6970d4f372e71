import os
import pickle
from argparse import Namespace

import pytest
import torch
from fairseq.checkpoint_utils import load_checkpoint_to_cpu

import fairseq_kg
from fairseq_kg.conversion.checkpoints import load_averaged_model
from fixtures.fairseq_models import build_model, randomize_features, save_checkpoint
from kge import InputError

pytestmark = pytest.mark.slow


def test_checkpoint_pickle_cannot_run_code(data_bins, tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"cfg": Namespace(), "model": DirectoryCreator()}, tmp_path / "untrusted.pt")
    with pytest.raises(InputError, match=r"untrusted\.pt"):
        fairseq_kg.export(data_bins["kg"], [tmp_path / "untrusted.pt"], tmp_path / "model")
    with pytest.raises(pickle.UnpicklingError):
        load_checkpoint_to_cpu(str(tmp_path / "untrusted.pt"))
    assert not (tmp_path / "ran").exists() and not (tmp_path / "model").exists()


def test_checkpoint_settings_cannot_run_code(data_bins, tmp_path):
    _, model = build_model(data_bins["kg"])
    model.stored_cfg.adaptive_softmax_cutoff = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})"
    with pytest.raises(InputError, match="is not a literal"):
        fairseq_kg.export(
            data_bins["kg"], [save_checkpoint(model, tmp_path / "untrusted.pt")], tmp_path / "model"
        )
    assert not (tmp_path / "ran").exists()


def test_load_averaged_model_averages_parameters(data_bins, tmp_path):
    task, model = build_model(data_bins["kg"])
    first, projection = (
        save_checkpoint(model, tmp_path / "1.pt"),
        randomize_features(model).encoder.features.projection,
    )
    averaged = load_averaged_model(task, [first, save_checkpoint(model, tmp_path / "2.pt")])
    torch.testing.assert_close(averaged.encoder.features.projection, projection / 2)
    torch.testing.assert_close(
        averaged.decoder.output_projection.weight, model.decoder.output_projection.weight
    )

import shutil
from argparse import Namespace

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager

import fairseq_kg

fairseq_kg.register()


def test_failed_copy_keeps_previous_checkpoint(tmp_path, monkeypatch):
    def raise_disk_full(source, destination):
        destination.write_text("ne")
        raise OSError("no space left")

    (tmp_path / "last.pt").write_text("old")
    monkeypatch.setattr(shutil, "copyfile", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        PathManager.copy(str(tmp_path / "new.pt"), str(tmp_path / "last.pt"), overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_failed_save_keeps_previous_checkpoint_and_raises_os_error(tmp_path, monkeypatch):
    def raise_disk_full(state, file):
        file.write(b"ne")
        error = RuntimeError("unexpected pos")
        error.__context__ = OSError("no space left")
        raise error

    (tmp_path / "last.pt").write_text("old")
    monkeypatch.setattr(torch, "save", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        checkpoint_utils.torch_persistent_save({}, str(tmp_path / "last.pt"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_namespace_and_numpy_values_load_with_weights_only(tmp_path):
    state = {"cfg": Namespace(lr=0.1), "count": np.int64(3), "totals": np.ones(2, np.float32)}
    checkpoint_utils.torch_persistent_save(state, str(tmp_path / "last.pt"))
    loaded = torch.load(tmp_path / "last.pt", weights_only=True)
    assert (loaded["cfg"].lr, loaded["count"], loaded["totals"].tolist()) == (0.1, 3, [1, 1])

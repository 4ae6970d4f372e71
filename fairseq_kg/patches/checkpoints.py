"""Fixes to how fairseq loads and writes checkpoints."""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager

from kge.utils.checksums import append_archive_checksum, verify_archive
from kge.utils.storage import write_file_atomically


def allow_checkpoint_types() -> None:
    """Let checkpoints load with `weights_only`. NumPy's types occur in the meters of --eval-bleu."""
    array, scalar = np.zeros(1).__reduce__()[0], np.float64().__reduce__()[0]
    dtypes = [type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64")]
    allowed: list[Any] = [argparse.Namespace, array, scalar, np.ndarray, np.dtype, *dtypes]
    torch.serialization.add_safe_globals(allowed)


def patch_checkpoint_save() -> None:
    """Save atomically, with a checksum. fairseq retries a failed save by appending to the partial file."""
    original_save = checkpoint_utils.torch_persistent_save

    def save_atomically(state: Any, filename: str, async_write: bool = False) -> None:
        if async_write or PathManager.path_requires_pathmanager(filename):
            original_save(state, filename, async_write)
            return
        with write_file_atomically(Path(filename)) as temporary_path:
            with temporary_path.open("wb") as file:
                try:
                    torch.save(state, file)
                except RuntimeError as error:  # torch wraps the OSError of a full disk
                    raise error.__context__ or error from None
            append_archive_checksum(temporary_path)

    checkpoint_utils.torch_persistent_save = save_atomically


def patch_checkpoint_load() -> None:
    """Verify the checksum before loading. torch ignores the CRCs of the zip format."""
    original_load = checkpoint_utils.load_checkpoint_to_cpu

    def load_verified(path: str, *args: Any, **kwargs: Any) -> Any:
        if Path(path).is_file():
            verify_archive(Path(path))
        return original_load(path, *args, **kwargs)

    checkpoint_utils.load_checkpoint_to_cpu = load_verified


def patch_checkpoint_copy() -> None:
    """Copy atomically. A kill during fairseq's copy truncates checkpoint_last.pt."""
    original_copy = PathManager.copy

    def copy_atomically(source: str, destination: str, overwrite: bool = False) -> Any:
        if PathManager.path_requires_pathmanager(destination):
            return original_copy(source, destination, overwrite)
        with write_file_atomically(Path(destination)) as temporary_path:
            return shutil.copyfile(source, temporary_path)

    PathManager.copy = staticmethod(copy_atomically)

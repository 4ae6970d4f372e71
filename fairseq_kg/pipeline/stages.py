"""The stage cache: a stage is skipped while its inputs are unchanged, and reruns when they change."""

import hashlib
import json
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from kge.errors import InputError
from kge.utils.checksums import MISMATCH, compute_file_checksum, create_corruption_error, verify_archive
from kge.utils.listings import verify_file
from kge.utils.resume import RunRecord
from kge.utils.storage import (
    hash_file,
    is_unmodified_output,
    list_output_files,
    move_to_backup,
)

STAGES_FILE = "stages.json"
FORMAT = 1
# What `kge train` writes, in sorted order. Its output directory has no listing.
_EMBEDDING_FILES = "learning-curve.png", "metrics.json", "model.safetensors", "run.json"

log = logging.getLogger(__name__)


class _Stage(TypedDict):
    key: str
    done: bool


class _StagesDocument(TypedDict, total=False):
    format: int
    command: str
    settings: dict[str, Any]
    stages: dict[str, _Stage]
    checksums: dict[str, str]  # of the output files that no listing covers


def _list_input_files(path: Path) -> list[Path]:
    """Return the files that identify `path`, ignoring those that a user added to an output."""
    if not path.is_dir():
        return [path]
    embedding_files = [path / name for name in _EMBEDDING_FILES]
    return embedding_files if all(map(Path.is_file, embedding_files)) else list_output_files(path)


class StageCache:
    """The stages of a run in `directory`, which the caller must have locked.

    Once a checkpoint exists, different `settings` are refused, since an omitted flag would restart training.
    """

    def __init__(self, directory: Path, settings: dict[str, Any], command: str = "run"):
        self.directory, self._state_lock = directory, threading.Lock()
        self._record = RunRecord(
            directory / STAGES_FILE, settings, ["**/checkpoints/*.pt"], "settings", command, FORMAT
        )
        stored = self._record.read(_StagesDocument) or _StagesDocument()
        self._stages, self._checksums = stored.get("stages", {}), stored.get("checksums", {})

    def run_stage(
        self,
        name: str,
        inputs: Any,
        write_output: Callable[[Path], object],
        keep_backup: bool = False,
        extra_files: Sequence[str] = (),
    ) -> Path:
        """Call `write_output` to create `name`, unless it is up to date with `inputs` (JSON and paths).

        An interrupted stage keeps its partial output directory. An outdated output is deleted only if
        its checksums show it to be unmodified and `keep_backup` is false; otherwise it is kept as a backup.
        `extra_files` names the other files that it writes, which are treated alike.
        """
        output = self.directory / name
        key = hashlib.sha256(json.dumps(inputs, default=self._hash_input).encode()).hexdigest()
        stage = self._stages.get(name)
        if stage == {"key": key, "done": True} and output.exists():
            log.info("%s: already finished", name)
            return output
        if output.exists() and not stage:
            raise InputError(
                f"this path exists but is not recorded in {STAGES_FILE}; move it, or choose another `out`",
                output,
            )
        if not stage or not output.is_dir() or stage["key"] != key:
            self._discard_output(name, keep_backup)
        for extra_file in extra_files:
            self._discard_output(extra_file, keep_backup)
        self._record_stage(name, key, done=False)
        log.info("%s ...", name)
        start_time = time.monotonic()
        write_output(output)
        self._record_checksums(name, *extra_files, *(f"{name}/{file}" for file in _EMBEDDING_FILES))
        self._record_stage(name, key, done=True)
        log.info("%s: done in %.0f s", name, time.monotonic() - start_time)
        return output

    def write_file(self, name: str, write: Callable[[Path], object]) -> None:
        """Call `write` to replace the file `name`. If it was modified since the last call, keep a backup."""
        path = self.directory / name
        if os.path.lexists(path) and not self._is_unmodified(name):
            move_to_backup(path)
        write(path)
        self._record_checksums(name)
        self._save_state()

    def _hash_input(self, path: Path) -> list[str]:
        """Hash `path` by its contents, not its name or mtime.

        The output of an earlier stage is verified first, because damage would otherwise count as a changed
        input and restart training.
        """
        files = _list_input_files(path)
        if any(path.is_relative_to(self.directory / name) for name in list(self._stages)):
            for file in files:
                self._verify_output_file(file)
        return list(map(hash_file, files))

    def _verify_output_file(self, path: Path) -> None:
        if path.suffix == ".pt":
            verify_archive(path)
        elif (expected := self._checksums.get(path.relative_to(self.directory).as_posix())) is None:
            verify_file(path)
        elif compute_file_checksum(path) != expected:
            raise create_corruption_error(path, MISMATCH)

    def _is_unmodified(self, name: str) -> bool:
        path = self.directory / name
        if path.is_dir(follow_symlinks=False):
            return is_unmodified_output(path)
        return path.is_file(follow_symlinks=False) and compute_file_checksum(path) == self._checksums.get(
            name
        )

    def _discard_output(self, name: str, keep_backup: bool) -> None:
        if not os.path.lexists(path := self.directory / name):
            return
        if keep_backup or not self._is_unmodified(name):
            move_to_backup(path)
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()

    def _record_checksums(self, *names: str) -> None:
        with self._state_lock:
            self._checksums |= {
                name: compute_file_checksum(path)
                for name in names
                if (path := self.directory / name).is_file()
            }

    def _record_stage(self, name: str, key: str, done: bool) -> None:
        with self._state_lock:
            self._stages[name] = {"key": key, "done": done}
        self._save_state()

    def _save_state(self) -> None:
        with self._state_lock:
            self._record.write(stages=self._stages, checksums=self._checksums)


def get_model_key(name: str) -> Path | str:
    """Return a Hugging Face model as a part of a stage key. A directory is compared by its contents."""
    return Path(name) if Path(name).is_dir() else name

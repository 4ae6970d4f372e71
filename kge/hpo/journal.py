"""Optuna's journal file, with a checksum in each record. The caller must hold the study's directory lock."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from optuna.storages.journal import JournalFileBackend, JournalStorage

from kge.utils.checksums import MISMATCH, add_checksum, pop_checksum, report_corruption


class _NoLock:
    """Replaces Optuna's lock file, which outlives a killed worker."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class _ChecksumBackend(JournalFileBackend):
    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        super().append_logs(list(map(add_checksum, logs)))


def open_journal(path: Path) -> JournalStorage:
    """Verify the journal and return its storage. The file is created if it does not exist."""
    if path.exists():
        content = path.read_bytes()
        *records, partial_record = content.split(b"\n")
        with report_corruption(path):
            if not all(map(_is_intact, records)) or _is_intact(partial_record[:-1]):  # a damaged line feed
                raise ValueError(MISMATCH)
        # A full disk can leave a partial last line, which would corrupt the next appended record.
        if partial_record:
            os.truncate(path, len(content) - len(partial_record))
    return JournalStorage(_ChecksumBackend(str(path), _NoLock()))  # type: ignore[arg-type]


def _is_intact(record: bytes) -> bool:
    with suppress(ValueError):
        return bool(pop_checksum(json.loads(record)))
    return False

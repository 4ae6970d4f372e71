"""Every single-bit flip in a small file of each container format is detected."""

import json
import zipfile

import numpy as np
import pytest

from kge import InputError
from kge.hpo.journal import open_journal
from kge.utils.checksums import add_checksum, append_archive_checksum, verify_archive
from kge.utils.listings import LISTING_FILE, verify_directory, verify_file
from kge.utils.storage import read_arrays, read_json, write_arrays, write_directory_atomically, write_json

DOCUMENT = {"format": 1, "name": "Zoë", "steps": 8}
ARRAYS = {"ids": np.arange(2, dtype=np.int32), "empty": np.zeros((0, 3), np.int32)}


def assert_every_flip_is_reported(path, read):
    read(path)
    with path.open("rb+", buffering=0) as file:
        for offset, byte in enumerate(file.read()):
            for bit in range(8):
                file.seek(offset)
                file.write(bytes([byte ^ 1 << bit]))
                with pytest.raises(InputError, match="damaged") as error_info:
                    read(path)
                assert str(error_info.value).startswith(str(path))
            file.seek(offset)
            file.write(bytes([byte]))


def test_json_flips_are_reported(tmp_path):
    write_json(tmp_path / "file", DOCUMENT)
    assert_every_flip_is_reported(tmp_path / "file", lambda path: read_json(path, 1))


def test_reformatted_json_is_intact(tmp_path):
    write_json(path := tmp_path / "file", DOCUMENT | {"rates": {1: (0.1, 1e-5)}})
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4), newline="\r\n")
    assert read_json(path, 1) == DOCUMENT | {"rates": {"1": [0.1, 1e-5]}}


def test_array_flips_are_reported(tmp_path):
    write_arrays(tmp_path / "file", ARRAYS, {"format": 1})
    assert_every_flip_is_reported(tmp_path / "file", lambda path: read_arrays(path, 1))


def test_archive_flips_are_reported(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "file", "w") as archive:
        archive.writestr("a", "text")
    verify_archive(path)
    append_archive_checksum(path)
    assert zipfile.Path(path, "a").read_text() == "text"
    assert_every_flip_is_reported(path, verify_archive)


def test_journal_flips_are_reported_and_partial_record_is_dropped(tmp_path):
    record = {"op_code": 0, "worker_id": "", "study_name": "a", "directions": [1]}
    line = json.dumps(add_checksum(record), separators=(",", ":")) + "\n"
    (path := tmp_path / "file").write_text(line + line[:-1], newline="")
    assert_every_flip_is_reported(path, open_journal)
    assert path.read_text() == line


@pytest.fixture
def output_directory(tmp_path):
    with write_directory_atomically(tmp_path / "out", "note") as directory:
        write_json(directory / "nested" / "file", DOCUMENT)
    return tmp_path / "out"


def test_listing_flips_are_reported(output_directory):
    path = output_directory.resolve() / LISTING_FILE
    assert_every_flip_is_reported(path, lambda path: verify_file(output_directory / "nested" / "file"))


def test_listed_file_keeps_its_bytes_and_is_verified_by_listing(output_directory):
    """Its SHA-256 is in stage keys and fingerprints, so it must not gain a checksum of its own."""
    path = output_directory / "nested" / "file"
    assert json.loads(path.read_bytes()) == DOCUMENT
    assert_every_flip_is_reported(path, lambda path: read_json(path, 1))


def test_added_file_is_ignored_and_missing_file_is_reported(output_directory):
    (output_directory / "nested" / "notes").touch()
    verify_directory(output_directory / "nested")
    (output_directory / "nested" / "file").unlink()
    with pytest.raises(InputError, match="file: the file is missing"):
        verify_directory(output_directory / "nested")

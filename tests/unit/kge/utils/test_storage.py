"""Atomic writes under kills, concurrent writers, modified files and a full disk."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from kge import InputError, LockHeldError
from kge.utils.storage import write_directory_atomically, write_file_atomically

LISTING_FILE = ".written-by-fairseq-kg"


def write_note(directory, text):
    with write_directory_atomically(directory, "note") as temporary_path:
        (temporary_path / "text").write_text(text)


def test_directory_is_complete_after_kill_at_any_point(tmp_path, monkeypatch):
    """A snapshot before each file system call is the state that a kill at that point would leave."""
    write_note(tmp_path / "disk" / "out", "old")
    snapshots = []

    def wrap_with_snapshot(function):
        def call_after_snapshot(*arguments, **keywords):
            snapshots.append(shutil.copytree(tmp_path / "disk", tmp_path / str(len(snapshots))))
            return function(*arguments, **keywords)

        return call_after_snapshot

    with monkeypatch.context() as patch:
        for name in ("rename", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, wrap_with_snapshot(getattr(os, name)))
        write_note(tmp_path / "disk" / "out", "new")
    contents = []
    for disk in snapshots:
        with pytest.raises(KeyboardInterrupt), write_directory_atomically(disk / "out", "note"):
            raise KeyboardInterrupt
        assert [path.name for path in disk.iterdir()] == ["out"]
        contents.append((disk / "out" / "text").read_text())
    assert set(contents) == {"old", "new"} and contents == sorted(contents, reverse=True)


def test_second_writer_is_refused(tmp_path):
    with (
        write_directory_atomically(tmp_path / "out", "note") as directory,
        write_file_atomically(tmp_path / "file") as file,
    ):
        for path in (directory / "text", file):
            path.write_text("first")
        with pytest.raises(LockHeldError, match="out: another run is writing this"):
            write_note(tmp_path / "out", "second")
        with (
            pytest.raises(LockHeldError, match="file: another run"),
            write_file_atomically(tmp_path / "file"),
        ):
            pass
    assert (tmp_path / "out" / "text").read_text() == (tmp_path / "file").read_text() == "first"


def test_file_added_during_write_is_kept(tmp_path):
    write_note(out := tmp_path / "out", "old")
    with pytest.raises(InputError, match="such as user_file"), write_directory_atomically(out, "note"):
        (out / "user_file").touch()
    assert (out / "user_file").exists() and (out / "text").read_text() == "old"


def test_full_disk_names_file_and_keeps_previous_version(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with (
        pytest.raises(OSError, match="No space left on device; free some") as error_info,
        write_file_atomically(path) as temporary_path,
    ):
        temporary_path.write_text("ne")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert Path(error_info.value.filename) == path and path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def write_output(directory, text):
    with write_directory_atomically(directory, "note") as temporary_path:
        (temporary_path / "nested").mkdir()
        (temporary_path / "nested" / "text").write_text(text)


@pytest.mark.parametrize("name", ["nested/text", "nested/added", "nested/.hidden"])
def test_directory_write_refuses_nested_change(name, tmp_path):
    write_output(output := tmp_path / "out", "old")
    (output / name).write_text("user")
    with pytest.raises(InputError, match=f"such as {name};"):
        write_output(output, "new")
    assert (output / name).read_text() == "user"


@pytest.mark.parametrize(("text", "expected_names"), [("new", ["out"]), ("user", ["out", "out.old1"])])
def test_directory_write_backs_up_different_output_without_digests(text, expected_names, tmp_path):
    write_output(output := tmp_path / "out", text)
    (output / LISTING_FILE).write_text("note\nnested")
    write_output(output, "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == expected_names
    assert (output / "nested/text").read_text() == "new"
    assert (tmp_path / expected_names[-1] / "nested/text").read_text() == text

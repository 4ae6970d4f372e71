"""The listing of an output directory: its kind, and the checksum of each file in it.

The same checksums detect damage when a file is read, and a user's changes before the directory is replaced.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kge.errors import InputError
from kge.utils import checksums

LISTING_FILE, LOCK_FILE = ".written-by-fairseq-kg", ".lock"
_FORMAT = 1


class Listing(NamedTuple):
    kind: str | None
    names: list[str]  # of the top-level entries
    checksums: dict[str, str] | None  # by relative path; absent from older listings


def write_listing(directory: Path, kind: str) -> dict[str, str]:
    """Write the listing of the current contents of `directory`, and return its checksums."""
    names = sorted(entry.name for entry in directory.iterdir() if entry.name != LISTING_FILE)
    files = compute_directory_checksums(directory)
    document = checksums.add_checksum({"format": _FORMAT, "kind": kind, "names": names, "files": files})
    (directory / LISTING_FILE).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    return files


def read_listing(directory: Path) -> Listing:
    if not (path := directory / LISTING_FILE).is_file():
        return Listing(None, [], None)
    content = path.read_bytes()
    with checksums.report_corruption(path):
        if not checksums.has_checksum_marker(content):  # an older listing: the kind, then one name per line
            kind, *names = content.decode().splitlines()
            return Listing(kind, names, None)
        if not checksums.pop_checksum(document := json.loads(content)):
            raise ValueError(checksums.MISMATCH)
        return Listing(document["kind"], document["names"], document["files"])


def compute_directory_checksums(directory: Path) -> dict[str, str]:
    """Checksums by relative path, at any depth. Symbolic links and special files get an empty string."""
    paths = (parent / name for parent, _, names in directory.walk() for name in names)
    return {
        path.relative_to(directory).as_posix(): (
            checksums.compute_file_checksum(path) if path.is_file(follow_symlinks=False) else ""
        )
        for path in sorted(paths)
        if path.name not in (LISTING_FILE, LOCK_FILE)
    }


def verify_file(path: Path) -> None:
    """Raise `InputError` if a listing has a checksum for `path`, and the file is missing or differs."""
    for root, prefix, files in _iter_listed_checksums(path.parent):
        if expected := files.get(prefix + path.name):
            _compare_checksum(path, expected, root)
            return


def verify_directory(directory: Path) -> None:
    """Like `verify_file`, for every listed file under `directory`, which may be inside the output."""
    for root, prefix, files in _iter_listed_checksums(directory):
        if names := [name for name, expected in files.items() if expected and name.startswith(prefix)]:
            for name in names:
                _compare_checksum(directory / name.removeprefix(prefix), files[name], root)
            return


def _iter_listed_checksums(directory: Path) -> Iterator[tuple[Path, str, dict[str, str]]]:
    """Yield the root, the relative prefix of `directory` and the checksums of each enclosing listing."""
    directory = directory.resolve()
    for root in (directory, *directory.parents):
        if files := read_listing(root).checksums:
            yield root, "".join(f"{part}/" for part in directory.relative_to(root).parts), files


def _compare_checksum(path: Path, expected: str, root: Path) -> None:
    remedy = f"copy {root} again, or delete that directory and run the command that created it"
    if not path.is_file():
        raise InputError(f"the file is missing; {remedy}", path)
    if checksums.compute_file_checksum(path) != expected:
        raise checksums.create_corruption_error(path, checksums.MISMATCH, remedy)

"""Atomic writes, directory locks, and versioned JSON and safetensors files with checksums.

A file in an output directory is verified against the listing. Any other file contains its own checksum.
"""

import errno
import hashlib
import json
import logging
import mmap
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout

from kge.errors import InputError, LockHeldError
from kge.utils.array_checksums import ArrayDescription, ArrayVerifier, describe_chunks
from kge.utils.checksums import (
    DEFAULT_REMEDY,
    KEY,
    MISMATCH,
    add_checksum,
    create_corruption_error,
    pop_checksum,
)
from kge.utils.checksums import report_corruption as report_corruption
from kge.utils.listings import (
    LISTING_FILE,
    LOCK_FILE,
    compute_directory_checksums,
    read_listing,
    verify_file,
    write_listing,
)

_ARRAYS_KEY = "array_checksums"
_WORKSPACE_SUFFIX = ".partial"
_NEW_NAME, _OLD_NAME = "new", "old"
_DISK_FULL_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

log = logging.getLogger(__name__)


@contextmanager
def write_file_atomically(path: Path, backup: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block succeeds.

    With `backup`, an existing file with different contents is renamed instead of overwritten.
    """
    if path.is_dir():
        raise InputError("expected a file path, but this is a directory", path)
    with _open_workspace(path) as temporary_path:
        yield temporary_path
        _sync_file(temporary_path)
        if backup and path.is_file() and hash_file(path) != hash_file(temporary_path):
            move_to_backup(path)
        temporary_path.replace(path)


@contextmanager
def write_directory_atomically(path: Path, kind: str) -> Iterator[Path]:
    """Yield an empty directory, which becomes `path` only if the block succeeds.

    An existing directory is replaced only if this function wrote every file in it, as this `kind`, and none
    was modified. If its listing has no checksums to verify that, it is kept as a backup.
    """
    path = Path(path).resolve()
    if path.is_mount():
        raise InputError(
            "this is a mount point, which cannot be replaced; choose a directory inside it", path
        )
    with _open_workspace(path) as temporary_path:
        _check_replaceable(path, kind)
        temporary_path.mkdir()
        yield temporary_path
        checksums = write_listing(temporary_path, kind)
        for file in filter(Path.is_file, temporary_path.rglob("*")):
            _sync_file(file)
        is_verified = _check_replaceable(path, kind)  # the block may have taken hours
        if not is_verified and not compute_directory_checksums(path).items() <= checksums.items():
            move_to_backup(path)
        if path.exists():
            path.rename(temporary_path.parent.with_name(_OLD_NAME))
        temporary_path.rename(path)


def move_to_backup(path: Path) -> None:
    """Rename `path` to the first unused `PATH.oldN`, and log a warning."""
    backup_path = next(name for index in count(1) if not os.path.lexists(name := f"{path}.old{index}"))
    path.rename(backup_path)
    log.warning("%s is being replaced; its previous version is kept as %s", path, backup_path)


def is_unmodified_output(directory: Path) -> bool:
    """Whether `write_directory_atomically` wrote every file in `directory`, and none was modified."""
    checksums = read_listing(directory).checksums
    return checksums is not None and compute_directory_checksums(directory).items() <= checksums.items()


def list_output_files(directory: Path) -> list[Path]:
    """Return the sorted files under `directory`, except those added after `write_directory_atomically`.

    `directory` may be a subdirectory of the output. If no listing covers it, all its files are returned.
    """
    files = sorted(filter(Path.is_file, directory.rglob("[!.]*")))
    root = next((path for path in (directory, *directory.parents) if (path / LISTING_FILE).is_file()), None)
    if root is None:
        return files
    listing = read_listing(root)
    if listing.checksums is None:
        return [file for file in files if file.relative_to(root).parts[0] in listing.names] or files
    return [file for file in files if file.relative_to(root).as_posix() in listing.checksums] or files


def _check_replaceable(directory: Path, kind: str) -> bool:
    """Raise `InputError` for an added or modified file. Return whether there were checksums to verify."""
    if not directory.exists():
        return True
    listing = read_listing(directory)
    if listing.kind not in (None, kind):
        raise InputError(
            f"this directory holds a {listing.kind}, not a {kind}; choose a new or empty one", directory
        )
    conflicts = {path.name for path in directory.iterdir()} - {LISTING_FILE, *listing.names}
    if not conflicts and listing.checksums is not None:
        conflicts = {
            name for name, _ in compute_directory_checksums(directory).items() - listing.checksums.items()
        }
    if conflicts:
        raise InputError(
            f"this directory holds added or modified files, such as {min(conflicts)}; "
            "move them, or choose a new or empty directory",
            directory,
        )
    return listing.checksums is not None


@contextmanager
def _open_workspace(path: Path) -> Iterator[Path]:
    """Yield a temporary path for `path`, in a locked, hidden sibling directory.

    The directory's name is fixed, so that the next writer cleans up after a killed one.
    """
    workspace = path.with_name(f".{path.name}{_WORKSPACE_SUFFIX}")
    new_directory, old_path = workspace / _NEW_NAME, workspace / _OLD_NAME

    def clean_up() -> None:
        if (
            old_path.exists() and (new_directory / path.name).exists() and not path.exists()
        ):  # killed between renames
            old_path.rename(path)
        for directory in (old_path, new_directory):
            shutil.rmtree(directory, ignore_errors=True)

    with _report_write_errors(path), _hold_lock(workspace, path, "another run is writing this"):
        try:
            clean_up()
            new_directory.mkdir()
            yield new_directory / path.name
        finally:
            clean_up()
            with suppress(OSError):  # the next writer may already be using it
                (workspace / LOCK_FILE).unlink()
                workspace.rmdir()


def _sync_file(file: Path) -> None:
    with file.open("rb+" if os.name == "nt" else "rb") as stream:
        os.fsync(stream.fileno())


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    """Name `path` in a write error, which otherwise names no file or a temporary one."""
    try:
        yield
    except (OSError, safetensors.SafetensorError) as error:
        # safetensors reports the errno only as text.
        if code := next((code for code in _DISK_FULL_ERRNOS if os.strerror(code) in str(error)), None):
            cause = f"{os.strerror(code)}; free some disk space, and run the same command again"
            raise OSError(code, cause, str(path)) from None
        if isinstance(error, safetensors.SafetensorError):
            raise OSError(f"{path}: {error}") from None
        raise


def lock_directory(directory: Path, wait: bool = False) -> AbstractContextManager[None]:
    """Create `directory` and lock it, until the block or the process ends.

    Raises:
        LockHeldError: Another process holds the lock, and `wait` is not set.
    """
    return _hold_lock(directory, directory, "another run is using this directory", wait)


@contextmanager
def _hold_lock(directory: Path, reported_path: Path, message: str, wait: bool = False) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK_FILE).acquire(blocking=wait)
    except Timeout:
        raise LockHeldError(
            f"{message}; wait for it to finish, or choose another path", reported_path
        ) from None
    with lock:
        yield


def _will_be_listed(path: Path) -> bool:
    """Whether `path` is inside a directory that `write_directory_atomically` is writing.

    Such a file gets no checksum of its own. Its bytes are hashed into stage keys and fingerprints, which
    must stay equal to those of earlier releases.
    """
    return any(
        parent.name == _NEW_NAME and parent.parent.suffix == _WORKSPACE_SUFFIX for parent in path.parents[1:]
    )


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    """Write atomically. A stored format puts its version under the key "format"."""
    document = document if _will_be_listed(path) else add_checksum(document)
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(document, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def read_json(
    path: Path, version: int, validate: Callable[[dict[str, Any]], object] | None = None
) -> dict[str, Any]:
    """Read and verify a stored document whose format is no newer than `version`.

    `validate` raises `InputError` for an invalid document. It also runs if the checksum does not match, so
    that the error for an edited file names the key.
    """
    remedy = f'restore it or, if you edited it on purpose, delete its "{KEY}" entry'
    return _parse_versioned_json(path.read_bytes(), path, version, validate, remedy)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> None:
    """Write arrays and a JSON header, which holds "format", as one safetensors file, atomically."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    if not _will_be_listed(path):
        descriptions = {
            name: describe_chunks(array.shape, array.dtype, [array]) for name, array in contiguous.items()
        }
        header = add_array_checksums(header, descriptions)
    with write_file_atomically(path) as temporary_path:
        temporary_path.touch()
        default_mode = temporary_path.stat().st_mode
        safetensors.numpy.save_file(contiguous, temporary_path, metadata={"header": json.dumps(header)})
        temporary_path.chmod(default_mode)  # safetensors makes its files private


def add_array_checksums(
    header: Mapping[str, Any], descriptions: dict[str, ArrayDescription]
) -> dict[str, Any]:
    return add_checksum({**header, _ARRAYS_KEY: descriptions})


def read_arrays(
    path: Path, version: int, mapped: bool = False
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read and verify what `write_arrays` wrote, if its format is no newer than `version`.

    `mapped` arrays are memory-mapped copy-on-write.
    """
    arrays, header, verifiers = open_arrays(path, version, mapped)
    for verifier in verifiers.values():
        verifier.verify_rows()
    return arrays, header


def open_arrays(
    path: Path, version: int, mapped: bool
) -> tuple[dict[str, np.ndarray], dict[str, Any], dict[str, ArrayVerifier]]:
    """Like `read_arrays`, but the caller must use the returned verifiers before it reads their arrays."""
    with open_array_file(path, version) as (file, header, descriptions):
        arrays = _map_arrays(path) if mapped else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    verifiers = {name: ArrayVerifier(path, arrays[name], descriptions[name]) for name in descriptions}
    return arrays, header, verifiers


@contextmanager
def open_array_file(
    path: Path, version: int
) -> Iterator[tuple[Any, dict[str, Any], dict[str, ArrayDescription]]]:
    """Yield a `safe_open` handle, the verified header, and the checksums of the arrays if it has any."""
    path.open("rb").close()  # safetensors would report an unreadable file as missing
    try:
        with safetensors.safe_open(path, "numpy") as file, report_corruption(path):
            header = _parse_versioned_json((file.metadata() or {}).get("header", ""), path, version)
            descriptions = header.pop(_ARRAYS_KEY, None)
            if descriptions is not None and descriptions.keys() != set(file.keys()):
                raise create_corruption_error(path, "the tensor names differ from the header")
            yield file, header, descriptions or {}
    except safetensors.SafetensorError as error:
        raise create_corruption_error(path, error) from None


def _map_arrays(path: Path) -> dict[str, np.ndarray]:
    """Map a file of numeric arrays that safetensors has validated. The library maps files only for torch."""
    with path.open("rb") as file:
        try:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        except OSError as error:
            message = f"the file cannot be mapped; is it larger than the memory? ({error})"
            raise InputError(message, path) from None
    header_end = 8 + int.from_bytes(content[:8], "little")
    entries, arrays = json.loads(bytes(content[8:header_end])), {}
    for name in sorted(entries.keys() - {"__metadata__"}):
        type_name, (start, end) = entries[name]["dtype"], entries[name]["data_offsets"]
        dtype = f"<{type_name[0].lower()}{int(type_name[1:]) // 8}"  # "F32" is "<f4"
        arrays[name] = np.frombuffer(content[header_end:][start:end], dtype).reshape(entries[name]["shape"])
    return arrays


def _parse_versioned_json(
    text: str | bytes,
    path: Path,
    version: int,
    validate: Callable[[dict[str, Any]], object] | None = None,
    remedy: str = DEFAULT_REMEDY,
) -> dict[str, Any]:
    with report_corruption(path):
        document = json.loads(text)
        if (is_intact := pop_checksum(document)) is None:
            verify_file(path)
        try:
            if document["format"] > version:
                message = f"format {document['format']} is newer than this version reads ({version})"
                raise InputError(f"{message}; upgrade fairseq-kg", path)
            if validate:
                validate(document)
        except InputError as error:
            if is_intact is not False:
                raise
            cause = str(error).removeprefix(f"{path}: ").removeprefix("the file is damaged: ")
            raise create_corruption_error(path, f"{MISMATCH}, and {cause}", remedy) from None
    if is_intact is False:
        raise create_corruption_error(path, MISMATCH, remedy)
    return document


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal, which identifies it in keys and fingerprints."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

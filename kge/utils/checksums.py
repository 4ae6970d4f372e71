"""Checksums of bytes, files, JSON documents and zip archives. All are XXH3, which detects accidental damage.

A checksum that is stored inside a file has two markers, `KEY` and `_PREFIX`. A flipped bit leaves one of
them intact, so a damaged file is never mistaken for one that was written without a checksum.
"""

import hashlib
import json
import mmap
import os
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from kge.errors import InputError, KGError

KEY = "checksum"
MISMATCH = "its checksum does not match"
_PREFIX = "xxh3:"
DEFAULT_REMEDY = "copy it again, or delete it and run the command that created it"


def compute_checksum(data: Buffer) -> str:
    return _PREFIX + xxhash.xxh3_64_hexdigest(data)


def compute_block_checksums(parts: Iterable[memoryview], block_bytes: int, block_count: int) -> list[str]:
    """Return the checksum of each block of the concatenation of `parts`, which are arrays of bytes."""
    hashers, offset = [xxhash.xxh3_64() for _ in range(block_count)], 0
    for data in parts:
        while data:
            size = min(len(data), block_bytes - offset % block_bytes)
            hashers[offset // block_bytes].update(data[:size])
            data, offset = data[size:], offset + size
    return [_PREFIX + hasher.hexdigest() for hasher in hashers]


def compute_file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return _PREFIX + hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def add_checksum(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return `document` with the checksum of its parsed value, which is independent of the formatting."""
    content = json.loads(json.dumps({key: value for key, value in document.items() if key != KEY}))
    return content | {KEY: compute_checksum(json.dumps(content).encode())}


def pop_checksum(document: dict[str, Any]) -> bool | None:
    """Remove the checksum from a parsed `document`. Return whether it matches, or None if there is none."""
    if KEY in document:
        return document.pop(KEY) == compute_checksum(json.dumps(document).encode())
    has_prefix = any(isinstance(value, str) and value.startswith(_PREFIX) for value in document.values())
    return False if has_prefix else None


def has_checksum_marker(content: bytes) -> bool:
    return f'"{KEY}"'.encode() in content or _PREFIX.encode() in content


def _format_archive_comment(data: Buffer) -> bytes:
    return f'"{KEY}" {compute_checksum(data)}'.encode()


_COMMENT_SIZE = len(_format_archive_comment(b""))


def append_archive_checksum(path: Path) -> None:
    """Store the checksum of a zip archive as its comment, which readers ignore. It must have no comment."""
    with path.open("rb+") as file:
        file.seek(-2, os.SEEK_END)  # an archive ends with the 16-bit size of its comment
        file.write(_COMMENT_SIZE.to_bytes(2, "little"))
        file.flush()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            comment = _format_archive_comment(content)
        file.write(comment)


def verify_archive(path: Path) -> None:
    """Raise `InputError` if the archive has a checksum from `append_archive_checksum` that does not match."""
    with path.open("rb") as file:
        size = file.seek(max(0, path.stat().st_size - _COMMENT_SIZE))
        if not has_checksum_marker(comment := file.read()):
            return
        with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as content:
            if _format_archive_comment(content) != comment:
                raise create_corruption_error(path, MISMATCH)


def create_corruption_error(path: Path, cause: object, remedy: str = DEFAULT_REMEDY) -> InputError:
    return InputError(f"the file is damaged or truncated, or was modified ({cause}); {remedy}", path)


@contextmanager
def report_corruption(path: Path) -> Iterator[None]:
    """Convert errors from interpreting the contents of `path` into an `InputError` that names it."""
    try:
        yield
    except KGError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise create_corruption_error(path, error) from None

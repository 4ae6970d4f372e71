"""Block checksums of arrays, so that reading a few rows of a mapped array verifies only their blocks."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from kge.utils.checksums import MISMATCH, compute_block_checksums, compute_checksum, create_corruption_error

_MIN_BLOCK_BYTES = 1 << 20
_MAX_BLOCK_COUNT = 1024  # bounds the size of the file's header, which is parsed on every open


class ArrayDescription(TypedDict):
    dtype: str
    shape: list[int]
    block_rows: int
    blocks: list[str]  # the checksum of each block


def describe_chunks(
    shape: tuple[int, ...], dtype: np.dtype[Any], chunks: Iterable[np.ndarray], block_rows: int = 0
) -> ArrayDescription:
    """Compute the block checksums of an array with at least one dimension, from its contiguous `chunks`.

    If `block_rows` is 0, it is derived from `shape`.
    """
    row_count, row_bytes = shape[0], math.prod(shape) * dtype.itemsize // max(1, shape[0])
    block_rows = block_rows or max(
        1, _MIN_BLOCK_BYTES // max(1, row_bytes), -(-row_count // _MAX_BLOCK_COUNT)
    )
    parts = (chunk.reshape(-1).view(np.uint8).data for chunk in chunks)
    blocks = compute_block_checksums(parts, block_rows * row_bytes, -(-row_count // block_rows))
    return ArrayDescription(dtype=dtype.name, shape=list(shape), block_rows=block_rows, blocks=blocks)


class ArrayVerifier:
    """Verifies each block of an array at most once. The constructor verifies the dtype and the shape.

    Args:
        path: The file, for error messages.
        array: The array as read from it.
        description: What `describe_chunks` returned when it was written.
    """

    def __init__(self, path: Path, array: np.ndarray, description: ArrayDescription):
        if (array.dtype.name, list(array.shape)) != (description["dtype"], description["shape"]):
            raise create_corruption_error(path, "the dtype or shape of a tensor differs from the header")
        self._path, self._array, self._block_rows = path, array, description["block_rows"]
        self._unverified = dict(enumerate(description["blocks"]))

    def verify_rows(self, rows: np.ndarray | None = None) -> None:
        """Raise `InputError` if a block that holds one of `rows` is damaged; by default, any block."""
        if not self._unverified:
            return
        for index in list(self._unverified) if rows is None else np.unique(rows // self._block_rows).tolist():
            if expected := self._unverified.get(index):
                start = index * self._block_rows
                if compute_checksum(self._array[start : start + self._block_rows]) != expected:
                    raise create_corruption_error(self._path, MISMATCH)
                self._unverified.pop(index, None)

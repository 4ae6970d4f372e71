"""Writing and reading the files of `write_arrays` chunk by chunk, for arrays that no process holds whole."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors

from kge.utils.array_checksums import ArrayDescription, describe_chunks
from kge.utils.checksums import MISMATCH, create_corruption_error
from kge.utils.storage import add_array_checksums, open_array_file, write_file_atomically

_CHUNK_ELEMENT_COUNT = 1 << 21
_DTYPE_NAMES = {"float32": "F32", "int32": "I32", "uint8": "U8"}  # in the order that safetensors stores
_HEADER_ALIGNMENT = 8


class Chunk(NamedTuple):
    """The part `array[*leading_indices, rows]` of an array [..., rows, width]."""

    leading_indices: tuple[int, ...]
    rows: slice


class ArrayStream(NamedTuple):
    """An array as contiguous `chunks` in row-major order, which are iterated once."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: Iterable[np.ndarray]


def split_into_chunks(shape: tuple[int, ...]) -> Iterator[Chunk]:
    """Divide an array of `shape` [..., rows, width] into chunks of bounded size, in row-major order."""
    *leading_shape, row_count, width = shape
    chunk_size = max(1, _CHUNK_ELEMENT_COUNT // width)
    for leading_indices in np.ndindex(*leading_shape):
        for start in range(0, row_count, chunk_size):
            yield Chunk(leading_indices, slice(start, min(start + chunk_size, row_count)))


def write_array_streams(path: Path, streams: Mapping[str, ArrayStream], header: Mapping[str, Any]) -> None:
    """Write the same bytes as `write_arrays`; the safetensors library can write only whole arrays.

    Streams of one dtype are consumed in the order of their names.
    """
    names = sorted(streams, key=lambda name: (list(_DTYPE_NAMES).index(streams[name].dtype.name), name))
    entries, offset = {}, 0
    for name in names:
        shape, dtype, _ = streams[name]
        offsets = offset, (offset := offset + math.prod(shape) * dtype.itemsize)
        entries[name] = {"dtype": _DTYPE_NAMES[dtype.name], "shape": shape, "data_offsets": offsets}
    descriptions = {name: describe_chunks(shape, dtype, []) for name, (shape, dtype, _) in streams.items()}
    with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.seek(len(_encode_header(entries, header, descriptions)))  # checksums have a fixed length
        for name in names:
            shape, dtype, chunks = streams[name]
            descriptions[name] = describe_chunks(shape, dtype, _write_chunks(file, chunks))
        file.seek(0)
        file.write(_encode_header(entries, header, descriptions))


def _write_chunks(file: IO[bytes], chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for chunk in chunks:
        file.write(chunk.data)
        yield chunk


def _encode_header(
    entries: dict[str, Any], header: Mapping[str, Any], descriptions: dict[str, ArrayDescription]
) -> bytes:
    metadata = {"header": json.dumps(add_array_checksums(header, descriptions))}
    text = json.dumps({"__metadata__": metadata, **entries}, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _HEADER_ALIGNMENT)
    return len(text).to_bytes(8, "little") + text


class ArrayReader:
    """Reads chunks of the float32 arrays in `path`, if its format is no newer than `version`.

    Attributes:
        header: The verified JSON header.
        shapes: The shape of each float32 array.
    """

    def __init__(self, path: Path, version: int):
        self.path = path
        with open_array_file(path, version) as (file, self.header, self._descriptions):
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            self.shapes = {
                name: tuple(array.get_shape()) for name, array in slices.items() if array.get_dtype() == "F32"
            }

    def read_chunk(self, name: str, chunk: Chunk) -> np.ndarray:
        """Return a copy of `chunk`, without verifying it."""
        # The file is mapped again for each chunk, because the pages that were read stay resident until then.
        with safetensors.safe_open(self.path, "numpy") as file:
            return file.get_slice(name)[*chunk.leading_indices, chunk.rows]

    def verify_arrays(self) -> None:
        """Raise `InputError` if one of the arrays in `shapes` is damaged."""
        for name, shape in self.shapes.items():
            if expected := self._descriptions.get(name):
                chunks = (self.read_chunk(name, chunk) for chunk in split_into_chunks(shape))
                if describe_chunks(shape, np.dtype(np.float32), chunks, expected["block_rows"]) != expected:
                    raise create_corruption_error(self.path, MISMATCH)

import numpy as np
import pytest

from kge import InputError
from kge.utils.array_streams import ArrayReader, ArrayStream, split_into_chunks, write_array_streams
from kge.utils.storage import write_arrays

GENERATOR = np.random.default_rng(0)
ARRAYS = {
    "table": GENERATOR.random((23, 5), np.float32),
    "table.moments": GENERATOR.random((2, 23, 5), np.float32),
    "balance": GENERATOR.random((1, 2), np.float32),
    "names": np.frombuffer(b"abc", np.uint8).reshape(3, 1),
    "train": np.arange(12, dtype=np.int32).reshape(4, 3),
    "empty": np.empty((0, 3), np.int32),
}
HEADER = {"format": 1, "name": 'Zoë "a"'}


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file from `write_arrays`, whose checksum blocks are not aligned with the chunks."""
    monkeypatch.setattr("kge.utils.array_streams._CHUNK_ELEMENT_COUNT", 20)
    monkeypatch.setattr("kge.utils.array_checksums._MIN_BLOCK_BYTES", 60)
    write_arrays(tmp_path / "whole.safetensors", ARRAYS, HEADER)
    return tmp_path / "whole.safetensors"


def test_streamed_file_has_the_bytes_of_write_arrays(path):
    streams = {
        name: ArrayStream(
            array.shape,
            array.dtype,
            [array[*leading, rows] for leading, rows in split_into_chunks(array.shape)],
        )
        for name, array in ARRAYS.items()
    }
    write_array_streams(streamed_path := path.with_name("streamed.safetensors"), streams, HEADER)
    assert streamed_path.read_bytes() == path.read_bytes()


def test_reader_returns_the_chunks_of_float_arrays(path):
    reader = ArrayReader(path, 1)
    reader.verify_arrays()
    assert reader.header == HEADER and reader.shapes.keys() == {"table", "table.moments", "balance"}
    for name, shape in reader.shapes.items():
        chunks = [reader.read_chunk(name, chunk) for chunk in split_into_chunks(shape)]
        np.testing.assert_array_equal(np.concatenate(chunks).reshape(shape), ARRAYS[name])


def test_reader_reports_a_damaged_array(path):
    path.write_bytes(path.read_bytes().replace(ARRAYS["table.moments"][1, 22].tobytes(), bytes(20)))
    with pytest.raises(InputError, match="checksum does not match"):
        ArrayReader(path, 1).verify_arrays()

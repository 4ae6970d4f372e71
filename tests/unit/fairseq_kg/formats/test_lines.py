import io
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_kg.formats.lines import read_lines
from kge import InputError
from kge.utils.files import DECOMPRESSORS


def decode_lines(data):
    return list(read_lines(io.BytesIO(data)))


def test_only_lf_terminates_line():
    assert decode_lines("a\rb\u2028c\x85d\te\x0cf\n\ng".encode()) == ["a\rb\u2028c\x85d\te\x0cf", "", "g"]


def test_bom_crlf_and_nfd_are_normalized():
    assert decode_lines("\ufeffMu\u0308nchen\r\n\ufeffKöln\r\n".encode()) == ["München", "Köln"]
    assert decode_lines("\ufeff".encode()) == []


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\0\ufeff"))))
def test_arbitrary_lines_round_trip(lines):
    data = "".join(f"{line}\r\n" for line in lines).encode()
    assert decode_lines(data) == [unicodedata.normalize("NFC", line) for line in lines]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
def test_compressed_file_is_read_and_truncated_file_is_rejected(tmp_path, suffix):
    path = tmp_path / f"text{suffix}"
    with DECOMPRESSORS[suffix](path, "wb") as file:
        file.write(b"one\ntwo\n")
    assert list(read_lines(path)) == ["one", "two"]
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match=f"text{suffix}: the file is corrupt"):
        list(read_lines(path))


def test_invalid_utf8_error_has_line_number(tmp_path):
    path = tmp_path / "latin.de"
    path.write_bytes("gut\nschön\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"latin\.de:2: .*UTF-8"):
        list(read_lines(path))


def test_stream_yields_lines_before_eof():
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(read_descriptor, False)
    with os.fdopen(read_descriptor, "rb") as source, os.fdopen(write_descriptor, "wb", buffering=0) as sink:
        lines = read_lines(source)
        for word in ("one", "two"):
            sink.write(f"{word}\n".encode())
            assert next(lines) == word

"""The line reader for plain text. Every stage uses it, so all agree on line boundaries."""

import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from fairseq_kg.formats.sgml import SGML_SUFFIXES, Segment, align_segments, iter_segments
from kge.errors import InputError
from kge.utils.files import get_format_suffix, open_input

MAX_LINE_LENGTH = 1_000_000  # characters
_MAX_LINE_BYTES = 4 * MAX_LINE_LENGTH + len(BOM_UTF8 + b"\r\n")
_NOT_TEXT = re.compile("\0.\0|[\ud800-\udfff]")  # ASCII saved as UTF-16 is also valid UTF-8


def read_lines(source: Path | IO[bytes]) -> Iterator[str]:
    """Stream NFC-normalized lines from a UTF-8 file (optionally compressed) or a binary stream.

    Only LF terminates a line. For a file in WMT's SGML format, each <seg> element is a line.
    """
    if not isinstance(source, Path):
        yield from _decode_lines(source, str(getattr(source, "name", "<input>")))
        return
    if get_format_suffix(source) in SGML_SUFFIXES:
        yield from (segment.text for segment in _read_segments(source))
        return
    with open_input(source, binary=True) as file:
        yield from _decode_lines(file, source)


def read_reference_lines(reference: Path, source: Path | None) -> Iterable[str]:
    """Return the lines of `reference` in the order of `source`. Two SGML files are paired by their IDs."""
    if source and all(get_format_suffix(path) in SGML_SUFFIXES for path in (source, reference)):
        return align_segments(list(_read_segments(source)), list(_read_segments(reference)), reference)
    return read_lines(reference)


def _read_segments(path: Path) -> Iterator[Segment]:
    with open_input(path, binary=True) as file:
        yield from iter_segments(_decode_lines(file, path), path)


def iter_file_lines(files: Iterable[Path]) -> Iterator[str]:
    """Stream the lines of each of `files` in turn."""
    return (line for file in files for line in read_lines(file))


def validate_line(line: str, file: str | Path | None, line_number: int) -> str:
    """Return `line` in NFC. Raise `InputError` at `file` and `line_number` if it is binary or too long."""
    if len(line) > MAX_LINE_LENGTH:
        raise _create_length_error(file, line_number)
    if _NOT_TEXT.search(line):
        raise InputError("this is not text in UTF-8; save it as UTF-8", file or "<input>", line_number)
    return unicodedata.normalize("NFC", line)


def _create_length_error(file: str | Path | None, line_number: int) -> InputError:
    message = f"the line exceeds {MAX_LINE_LENGTH:,} characters; write one sentence or paragraph per line"
    return InputError(message, file or "<input>", line_number)


def _decode_lines(stream: IO[bytes], file: str | Path) -> Iterator[str]:
    for line_number, raw_line in enumerate(iter(lambda: stream.readline(_MAX_LINE_BYTES + 1), b""), 1):
        if len(raw_line) > _MAX_LINE_BYTES:
            raise _create_length_error(file, line_number)
        try:
            # Strip the BOM from every line, because concatenated files contain several.
            line = raw_line.removeprefix(BOM_UTF8).decode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"byte 0x{error.object[error.start]:02x} is not UTF-8; save the text as UTF-8",
                file,
                line_number,
            ) from None
        if line:
            yield validate_line(line.removesuffix("\n").removesuffix("\r"), file, line_number)

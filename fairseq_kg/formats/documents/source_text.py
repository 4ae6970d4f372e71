"""The decoded text of a document, in which ranges are replaced and everything else is copied."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import webencodings

from fairseq_kg.formats.documents.base import DocumentOptions
from kge.errors import InputError

LINE_BREAK = re.compile(r"\r\n?|\n")


# Returns the text from a start offset to an end offset, with the edits inside that range applied.
type RangeReader = Callable[[int, int], str]


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str | Callable[[RangeReader], str]


def apply_edits(text: str, edits: Iterable[Edit], start: int, end: int) -> str:
    """Return `text[start:end]` with `edits`, which are disjoint or nested.

    An edit replaces those nested in it. Its callable can include them through its `RangeReader`.
    """
    applied: list[tuple[int, int, str]] = []  # disjoint and sorted

    def join_range(offset: int, end: int, index: int) -> str:
        pieces: list[str] = []
        while index < len(applied) and applied[index][1] <= end:
            edit_start, edit_end, replacement = applied[index]
            pieces += text[offset:edit_start], replacement
            offset, index = edit_end, index + 1
        return "".join(pieces) + text[offset:end]

    def read_range(start: int, end: int) -> str:
        return join_range(start, end, bisect_right(applied, start, key=lambda edit: edit[1]))

    for edit in sorted(edits, key=lambda edit: (edit.end, edit.start == edit.end, -edit.start)):
        replacement = edit.replacement if isinstance(edit.replacement, str) else edit.replacement(read_range)
        while applied and applied[-1][1] > edit.start:
            applied.pop()
        applied.append((edit.start, edit.end, replacement))
    return join_range(start, end, 0)


class SourceText:
    """`data`, decoded by its byte-order mark, else by `options.encoding`, else as UTF-8.

    The output has the input's byte-order mark and its encoding. Without one it is UTF-8, because a legacy
    encoding may lack the characters of the target language.
    """

    def __init__(self, data: bytes, options: DocumentOptions):
        self._path = options.path or "<input>"
        name = options.encoding or "utf-8"
        try:
            "".encode(name)
        except LookupError, ValueError:
            message = f'the encoding {name!r} is unknown; pass one such as `input_encoding="cp1252"`'
            raise InputError(message, self._path) from None
        fallback = webencodings.Encoding(name, codecs.lookup(name))
        try:
            self.text, encoding = webencodings.decode(data, fallback, "strict")
        except UnicodeError as error:
            message = (
                f"this is not {name.upper()} text; "
                'pass its encoding, such as `input_encoding="cp1252"`, or save it as UTF-8'
            )
            raise InputError(
                message, self._path, data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            ) from None
        self.has_bom = encoding is not fallback
        self.is_transcoded = not self.has_bom and fallback.codec_info.name not in ("utf-8", "ascii")
        self._output_encoding = encoding.codec_info.name if self.has_bom else "utf-8"
        if (offset := self.text.find("\0")) >= 0:
            message = 'NUL characters are not text; pass `input_encoding="utf-16-le"` if the file is UTF-16'
            raise self.create_error(message, offset)
        self.newline = match[0] if (match := LINE_BREAK.search(self.text)) else "\n"

    @cached_property
    def _line_offsets(self) -> list[int]:
        return [0, *(match.end() for match in LINE_BREAK.finditer(self.text))]

    def get_line_number(self, offset: int) -> int:
        return bisect_right(self._line_offsets, offset)

    def format_location(self, offset: int) -> str:
        return f"line {self.get_line_number(offset)}"

    def get_indentation(self, offset: int) -> str:
        """Return the line break and the whitespace before `offset`, or a space if its line has other text."""
        start = offset
        while start and self.text[start - 1] in " \t":
            start -= 1
        return self.newline + self.text[start:offset] if self.text.endswith(("\r", "\n"), 0, start) else " "

    def create_error(self, message: str, offset: int) -> InputError:
        return InputError(message, self._path, self.get_line_number(offset))

    def encode(self, edits: Iterable[Edit]) -> bytes:
        """Return the file with `edits`. A character that the encoding lacks becomes a numeric reference."""
        text = apply_edits(self.text, edits, 0, len(self.text))
        return ("\ufeff" * self.has_bom + text).encode(self._output_encoding, "xmlcharrefreplace")

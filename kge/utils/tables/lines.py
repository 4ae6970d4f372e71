"""Streams a text file as batches of numbered lines."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import polars as pl

from kge.errors import InputError
from kge.utils.files import open_input
from kge.utils.tables import cells

MAX_LINE_LENGTH, MAX_VERBATIM_LINE_LENGTH = 100_000, 1_000_000  # characters


def iter_line_batches(path: str | PathLike[str], is_verbatim: bool = False) -> Iterator[pl.DataFrame]:
    """Yield frames with the columns "line" and "text".

    LF, CRLF and CR end a line. If `is_verbatim`, a lone CR is a character, unless the file has no LF and
    CRs separate its tab-separated rows.
    """
    max_length = MAX_VERBATIM_LINE_LENGTH if is_verbatim else MAX_LINE_LENGTH
    start = 1
    newline = "\n" if is_verbatim and not _has_cr_terminators(path) else None
    with open_input(path, newline=newline) as file:
        while text := file.read(cells.BATCH_CHARACTERS) + file.readline(max_length + 2):
            if newline:
                text = text.replace("\r\n", "\n")
            # ASCII saved as UTF-16 is also valid UTF-8. A sentence may contain an isolated NUL.
            if "\0" in text and (match := re.search("\0.\0" if is_verbatim else "\0", text)):
                message = (
                    "NUL characters are not UTF-8 text; remove them, "
                    'or pass `encoding="utf-16-le"` if the file is UTF-16'
                )
                raise InputError(message, path, start + text.count("\n", 0, match.start()))
            texts = pl.Series([text.removesuffix("\n")]).str.split("\n")[0].alias("text")
            lines = texts.to_frame().with_row_index("line", start)
            if (texts.str.len_bytes() > max_length).any() and len(
                long_lines := lines.filter(texts.str.len_chars() > max_length)
            ):
                message = f"the line exceeds {max_length:,} characters; write one row per line"
                raise InputError(message, path, long_lines["line"][0])
            yield lines
            start += len(lines)


def _has_cr_terminators(path: str | PathLike[str]) -> bool:
    if not Path(path).expanduser().is_file():  # a pipe cannot be read twice
        return False
    with open_input(path, newline="\n") as file:
        text = file.readline(MAX_VERBATIM_LINE_LENGTH)
    return not text.endswith("\n") and sum("\t" in line for line in text.split("\r")) > 1

"""Glossary entries as clients send and receive them: DeepL's TSV and CSV formats."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Literal

from fairseq_kg.formats.languages import get_primary_language
from kge.errors import InputError

type EntriesFormat = Literal["tsv", "csv"]

MAX_TERM_LENGTH = 1024
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def parse_entries(text: str, entries_format: EntriesFormat, languages: tuple[str, str]) -> dict[str, str]:
    """Return the target of each source term. A CSV row that ends with other `languages` is skipped."""
    entries: dict[str, str] = {}
    for line_number, cells in _iter_rows(text.removeprefix("\ufeff"), entries_format):
        if not "".join(cells).strip():
            continue
        try:
            if entries_format == "csv" and len(cells) == 4:
                cells, row_languages = (
                    cells[:2],
                    tuple(get_primary_language(cell.strip()) for cell in cells[2:]),
                )
                if any(row_languages) and row_languages != languages:
                    continue
            if len(cells) != 2:
                raise InputError(f"expected a source term and a target term, but found {len(cells)} field(s)")
            source, target = map(validate_term, cells)
            if entries.setdefault(source, target) != target:
                raise InputError(f"{source!r} already has another translation")
        except InputError as error:
            raise InputError(f"line {line_number} of the entries: {error}") from None
    if not entries:
        raise InputError("there are no entries for {} to {}".format(*languages))
    return entries


def format_entries(entries: dict[str, str]) -> str:
    return "\n".join(map("\t".join, entries.items()))


def validate_term(term: str) -> str:
    """Return `term` without surrounding whitespace."""
    term = term.strip()
    if not 0 < len(term) <= MAX_TERM_LENGTH or _CONTROL_CHARACTER.search(term):
        raise InputError(f"a term must have 1 to {MAX_TERM_LENGTH} characters, and no control character")
    return term


def _iter_rows(text: str, entries_format: EntriesFormat) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    if entries_format == "csv":
        reader = csv.reader(lines, strict=True)
    else:
        reader = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} of the entries: {error}") from None

"""Reading of a system's translations, with the names that were appended to them."""

import json
from contextlib import suppress
from pathlib import Path

from fairseq_kg.formats.lines import read_lines
from kge.errors import InputError


def read_hypotheses(path: Path) -> tuple[list[str], list[list[str]] | None]:
    """Return the translations in `path`, and the forced names of each or None if they are unknown.

    They are known for a .jsonl file from `translate --json-lines`, and for a .txt file from `run`.
    """
    lines = list(read_lines(path))
    if path.suffix != ".jsonl":
        return lines, _read_forced_names(path.with_suffix(".json"), lines)
    texts, forced = [], []
    for line_number, line in enumerate(lines, 1):
        try:
            record = json.loads(line)
            texts.append(record["text"])
            forced.append(record["forced"])
        except ValueError, KeyError, TypeError:
            raise InputError("expected a line from `translate --json-lines`", path, line_number) from None
    return texts, forced


def _read_forced_names(path: Path, lines: list[str]) -> list[list[str]] | None:
    """Return None unless `path` is the JSON file that `run` wrote for exactly these `lines`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        document = json.loads(path.read_bytes())
        if document["lines"] == lines:
            return document["forced"]
    return None

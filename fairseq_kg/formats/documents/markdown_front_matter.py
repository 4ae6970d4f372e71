"""The metadata at the start of a Markdown file, of which the title and the summaries are translated."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

import yaml

from fairseq_kg.formats.documents.base import Message, get_plain_text
from fairseq_kg.formats.documents.markup_tree import remove_forbidden_characters
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import RangeReader
from fairseq_kg.formats.letters import LETTER

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\r?\n(?![ \t]*\r?\n)(?P<content>.*?)^(?:\1|\.\.\.)[ \t]*(?:\r?\n|\z)",
    re.DOTALL | re.MULTILINE,
)
_TEXT_KEY = "^(?:description|excerpt|subtitle|summary|title)"
# A top-level YAML entry with its indented continuation lines.
_YAML_ENTRY = re.compile(_TEXT_KEY + r":[ \t]+(?P<value>[^\s\[{&*!#].*(?:\n\s*[ \t]\S.*)*)", re.MULTILINE)
_TOML_ENTRY = re.compile(
    _TEXT_KEY + r"""[ \t]*=[ \t]*(?P<value>("{3}|'{3})(?s:.*?)\2(?!["'])|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')""",
    re.MULTILINE,
)
_TOML_TABLE = re.compile(r"^[ \t]*\[", re.MULTILINE)
_YAML_SPECIAL_CHARACTER = re.compile("[\x7f-\x9f\u2028\u2029\ufeff]")


def add_front_matter_messages(source: SourceFile) -> int:
    """Register the text of any YAML or TOML front matter, and return the offset after it."""
    if not (match := _FRONT_MATTER.match(source.text)):
        return 0
    (start, end), is_toml = match.span("content"), match[1] == "+++"
    if is_toml and (table := _TOML_TABLE.search(source.text, start, end)):
        end = table.start()
    for entry in (_TOML_ENTRY if is_toml else _YAML_ENTRY).finditer(source.text, start, end):
        for value, length in (_iter_toml_strings if is_toml else _iter_scalars)(entry["value"]):
            if LETTER.search(value):
                source.add_message(
                    (value,), entry.start("value"), entry.start("value") + length, _quote_value
                )
    return match.end()


def _iter_scalars(text: str) -> Iterator[tuple[str, int]]:
    """Yield the value and the source length of `text`, if it is one valid scalar."""
    try:
        events = [event for event in yaml.parse(text, yaml.SafeLoader) if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError:
        return
    if len(events) == 1 and isinstance(scalar := events[0], yaml.ScalarEvent) and scalar.end_mark:
        yield scalar.value.strip(), len(text[: scalar.end_mark.index].rstrip())


def _iter_toml_strings(text: str) -> Iterator[tuple[str, int]]:
    """Yield the value and the source length of `text`, if it is a valid string."""
    with suppress(tomllib.TOMLDecodeError):
        yield tomllib.loads(f"value = {text}")["value"].strip(), len(text)


def _quote_value(translation: Message, _: RangeReader) -> str:
    text = json.dumps(remove_forbidden_characters(get_plain_text(translation)), ensure_ascii=False)
    return _YAML_SPECIAL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

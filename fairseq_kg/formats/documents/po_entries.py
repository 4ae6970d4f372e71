"""The entries of a gettext file with their offsets, which Babel's and polib's parsers do not report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fairseq_kg.formats.documents.source_text import SourceText

_STRING = re.compile(r'"((?:[^"\\\r\n]++|\\(?:[abfnrtv"\'\\0-7]|x[\da-fA-F]{2}))*+)"')
_TOKEN = re.compile(
    r"(?P<comment>#[^\r\n]*)"
    rf"|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d+\])?)(?P<strings>(?:\s*{_STRING.pattern})++)"
    r"|\S"
)
_KEYWORD_ORDER = re.compile(r"(?:msgctxt )?msgid (?:msgstr|msgid_plural(?: msgstr\[\d+\])+)")


@dataclass
class PoEntry:
    comments: list[re.Match[str]] = field(default_factory=list)
    fields: list[re.Match[str]] = field(default_factory=list)

    @property
    def translation_fields(self) -> list[re.Match[str]]:
        return [match for match in self.fields if match["keyword"].startswith("msgstr")]

    @property
    def sources(self) -> list[str]:
        """The msgid and, if there is one, the msgid_plural."""
        return [decode_field(match) for match in self.fields if match["keyword"].startswith("msgid")]

    @property
    def flag_comments(self) -> list[re.Match[str]]:
        return [comment for comment in self.comments if comment[0].startswith("#,")]

    @property
    def flags(self) -> list[str]:
        return [flag.strip() for comment in self.flag_comments for flag in comment[0][2:].split(",")]

    @property
    def is_header(self) -> bool:
        return self.fields[0]["keyword"] == "msgid" and self.sources == [""]

    @property
    def is_translated(self) -> bool:
        return any(map(decode_field, self.translation_fields))


def decode_field(match: re.Match[str]) -> str:
    """Return the concatenated strings of a field. Its numeric escapes are bytes."""
    escaped = "".join(_STRING.findall(match["strings"]))
    return escaped.encode().decode("unicode_escape").encode("latin-1", "replace").decode(errors="replace")


def iter_entries(source: SourceText) -> Iterator[PoEntry]:
    """Yield the entries that are not obsolete. Raise `InputError` for invalid syntax."""
    entry = PoEntry()
    for token in _TOKEN.finditer(source.text):
        if not (token["comment"] or token["keyword"]):
            message = "this is not valid PO: expected a comment, or a keyword and a correctly quoted string"
            raise source.create_error(message, token.start())
        is_complete = entry.fields and entry.fields[-1]["keyword"].startswith("msgstr")
        if is_complete and not token[0].startswith("msgstr"):
            yield _validate_entry(entry, source)
            entry = PoEntry()
        if token["keyword"]:
            entry.fields.append(token)
        elif token[0].startswith("#~"):
            entry.comments.clear()  # they belong to the obsolete entry
        else:
            entry.comments.append(token)
    if entry.fields:
        yield _validate_entry(entry, source)


def _validate_entry(entry: PoEntry, source: SourceText) -> PoEntry:
    if not _KEYWORD_ORDER.fullmatch(" ".join(match["keyword"] for match in entry.fields)):
        message = "this is not valid PO: expected msgid and msgstr, or msgid, msgid_plural and msgstr[0]"
        raise source.create_error(message, entry.fields[0].start())
    return entry

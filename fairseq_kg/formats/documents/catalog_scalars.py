"""The strings of a JSON or YAML catalogue, and the choice of those that are text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from fairseq_kg.formats.documents.values import is_text
from fairseq_kg.formats.plurals import PLURAL_CATEGORIES

_METADATA_KEY = re.compile(r"@@|[$_]{1,2}comment|//|(?:\$schema|@context|@type|@id)\Z")
_TECHNICAL_KEY = re.compile(
    r"(?:.*[-_.]|.*[a-z](?=[A-Z]))?"
    r"(?i:id|key|slug|type|icon|url|href|src|link|path|colou?r|class|style|layout|variant|locale|lang|code)"
)
_CHROME_KEYS = frozenset(("message", "description", "placeholders", "example", "meaning", "comment"))
# Syntax that the translator does not protect: the references of i18next and vue-i18n, and the
# placeholders of Ruby and Laravel.
REFERENCE = re.compile(
    r"(\$t\((?:[^()]|\([^()]*\))*\)|@(?:\.\w+)?:(?:\([\w.-]+\)|[\w.-]*\w)|%<\w+>[\d.]*[a-z]"
    r"""|(?<![^\s("']):[a-z_]\w*)"""
)
# Rails and Hugo have "one", and i18next has "key_one" and "key_ordinal_one".
_PLURAL_KEY = re.compile(rf"(.*_|)({'|'.join(PLURAL_CATEGORIES)})")
_PLURAL_NOTE_KEYS = frozenset(("description", "hash", "id"))  # of go-i18n

type KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Scalar:
    """A string of the file. A key has the path of its value."""

    path: KeyPath
    value: str
    start: int
    end: int
    is_key: bool
    style: str = ""  # for YAML: the quote or the block indicator
    is_in_flow: bool = False  # inside [] or {}


def select_texts(scalars: list[Scalar]) -> Iterator[Scalar]:
    keys = _group_keys(scalars)
    # In Chrome's messages.json, every entry is a message with notes for translators.
    entries = [keys[key,] for key in keys[()] if not _METADATA_KEY.match(key)]
    is_chrome = bool(entries) and all("message" in entry and entry <= _CHROME_KEYS for entry in entries)
    for scalar in scalars:
        if scalar.is_key or not scalar.path or (is_chrome and scalar.path[1:] != ("message",)):
            continue
        is_note = (
            "defaultMessage" in keys[scalar.path[:-1]] and scalar.path[-1] != "defaultMessage"
        )  # FormatJS
        if not (is_note or _is_metadata(scalar)) and is_text(REFERENCE.sub("", scalar.value)):
            yield scalar


def _is_metadata(scalar: Scalar) -> bool:
    *parents, key = map(str, scalar.path)
    if any(parent.startswith("@") for parent in parents) or any(map(_METADATA_KEY.match, (*parents, key))):
        return True
    if parents[-2:] == ["date", "order"]:  # Rails reads its "year", "month" and "day" as symbols
        return True
    # {"type": "button"} is data, whereas {"type": "Type"} and {"type": "type"} are labels.
    is_token = re.fullmatch(r"[a-z][!-~]*", scalar.value) and not key.lower().endswith(scalar.value)
    return bool(is_token and _TECHNICAL_KEY.fullmatch(key))


def iter_plural_groups(scalars: list[Scalar]) -> Iterator[tuple[str, dict[str, Scalar]]]:
    """Yield the common prefix of the keys of each plural message, and its values by category."""
    keys = _group_keys(scalars)
    groups: defaultdict[tuple[KeyPath, str], dict[str, Scalar]] = defaultdict(dict)
    for scalar in scalars:
        if scalar.path and not scalar.is_key and (match := _PLURAL_KEY.fullmatch(str(scalar.path[-1]))):
            groups[scalar.path[:-1], match[1]][match[2]] = scalar
    for (parent, prefix), group in groups.items():
        # A category whose value is not a string, such as an alias, cannot be compared or copied.
        categories = {category for category in PLURAL_CATEGORIES if prefix + category in keys[parent]}
        is_exclusive = categories == set(group) and (prefix or keys[parent] <= categories | _PLURAL_NOTE_KEYS)
        if is_exclusive and "one" in group and "other" in group:
            yield prefix, group


def _group_keys(scalars: list[Scalar]) -> defaultdict[KeyPath, set[str]]:
    """Return the keys of each mapping by its path."""
    keys: defaultdict[KeyPath, set[str]] = defaultdict(set)
    for scalar in scalars:
        if scalar.is_key:
            keys[scalar.path[:-1]].add(scalar.value)
    return keys

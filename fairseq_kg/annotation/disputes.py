"""Target names that most training references contradict: wrong rows, wrong links, or names that inflect."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from fairseq_kg import linking
from fairseq_kg.linking.surface_forms import find_name
from kge.utils.storage import read_json, write_json
from kge.utils.validation import parse_document

DISPUTED_FILE, FORMAT = "disputed.json", 1
_MIN_USE_COUNT, _MIN_AGREEMENT = 5, 0.5

NameUse = tuple[str, str, bool]  # a mention's text, its target name, and whether the reference contains that


class _DisputedDocument(TypedDict):
    format: int
    names: list[tuple[str, str]]


def iter_name_uses(line: str, mentions: Sequence[linking.Mention], reference: str) -> Iterator[NameUse]:
    for mention in mentions:
        name = mention.get_target_name(line)
        yield line[mention.start : mention.end], name, bool(find_name(reference, name))


def write_disputed_names(
    directory: Path, use_counts: Mapping[NameUse, int], glossary: linking.Glossary | None = None
) -> list[tuple[str, str]]:
    """Store and return the disputed (mention, target name) pairs, most often contradicted first.

    A term of `glossary` is required whatever the references say, so it is never disputed.
    """
    disputed = []
    for mention, name, agrees in sorted(use_counts, key=lambda use: (-use_counts[use], use)):
        agreement_count = use_counts.get((mention, name, True), 0)
        total = agreement_count + use_counts[mention, name, agrees]
        if not agrees and total >= _MIN_USE_COUNT and agreement_count < _MIN_AGREEMENT * total:
            disputed.append((mention, name))
    if glossary:
        disputed = [
            (mention, name)
            for mention, name in disputed
            if not any(name in (term.target, *term.alternatives) for term in glossary.find_terms(mention))
        ]
    write_json(directory / DISPUTED_FILE, {"format": FORMAT, "names": disputed})
    return disputed


def read_disputed_names(directory: Path) -> set[tuple[str, str]]:
    path = directory / DISPUTED_FILE
    return set(parse_document(_DisputedDocument, read_json(path, FORMAT), path)["names"])

"""WMT's SGML format, in which each line holds at most one <seg> element."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import unescape
from pathlib import Path
from typing import NamedTuple

from kge.errors import InputError

SGML_SUFFIXES = (".sgm", ".sgml")
_SEGMENT = re.compile(r"\s*<seg\b([^>]*)>(.*)</seg>\s*", re.IGNORECASE | re.DOTALL)
_DOCUMENT_ID = re.compile(r"""<doc\b[^>]*?\bdocid\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""", re.IGNORECASE)
_SEGMENT_ID = re.compile(r"""\bid\s*=\s*["']?([^\s"']+)""", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")  # WMT does not escape a bare "&"


class Segment(NamedTuple):
    key: tuple[str, str]  # the document ID and the segment ID
    text: str


def iter_segments(lines: Iterable[str], file: Path) -> Iterator[Segment]:
    document_id = ""
    for line_number, line in enumerate(lines, 1):
        if segment := _SEGMENT.fullmatch(line):
            segment_id = match[1] if (match := _SEGMENT_ID.search(segment[1])) else ""
            yield Segment(
                (document_id, segment_id), _ENTITY.sub(lambda entity: unescape(entity[0]), segment[2])
            )
        elif document := _DOCUMENT_ID.search(line):
            document_id = document[1].strip("\"'")
        if len(re.findall(r"<seg\b", line, re.IGNORECASE)) != bool(segment):
            raise InputError("each <seg> element must occupy exactly one line", file, line_number)


def align_segments(sources: Sequence[Segment], targets: Sequence[Segment], target_file: Path) -> list[str]:
    """Return the texts of `targets` in the order of `sources`, or in file order if IDs cannot pair them."""
    source_texts, target_texts = dict(sources), dict(targets)
    has_unique_keys = len(source_texts) == len(sources) and len(target_texts) == len(targets)
    if not has_unique_keys or source_texts.keys().isdisjoint(target_texts):
        return [segment.text for segment in targets]
    if unpaired_keys := source_texts.keys() ^ target_texts.keys():
        document_id, segment_id = min(unpaired_keys)
        raise InputError(
            f"segment {segment_id} of document {document_id!r} is in only one of this file, which has "
            f"{len(targets)} segments, and its source file, which has {len(sources)}",
            target_file,
        )
    return [target_texts[key] for key in source_texts]

"""Streaming reader for TMX translation memories."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from fairseq_kg.formats.lines import validate_line
from fairseq_kg.formats.xml_files import get_language, get_local_name, iter_elements, select_language
from kge.errors import InputError

_NATIVE_CODE_TAGS = {"bpt", "ept", "it", "ph", "ut"}  # these contain the original document's markup
_BREAK_TYPE = re.compile(r"(x-)?([lpc]b|br|tab|(line|page|column)?-?break)", re.IGNORECASE)
_BREAK_CODE = re.compile(r"<(\w+:)?(br|tab|line-break)\b|\\(line|par|tab|n|t)\b|^\s+$", re.IGNORECASE)


def read_tmx_pairs(path: Path, source_lang: str, target_lang: str) -> Iterator[tuple[str, str]]:
    """Yield (source, target) for each translation unit that has both languages; skip the others."""
    languages: set[str] = set()
    unit_count = 0
    for unit in iter_elements(path, ("tu",)):
        texts = {
            get_language(variant): _extract_text(segment)
            for variant in unit.iterfind("{*}tuv")
            for segment in variant.iterfind("{*}seg")
        }
        languages |= texts.keys()
        source, target = (select_language(texts, language, path) for language in (source_lang, target_lang))
        if source is not None and target is not None and source != target:
            unit_count += 1
            yield (
                validate_line(texts[source], path, unit_count),
                validate_line(texts[target], path, unit_count),
            )
    if not unit_count:
        available = ", ".join(sorted(languages)) or "none"
        raise InputError(
            f"no unit has both {source_lang} and {target_lang}; its languages are: {available}", path
        )


def _extract_text(element: Element) -> str:
    def iter_text(node: Element) -> Iterator[str]:
        if get_local_name(node) not in _NATIVE_CODE_TAGS:
            yield node.text or ""
            for child in node:
                yield from iter_text(child)
                yield child.tail or ""
        elif _BREAK_TYPE.fullmatch(node.get("type", "")) or _BREAK_CODE.search(node.text or ""):
            yield "\n"

    return " ".join(line.strip() for line in "".join(iter_text(element)).split("\n"))

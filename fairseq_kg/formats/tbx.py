"""Streaming reader for termbases: TBX 2 and 3 in any dialect, and MultiTerm XML."""

import re
from collections.abc import Iterator
from os import PathLike
from xml.etree.ElementTree import Element

from fairseq_kg.formats.xml_files import get_language, get_local_name, iter_elements, select_language
from kge.errors import InputError

TERMBASE_SUFFIXES = (".tbx", ".tbxm", ".xml")
FORBIDDEN_STATUS = re.compile(
    r"deprecated|superseded|obsolete|forbidden|prohibited|rejected|banned|not.?recommended|do.?not.?use",
    re.IGNORECASE,
)
_ENTRY_TAGS = {"termEntry", "conceptEntry", "entry", "conceptGrp"}
_LANGUAGE_TAGS = {"langSet", "langSec", "langGroup", "languageGrp"}
_STATUS_FIELD = re.compile(r"status|normativeAuthorization|^usage$", re.IGNORECASE)
# The names of the fields that mark a do-not-translate entry, and the values that do so.
_UNTRANSLATABLE_FIELDS = {"translatable": ("false", "no"), "translation needed": ("false", "no")}


def read_tbx_terms(
    path: str | PathLike[str], source_lang: str, target_lang: str
) -> Iterator[tuple[str, str | None]]:
    """Yield (source, target) for each source term, preferred targets first. A missing target is None.

    Forbidden and deprecated targets are omitted. A do-not-translate term is its own target.
    """
    languages: set[str] = set()
    has_pair = False
    for entry in iter_elements(path, _ENTRY_TAGS):
        sections: dict[str, list[Element]] = {}
        for section in entry:
            if get_local_name(section) in _LANGUAGE_TAGS:
                tag = get_language(section) or "".join(map(get_language, section.findall("language")))
                sections.setdefault(tag, []).append(section)
        languages |= sections.keys()
        sources, targets = (
            [
                term
                for section in sections.get(select_language(sections, language, path) or "-", ())
                for term in _iter_terms(section)
            ]
            for language in (source_lang, target_lang)
        )
        flags = re.split(r"\s*,\s*", entry.get("weblate-flags", ""))
        if "forbidden" in flags:
            continue
        targets.sort(key=lambda term: "preferred" not in term[1].lower())
        allowed_targets = [text for text, status in targets if not FORBIDDEN_STATUS.search(status)]
        is_untranslatable = "read-only" in flags or any(map(_is_untranslatable_field, entry.iter()))
        for source, _ in sources:
            has_pair |= bool(targets) or is_untranslatable
            for target in [source] if is_untranslatable else allowed_targets or [""]:
                yield source, target or None
    if not has_pair:
        available = ", ".join(sorted(languages)) or "none"
        raise InputError(
            f"no entry has terms in both {source_lang} and {target_lang}; its languages are: {available}",
            path,
        )


def _iter_terms(section: Element) -> Iterator[tuple[str, str]]:
    """Yield the text of each term in a language's `section`, and the values of its status fields."""
    for group in section:
        term = next((element for element in group.iter() if get_local_name(element) == "term"), None)
        if term is not None and (text := " ".join("".join(term.itertext()).split())):
            fields = (field for field in group.iter() if _STATUS_FIELD.search(_get_field_name(field)))
            yield text, " ".join(field.text or "" for field in fields)


def _get_field_name(element: Element) -> str:
    """The DCA style names a field by its `type` attribute, and the DCT style by its tag."""
    return element.get("type") or get_local_name(element)


def _is_untranslatable_field(element: Element) -> bool:
    values = _UNTRANSLATABLE_FIELDS.get(_get_field_name(element).lower(), ())
    return (element.text or "").strip().lower() in values

"""Language tags."""

import re
from collections.abc import Iterable
from functools import cache

# CLDR's aliases map these to a code that corpora and models do not use.
_SHORT_CODES = {"tgl": "tl", "fil": "tl", "twi": "tw", "hbs": "sh"}
_SCRIPT_DISTANCE = 4


@cache
def normalize_tag(tag: str) -> str:
    """Return the lowercase tag with a two-letter code if there is one: "de-at" for "de_AT" or "deu-AT"."""
    language, *subtags = re.split("[-_]", tag.lower())
    if len(language) == 3:
        from babel.core import get_global

        alias = _SHORT_CODES.get(language) or get_global("language_aliases").get(language, language)
        language = alias if len(alias) == 2 else language
    return "-".join([language, *subtags])


def get_primary_language(tag: str) -> str:
    """Return the language without script and region: "pt" for "pt-BR", "pt_BR" or "por_Latn"."""
    return normalize_tag(tag).partition("-")[0]


def find_language_variants(
    tag: str, available_tags: Iterable[str], requires_script: bool = False
) -> list[str]:
    """Return the `available_tags` that match `tag` equally well and better than the others.

    The order of preference is the same tag, the same script and region, no region, and another region. If
    `tag` has a script or a region, a tag with subtags that imply another script never matches. With
    `requires_script`, neither does a bare language that is usually written in another script.
    """
    distances = {
        available: distance
        for available in available_tags
        if (distance := _compute_distance(tag, available, requires_script)) is not None
    }
    min_distance = min(distances.values(), default=0)
    return [available for available, distance in distances.items() if distance == min_distance]


@cache
def _compute_distance(tag: str, other_tag: str, requires_script: bool) -> int | None:
    tag, other_tag = normalize_tag(tag), normalize_tag(other_tag)
    if tag == other_tag:
        return 0
    if get_primary_language(tag) != get_primary_language(other_tag):
        return None
    (script, region), (other_script, other_region) = _parse_subtags(tag), _parse_subtags(other_tag)
    if script != other_script and "-" in tag and (requires_script or "-" in other_tag):
        return None
    region_distance = 1 if region == other_region else 2 if not other_region else 3
    return region_distance + _SCRIPT_DISTANCE * (script != other_script)


def _parse_subtags(tag: str) -> tuple[str, str]:
    """Return the script, which is inferred if `tag` has none, and the region or ""."""
    from babel.core import get_global

    language, *subtags = tag.split("-")
    region = next((subtag for subtag in subtags if len(subtag) in (2, 3)), "")
    likely_tags = get_global("likely_subtags")
    likely_tag = likely_tags.get(f"{language}_{region.upper()}") or likely_tags.get(language, "")
    script = next((subtag for subtag in (*subtags, *likely_tag.split("_")) if len(subtag) == 4), "")
    return script.lower(), region

"""The language tags and text direction that a translated document declares."""

from fairseq_kg.formats.languages import get_primary_language, normalize_tag


def format_language_tag(language: str) -> str:
    """Return `language` in the spelling of BCP 47: "pt-BR" for "pt_br", and "zh-Hant" for "zho_Hant"."""
    primary, *subtags = normalize_tag(language).split("-")
    cased_subtags = ({2: subtag.upper(), 4: subtag.title()}.get(len(subtag), subtag) for subtag in subtags)
    return "-".join([primary, *cased_subtags])


def is_same_language(tag: str, other_tag: str) -> bool:
    return get_primary_language(tag) == get_primary_language(other_tag)


def is_right_to_left(language: str) -> bool:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(format_language_tag(language), sep="-").text_direction == "rtl"
    except UnknownLocaleError, ValueError:
        return False

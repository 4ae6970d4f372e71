"""The attributes of HTML that contain text."""

from collections.abc import Mapping

from fairseq_kg.formats.documents.html_parser import split_names

_TEXT_ATTRIBUTES = split_names(
    """alt aria-description aria-label aria-placeholder aria-roledescription aria-valuetext placeholder
    title"""
)
_ELEMENT_ATTRIBUTES = {"optgroup": "label", "option": "label", "track": "label", "th": "abbr"}
_META_NAMES = split_names(
    """description keywords og:description og:image:alt og:title twitter:description twitter:image:alt
    twitter:title"""
)


def is_text_attribute(tag_name: str, attributes: Mapping[str, str], name: str) -> bool:
    if (tag_name, name) == ("meta", "content"):
        return (attributes.get("name") or attributes.get("property", "")).lower() in _META_NAMES
    if (tag_name, name) == ("input", "value"):
        return attributes.get("type", "").lower() in ("button", "reset", "submit")
    if tag_name in ("link", "style"):  # their title identifies a set of style sheets
        return False
    return name in _TEXT_ATTRIBUTES or name == _ELEMENT_ATTRIBUTES.get(tag_name)


def is_marked_untranslatable(attributes: Mapping[str, str]) -> bool:
    return (
        attributes.get("translate", "").lower() == "no"
        or "notranslate" in attributes.get("class", "").split()
    )

"""Letter case of a source that a model reads badly, and of the translation that it gives."""

import re

from fairseq_kg.annotation.spans import Segment, SpanKind
from fairseq_kg.formats.letters import WORD
from fairseq_kg.inference.layout import find_protected_targets
from fairseq_kg.linking.inflection import get_lemmatizer


def convert_to_sentence_case(unit: Segment) -> Segment:
    """Return a heading such as "Save All Files" with only its first capital."""
    mask = unit.mask_spans(unit.spans)
    characters = list(unit.text)
    for match in re.finditer(r"(?<=[ -])[A-Z](?=[a-z])", mask):
        characters[match.start()] = match[0].lower()
    if "a" <= mask[0] <= "z":
        characters[0] = mask[0].upper()
    return Segment("".join(characters), unit.spans)


def convert_uppercase_prose(unit: Segment, language: str) -> Segment:
    """Return text in capitals in sentence case. Acronyms stay, and so does a lone word such as "NULL"."""
    protected = [span for span in unit.spans if span.is_protected]
    if not (mask := unit.mask_spans(protected)).isupper():
        return unit
    words, is_known_word = list(WORD.finditer(mask)), get_lemmatizer(language).is_known_word
    if len(words) < 2 and not mask.endswith(tuple(".!?")):
        return unit
    characters = list(unit.text)
    for word in words:
        if is_known_word(text := word[0].lower()) and len(text) == len(word[0]) > 1:
            characters[slice(*word.span())] = text if word.start() else word[0][0] + text[1:]
    return Segment("".join(characters), unit.spans)


def convert_to_uppercase(unit: Segment, translation: str) -> str:
    """Return the `translation` of `unit` in capitals, except for its protected spans."""
    parts, offset = list[str](), 0
    for match in find_protected_targets(unit, translation):
        parts += translation[offset : match.start()].upper(), match[0]
        offset = match.end()
    return "".join(parts) + translation[offset:].upper()


def match_initial_capital(unit: Segment, translation: str) -> str:
    """Capitalize `translation` if `unit` is, unless it starts with a protected span or a word like "iPod"."""
    keeps_case = any(
        span.target and translation.startswith(span.target)
        for span in unit.spans
        if span.kind is not SpanKind.TERM
        or span.target == span.entity
        or any(map(str.isupper, span.target or ""))
    )
    if unit.text[:1].isupper() and not keeps_case:
        return translation[:1].upper() + translation[1:]
    return translation


def capitalize_terms(segment: Segment) -> Segment:
    """Return `segment`, which is copied without the model, with each term capitalized like its mention."""
    spans = (
        span._replace(inflected_target=match_initial_capital(segment.slice(*span[:2]), span.inflected_target))
        if span.inflected_target
        else span
        for span in segment.spans
    )
    return Segment(segment.text, tuple(spans))


def has_sentence_capital(text: str, language: str) -> bool:
    """Return whether the first word of `text` is capitalized only because of its position."""
    word, _, rest = text.partition(" ")
    if not word.istitle() or not (lemmatizer := get_lemmatizer(language)).is_known_word(word.lower()):
        return False
    return word != "Sie" and (rest.startswith("Sie ") or not lemmatizer.is_known_word(word))

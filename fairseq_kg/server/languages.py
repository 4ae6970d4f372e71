"""The language pair that a server translates, and the codes that clients may use for it."""

import re
from typing import NamedTuple

from babel import Locale

from fairseq_kg.formats.languages import find_language_variants, get_primary_language
from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.term_words import split_words
from kge.errors import InputError

AUTOMATIC_LANGUAGE = "auto"
_MAX_DETECTION_LENGTH = 1000  # characters
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}")
_PRIMARY_LANGUAGE_ALIASES = {"nb": "no"}  # both APIs call Norwegian "nb", and most models call it "no"


class LanguagePair(NamedTuple):
    source: str
    target: str

    def get_primary_languages(self) -> tuple[str, str]:
        return get_primary_language(self.source), get_primary_language(self.target)

    def check_request(self, source: str | None, target: str) -> None:
        """Raise `InputError` unless the codes match this pair. Regions are ignored, but scripts are not."""
        if source is None or source.lower() == AUTOMATIC_LANGUAGE:
            source = self.source
        if not (_is_variant(source, self.source) and _is_variant(target, self.target)):
            requested_pair = f"{source} to {target}"
            raise InputError(f"this server translates {self.source} to {self.target}, not {requested_pair}")


def _is_variant(tag: str, model_tag: str) -> bool:
    if tag.lower() == model_tag.lower():
        return True
    if not _LANGUAGE_TAG.fullmatch(tag):
        return False
    tags = tag, _PRIMARY_LANGUAGE_ALIASES.get(tag.lower(), tag)
    return any(find_language_variants(item, [model_tag], requires_script=True) for item in tags)


def parse_primary_language(tag: str) -> str:
    if not _LANGUAGE_TAG.fullmatch(tag):
        raise InputError(f"{tag!r} is not a language code")
    return get_primary_language(tag)


def get_language_name(tag: str) -> str:
    return Locale("en").languages.get(get_primary_language(tag), tag)


def compute_known_word_percentage(text: str, language: str) -> float:
    """Return the percentage of the first words of `text` that the dictionary of `language` has."""
    is_known_word = get_lemmatizer(language).is_known_word
    words = [word for word in split_words(text[:_MAX_DETECTION_LENGTH]) if word.isalpha()]
    known_count = sum(is_known_word(word) or is_known_word(word.lower()) for word in words)
    return round(100 * known_count / max(len(words), 1), 1)

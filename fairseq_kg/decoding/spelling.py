"""Correction of single words in an output: letters that the model lacks, and miscopied targets."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from rapidfuzz.distance import Levenshtein

from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.tokenizers import Tokenizer

REPLACEMENT_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_DAMAGED_WORD = re.compile(rf"(?<![^\W\d_])[^\W\d_]*+(?:{REPLACEMENT_CHARACTER}[^\W\d_]*+)+")
_ALPHABETS = range(0xC0, 0x250), range(0x370, 0x500)  # accented Latin; Greek and Cyrillic
_WORD = re.compile(r"\w+")
_MIN_SIMILARITY, _MIN_MISCOPIED_LENGTH = 0.8, 5


def restore_missing_letters(text: str, tokenizer: Tokenizer, language: str) -> str:
    """Replace each `REPLACEMENT_CHARACTER` by the out-of-vocabulary letter that gives a dictionary word."""
    return _DAMAGED_WORD.sub(lambda match: _complete_word(match[0], tokenizer, language), text)


@lru_cache(1 << 12)
def _complete_word(word: str, tokenizer: Tokenizer, language: str) -> str:
    """Try `word` and then its prefixes, which finds the first constituent of an unlisted compound."""
    is_known_word = get_lemmatizer(language).is_known_word
    for length in range(len(word), word.index(REPLACEMENT_CHARACTER) + 1, -1) or (len(word),):
        for letter in _list_missing_letters(tokenizer) if length > 1 else ():
            candidate = word[:length].replace(REPLACEMENT_CHARACTER, letter)
            is_cased_properly = candidate.istitle() or candidate.islower() or candidate.isupper()
            if is_cased_properly and any(map(is_known_word, (candidate.lower(), candidate.capitalize()))):
                return candidate + word[length:]
    return word


@cache
def _list_missing_letters(tokenizer: Tokenizer) -> list[str]:
    letters = (chr(code) for alphabet in _ALPHABETS for code in alphabet if chr(code).isalpha())
    return [letter for letter in letters if not tokenizer.supports_character(letter)]


def find_similar_phrase(text: str, phrase: str) -> str | None:
    """Return the words of `text` that are a copy or a misspelling of `phrase`, if there are any."""
    key = _get_comparison_key(phrase)
    if len(key) < _MIN_MISCOPIED_LENGTH:
        return phrase if find_name(text, phrase) else None
    similarity, words = max(
        (
            (Levenshtein.normalized_similarity(key, _get_comparison_key(text[start:end])), text[start:end])
            for start, end in _iter_phrases(text, len(_WORD.findall(phrase)) + 1)
            if text[start].lower() == key[0]
        ),
        default=(0, ""),
    )
    return words if similarity >= _MIN_SIMILARITY else None


def replace_phrase(text: str, phrase: str, replacement: str) -> str:
    for start, end in reversed(find_name(text, phrase)):
        text = text[:start] + replacement + text[end:]
    return text


def _get_comparison_key(text: str) -> str:
    return "".join(_WORD.findall(text.lower()))


def _iter_phrases(text: str, max_word_count: int) -> Iterator[tuple[int, int]]:
    words = list(_WORD.finditer(text))
    for index, first in enumerate(words):
        yield from ((first.start(), last.end()) for last in words[index : index + max_word_count])

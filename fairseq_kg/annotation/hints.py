"""A hint is a mention's tokens followed by those of its target name, which may begin with a tag.

A soft constraint leaves the mention visible, so the model can ignore the name; masking the mention forces it.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.tokenizers import Tokenizer
from fairseq_kg.tokenization.tokens import (
    HARD_CONSTRAINT,
    HIDDEN,
    MENTION,
    NAME,
    TAGS,
    get_role,
    get_token_id,
)

_WORD = re.compile(r"\w+")
_MIN_STEM_LENGTH, _MAX_REPLACED_LETTERS, _MAX_ADDED_LETTERS = 4, 2, 2


class Hint(NamedTuple):
    start: int  # source[start:middle] is the mention, and source[middle:end] is the name
    middle: int
    end: int
    mention: str
    name: str
    tag: int | None
    is_hard_constraint: bool


def extract_hints(source: Sequence[int], tokenizer: Tokenizer) -> list[Hint]:
    """Recover the hints from the packed tokens `source`."""
    hints, start, middle = [], 0, 0
    for role, group in groupby(map(get_role, source)):
        end = middle + len(list(group))
        if role == NAME:
            name = list(map(get_token_id, source[middle:end]))
            texts = tokenizer.decode(source[start:middle]), tokenizer.decode(name)
            tag = next((token_id for token_id in name if token_id in TAGS), None)
            hints.append(Hint(start, middle, end, *texts, tag, bool(source[middle] & HARD_CONSTRAINT)))
        start, middle = middle, end
    return hints


def mask_source_mention(hint: Iterable[int]) -> list[int]:
    """Hide all tokens of `hint` except its tag or, if it has none, its name."""
    tokens, is_after_tag = [], False
    for token in hint:
        tokens.append(token | HIDDEN if is_after_tag or get_role(token) == MENTION else token & ~HIDDEN)
        is_after_tag |= get_token_id(token) in TAGS
    return tokens


def count_name_occurrences(text: str, name: str, mention: str, is_hard_constraint: bool = False) -> int:
    """Count `name` in `text`, including inflected forms and compounds that are not words of `mention`.

    A hard constraint may only gain letters or change its last one: "Kunde" does not match "Kundin".
    """
    name_words, words, mention_words = _WORD.findall(name), _WORD.findall(text), _WORD.findall(mention)

    def is_variant(word: str, lemma: str) -> bool:
        replaced_count = int(len(word) == len(lemma)) if is_hard_constraint else _MAX_REPLACED_LETTERS
        stem = lemma[: max(_MIN_STEM_LENGTH, len(lemma) - replaced_count)]
        is_compound = not is_hard_constraint and len(lemma) > _MIN_STEM_LENGTH and lemma.lower() in word[1:]
        is_inflected = word.startswith(stem) and len(word) <= len(lemma) + _MAX_ADDED_LETTERS
        return (is_inflected or is_compound) and word not in mention_words

    ngrams = (words[start : start + len(name_words)] for start in range(len(words) - len(name_words) + 1))
    return len(find_name(text, name)) + sum(
        ngram != name_words
        and all(
            word == lemma or is_variant(word, lemma) for word, lemma in zip(ngram, name_words, strict=True)
        )
        for ngram in ngrams
    )

"""The units in which glossary terms are compared with text."""

import re
from collections.abc import Iterator, Sequence

from fairseq_kg.linking.inflection import Lemmatizer
from fairseq_kg.linking.surface_forms import WORD_PART, normalize_characters

# A word, or a single character: a symbol, a character of an unspaced script, a tab or a line break.
# A hyphen between two words is skipped like a space, so that "drip-tray" equals "drip tray".
_WORD = re.compile(rf"{WORD_PART}+(?:_+{WORD_PART}+)*|(?!(?<=\w)-\w)[\S\t\n\r]")
_CLAUSE_ENDS = frozenset((*'.,;:!?()"\t\n\r', "und", "oder", "bzw"))
_MAX_PARTICLE_DISTANCE = 30  # words
_GERMAN_PARTICLE_LIST = """
    ab an auf aus bei bereit dar durch ein fehl fest fort frei her heraus herunter hin hinzu hoch los mit nach
    sicher statt teil um vor weg weiter wieder zu zurück zusammen
"""
_GERMAN_PARTICLES = frozenset(_GERMAN_PARTICLE_LIST.split())


def find_words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(normalize_characters(text)))


def split_words(text: str) -> list[str]:
    return _WORD.findall(normalize_characters(text))


def iter_separated_verbs(words: Sequence[str], lemmatizer: Lemmatizer) -> Iterator[tuple[int, str]]:
    """Yield (index, infinitive) for each word that may form a German verb with a clause-final particle.

    "Setzen Sie es zurück." yields (0, "zurücksetzen").
    """
    if lemmatizer.language != "de":
        return
    for end, particle in enumerate(words):
        if particle in _GERMAN_PARTICLES and (end + 1 == len(words) or words[end + 1] in _CLAUSE_ENDS):
            for index in reversed(range(max(0, end - _MAX_PARTICLE_DISTANCE), end)):
                if words[index] in (".", "!", "?", ";"):
                    break
                is_clause_start = index == 0 or words[index - 1] in _CLAUSE_ENDS
                if words[index].islower() or is_clause_start:
                    lemma = lemmatizer.get_lemma(words[index].lower())
                    if lemma.endswith(("en", "ln", "rn")):
                        yield index, particle + lemma

"""Capitalization and context rules that decide whether a dictionary match is a name."""

import re
from enum import Enum, auto

from fairseq_kg.formats.letters import WORD
from fairseq_kg.linking.dictionary import EntityCandidate
from fairseq_kg.linking.surface_forms import normalize_characters
from fairseq_kg.linking.word_classes import WordClasses

_PREVIOUS_WORD = re.compile(
    r"(?<![\w'])(\w[\w']*)(?:[ -]| & |(?<=\b[A-Z])\. |(?<=\b(?:Mr|Ms|Dr|St))\. |(?<=\bMrs)\. )$"
)
_NEXT_WORD = re.compile(r"(?:[ -]| & )(\w+)|('s)")
_SENTENCE_START = re.compile(r"(?:^[\W\d]*|[.!?:…][\"')»]* \W*|[\"«„(\[—]| - )$")
_NAMING_VERBS = frozenset(("called", "named", "dubbed", "nicknamed", "codenamed"))
_LOOKBEHIND_LENGTH = 40
MIN_ALL_CAPS_LENGTH = 4  # a shorter uppercase word is more likely an abbreviation


class LinkDecision(Enum):
    REJECT = auto()
    NEEDS_SUPPORT = auto()  # accept only if a graph edge joins it to another entity in the sentence
    ACCEPT = auto()


def is_case_compatible(surface_form: str, name: str) -> bool:
    """Return whether `surface_form` may stand for `name`: text can add capitals, but not drop them."""
    name = normalize_characters(name)
    return (
        surface_form == name
        or name.islower()
        or (surface_form.isupper() and len(surface_form) >= MIN_ALL_CAPS_LENGTH)
        or (" " in name and all(a == b or a.isupper() for a, b in zip(surface_form, name, strict=True)))
    )


def judge_without_context(candidate: EntityCandidate) -> LinkDecision:
    """Require support for a low-degree qualified entity, such as a song, and for a name like "Mary"."""
    is_obscure = (
        candidate.is_qualified
        and not candidate.is_prominent
        and not (candidate.is_listed and " " in candidate.name)
    )
    return LinkDecision.NEEDS_SUPPORT if is_obscure or candidate.is_person_name else LinkDecision.ACCEPT


class MentionContext:
    """A span of a line that matches a dictionary entry, with its adjacent words.

    `follows_name` and `precedes_name` mean that the adjacent word belongs to a separate mention, so its
    capital is no evidence of a longer name.
    """

    def __init__(
        self, line: str, start: int, end: int, classes: WordClasses, follows_name: bool, precedes_name: bool
    ):
        self._follows_name, self._precedes_name = follows_name, precedes_name
        self._classes, self._stop_words = classes, classes.stop_words
        self._surface_form = line[start:end]
        self._words = WORD.findall(self._surface_form)
        previous_match = _PREVIOUS_WORD.search(line, max(start - _LOOKBEHIND_LENGTH, 0), start)
        next_match = _NEXT_WORD.match(line, end)
        self._previous_word = previous_match[1] if previous_match else ""
        self._next_word = (next_match[1] or next_match[2]) if next_match else ""
        self._starts_sentence = not previous_match and _is_sentence_start(line, start)
        self._previous_starts_sentence = bool(
            previous_match
            and self._previous_word[0].isupper()
            and _is_sentence_start(line, previous_match.start())
        )
        self._in_all_caps_text = self._surface_form.isupper() and (
            line.isupper()
            or any(len(word) > 1 and word.isupper() for word in (self._previous_word, self._next_word))
        )

    def judge_candidate(self, candidate: EntityCandidate) -> LinkDecision:
        surface_form, classes = self._surface_form, self._classes
        if not self._words or classes.is_excluded(surface_form) or self._is_inside_longer_name(candidate):
            return LinkDecision.REJECT
        if self._previous_word in _NAMING_VERBS and len(self._words) == 1 and not candidate.is_curated:
            return LinkDecision.NEEDS_SUPPORT  # "a probe called Athena" is not the goddess
        if surface_form.islower():
            # Only a names file can declare a lowercase word to be a name.
            is_common = all(classes.is_in_lexicon(word) or word in self._stop_words for word in self._words)
            return LinkDecision.ACCEPT if candidate.is_listed and not is_common else LinkDecision.REJECT
        if surface_form.isupper():
            if len(surface_form) == 1:
                return LinkDecision.REJECT
            if not (candidate.name.isupper() or candidate.is_prominent or self._in_all_caps_text):
                return LinkDecision.NEEDS_SUPPORT  # ISIS is not Isis
        is_abbreviation = candidate.name.isupper() and not self._in_all_caps_text
        if is_abbreviation or not all(map(self._is_common_word, self._words)):
            return judge_without_context(candidate)
        return self._judge_common_words(candidate)

    def _judge_common_words(self, candidate: EntityCandidate) -> LinkDecision:
        """Judge a name made of common words. The evidence is a capital that position does not explain."""
        words = self._words
        content_words = [word for word in words if word.lower() not in self._stop_words]
        if self._in_all_caps_text:
            is_name = len(content_words) > 1 and candidate.is_prominent and not candidate.is_qualified
            return LinkDecision.ACCEPT if is_name else LinkDecision.REJECT
        if not any(word[0].isupper() and word != "I" for word in words[self._starts_sentence :]):
            is_subject = content_words and self._next_word in self._classes.subject_markers
            return LinkDecision.NEEDS_SUPPORT if is_subject else LinkDecision.REJECT
        if candidate.is_qualified and not candidate.is_prominent:
            return LinkDecision.NEEDS_SUPPORT if content_words else LinkDecision.REJECT
        if len(content_words) > 1:
            # A name with stop words is often generic: many countries have a "Ministry of Finance".
            is_specific = candidate.is_prominent or content_words == words
            return LinkDecision.ACCEPT if is_specific else LinkDecision.NEEDS_SUPPORT
        is_common_noun = self._previous_word.lower() in self._classes.determiners or len(words) > 1
        is_name = candidate.is_prominent and (candidate.is_listed or not is_common_noun)
        return judge_without_context(candidate) if is_name else LinkDecision.NEEDS_SUPPORT

    def _is_inside_longer_name(self, candidate: EntityCandidate) -> bool:
        """Return whether an adjacent capitalized word extends the name, as in "George Smithson"."""
        classes = self._classes
        previous_word, next_word = self._previous_word.lower(), self._next_word.lower()
        if self._next_word[:1].isupper() and not self._in_all_caps_text:
            is_separate = next_word in classes.titles or next_word in classes.dates or next_word == "i"
            is_suffix = candidate.is_curated and next_word in classes.name_suffixes
            if not (is_separate or is_suffix or self._precedes_name):
                return True
        if self._follows_name or not self._previous_word[:1].isupper():
            return False
        if previous_word in classes.name_prefixes:
            return True
        if self._in_all_caps_text or previous_word.endswith("'s"):
            return False
        if previous_word in classes.titles:
            # "Mr Jordan" must not be translated as the country, "Jordanien".
            target_words = (candidate.target or self._surface_form).split()
            return len(self._words) == 1 and self._surface_form not in target_words
        if self._previous_starts_sentence or len(self._words) > 1:
            stem = previous_word.partition("'")[0]
            return not (self._is_common_word(stem) or classes.is_excluded(previous_word))
        return previous_word not in classes.dates

    def _is_common_word(self, word: str) -> bool:
        return word.lower() in self._stop_words or self._classes.is_common_word(word)


def _is_sentence_start(line: str, offset: int) -> bool:
    return _SENTENCE_START.search(line, max(offset - _LOOKBEHIND_LENGTH, 0), offset) is not None

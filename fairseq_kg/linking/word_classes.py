"""Word classes that separate common words from names: a built-in lexicon, and words learned from text."""

import re
import tomllib
from collections import Counter
from collections.abc import Container, Iterable
from importlib.resources import files

from fairseq_kg.formats.letters import WORD

_CAPITALIZED_MID_SENTENCE = re.compile(r"(?<=[^\W\dA-Z_] )[^\W\da-z_][^\W\d_]*")
_ADDRESS = re.compile(r"\S*(?:[@#_/]|\w\.\w)\S*")
MIN_LOWERCASE_COUNT = 2
MIN_LOWERCASE_RATIO = 0.3  # relative to capitalized occurrences in mid-sentence


def learn_common_words(text: Iterable[str]) -> list[str]:
    """Return the words that often occur in lowercase in `text`, outside URLs and other addresses."""
    token_counts: Counter[str] = Counter()
    capitalized_counts: Counter[str] = Counter()
    for line in text:
        token_counts.update(line.split())
        capitalized_counts.update(_CAPITALIZED_MID_SENTENCE.findall(line))
    word_counts: Counter[str] = Counter()
    for token, count in token_counts.items():
        if not _ADDRESS.fullmatch(token):
            for word in WORD.findall(token):
                word_counts[word] += count
    return [
        word
        for word, count in word_counts.items()
        if word.islower()
        and count >= max(MIN_LOWERCASE_COUNT, MIN_LOWERCASE_RATIO * capitalized_counts[word.capitalize()])
    ]


class WordClasses:
    """Lowercase word classes of the source language. `lexicon/en.txt` documents each class."""

    def __init__(self, language: str, learned_words: Container[str], stop_words: Iterable[str]):
        path = files(__package__) / "lexicon" / f"{language}.txt"
        lexicon = tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}

        def get_words(*keys: str) -> frozenset[str]:
            return frozenset(word for key in keys for word in lexicon.get(key, "").split())

        self.articles = get_words("articles")
        self.determiners = get_words("articles", "determiners")
        self.titles = get_words("titles")
        self.name_prefixes = get_words("name_openers")
        self.name_suffixes = get_words("name_closers")
        self.subject_markers = get_words("subject_signs")
        self.dates = get_words("dates")
        self.stop_words = frozenset(stop_words)
        self._excluded_words = get_words("dates", "nationalities", "titles")
        self._lexicon_words = get_words("common", "articles", "determiners", "dates", "titles")
        self._endings = get_words("endings")
        self._learned_words = learned_words

    def is_excluded(self, phrase: str) -> bool:
        """Return whether `phrase` is only a date, a nationality or a title, with an optional article."""
        first, _, rest = phrase.lower().partition(" ")
        if rest:
            return first in self.articles and rest in self._excluded_words
        return first in self._excluded_words

    def is_in_lexicon(self, word: str) -> bool:
        """Return whether `word`, or its stem without an inflectional ending, is in the built-in lexicon."""
        word = word.lower()
        return word in self._lexicon_words or any(
            word.endswith(ending) and len(stem := word[: -len(ending)]) > 2 and stem in self._lexicon_words
            for ending in self._endings
        )

    def is_common_word(self, word: str) -> bool:
        return word.lower() in self._learned_words or self.is_in_lexicon(word)

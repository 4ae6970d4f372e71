"""Base forms of words, from simplemma's dictionaries and from regular endings."""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.linking.surface_forms import fold_case

MIN_STEM_LENGTH = 3
_WORD_CACHE_SIZE = 1 << 16
_DICTIONARY_CODES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl"}
# "ending" is appended to the base form, and "ending:old" replaces its final "old".
_ENDINGS = {
    "en": "s es ies:y ves:f ves:fe ed ed:e ied:y ing ing:e",
    "de": "e n s en er es em ern ens nen se sen ses en:um en:a t:en te:en ten:en e:en et:en",
    "fr": "s x e es aux:al",
    "es": "s es ces:z ones:ón a:o as:o",
    "pt": "s es ões:ão ais:al ns:m a:o as:o",
    "it": "i:o i:e e:a a:o e:o hi:o he:a",
    "nl": "s e n en",
}
_VOWELS = "aeiouyаеиоуыэюяіїєьй"
_MAX_UNLISTED_ENDING_LENGTH = 3
_ENGLISH_SINGULAR_ENDINGS = ("ss", "news")
_UMLAUTS = {"ä": "a", "ö": "o", "ü": "u"}


class Lemmatizer:
    """The morphology of one language. Its dictionary is loaded on first use. All results are case-folded."""

    def __init__(self, language: str):
        self.language = language
        self._dictionary_code = _DICTIONARY_CODES.get(language, language)
        self._endings = [rule.partition(":")[::2] for rule in _ENDINGS.get(language, "").split()]
        self.get_lemma = lru_cache(_WORD_CACHE_SIZE)(self._find_lemma)
        self.get_base_forms = lru_cache(_WORD_CACHE_SIZE)(self._find_base_forms)

    def is_known_word(self, word: str) -> bool:
        """Return whether the dictionary has `word`, exactly as it is capitalized."""
        return bool(self._strategy) and self._strategy.is_dictionary_member(word, self._dictionary_code)

    @cached_property
    def _strategy(self) -> Any:
        """None for a language without a dictionary."""
        from simplemma.strategies import DefaultStrategy
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        return DefaultStrategy(low_memory=True) if self._dictionary_code in SUPPORTED_LANGUAGES else None

    def _find_lemma(self, word: str) -> str:
        """Return the lemma of `word`, or `word` itself if it has none."""
        lemma = self._strategy and self._strategy.get_lemma(word, self._dictionary_code)
        return fold_case(lemma or word)

    def _find_base_forms(self, word: str) -> tuple[str, ...]:
        """Return `word`, followed by each word of which it may be an inflected form."""
        folded = fold_case(word)
        if len(word) < 2 or not word.isalpha():
            return (folded,)
        # A heading or a sentence start hides whether the word is a capitalized noun.
        variants = (folded,) if word.islower() else (folded.capitalize(), folded)
        lemmas = list(map(self.get_lemma, variants))
        stems = [stem for stem in self._iter_stems(folded) if len(stem) >= MIN_STEM_LENGTH]
        if self.language == "en":  # the dictionary has one lemma for "leaves", and none for "sales"
            stems = [] if folded.endswith(_ENGLISH_SINGULAR_ENDINGS) else stems
        elif any(map(self.is_known_word, (folded, folded.capitalize()))):  # "Seite" is no form of "seit"
            stems = [
                stem for stem in stems if self.get_lemma(stem if word.islower() else stem.title()) in lemmas
            ]
        return tuple(dict.fromkeys((folded, *lemmas, *stems)))

    def _iter_stems(self, word: str) -> Iterator[str]:
        for ending, replacement in self._endings:
            if word.endswith(ending) and len(stem := word.removesuffix(ending)) >= MIN_STEM_LENGTH:
                yield stem + replacement
                if self.language == "de" and ending in ("e", "en", "er", "ern"):
                    yield _remove_last_umlaut(stem) + replacement
        if not self._endings:
            for length in range(max(MIN_STEM_LENGTH + 1, len(word) - _MAX_UNLISTED_ENDING_LENGTH), len(word)):
                yield word[:length]
                yield from (
                    word[:length] + vowel for vowel in _VOWELS if vowel.isascii() == word[0].isascii()
                )


def _remove_last_umlaut(stem: str) -> str:
    index = max(map(stem.rfind, _UMLAUTS))
    return stem if index < 0 else stem[:index] + _UMLAUTS[stem[index]] + stem[index + 1 :]


def get_lemmatizer(language: str) -> Lemmatizer:
    """Return the shared `Lemmatizer` for a language tag."""
    return _create_lemmatizer(get_primary_language(language))


_create_lemmatizer = cache(Lemmatizer)

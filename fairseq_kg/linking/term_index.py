"""Lookup of glossary terms by the words of a text, in any case and inflection."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import fold_case, normalize_whitespace, strip_qualifier
from fairseq_kg.linking.term_words import iter_separated_verbs, split_words

_SEPARATOR = " "
_MAX_ACRONYM_LENGTH = 4


class Term(NamedTuple):
    """A row of a glossary. A do-not-translate term is its own target."""

    source: str
    target: str


class TermCandidate(NamedTuple):
    """An occurrence of `term` in `words[first:last + 1]`."""

    first: int
    last: int
    term: Term
    is_inflected: bool


class TermIndex:
    """A word-level trie of terms, stored as a set of prefixes so that a lookup is one hash for each word."""

    def __init__(self, terms: Iterable[Term], language: str):
        self.terms = list(dict.fromkeys(terms))
        self._lemmatizer = get_lemmatizer(language)
        self._terms_by_key: dict[str, list[Term]] = {}
        self._prefixes: set[str] = set()
        for source, target in self.terms:
            # A qualifier, as in "space (noun)", is not a part of the term unless the text has it too.
            if (unqualified := strip_qualifier(source)) != normalize_whitespace(source):
                self._add_term(Term(unqualified, strip_qualifier(target)))
            self._add_term(Term(source, target))

    def _add_term(self, term: Term) -> None:
        words = split_words(term.source)
        keys = {tuple(map(fold_case, words))}
        # An adjective is listed as it agrees with its noun: "grafischer View", "carte virtuelle".
        if len(words) > 1 and self._lemmatizer.language != "en" and term.source != term.target:
            keys.add(tuple(map(self._lemmatizer.get_lemma, words)))
        for key in keys:
            self._terms_by_key.setdefault(_SEPARATOR.join(key), []).append(term)
            self._prefixes.update(_SEPARATOR.join(key[:length]) for length in range(1, len(key)))

    def iter_candidates(self, words: Sequence[str]) -> Iterator[TermCandidate]:
        """Yield every occurrence of a term, including overlapping ones. Equal spans are in row order."""
        forms = [self._get_forms(word) for word in words]
        for first in range(len(words)):
            keys, last = list(forms[first]), first
            while keys:
                for key in keys:
                    for term in self._terms_by_key.get(key, ()):
                        if candidate := self._create_candidate(words, first, last, term):
                            yield candidate
                last += 1
                prefixes = [key for key in keys if key in self._prefixes] if last < len(words) else []
                keys = [prefix + _SEPARATOR + form for prefix in prefixes for form in forms[last]]
        for index, verb in iter_separated_verbs(words, self._lemmatizer):
            for term in self._terms_by_key.get(verb, ()):
                if term.source.islower():
                    yield TermCandidate(index, index, term, True)

    def _get_forms(self, word: str) -> tuple[str, ...]:
        forms = self._lemmatizer.get_base_forms(word)
        is_plural_acronym = word.endswith("s") and word[:-1].isupper()  # "IDs" is too short for a stem
        return tuple(dict.fromkeys((*forms, forms[0][:-1]))) if is_plural_acronym else forms

    def _create_candidate(
        self, words: Sequence[str], first: int, last: int, term: Term
    ) -> TermCandidate | None:
        text, source = _SEPARATOR.join(words[first : last + 1]), _SEPARATOR.join(split_words(term.source))
        is_inflected = fold_case(text) != fold_case(source)
        # "US" and "IT" are not "us" and "it", and the product "Windows" is not "windows".
        is_acronym = source.isupper() and len(source) <= _MAX_ACRONYM_LENGTH and not text.startswith(source)
        is_product = term.source == term.target and source.istitle() and first == last and text.islower()
        if (is_acronym or is_product) and self._lemmatizer.is_known_word(text.lower()):
            return None
        return TermCandidate(first, last, term, is_inflected)

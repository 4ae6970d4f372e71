"""`Glossary`: required terms, which are matched in any case and inflection."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from fairseq_kg.config import to_table_sources
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.linking.boundaries import is_name_end, iter_name_starts
from fairseq_kg.linking.glossary_files import read_terms
from fairseq_kg.linking.name_tables import is_glossary_file
from fairseq_kg.linking.surface_forms import normalize_characters
from fairseq_kg.linking.term_index import Term, TermCandidate, TermIndex
from fairseq_kg.linking.term_presence import contains_term, find_term_spans
from fairseq_kg.linking.term_words import find_words, split_words
from kge.utils.table_file import apply_table_options

__all__ = [
    "Glossary",
    "Term",
    "TermMatch",
    "contains_term",
    "find_term_spans",
    "is_glossary_file",
    "read_glossary",
]

_ENGLISH_PLURAL_ENDINGS = ("s", "a", "i", "ae", "men", "ren", "ice", "eet", "eeth", "eese", "people")


class TermMatch(NamedTuple):
    """An occurrence of a term in `text[start:end]`."""

    start: int
    end: int
    source: str  # as the glossary has it
    target: str
    is_inflected: bool  # the text differs from `source` by more than case and hyphens
    is_verbatim: bool  # an uninflected do-not-translate term
    alternatives: tuple[str, ...] = ()  # the targets of other rows with the same source


class Glossary:
    """Terms and their required translations. `read_glossary` creates one."""

    def __init__(self, indexes: Sequence[TermIndex], source_language: str, target_language: str):
        self.source_language, self.target_language = source_language, target_language
        self.indexes = [index for index in indexes if index.terms]

    def __len__(self) -> int:
        return sum(len(index.terms) for index in self.indexes)

    @property
    def terms(self) -> list[Term]:
        """The (source, target) rows, in order of precedence."""
        return [term for index in self.indexes for term in index.terms]

    def find_terms(self, text: str, excluded_spans: Iterable[tuple[int, int]] = ()) -> list[TermMatch]:
        """Return the terms in `text` from left to right. Of overlapping terms, the longest is kept.

        Args:
            text: A segment in the source language.
            excluded_spans: The (start, end) spans that no match may overlap, such as placeholders.
        """
        if not self.indexes:
            return []
        text = normalize_characters(text)
        word_matches = find_words(text)
        words = [match[0] for match in word_matches]
        candidates = [
            (candidate, rank)
            for rank, index in enumerate(self.indexes)
            for candidate in index.iter_candidates(words)
            if not self._is_verb_for_noun(words, candidate)
        ]
        if not candidates:
            return []
        starts = set(iter_name_starts(text, get_primary_language(self.source_language)))
        used_offsets = {offset for start, end in excluded_spans for offset in range(start, end)}
        candidates.sort(key=lambda item: (item[0].first - item[0].last, item[0].first))
        matches = []
        for (first, last), group in groupby(candidates, lambda item: item[0][:2]):
            start, end = word_matches[first].start(), word_matches[last].end()
            if start in starts and is_name_end(text, end) and used_offsets.isdisjoint(range(start, end)):
                matches.append(_select_match(text, start, end, list(group)))
                used_offsets.update(range(start, end))
        return sorted(matches)

    def _is_verb_for_noun(self, words: Sequence[str], candidate: TermCandidate) -> bool:
        """Whether an English verb form matched a noun, as "ordered" does for order -> Auftrag."""
        if not candidate.is_inflected or get_primary_language(self.source_language) != "en":
            return False
        source, target = candidate.term
        is_german_noun = (
            get_primary_language(self.target_language) == "de" and target.split()[-1][0].isupper()
        )
        if not is_german_noun and not (source == target and not source.islower()):
            return False
        noun_endings = _ENGLISH_PLURAL_ENDINGS + ("ing",) * (source != target)  # "reporting" is a noun too
        return any(
            word.lower() != term_word.lower() and not word.lower().endswith(noun_endings)
            for word, term_word in zip(words[candidate.first :], split_words(source), strict=False)
        )


def _select_match(text: str, start: int, end: int, candidates: list[tuple[TermCandidate, int]]) -> TermMatch:
    """Prefer the earlier table, then the uninflected term, then the same case, then the earlier row."""
    surface_form = text[start:end]
    best, best_rank = min(
        candidates,
        key=lambda item: (item[1], item[0].is_inflected, not surface_form.startswith(item[0].term.source)),
    )
    source, target = best.term
    targets = dict.fromkeys(
        candidate.term.target
        for candidate, rank in candidates
        if rank == best_rank and candidate.term.source == source and candidate.term.target != target
    )
    is_verbatim = source == target and not best.is_inflected
    return TermMatch(start, end, source, target, best.is_inflected, is_verbatim, tuple(targets))


def read_glossary(
    sources: Any, source_language: str, target_language: str, encoding: str | None = None
) -> Glossary:
    """Read one or several glossaries. If two have the same term, the earlier one takes precedence.

    Args:
        sources: A path (TSV, CSV, XLSX or TBX), a mapping from terms to translations, a list of (term,
            translation) rows, a data frame or a `Glossary`, or a list of those.
        source_language: The language of the terms.
        target_language: The language of their translations.
        encoding: The encoding of text files without a byte-order mark. The default is UTF-8.
    """
    indexes: list[TermIndex] = []
    for source in to_table_sources(() if sources is None else sources):
        if isinstance(source, Glossary):
            indexes += source.indexes
        else:
            terms = read_terms(
                apply_table_options(source, encoding=encoding), source_language, target_language
            )
            indexes.append(TermIndex(terms, source_language))
    return Glossary(indexes, source_language, target_language)

"""The entity linker: match surface forms in a line, filter them by context, and disambiguate them."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fairseq_kg.linking.boundaries import is_name_end, iter_name_starts
from fairseq_kg.linking.dictionary import (
    MAX_NAME_LENGTH,
    EntityCandidate,
    EntityStatistics,
    NameDictionary,
)
from fairseq_kg.linking.glossary import Glossary
from fairseq_kg.linking.index import NameIndex
from fairseq_kg.linking.mention_rules import (
    LinkDecision,
    MentionContext,
    is_case_compatible,
    judge_without_context,
)
from fairseq_kg.linking.name_tables import get_main_targets, read_name_tables
from fairseq_kg.linking.ner import get_name_spans, iter_span_variants, load_ner_pipeline
from fairseq_kg.linking.surface_forms import fold_case, normalize_characters
from fairseq_kg.linking.term_index import TermIndex

if TYPE_CHECKING:
    from spacy.tokens import Span

PRIOR_WEIGHT = 0.1  # relative to the walk probability from each context entity
QUALIFIED_DISCOUNT = 0.1
CONTEXT_WINDOW = 8  # matches on each side, so that time stays linear in the line's length
_RETAINED_CHARACTER = re.compile(r"\S|(?<=\S)\s")  # by whitespace collapsing
_POSSIBLY_CAPITALIZED_WORD = re.compile(r"\b[^\W\d_a-z]\w+")

log = logging.getLogger(__name__)


class Mention(NamedTuple):
    """The span `line[start:end]`, linked to `entity`."""

    start: int
    end: int
    entity: str
    row: int  # the index in `graph.entities`, or -1 for an entity that is only in a names file
    target: str | None
    firm: bool = False  # a hard constraint, because it is from a glossary or a short names file

    def get_target_name(self, line: str) -> str:
        """Return the target name, or the surface form in `line` if there is none."""
        return self.target or line[self.start : self.end]


class LinkedLine(NamedTuple):
    text: str
    mentions: list[Mention]
    ner_spans: list[tuple[int, int]]  # linked or not; empty without NER


class _Match(NamedTuple):
    start: int
    end: int
    decisions: Mapping[EntityCandidate, LinkDecision]


class Linker:
    """Finds mentions of entities in text.

    Args:
        index: The directory that `build_index` wrote.
        names: Additional names tables and glossaries, which take precedence over the index.
        ner: The name or directory of a spaCy pipeline. Only the spans that it recognizes are linked.
    """

    def __init__(self, index: Path, names: Any = (), ner: str | None = None):
        self.ner = None if ner is None else load_ner_pipeline(ner)
        self._index = NameIndex(Path(index))
        languages = self._index.language, self._index.target_lang or ""
        added_names, added_terms = read_name_tables(names, *languages)
        self.glossary = Glossary(
            [TermIndex(added_terms, languages[0]), *self._index.glossary.indexes], *languages
        )
        self.added_entities = {name.entity for name in added_names if name.is_hard_constraint}
        self._added_targets = get_main_targets(added_names)
        self._added_dictionary = NameDictionary.from_names(
            added_names,
            lambda entity: EntityStatistics(self._index.get_row_and_target(entity)[0]),
            self._index.word_classes,
        )
        self._dictionaries = [self._added_dictionary] * bool(added_names) + [self._index.dictionary]
        self._get_candidates = lru_cache(1 << 16)(self._find_candidates)
        term_sources = {term.source for term in added_terms}
        hard_sources = (
            name.source for name in added_names if name.is_hard_constraint and name.entity not in term_sources
        )
        if unlinkable_names := [
            source
            for source in dict.fromkeys(hard_sources)
            if not self._find_matches(normalize_characters(f"see {source} now"))
        ]:
            log.warning(
                "%d names are never linked, because they are common words, dates, numbers or single "
                "letters: %s",
                len(unlinkable_names),
                ", ".join(unlinkable_names[:5]),
            )

    def link(self, line: str) -> list[Mention]:
        """Return the non-overlapping mentions in `line`, from left to right."""
        return next(self.link_all([line]))

    def link_all(self, lines: Iterable[str]) -> Iterator[list[Mention]]:
        """Yield the mentions of each line."""
        return (line.mentions for line in self.analyze_lines(lines))

    def analyze_lines(self, lines: Iterable[str]) -> Iterator[LinkedLine]:
        """Yield each line with its mentions and NER spans. Only NER reads ahead, by one batch."""
        collapsed_lines = ((" ".join(line.split()), line) for line in lines)
        if self.ner is None:
            for text, line in collapsed_lines:
                matches = self._find_matches(normalize_characters(text))
                yield LinkedLine(line, self._add_terms(self._resolve_matches(matches, text, line), line), [])
            return
        for doc, line in self.ner.pipe(collapsed_lines, as_tuples=True, batch_size=64):
            spans = get_name_spans(doc)
            matches = [match for span in spans if (match := self._match_ner_span(span))]
            offsets = _map_offsets(doc.text, line)
            ner_spans = [(offsets[span.start_char], offsets[span.end_char - 1] + 1) for span in spans]
            yield LinkedLine(
                line, self._add_terms(self._resolve_matches(matches, doc.text, line), line), ner_spans
            )

    def find_all_names(self, lines: Iterable[str]) -> Iterator[list[Mention]]:
        """Yield each line's mentions together with its unlinked names, whose `entity` is "".

        Unlinked names are the NER spans or, without NER, the capitalized words that are not common words.
        """
        for line in self.analyze_lines(lines):
            spans = line.ner_spans if self.ner else self._find_capitalized_words(line.text)
            linked = {offset for mention in line.mentions for offset in range(mention.start, mention.end)}
            unlinked = [Mention(*span, "", -1, None) for span in spans if linked.isdisjoint(range(*span))]
            yield sorted(line.mentions + unlinked)

    def _add_terms(self, mentions: list[Mention], line: str) -> list[Mention]:
        """Add the glossary's terms. Each replaces the names that it overlaps, unless a hard one spans it."""
        if not (terms := self.glossary.find_terms(line)):
            return mentions
        hard_mentions = {
            offset: mention
            for mention in mentions
            if mention.firm
            for offset in range(mention.start, mention.end)
        }
        term_mentions = [
            Mention(start, end, source, self._index.get_row_and_target(source)[0], target, True)
            for start, end, source, target, *_ in terms
            if start not in hard_mentions or hard_mentions[start].end < end
        ]
        used_offsets = {offset for mention in term_mentions for offset in range(mention.start, mention.end)}
        return sorted(
            term_mentions
            + [mention for mention in mentions if used_offsets.isdisjoint(range(mention.start, mention.end))]
        )

    def _find_capitalized_words(self, line: str) -> list[tuple[int, int]]:
        classes = self._index.word_classes
        return [
            match.span()
            for match in _POSSIBLY_CAPITALIZED_WORD.finditer(line)
            if (word := match[0])[0].isupper()
            and word.lower() not in classes.stop_words
            and not (classes.is_common_word(word) or classes.is_excluded(word))
        ]

    def _find_candidates(self, surface_form: str) -> list[EntityCandidate]:
        """Return the case-compatible candidates from the first dictionary that has any."""
        for dictionary in self._dictionaries:
            if candidates := [
                candidate._replace(target=self._get_target(candidate, dictionary))
                for candidate in dictionary.get_candidates(fold_case(surface_form))
                if is_case_compatible(surface_form, candidate.name)
            ]:
                return candidates
        return []

    def _get_target(self, candidate: EntityCandidate, dictionary: NameDictionary) -> str | None:
        added_target = self._added_targets.get(candidate.entity)
        if dictionary is self._added_dictionary:
            return candidate.target or added_target or self._index.get_row_and_target(candidate.entity)[1]
        return added_target or candidate.target

    def _find_matches(self, text: str) -> list[_Match]:
        """Find the leftmost-longest matches at word boundaries that the context rules do not reject."""
        folded_text = fold_case(text)
        matches: list[_Match] = []
        previous_end = 0
        for start in iter_name_starts(text, self._index.language):
            if start < previous_end:
                continue
            for end in self._find_match_ends(text, folded_text, start):
                if not (candidates := self._get_candidates(text[start:end])):
                    continue
                # Two curated names may be adjacent, such as a manufacturer and its product.
                is_curated = any(candidate.is_curated for candidate in candidates)
                follows_name = is_curated and bool(matches) and previous_end == start - 1
                precedes_name = is_curated and any(
                    candidate.is_curated
                    for next_end in self._find_match_ends(text, folded_text, end + 1)
                    for candidate in self._get_candidates(text[end + 1 : next_end])
                )
                context = MentionContext(
                    text, start, end, self._index.word_classes, follows_name, precedes_name
                )
                if decisions := {
                    candidate: decision
                    for candidate in candidates
                    if (decision := context.judge_candidate(candidate)) != LinkDecision.REJECT
                }:
                    matches.append(_Match(start, end, decisions))
                    previous_end = end
                    break
        return matches

    def _find_match_ends(self, text: str, folded_text: str, start: int) -> list[int]:
        """Return the end offsets of the surface forms that begin at `start`, longest first."""
        window = folded_text[start : start + MAX_NAME_LENGTH]
        ends = [
            start + len(key)
            for dictionary in self._dictionaries
            for key in dictionary.surface_forms.prefixes(window)
        ]
        return sorted((end for end in ends if is_name_end(text, end)), reverse=True) if ends else ends

    def _match_ner_span(self, span: Span) -> _Match | None:
        for variant in iter_span_variants(span):
            candidates = self._get_candidates(normalize_characters(variant.text))
            if candidates and not self._index.word_classes.is_excluded(variant.text):
                decisions = {candidate: judge_without_context(candidate) for candidate in candidates}
                return _Match(variant.start_char, variant.end_char, decisions)
        return None

    def _resolve_matches(self, matches: list[_Match], collapsed_text: str, line: str) -> list[Mention]:
        """Select each match's entity, and map its offsets from `collapsed_text` back to `line`."""
        if not matches:
            return []
        offsets, mentions = _map_offsets(collapsed_text, line), []
        for index, match in enumerate(matches):
            context = matches[max(index - CONTEXT_WINDOW, 0) : index + CONTEXT_WINDOW + 1]
            if best := self._select_candidate(match, context):
                start, end = offsets[match.start], offsets[match.end - 1] + 1
                is_hard_constraint = best.is_curated or best.entity in self.added_entities
                mentions.append(Mention(start, end, best.entity, best.row, best.target, is_hard_constraint))
        return mentions

    def _select_candidate(self, match: _Match, context: list[_Match]) -> EntityCandidate | None:
        accepted = [
            candidate for candidate, decision in match.decisions.items() if decision == LinkDecision.ACCEPT
        ]
        if len(accepted) == len(match.decisions) == 1:
            return accepted[0]
        graph = self._index.adjacency
        context_rows = sorted(
            {
                candidate.row
                for context_match in context
                for candidate, decision in context_match.decisions.items()
                if decision == LinkDecision.ACCEPT
            }
            - {candidate.row for candidate in match.decisions}
        )
        # A names file takes precedence over the graph's names, unless a context entity supports one.
        preferred = set(
            [candidate for candidate in accepted if candidate.is_curated]
            or [candidate for candidate in accepted if candidate.is_listed]
            or accepted
        )
        eligible = [
            candidate
            for candidate in match.decisions
            if candidate in preferred
            or any(graph.has_supporting_edge(row, candidate.row) for row in context_rows)
        ]
        if len(eligible) < 2:
            return eligible[0] if eligible else None

        def score_candidate(candidate: EntityCandidate) -> float:
            discount = QUALIFIED_DISCOUNT if candidate.is_qualified else 1
            prior = graph.compute_degree_prior(candidate.row) * discount
            coherence = sum(graph.compute_walk_probability(row, candidate.row) for row in context_rows)
            return PRIOR_WEIGHT * prior + coherence

        return max(eligible, key=score_candidate)


def _map_offsets(collapsed_text: str, line: str) -> Sequence[int]:
    """Return the offset in `line` of each character of `collapsed_text`."""
    if collapsed_text == line:
        return range(len(line))
    return [match.start() for match in _RETAINED_CHARACTER.finditer(line)]

"""`SpanFinder`: combines protected syntax, glossary terms, linked names and unsupported characters."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from fairseq_kg.annotation.english import is_used_as_noun, is_used_as_verb
from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.annotation.term_forms import get_german_participle, get_plural, is_german_infinitive
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.linking import Glossary, Mention
from fairseq_kg.linking.glossary import TermMatch
from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import WORD_PART
from fairseq_kg.tokenization.tokenizers import Tokenizer

_WORD = re.compile(f"{WORD_PART}+")
_UNSPACED_LANGUAGES = frozenset(("ja", "km", "ko", "lo", "my", "th", "zh"))
_PLURAL_S_LANGUAGES = frozenset(("en", "es", "fr", "pt"))
_JOINERS = frozenset("\u200d\ufe0e\ufe0f\u20e3")  # inside emoji sequences
# The text before a symbol that forms one unit with it: "10" in "10⁶", "km" in "km²", "Acme" in "Acme™".
_QUANTITY_PREFIX = re.compile(r"(?:\d[\d.,]*[A-Za-z]{0,3}|\b[A-Za-z]{1,3})$")
_QUANTITY_SUFFIX = re.compile(r"\d+(?:[.,]\d+)*|[A-Z]\d*\b")
_TRADEMARK_PREFIX = re.compile(r"\b[A-Z]\w*$")
_CONTEXT_LENGTH = 40


class SpanFinder:
    """Finds the spans of a line for one model and language pair."""

    def __init__(self, tokenizer: Tokenizer, source_language: str, target_language: str):
        self._source_language = get_primary_language(source_language)
        self._target_language = get_primary_language(target_language)
        self._is_english_to_german = (self._source_language, self._target_language) == ("en", "de")
        self._is_supported = cache(tokenizer.supports_character)

    def find_spans(
        self, line: str, mentions: Sequence[Mention], glossary: Glossary, is_icu_message: bool = False
    ) -> Segment:
        """Return `line` with its spans.

        Of overlapping spans, the order of precedence is protected syntax, a hard name, a term, a soft name
        and an unsupported character. A hard name or a term also replaces a value that lies within it.
        """
        syntax = find_syntax_spans(line, is_icu_message)
        matches = glossary.find_terms(line)
        rows = {(mention.start, mention.end): mention.row for mention in mentions}
        term_ends = {match.start: match.end for match in matches}
        names = [
            Span(start, end, SpanKind.NAME, target, is_hard, entity, row)
            for start, end, entity, row, target, is_hard in mentions
            if term_ends.get(start, start) < end
        ]
        hard_names = [name for name in names if name.is_hard]
        covering_ends = {
            offset: end
            for start, end in (*term_ends.items(), *((name.start, name.end) for name in hard_names))
            for offset in range(start, end)
        }
        syntax = [span for span in syntax if span.is_ordered or covering_ends.get(span.start, 0) < span.end]
        if syntax and matches:
            matches = glossary.find_terms(line, [(span.start, span.end) for span in syntax])
        terms = [
            self._create_term(line, match, rows.get((match.start, match.end), -1))
            for match in matches
            if not self._has_other_word_class(line, match)
        ]
        spans, used_offsets = [], set[int]()
        for span in (*syntax, *hard_names, *terms, *names):
            if used_offsets.isdisjoint(offsets := range(span.start, span.end)):
                spans.append(span)
                used_offsets.update(offsets)
        if not all(map(self._is_supported, set(line))):
            spans += self._iter_unsupported_spans(Segment(line).mask_spans(spans, " "))
        return Segment(line, tuple(_merge_adjacent_spans(sorted(spans, key=lambda span: span.start))))

    def _has_other_word_class(self, line: str, match: TermMatch) -> bool:
        """Whether a German noun matched an English verb, or a German verb matched a plural noun."""
        if not self._is_english_to_german or " " in match.source or match.is_verbatim:
            return False
        if match.is_inflected:
            return is_german_infinitive(match.target) and is_used_as_noun(line, match.start, match.end)
        return match.target[0].isupper() and is_used_as_verb(line, match.start, match.end)

    def _create_term(self, line: str, match: TermMatch, row: int) -> Span:
        form = match.target
        if (
            match.is_inflected
            and self._source_language in _PLURAL_S_LANGUAGES
            and line[match.end - 1] in "sS"
        ):
            form = get_plural(form, self._target_language)
        elif self._is_english_to_german and is_german_infinitive(form):
            mention = line[match.start : match.end]
            if mention.endswith("ed") and match.is_inflected:
                form = get_german_participle(form)
            elif is_used_as_noun(line, *match[:2]) or (mention.istitle() and mention.endswith("ing")):
                form = form.capitalize()  # "the update" is "das Aktualisieren"
        return Span(
            match.start,
            match.end,
            SpanKind.TERM,
            match.target,
            True,
            match.source,
            row,
            match.alternatives,
            form,
        )

    def _iter_unsupported_spans(self, text: str) -> Iterator[Span]:
        """Yield the words and symbols with a character that the model lacks or would normalize."""
        words = [
            Span(*match.span(), SpanKind.NAME, match[0])
            for match in _WORD.finditer(text)
            if any(
                unicodedata.category(c) in ("Lu", "Ll", "Lo") and not self._is_supported(c) for c in match[0]
            )
            and not self._is_source_word(match[0])
        ]
        yield from words
        text, offset, previous_end = Segment(text).mask_spans(words, " "), 0, 0
        for is_symbol, group in groupby(text, self._is_unsupported_symbol):
            start, offset = offset, offset + len(list(group))
            if is_symbol:
                yield (span := _extend_symbol(text, start, offset, previous_end))
                previous_end = span.end

    def _is_source_word(self, word: str) -> bool:
        lemmatizer, word = get_lemmatizer(self._source_language), unicodedata.normalize("NFKC", word)
        if word.islower() or self._source_language != "en":
            return lemmatizer.is_known_word(word) or lemmatizer.is_known_word(word.lower())
        return False

    def _is_unsupported_symbol(self, character: str) -> bool:
        if character in _JOINERS:
            return True
        if character.isspace() or self._is_supported(character):
            return False
        category = unicodedata.category(character)
        if self._source_language in _UNSPACED_LANGUAGES:  # its rare letters and full-width forms are text
            return category in ("So", "No")
        return category not in ("Lu", "Ll", "Mn", "Mc") and not (
            character == "\N{SOFT HYPHEN}" or (category == "Lo" and _WORD.match(character))
        )


def _extend_symbol(text: str, start: int, end: int, min_start: int) -> Span:
    symbol, kind = text[start:end], SpanKind.MARKUP
    is_numeric = any(
        unicodedata.category(character) in ("No", "Nl", "Nd", "Sc", "Lm") for character in symbol
    )
    window_start = max(min_start, start - _CONTEXT_LENGTH)
    if symbol[0] in "™®℠" and (prefix := _TRADEMARK_PREFIX.search(text, window_start, start)):
        start, kind = prefix.start(), SpanKind.VALUE
    elif is_numeric or symbol[0] in _JOINERS or text[start - 1 : start].isdigit():
        prefix, suffix = _QUANTITY_PREFIX.search(text, window_start, start), _QUANTITY_SUFFIX.match(text, end)
        start, end = prefix.start() if prefix else start, suffix.end() if suffix else end
        if prefix or not text[start - 1 : start].isalpha():  # after a word, it is a footnote mark
            kind = SpanKind.VALUE if text[start].isalpha() else SpanKind.NUMBER
    elif symbol[0].isalpha():
        kind = SpanKind.VALUE
    return Span(start, end, kind, text[start:end])


def _merge_adjacent_spans(spans: Sequence[Span]) -> list[Span]:
    """Join protected spans that touch, so that one placeholder stands for them."""
    merged: list[Span] = []
    for span in spans:
        previous = merged[-1] if merged else None
        if previous and previous.end == span.start and previous.is_protected and span.is_protected:
            is_markup = previous.kind is span.kind is SpanKind.MARKUP
            merged[-1] = previous._replace(
                end=span.end,
                kind=SpanKind.MARKUP if is_markup else SpanKind.VALUE,
                target=f"{previous.target}{span.target}",
                is_ordered=previous.is_ordered or span.is_ordered,
            )
        else:
            merged.append(span)
    return merged

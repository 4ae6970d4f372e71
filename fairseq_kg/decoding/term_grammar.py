"""`TermGrammar`: selects how a pretrained model is shown each term, and corrects the grammar around it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from fairseq_kg.annotation.english import is_function_word
from fairseq_kg.annotation.spans import SpanKind
from fairseq_kg.annotation.term_forms import get_german_genitive, is_german_infinitive, split_german_compound
from fairseq_kg.decoding import german
from fairseq_kg.decoding.agreement import (
    FEMININE,
    MASCULINE,
    PARADIGMS,
    find_noun_phrase,
    iter_agreeing_phrases,
)
from fairseq_kg.decoding.constrained import DecodingBackend
from fairseq_kg.decoding.constraints import Constraint, Presentation
from fairseq_kg.decoding.postprocessing import AnnotatedSource
from fairseq_kg.linking.glossary import contains_term
from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.tokenizers import Tokenizer
from fairseq_kg.tokenization.tokens import filter_visible

_COMPOUND = re.compile(r"[\w-]+")
_OPENING_QUOTES = tuple('"„“»«')
_PLURAL = re.compile(r"[^sui]s$")
_ENDING_WEIGHT = 8  # the log-probability by which the model must prefer the other gender
_PROBE_SOURCES = "the", "a new"  # the English for each row of `Paradigm.probes`


class TermGrammar:
    """What the model knows about each term is queried once, without context, and cached.

    Args:
        backend: Scores alternative wordings.
        probe_backend: The same model with a small beam, which translates a term alone.
        tokenizer: The model's tokenizer.
        source_language: The primary language subtag of the source.
        target_language: The primary language subtag of the target.
    """

    def __init__(
        self,
        backend: DecodingBackend,
        probe_backend: DecodingBackend,
        tokenizer: Tokenizer,
        source_language: str,
        target_language: str,
    ):
        self._backend, self._probe_backend, self._tokenizer = backend, probe_backend, tokenizer
        self._source_language, self._language = source_language, target_language
        self._default_translations: dict[str, str] = {}
        self._genders: dict[str, int] = {}

    def translate_terms(self, terms: Iterable[str]) -> None:
        """Cache the model's own translation of each of `terms`, which `select_presentation` needs."""
        terms = [term for term in dict.fromkeys(terms) if term not in self._default_translations]
        beams = self._probe_backend.generate_hypotheses(list(map(self._tokenizer.encode_source, terms)))
        for term, beam in zip(terms, beams, strict=True):
            source = AnnotatedSource(self._tokenizer.encode_source(term), self._tokenizer, self._language)
            self._default_translations[term] = source.restore_names(beam[0]).text

    def select_presentation(self, constraint: Constraint) -> Presentation:
        """Return the weakest presentation that is likely to produce the term, so that few need a retry."""
        target = constraint.target
        if contains_term(self._default_translations[constraint.span.entity], target, self._language):
            return Presentation.MENTION
        if self._language == "de" and constraint.form.islower() and is_german_infinitive(target):
            return Presentation.MENTION  # the model cannot conjugate a foreign word in the source
        is_source_word = get_lemmatizer(self._source_language).is_known_word
        is_translatable = all(is_source_word(word.lower()) for word in re.findall(r"\w+", target))
        return Presentation.PLACEHOLDER if is_translatable else Presentation.TARGET

    def correct_translations(self, sources: Sequence[AnnotatedSource], texts: Sequence[str]) -> list[str]:
        """Return `texts` with corrected grammar at each hard constraint that was forced in `sources`."""
        texts = list(texts)
        pending = [
            (index, self._iter_corrections(source, texts, index)) for index, source in enumerate(sources)
        ]
        while choices := [
            (index, steps, options) for index, steps in pending if (options := next(steps, None))
        ]:
            pending = [(index, steps) for index, steps, _ in choices]
            ambiguous = [
                (index, option) for index, _, options in choices if options[1:] for option in options
            ]
            scores = self._score_texts(
                [sources[index].original_tokens for index, _ in ambiguous], [text for _, text in ambiguous]
            )
            option_scores = dict(zip(ambiguous, scores, strict=True))
            for index, _, options in choices:
                texts[index] = max((option_scores.get((index, text), 0), text) for text in options)[1]
        return texts

    def _iter_corrections(self, source: AnnotatedSource, texts: list[str], index: int) -> Iterator[list[str]]:
        """Yield lists of alternatives for `texts[index]`, which the caller sets to the best of each list."""
        forced = {
            constraint.form: constraint
            for constraint, presentation in zip(source.constraints, source.presentations, strict=True)
            if presentation > Presentation.MENTION
            and constraint.span.is_hard
            and not constraint.span.is_protected
        }
        for form, constraint in forced.items():
            words = form.split(" ")
            if constraint.span.kind is SpanKind.NAME and len(words) > 1:
                continue  # the head of a title is unknown
            word = words[-1] if self._language == "de" else words[0]
            if self._language == "de" and word.istitle():
                yield [german.insert_linking_elements(texts[index], word)]
            for number in reversed(range(len(find_name(texts[index], word)))):
                start, end = find_name(texts[index], word)[number]
                yield list(dict.fromkeys(self._iter_wordings(texts[index], start, end, constraint)))

    def _iter_wordings(self, text: str, start: int, end: int, constraint: Constraint) -> Iterator[str]:
        """Yield the corrections of `text` at a term whose head word is `text[start:end]`."""
        is_plural = constraint.form.lower() != constraint.target.lower() or _PLURAL.search(constraint.mention)
        if self._language != "de":
            is_elided = self._language == "fr" and text[start].lower() in "aeéiouh"
            is_supported = self._language in PARADIGMS and not (is_plural or is_elided)
            yield from self._iter_agreeing_texts(text, start, start, end) if is_supported else [text]
            return
        if not text[start].isalnum():
            yield text
            return
        if text[start].islower():
            is_command = not start and not constraint.previous_word and is_german_infinitive(constraint.form)
            yield (
                german.conjugate_imperative(text, constraint.form)
                if is_command
                else (german.inflect_adjective(text, start, end))
            )
            return
        if self._is_content_word(constraint.next_word):
            text = german.join_next_noun(text, start, end)
        # In a label such as "Create Release", the first word is usually a verb.
        is_label = constraint.previous_word.istitle() and constraint.mention[0].isupper()
        if (
            self._is_content_word(constraint.previous_word)
            and not is_label
            and text[start - 1 : start] == " "
        ):
            text = german.join_previous_noun(text, start, end)
        compound = next(match for match in _COMPOUND.finditer(text) if match.end() > start)
        if compound.end() > end:  # the term is not the head, so its gender is irrelevant
            yield text
        elif is_plural:
            yield german.inflect_plural_phrase(text, *compound.span())
        else:
            yield from self._iter_agreeing_texts(text, compound.start(), start, end)

    def _is_content_word(self, source_word: str) -> bool:
        """Whether `source_word` may form an English compound noun with the adjacent term."""
        return self._source_language == "en" and bool(source_word) and not is_function_word(source_word)

    def _iter_agreeing_texts(self, text: str, word_start: int, start: int, end: int) -> Iterator[str]:
        """Make the determiner before `word_start` agree with the singular noun `text[start:end]`."""
        word_start -= text.endswith(_OPENING_QUOTES, 0, word_start)
        if not (phrase := find_noun_phrase(text, word_start, self._language)):
            yield text
            return
        noun, before, is_german = text[start:end], text[: phrase.start], self._language == "de"
        gender = self._get_gender(noun.capitalize() if is_german and noun.islower() else noun)
        wordings = list(dict.fromkeys(iter_agreeing_phrases(phrase, gender, self._language)))
        if is_german:
            # After a genitive, a relative pronoun may refer to an earlier noun.
            if not german.is_genitive_determiner(phrase.determiner, gender) and phrase.determiner != "der":
                text = german.correct_relative_pronoun(text, end, gender)
            wordings = german.filter_by_context(wordings, before, phrase.determiner, gender)
        for wording in wordings:
            is_genitive = is_german and german.is_genitive_determiner(wording.split()[0], gender)
            form = (is_genitive and get_german_genitive(noun)) or noun
            yield f"{before}{wording} {text[word_start:start]}{form}{text[end:]}"

    def _get_gender(self, noun: str) -> int:
        """Use the dictionary where it decides, and otherwise the determiners that the model scores best."""
        if noun not in self._genders:
            probes = PARADIGMS[self._language].probes
            genders, word = list(range(len(probes[0]))), noun
            if self._language == "de":
                word = split_german_compound(noun)[1]
                genders = german.list_possible_genders(word)
            if len(genders) > 1:
                sources = [self._tokenizer.encode_source(f"{words} {word}") for words in _PROBE_SOURCES]
                phrases = [f"{row[gender]} {word}" for gender in genders for row in probes]
                scores = self._score_texts(sources * len(genders), phrases)
                totals = list(map(sum, batched(scores, len(probes), strict=True)))
                if ending := PARADIGMS[self._language].feminine_ending:
                    totals[FEMININE if re.search(f"(?:{ending})$", word) else MASCULINE] += _ENDING_WEIGHT
                genders = [genders[totals.index(max(totals))]]
            self._genders[noun] = genders[0]
        return self._genders[noun]

    def _score_texts(self, sources: list[list[int]], texts: list[str]) -> list[float]:
        outputs = [filter_visible(self._tokenizer.encode_target(" " + text)) for text in texts]
        return self._backend.score_hypotheses(sources, outputs) if texts else []

"""`SegmentTranslator`: splits segments into units, decodes and checks them, and repairs those that fail."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.annotation.plural_counts import substitute_count
from fairseq_kg.annotation.spans import Segment, SpanKind
from fairseq_kg.decoding.constrained import DecodingState, decode_with_constraints
from fairseq_kg.decoding.constraints import Constraint, Presentation
from fairseq_kg.decoding.postprocessing import AnnotatedSource, RestoredHypothesis
from fairseq_kg.decoding.term_grammar import TermGrammar
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.inference import casing
from fairseq_kg.inference.checks import CLAUSE_END, Checker, Failure, count_failures
from fairseq_kg.inference.ctranslate2_backend import CTranslate2Backend
from fairseq_kg.inference.layout import Piece, normalize_spacing, restore_spacing, split_layout
from fairseq_kg.inference.repairs import SPAN_FAILURES, iter_repairs
from fairseq_kg.inference.segmentation import split_in_half, split_sentences, split_unit
from fairseq_kg.tokenization import tokens

MAX_SOURCE_TOKENS = 128
MAX_CLAUSE_COUNT = 8  # a model often drops or repeats an item of a longer enumeration
_MAX_PROBE_TOKENS = 16
_RETRY_BEAM_SIZE = 2  # a retry has fixed most of the choices that a wider beam would explore


class SegmentTranslation(NamedTuple):
    text: str
    failures: list[Failure]
    # The parts of the segment that were translated separately, with their parts of `text`.
    pieces: Sequence[tuple[Segment, str]] = ()


class SegmentTranslator:
    """Translates batches of `Segment`s with one model. Each result depends only on its own segment."""

    def __init__(self, annotator: Annotator, backend: CTranslate2Backend):
        self._annotator, self._backend, self._tokenizer = annotator, backend, annotator.tokenizer
        self._source_language, self._target_language = map(get_primary_language, annotator.config.languages)
        self._checker = Checker(self._source_language, self._target_language)
        self._grammar = None
        if annotator.config.pretrained:
            probe_backend = backend.replace_options(max_beam_size=1, max_output_length=_MAX_PROBE_TOKENS)
            self._grammar = TermGrammar(
                backend, probe_backend, self._tokenizer, self._source_language, self._target_language
            )

    def translate_segments(
        self,
        segments: Sequence[Segment],
        repairs: bool = True,
        allows_unknown: bool = True,
        splits_sentences: bool = True,
    ) -> list[SegmentTranslation]:
        """Return the translation of each of `segments`, with the checks that it still fails.

        Without `splits_sentences`, a segment is split into sentences only if it is too long for the model.
        """
        layouts = [list(self._iter_pieces(segment, splits_sentences)) for segment in segments]
        units = {
            piece.segment: casing.convert_uppercase_prose(piece.segment, self._source_language)
            for pieces in layouts
            for piece in pieces
            if not piece.is_copied
        }
        results = self._decode_plural_forms(units.values(), allows_unknown)
        results |= self._decode_units(
            [unit for unit in units.values() if unit not in results], allows_unknown
        )
        if repairs:
            self._repair_units(results)
        for unit, recased in units.items():
            if unit != recased:
                text, failures, _ = results[recased]
                results[unit] = SegmentTranslation(casing.convert_to_uppercase(unit, text), failures)
        return [
            self._concatenate(
                [segment for segment, _ in pieces],
                [
                    SegmentTranslation(segment.substitute_targets(), []) if is_copied else results[segment]
                    for segment, is_copied in pieces
                ],
            )
            for pieces in layouts
        ]

    def _concatenate(self, parts: list[Segment], results: list[SegmentTranslation]) -> SegmentTranslation:
        """Remove the full stop and the capital that a model gives to a part of a sentence."""
        texts = [result.text for result in results]
        for index, part in enumerate(parts if len(parts) > 1 else ()):
            if index + 1 < len(parts) and part.text[-1].isalnum():
                texts[index] = re.sub(r"(?<=\w)\.$", "", texts[index])
            if (
                index
                and part.text[0].islower()
                and not part.spans
                and casing.has_sentence_capital(texts[index], self._target_language)
            ):
                texts[index] = texts[index][0].lower() + texts[index][1:]
        failures = [failure for result in results for failure in result.failures]
        return SegmentTranslation("".join(texts), failures, list(zip(parts, texts, strict=True)))

    def _iter_pieces(self, segment: Segment, splits_sentences: bool = True) -> Iterator[Piece]:
        """Split by layout, then into sentences, and then in half until each unit fits the model."""
        for piece in split_layout(segment):
            unit = piece.segment
            if piece.is_copied:
                yield Piece(casing.capitalize_terms(unit), True)
                continue
            parts, fits = [unit.text], self._fits_model(unit)
            # Pretrained models often drop a sentence from multi-sentence input.
            if (splits_sentences and self._annotator.config.pretrained) or not fits:
                parts = split_sentences(unit.text, unit.spans, self._source_language)
            if len(parts) == 1 and not fits and len(unit.text) > 1:
                parts = split_in_half(unit.text, unit.spans)
            if len(parts) == 1:
                yield piece
                continue
            for part in split_unit(unit, parts, self._target_language):
                yield from self._iter_pieces(part)

    def _fits_model(self, unit: Segment) -> bool:
        if self._annotator.config.uses_tags and len(unit.spans) > len(tokens.TAGS):
            return False
        mask = unit.mask_spans(unit.spans)
        if len(CLAUSE_END.findall(mask)) >= MAX_CLAUSE_COUNT or len(mask.split()) > MAX_SOURCE_TOKENS:
            return False
        source = self._annotate_unit(unit)
        source = source.replace_presentations(list(map(self._present_protected_span, source.constraints)))
        max_length = min(MAX_SOURCE_TOKENS, self._backend.positions // 2)
        return len(tokens.filter_visible(source.tokens)) <= max_length

    def _annotate_unit(self, unit: Segment) -> AnnotatedSource:
        unit = normalize_spacing(unit)
        source, spans = self._annotator.encode_segment(unit)
        constraints = [Constraint.from_span(unit, span) for span in spans]
        return AnnotatedSource(source, self._tokenizer, self._target_language, constraints)

    def _present_protected_span(self, constraint: Constraint) -> Presentation:
        needs_placeholder = constraint.span.is_protected and not self._annotator.config.uses_tags
        return Presentation.PLACEHOLDER if needs_placeholder else Presentation.MENTION

    def _present_constraints(self, source: AnnotatedSource) -> AnnotatedSource:
        presentations = [
            self._grammar.select_presentation(constraint)
            if self._grammar and constraint.span.kind is SpanKind.TERM
            else self._present_protected_span(constraint)
            for constraint in source.constraints
        ]
        return source.replace_presentations(presentations) if any(presentations) else source

    def _decode_plural_forms(
        self, units: Iterable[Segment], allows_unknown: bool
    ) -> dict[Segment, SegmentTranslation]:
        """Decode the `units` that have a count with its numeral. Omit those whose output lacks it."""
        substitutions = {unit: item for unit in units if (item := substitute_count(unit))}
        outputs = self._decode_units([item.segment for item in substitutions.values()], allows_unknown)
        return {
            unit: self._check_again(unit, text, outputs[item.segment].failures)
            for unit, item in substitutions.items()
            if (text := item.restore_placeholder(outputs[item.segment].text))
        }

    def _check_again(self, unit: Segment, text: str, failures: list[Failure]) -> SegmentTranslation:
        """Check `text`, which was decoded from a variant of `unit` with `failures`."""
        failures = [failure._replace(span=None) for failure in failures]
        return SegmentTranslation(text, self._checker.check_translation(unit, text) or failures)

    def _decode_units(self, units: list[Segment], allows_unknown: bool) -> dict[Segment, SegmentTranslation]:
        if not (units := list(dict.fromkeys(units))):
            return {}
        backend = self._backend if allows_unknown else self._backend.replace_options(allows_unknown=False)
        if self._grammar:
            self._grammar.translate_terms(
                span.entity for unit in units for span in unit.spans if span.kind is SpanKind.TERM
            )
        sources = [self._present_constraints(self._annotate_unit(unit)) for unit in units]
        states = self._decode_sources(sources, backend)
        hypotheses = list(map(self._select_hypothesis, units, states, strict=True))
        texts = [hypothesis.text for hypothesis in hypotheses]
        if self._grammar:
            texts = self._grammar.correct_translations([state.source for state in states], texts)
        return {
            unit: self._finish_translation(unit, state.source, hypothesis._replace(text=text))
            for unit, state, hypothesis, text in zip(units, states, hypotheses, texts, strict=True)
        }

    def _decode_sources(
        self, sources: list[AnnotatedSource], backend: CTranslate2Backend
    ) -> list[DecodingState]:
        """Search sources with terms with narrower beams, which pays for their frequent retries."""
        groups: dict[tuple[int, int], list[AnnotatedSource]] = {}
        for source in sources:
            has_term = any(constraint.span.kind is SpanKind.TERM for constraint in source.constraints)
            is_substituted = Presentation.TARGET in source.presentations
            beam_size = (backend.beam_size + 1) // 2 if is_substituted else backend.beam_size
            groups.setdefault((beam_size, _RETRY_BEAM_SIZE if has_term else beam_size), []).append(source)
        states: dict[AnnotatedSource, DecodingState] = {}
        for beam_sizes, group in groups.items():
            first_backend, retry_backend = map(backend.replace_options, beam_sizes)
            beams = first_backend.generate_hypotheses([source.tokens for source in group])
            states.update(zip(group, decode_with_constraints(group, beams, retry_backend), strict=True))
        return [states[source] for source in sources]

    def _select_hypothesis(self, unit: Segment, state: DecodingState) -> RestoredHypothesis:
        """Return the decoder's choice, unless another hypothesis of its beam fails fewer checks."""

        def get_key(hypothesis: RestoredHypothesis) -> tuple[int, ...]:
            return count_failures(self._finish_translation(unit, state.source, hypothesis).failures)

        # A lone word that the model copies may be a name, for which the other hypotheses are wrong.
        if not any(get_key(state.best)) or (state.best.text == unit.text and unit.text.isalpha()):
            return state.best
        return min(state.source.rank_hypotheses(state.beam), key=get_key)

    def _finish_translation(
        self, unit: Segment, source: AnnotatedSource, hypothesis: RestoredHypothesis
    ) -> SegmentTranslation:
        text = restore_spacing(unit, hypothesis.text)
        if any(span.kind is SpanKind.TERM for span in unit.spans):
            text = casing.match_initial_capital(unit, text)
        failures = self._checker.check_translation(unit, text)
        # The text alone does not show an inserted name, or that two equal placeholders were swapped.
        if hypothesis.violations and not any(failure.kind in SPAN_FAILURES for failure in failures):
            span = source.constraints[min(hypothesis.violations)].span
            span = unit.spans[[item.start for item in normalize_spacing(unit).spans].index(span.start)]
            message = f"the model did not generate {unit.get_mention(span)!r} in its position"
            failures.append(
                Failure("changed_placeholder" if span.is_protected else "missing_term", message, span)
            )
        is_at_limit = len(hypothesis.hypothesis.token_ids) >= self._backend.max_output_length
        if is_at_limit and all(failure.kind != "truncated" for failure in failures):
            failures.append(Failure("truncated", "the translation reached the model's maximum length"))
        return SegmentTranslation(text, failures)

    def _repair_units(self, results: dict[Segment, SegmentTranslation]) -> None:
        """Replace each failed result by the first repair that passes, or else by the best one."""

        def list_failures(unit: Segment) -> list[Failure]:
            return results[unit].failures

        languages = self._source_language, self._target_language
        pending = {
            unit: iter_repairs(unit, partial(list_failures, unit), languages)
            for unit in filter(list_failures, results)
        }
        while attempts := {
            unit: repair
            for unit, repairs in pending.items()
            if results[unit].failures and (repair := next(repairs, None))
        }:
            for options in {repair[1:] for repair in attempts.values()}:
                group = {unit: repair.segments for unit, repair in attempts.items() if repair[1:] == options}
                parts = [part for segments in group.values() for part in segments]
                translations = iter(self.translate_segments(parts, *options))
                for unit, segments in group.items():
                    result = self._concatenate(segments, [next(translations) for _ in segments])
                    text = casing.match_initial_capital(unit, result.text)
                    result = self._check_again(unit, text, result.failures)
                    if count_failures(result.failures) < count_failures(results[unit].failures):
                        results[unit] = result

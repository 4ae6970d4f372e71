"""Constrained decoding by retry, shared by `translate` and fairseq's commands.

If no hypothesis meets a constraint, the sentence is decoded again with a stronger `Presentation` of it. For a
soft constraint, the retry is rejected if its log-probability given the original source is lower by a margin.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from fairseq_kg.annotation.hints import Hint
from fairseq_kg.decoding.constraints import Presentation
from fairseq_kg.decoding.modifiers import find_reworded_names
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis, RestoredHypothesis
from fairseq_kg.decoding.spelling import REPLACEMENT_CHARACTER, find_similar_phrase
from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.tokens import filter_visible

_LEADING_ADJECTIVE = re.compile(r"\w+(?:sch|ig|lich|t)e[rs]? ")


class LogProbabilityMargins(NamedTuple):
    """The log-probability that may be lost to satisfy a soft constraint."""

    unknown: float  # the model copied the mention or generated UNK
    known: float  # the model generated a different translation of the mention
    longer: float  # a longer target name is often an encyclopedia title: "Landkreis München" for "Munich"

    def get_margin(self, hint: Hint, translation: str) -> float:
        """Return the margin for adding `hint` to `translation`. It is infinite for a hard constraint."""
        if hint.is_hard_constraint:
            return float("inf")
        if len(hint.name.split()) > len(hint.mention.split()) or len(hint.name) > 2 * len(hint.mention):
            return self.longer
        is_unknown = find_name(translation, hint.mention) or REPLACEMENT_CHARACTER in translation
        if is_unknown:
            return self.unknown
        # The adjective of a name such as "Balearische Inseln" would be copied without its case ending.
        return self.longer if _LEADING_ADJECTIVE.match(hint.name) else self.known


# Tuned on validation data. A small model trained from scratch rarely translates a name correctly.
PRETRAINED_MARGINS, FROM_SCRATCH_MARGINS = LogProbabilityMargins(25, 12, 4), LogProbabilityMargins(25, 25, 4)


class DecodingBackend(Protocol):
    def generate_hypotheses(self, sources: Sequence[list[int]]) -> list[list[Hypothesis]]:
        """Return each source's beam, best first."""

    def score_hypotheses(self, sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> list[float]:
        """Return each output's log-probability given its source."""


class DecodingState:
    """One sentence's best hypothesis so far, with the source variant and the beam that produced it."""

    def __init__(self, source: AnnotatedSource, beam: list[Hypothesis]):
        self.original_source = self.source = source
        if source.hints and not source.tokenizer.has_byte_fallback:
            source.waived_targets = find_reworded_names(source, source.restore_names(beam[0]))
        self.beam, self.best = beam, source.select_best(beam)
        self.retries = self._iter_retries()

    def _iter_retries(self) -> Iterator[_Retry]:
        """Strengthen all unmet hard constraints together, and then try each soft constraint alone."""
        source, constraints = self.source, list(enumerate(self.source.constraints))
        # A model from scratch rarely copies a placeholder, and one with tags needs none.
        strongest = Presentation.TARGET if source.tokenizer.has_byte_fallback else max(Presentation)
        presentations = list(source.presentations)
        for _ in Presentation:
            for index, constraint in constraints:
                is_unmet = index in self.best.violations or (
                    constraint.target in self.best.missing and presentations[index] == Presentation.MENTION
                )
                if constraint.span.is_hard and is_unmet and presentations[index] < strongest:
                    presentations[index] = Presentation(presentations[index] + 1)
            previous_tokens, source = source.tokens, source.replace_presentations(list(presentations))
            if filter_visible(source.tokens) != filter_visible(previous_tokens):
                yield _Retry(self, source, float("inf"))
        soft_indices = {
            constraint.target: index for index, constraint in constraints if not constraint.span.is_hard
        }
        for target, index in soft_indices.items():
            if target in self.best.missing:
                yield self._create_soft_retry(index)

    def _create_soft_retry(self, index: int) -> _Retry:
        source, text = self.source, self.best.text
        hint, target = source.hints[index], source.constraints[index].target
        if source.tokenizer.has_byte_fallback:
            margin = FROM_SCRATCH_MARGINS.get_margin(hint, text)
        elif phrase := find_similar_phrase(text, hint.mention) or find_similar_phrase(text, target):
            # Editing the output leaves its other words unchanged, which decoding again does not.
            is_translation = phrase != hint.mention and get_lemmatizer(source.language).is_known_word(phrase)
            margin = PRETRAINED_MARGINS.get_margin(hint, text if is_translation else hint.mention)
            replacement = target + "s" * (phrase == f"{hint.mention}s")  # a genitive
            return _Retry(self, source.add_replacement(phrase, replacement), margin)
        else:
            margin = PRETRAINED_MARGINS.get_margin(hint, text)
        presentations = [
            Presentation.TARGET if constraint.target == target and not presentation else presentation
            for constraint, presentation in zip(source.constraints, source.presentations, strict=True)
        ]
        return _Retry(self, source.replace_presentations(presentations), margin)

    def get_scored_tokens(self, restored: RestoredHypothesis) -> list[int]:
        """Return `restored` as an output for the original source, which has tags but no placeholders."""
        tokenizer = self.source.tokenizer
        if tokenizer.has_byte_fallback:
            return restored.hypothesis.token_ids
        return filter_visible(tokenizer.encode_target(" " + restored.text))


class _Retry(NamedTuple):
    state: DecodingState
    source: AnnotatedSource
    margin: float


def decode_with_constraints(
    sources: Sequence[AnnotatedSource], beams: Sequence[list[Hypothesis]], backend: DecodingBackend
) -> list[DecodingState]:
    """Retry the sentences with an unmet constraint, with one retry per sentence in each batch.

    Args:
        sources: The annotated source sentences.
        beams: The initial hypotheses of each source.
        backend: The model that generates and scores the retries.
    """
    states = list(map(DecodingState, sources, beams, strict=True))
    while retries := [
        retry
        for state in states
        if (state.best.missing or state.best.violations) and (retry := next(state.retries, None))
    ]:
        decoded = [retry for retry in retries if retry.source.tokens != retry.state.source.tokens]
        new_beams = backend.generate_hypotheses([retry.source.tokens for retry in decoded])
        beams_by_state = {retry.state: beam for retry, beam in zip(decoded, new_beams, strict=True)}
        soft_results: list[tuple[_Retry, list[Hypothesis], RestoredHypothesis]] = []
        for retry in retries:
            beam = beams_by_state.get(retry.state, retry.state.beam)
            state, best = retry.state, retry.source.select_best(beam)
            if retry.source.count_errors(best)[:2] >= state.source.count_errors(state.best)[:2]:
                continue
            if retry.margin == float("inf"):
                state.source, state.beam, state.best = retry.source, beam, best
            elif best.missing < state.best.missing:
                soft_results.append((retry, beam, best))
        if not soft_results:
            continue
        original_sources = [retry.state.original_source.tokens for retry, _, _ in soft_results]
        old_outputs = [retry.state.get_scored_tokens(retry.state.best) for retry, _, _ in soft_results]
        new_outputs = [retry.state.get_scored_tokens(best) for retry, _, best in soft_results]
        scores = backend.score_hypotheses(original_sources * 2, old_outputs + new_outputs)
        for index, ((state, source, margin), beam, best) in enumerate(soft_results):
            if scores[index] - scores[len(soft_results) + index] < margin:
                state.source, state.beam, state.best = source, beam, best
    return states

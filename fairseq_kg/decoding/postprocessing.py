"""Conversion of hypotheses to text: tags and placeholders are replaced, and a beam is ranked by errors."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

from fairseq_kg.annotation.hints import extract_hints, mask_source_mention
from fairseq_kg.annotation.spans import Span, SpanKind
from fairseq_kg.decoding.constraints import (
    Constraint,
    Presentation,
    compile_placeholder_pattern,
    create_placeholders,
)
from fairseq_kg.decoding.spelling import (
    REPLACEMENT_CHARACTER,
    find_similar_phrase,
    replace_phrase,
    restore_missing_letters,
)
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.tokenizers import Tokenizer, encode_bytes
from fairseq_kg.tokenization.tokens import (
    EOS,
    HIDDEN,
    SPACE,
    TAGS,
    UNK,
    UNKNOWN_BYTES,
    get_token_id,
    is_visible,
)

_WITHOUT_UMLAUTS = str.maketrans("äöü", "aou")


class Hypothesis(NamedTuple):
    token_ids: list[int]  # the generated token IDs, without EOS
    details: Any = None  # backend-specific data, passed through unchanged


class RestoredHypothesis(NamedTuple):
    hypothesis: Hypothesis
    token_ids: list[int]  # token IDs with tags replaced, ending in EOS
    origins: list[int]  # each token's index in `hypothesis`, or -1 for an inserted token
    text: str
    missing: Counter[str]  # for each target, the number of occurrences that the model omitted
    violations: frozenset[int] = frozenset()  # the indices of the hard constraints that the model violated


class _UnknownSpan(NamedTuple):
    """Source text that a pretrained model received as UNK."""

    position: int
    byte_ids: list[int]
    previous_id: int
    next_id: int
    is_hidden: bool


class AnnotatedSource:
    """A source sentence with hints, which restores their targets in its hypotheses.

    Args:
        tokens: The packed source tokens, as the annotator encoded them.
        tokenizer: The model's tokenizer.
        language: The target language, whose dictionary is used for terms and for missing letters.
        constraints: One for each hint. By default, each hint is a name.
        presentations: One for each hint. The default is `Presentation.MENTION`.
    """

    def __init__(
        self,
        tokens: list[int],
        tokenizer: Tokenizer,
        language: str = "und",
        constraints: Sequence[Constraint] | None = None,
        presentations: Sequence[Presentation] | None = None,
    ):
        self.replacements: dict[str, str] = {}  # phrases to replace in each hypothesis by a target
        self.waived_targets: Collection[str] = ()  # soft constraints that never count as missing
        self.original_tokens, self.tokenizer, self.language = tokens, tokenizer, language
        self.hints = extract_hints(tokens, tokenizer)
        self.constraints = constraints or [
            Constraint(hint.mention, Span(0, 0, SpanKind.NAME, hint.name, hint.is_hard_constraint))
            for hint in self.hints
        ]
        self.presentations = presentations or [Presentation.MENTION] * len(self.hints)
        self._placeholders: dict[int, str] = {}
        if any(presentation >= Presentation.PLACEHOLDER for presentation in self.presentations):
            source_text = " ".join([tokenizer.decode(tokens), *(hint.name for hint in self.hints)])
            self._placeholders = create_placeholders(self.constraints, self.presentations, source_text)
        self.tokens = self._present_hints()
        self._tag_names = {
            hint.tag: tokenizer.encode_losslessly(constraint.form)
            for hint, constraint in zip(self.hints, self.constraints, strict=True)
            if hint.tag
        }

    def replace_presentations(self, presentations: Sequence[Presentation]) -> AnnotatedSource:
        source = AnnotatedSource(
            self.original_tokens, self.tokenizer, self.language, self.constraints, presentations
        )
        source.replacements, source.waived_targets = self.replacements, self.waived_targets
        return source

    def add_replacement(self, phrase: str, target: str) -> AnnotatedSource:
        source = copy(self)
        source.replacements = self.replacements | {phrase: target}
        return source

    def _present_hints(self) -> list[int]:
        tokens = list(self.original_tokens)
        for index, hint in reversed(list(enumerate(self.hints))):
            if index in self._placeholders:
                space = " " * self.tokenizer.decode_bytes(tokens[hint.start : hint.middle]).startswith(b" ")
                tokens[hint.start : hint.end] = self.tokenizer.encode(space + self._placeholders[index])
            elif self.presentations[index] == Presentation.TARGET:
                tokens[hint.start : hint.end] = mask_source_mention(tokens[hint.start : hint.end])
        return tokens

    def rank_hypotheses(self, beam: Sequence[Hypothesis]) -> list[RestoredHypothesis]:
        """Restore the hypotheses, and sort them by `count_errors`. Ties keep the beam's order."""
        if len(self.tokens) == 1:  # an empty source has an empty translation, whatever was generated
            return [RestoredHypothesis(beam[0], [EOS], [-1], "", Counter())]
        return sorted(map(self.restore_names, beam), key=self.count_errors)

    def select_best(self, beam: Sequence[Hypothesis]) -> RestoredHypothesis:
        """Return the top of `rank_hypotheses`, restoring the rest of `beam` only if its first has errors."""
        first = self.rank_hypotheses(beam[:1])[0]
        return self.rank_hypotheses(beam)[0] if any(self.count_errors(first)) else first

    def count_errors(self, restored: RestoredHypothesis) -> tuple[int, ...]:
        """Return the error counts, most severe first."""
        tags = [token_id for token_id in restored.hypothesis.token_ids if token_id in TAGS]
        spurious_tag_count = len(tags) - len(self._tag_names.keys() & set(tags))
        has_unresolved_unknown = (
            UNK in restored.hypothesis.token_ids and REPLACEMENT_CHARACTER in restored.text
        )
        return len(restored.violations), restored.missing.total(), spurious_tag_count, has_unresolved_unknown

    def restore_names(self, hypothesis: Hypothesis) -> RestoredHypothesis:
        """Replace tags, UNKs and placeholders, and insert the hard constraints whose tags are missing."""
        token_ids, origins = self._expand_tokens(hypothesis.token_ids)
        text = decoded_text = self.tokenizer.decode(token_ids)
        if UNK in hypothesis.token_ids and not self.tokenizer.has_byte_fallback:
            text = restore_missing_letters(text, self.tokenizer, self.language)
        tag_indices = {hint.tag: index for index, hint in enumerate(self.hints) if hint.tag}
        copied_indices = [
            tag_indices[token_id] for token_id in hypothesis.token_ids if token_id in tag_indices
        ]
        text = self._replace_placeholders(self._correct_miscopied_targets(text), copied_indices)
        missing, violations = self._find_violations(text, copied_indices)
        if text != decoded_text:
            token_ids = self.tokenizer.encode_losslessly(" " + text)
            origins = [-1] * len(token_ids)
        for index in sorted(violations.difference(copied_indices)):
            if tag := self.hints[index].tag:
                self._insert_name(token_ids, origins, index, self._tag_names[tag])
                text = self.tokenizer.decode(token_ids)
        origins.append(len(hypothesis.token_ids))
        return RestoredHypothesis(hypothesis, [*token_ids, EOS], origins, text, missing, violations)

    def _correct_miscopied_targets(self, text: str) -> str:
        for hint, constraint, presentation in zip(
            self.hints, self.constraints, self.presentations, strict=True
        ):
            is_copied = presentation == Presentation.TARGET and not hint.tag
            if not is_copied:
                continue
            if constraint.form != constraint.target:  # a model often copies a plural without its umlaut
                text = replace_phrase(text, constraint.form.translate(_WITHOUT_UMLAUTS), constraint.form)
            # A soft name is counted with any ending, which would accept the misspelling "Kalkuttawa".
            if constraint.span.kind is SpanKind.NAME and not constraint.span.is_hard:
                is_present = any(find_name(text, constraint.form + ending) for ending in ("", "s", "n"))
            else:
                is_present = constraint.count_occurrences(text, self.language) > 0
            if not is_present:
                text = replace_phrase(text, find_similar_phrase(text, constraint.form) or "", constraint.form)
        for phrase, target in self.replacements.items():
            text = replace_phrase(text, phrase, target)
        return text

    def _replace_placeholders(self, text: str, copied_indices: list[int]) -> str:
        """Also append the constraint index of each placeholder in `text` to `copied_indices`."""
        indices = {placeholder: index for index, placeholder in self._placeholders.items()}

        def get_replacement(match: re.Match[str]) -> str:
            copied_indices.append(indices[match[1]])
            constraint = self.constraints[indices[match[1]]]
            keeps_ending = constraint.span.kind is SpanKind.NAME and match[2] == "s"
            return constraint.form + "s" * keeps_ending

        return compile_placeholder_pattern(list(indices)).sub(get_replacement, text) if indices else text

    def _find_violations(self, text: str, copied_indices: list[int]) -> tuple[Counter[str], frozenset[int]]:
        """Return `missing` and `violations`, given the order of the generated tags and placeholders."""
        occurrences = Counter(
            {
                constraint.target: constraint.count_occurrences(text, self.language)
                for constraint in self.constraints
            }
        )
        ordered_indices = [index for index in copied_indices if self.constraints[index].span.is_ordered]
        is_misordered = ordered_indices != sorted(ordered_indices)
        missing = Counter(item.target for item in self.constraints if item.target not in self.waived_targets)
        missing -= occurrences

        def is_violated(index: int, constraint: Constraint) -> bool:
            if constraint.span.is_protected:
                return copied_indices.count(index) != 1 or (is_misordered and constraint.span.is_ordered)
            if index in copied_indices or not constraint.span.is_hard:
                return False
            # A repeated mention may become a pronoun, but a tag stands for one occurrence.
            return (
                constraint.target in missing if self.hints[index].tag else not occurrences[constraint.target]
            )

        violations = (index for index, item in enumerate(self.constraints) if is_violated(index, item))
        return missing, frozenset(violations)

    def _insert_name(self, token_ids: list[int], origins: list[int], index: int, name_ids: list[int]) -> None:
        """Insert `name_ids` between two words, at the relative position of hint `index` in the source."""
        preceding_count = sum(map(is_visible, self.original_tokens[: self.hints[index].start]))
        expected = len(token_ids) * preceding_count / sum(map(is_visible, self.original_tokens))
        texts = [self.tokenizer.decode_bytes([token_id]) for token_id in token_ids]
        end = len(texts)
        while end and texts[end - 1].strip() in (b".", b"!", b"?", b'"', b""):
            end -= 1
        boundaries = [offset for offset in range(end) if texts[offset].startswith(b" ")]
        offset = min([*boundaries, end], key=lambda offset: abs(offset - expected))
        token_ids[offset:offset] = [SPACE, *name_ids]
        origins[offset:offset] = [-1] * (len(name_ids) + 1)

    def _expand_tokens(self, output_ids: list[int]) -> tuple[list[int], list[int]]:
        """Replace tags and UNKs. Return `token_ids` and `origins` as in `RestoredHypothesis`, without EOS."""
        token_ids: list[int] = []
        origins: list[int] = []
        has_unknowns = UNK in output_ids and not self.tokenizer.has_byte_fallback
        replacements = self._align_unknowns(output_ids) if has_unknowns else {}
        for index, token_id in enumerate(output_ids):
            if token_id in TAGS and token_id not in self._tag_names:
                if token_ids[-1:] == [SPACE]:
                    del token_ids[-1], origins[-1]
                continue
            expansion = replacements.get(index) or self._tag_names.get(token_id, [token_id])
            token_ids += expansion
            origins += [index] + [-1] * (len(expansion) - 1)
        return token_ids, origins

    def _align_unknowns(self, output_ids: list[int]) -> dict[int, list[int]]:
        """Map each output UNK's index to the bytes of a source UNK: by context, else the next unused."""
        padded_ids = [EOS, *output_ids, EOS]
        indices = [index for index, token_id in enumerate(output_ids) if token_id == UNK]
        aligned: dict[int, _UnknownSpan] = {}

        def score_span(index: int, span: _UnknownSpan) -> tuple[bool, bool]:
            return span.previous_id == padded_ids[index], span not in aligned.values()

        for index in indices:
            if spans := [span for span in self._unknown_spans if span.next_id == padded_ids[index + 2]]:
                aligned[index] = max(spans, key=partial(score_span, index))
        for index in indices:
            spans = [span for span in self._unknown_spans if not (span.is_hidden or span in aligned.values())]
            if spans and index not in aligned:
                aligned[index] = max(spans, key=partial(score_span, index))
        return {
            index: aligned[index].byte_ids if index in aligned else encode_bytes(REPLACEMENT_CHARACTER)
            for index in indices
        }

    @cached_property
    def _unknown_spans(self) -> list[_UnknownSpan]:
        spans, ids = [], [*map(get_token_id, self.tokens), EOS]
        for index in (index for index, token_id in enumerate(ids) if token_id == UNK):
            byte_tokens = list(takewhile(lambda token: token & UNKNOWN_BYTES, self.tokens[index + 1 :]))
            end = index + 1 + len(byte_tokens)
            is_hidden = bool(self.tokens[index] & HIDDEN)
            spans.append(_UnknownSpan(index, ids[index + 1 : end], ids[index - 1], ids[end], is_hidden))
        return spans

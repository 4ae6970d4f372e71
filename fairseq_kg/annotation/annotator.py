"""Encoding of sentences with their linked mentions, shared by training and all decoders."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Self

from fairseq_kg import linking  # loads its members on first use, so training never imports the linker
from fairseq_kg.annotation.disputes import read_disputed_names
from fairseq_kg.annotation.hints import count_name_occurrences, mask_source_mention
from fairseq_kg.annotation.methods import METHODS, get_equivalent_methods
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.config import Method
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.tokenization.pretrained import PretrainedTokenizer
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer, Tokenizer, WordTokenizer
from fairseq_kg.tokenization.tokens import (
    EOS,
    HARD_CONSTRAINT,
    HIDDEN,
    MENTION,
    NAME,
    SPACE,
    TAGS,
    TEXT,
    filter_visible,
    set_token_feature_rows,
)
from kge.errors import InputError
from kge.utils.storage import read_json, report_corruption, write_json
from kge.utils.validation import parse_document

ANNOTATOR_DIRECTORY = "annotator"  # in both a data-bin and an exported model
CONFIG_FILE, INDEX_DIRECTORY, NER_DIRECTORY = "annotator.json", "names", "ner"
FORMAT = 1
_MASK_PROBABILITY = 0.5  # for a training hint whose name occurs in the reference


@dataclass(frozen=True)
class AnnotatorConfig:
    """The contents of annotator.json."""

    method: Method
    source_lang: str
    target_lang: str
    hints: bool = False
    pretrained: bool = False
    word_level: bool = False
    every_piece: bool = False  # all tokens get token vectors, not only those of names
    ner: str | None = None

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    @property
    def uses_linker(self) -> bool:
        return self.hints or (METHODS[self.method].uses_mentions and not self.every_piece)

    @property
    def uses_tags(self) -> bool:
        """Hints include a tag, since a model from scratch needs far more text to learn to copy tokens."""
        return (self.hints or METHODS[self.method].always_constrains) and not self.pretrained

    @property
    def uses_target_names(self) -> bool:
        return self.hints or self.uses_tags

    @property
    def equivalent_methods(self) -> tuple[Method, ...]:
        return get_equivalent_methods(self.method, self.hints, self.pretrained)

    @classmethod
    def read_json(cls, directory: Path) -> Self:
        path = directory / CONFIG_FILE
        # A missing key is read as null, so that it fails validation instead of taking the default.
        document = {field.name: None for field in fields(cls)} | read_json(path, FORMAT)
        del document["format"]
        return parse_document(cls, document, path)

    def write_json(self, directory: Path) -> None:
        write_json(directory / CONFIG_FILE, {"format": FORMAT, **asdict(self)})


class _Constraint(NamedTuple):
    """How a mention's target name is presented to the model."""

    name: str
    tag: int | None
    masks_mention: bool
    is_hard: bool = False


class _Span(NamedTuple):
    start: int
    end: int
    encode: Callable[[str], list[int]]  # receives the span's text, with its leading space if any


class Annotator:
    """The tokenizer, linker and translation method of a data-bin or an exported model.

    Args:
        parent: The data-bin or model directory.
        names: Name tables that take precedence over the stored names.
        graph: A graph to link against, for a model that stores no names.
    """

    def __init__(self, parent: Path, names: Sequence[Any] = (), graph: Sequence[Any] = ()):
        self.directory, self._names, self._graph = parent / ANNOTATOR_DIRECTORY, names, graph
        if not (self.directory / CONFIG_FILE).is_file():
            raise InputError(
                f"{ANNOTATOR_DIRECTORY}/{CONFIG_FILE} is missing; "
                "this directory was not made by `fairseq-kg prepare`, `export` or `run`",
                parent,
            )
        self.config = AnnotatorConfig.read_json(self.directory)
        self.method = METHODS[self.config.method]
        trained_class = WordTokenizer if self.config.word_level else SentencePieceTokenizer
        tokenizer_class = PretrainedTokenizer if self.config.pretrained else trained_class
        self.tokenizer_file = self.directory / tokenizer_class.file_name
        with report_corruption(self.tokenizer_file):
            self.tokenizer: Tokenizer = tokenizer_class(self.tokenizer_file)

    @cached_property
    def _linker(self) -> linking.Linker:
        index_directory, ner_directory = self.directory / INDEX_DIRECTORY, self.directory / NER_DIRECTORY
        if not self._graph:
            ner = str(ner_directory) if ner_directory.exists() else self.config.ner
            return linking.Linker(index_directory, self._names, ner)
        if len(linking.NameIndex(index_directory).dictionary.records):
            raise InputError(
                "this model has its own graph or names; use `names` to add to them", self.directory.parent
            )
        return linking.linker_for(self._graph, self._names, *self.config.languages)

    @cached_property
    def _disputed_names(self) -> set[tuple[str, str]]:
        return read_disputed_names(self.directory)

    @property
    def glossaries(self) -> list[linking.Glossary]:
        """The terms that are stored in the model or were given in `names`."""
        return [self._linker.glossary] if self.config.uses_linker and self.config.uses_target_names else []

    def link_lines(self, lines: Sequence[str]) -> Iterator[list[linking.Mention]]:
        """Yield the mentions to annotate in each of `lines`."""
        if not self.config.uses_linker:
            return ([] for _ in lines)
        return self.method.find_mentions(self._linker, lines, self.config.every_piece)

    def soften_mentions(self, line: str, mentions: Sequence[linking.Mention]) -> list[linking.Mention]:
        """Clear `firm` on those of `mentions` that get no constraint, so that no check requires them."""
        undisputed = self._select_undisputed(line, mentions)
        return [mention if mention in undisputed else mention._replace(firm=False) for mention in mentions]

    def encode_source(self, line: str, mentions: Sequence[linking.Mention]) -> list[int]:
        """Return the source tokens for translating `line`, given its `mentions` from `link`."""
        return self._encode_line(line, mentions, self._build_inference_constraints(line, mentions))

    def encode_segment(self, segment: Segment) -> tuple[list[int], list[Span]]:
        """Return the source tokens for translating `segment`, and the span of each hint in them.

        A term or a protected span is a hint for every model, even one that was trained without hints.
        """
        spans = {
            linking.Mention(
                span.start,
                span.end,
                span.entity,
                span.row,
                span.inflected_target or span.target,
                span.is_hard,
            ): span
            for span in segment.spans
        }
        required = {
            mention
            for mention, span in spans.items()
            if span.kind is not SpanKind.NAME or (span.is_hard and not span.entity)
        }
        constraints = self._build_inference_constraints(segment.text, list(spans), required)
        return self._encode_line(segment.text, list(spans), constraints), [
            spans[mention]._replace(is_hard=constraint.is_hard) for mention, constraint in constraints.items()
        ]

    def encode_pair(
        self, line: str, mentions: Sequence[linking.Mention], reference: str, training: bool
    ) -> tuple[list[int], list[int]]:
        """Return the source and target tokens. `reference` affects the source only if `training`."""
        alignment = _align_mentions(line, self._filter_constrainable(mentions), reference)
        if training:
            constraints = self._build_training_constraints(line, mentions, reference, alignment)
        else:
            constraints = self._build_inference_constraints(line, mentions)
        spans = [
            _Span(*alignment[mention], partial(_encode_tag, constraint.tag))
            for mention, constraint in constraints.items()
            if mention in alignment and constraint.tag
        ]
        target = _encode_with_spans(reference, sorted(spans), self.tokenizer.encode_target)
        return self._encode_line(line, mentions, constraints), [*filter_visible(target), EOS]

    def _filter_constrainable(self, mentions: Sequence[linking.Mention]) -> list[linking.Mention]:
        """Without a target name, a model from scratch should copy; a pretrained one may translate."""
        if not self.config.uses_target_names:
            return []
        return [
            mention
            for mention in mentions
            if mention.entity and (mention.target or mention.firm or not self.config.pretrained)
        ]

    def _select_undisputed(self, line: str, mentions: Sequence[linking.Mention]) -> set[linking.Mention]:
        return {
            mention
            for mention in self._filter_constrainable(mentions)
            if (line[mention.start : mention.end], mention.get_target_name(line)) not in self._disputed_names
            or mention.entity in self._linker.added_entities
        }

    def _build_inference_constraints(
        self, line: str, mentions: Sequence[linking.Mention], required: Collection[linking.Mention] = ()
    ) -> dict[linking.Mention, _Constraint]:
        config, constraints = self.config, {}
        undisputed = self._select_undisputed(line, mentions)
        selected = (mention for mention in mentions if mention in undisputed or mention in required)
        are_all_hard = not config.hints or (config.pretrained and self.method.always_constrains)
        for mention, tag in zip(selected, TAGS if config.uses_tags else repeat(None), strict=False):
            is_hard = mention.firm or are_all_hard
            masks_mention = is_hard and config.uses_tags  # without tags, decoding selects what to mask
            constraints[mention] = _Constraint(mention.get_target_name(line), tag, masks_mention, is_hard)
        return constraints

    def _build_training_constraints(
        self,
        line: str,
        mentions: Sequence[linking.Mention],
        reference: str,
        aligned: Collection[linking.Mention],
    ) -> dict[linking.Mention, _Constraint]:
        """Soft constraints may be wrong, as at inference. Only a correct one masks its mention."""
        config, constraints = self.config, {}
        if not (candidates := self._filter_constrainable(mentions) if config.hints else aligned):
            return {}
        rng = Random(line)
        tags = _sample_tag_order(rng) if config.uses_tags else repeat(None)
        for mention, tag in zip(candidates, tags, strict=False):
            name, surface_form = mention.get_target_name(line), line[mention.start : mention.end]
            is_correct = mention in aligned or (
                not tag and count_name_occurrences(reference, name, surface_form) > 0
            )
            masks_mention = is_correct and (not config.hints or rng.random() < _MASK_PROBABILITY)
            constraints[mention] = _Constraint(name, tag, masks_mention)
        return constraints

    def _encode_line(
        self, line: str, mentions: Sequence[linking.Mention], constraints: dict[linking.Mention, _Constraint]
    ) -> list[int]:
        if not line:
            return [EOS]
        spans = [
            _Span(
                mention.start,
                mention.end,
                partial(self._encode_mention, mention.row, constraints.get(mention)),
            )
            for mention in mentions
        ]
        tokens = _encode_with_spans(line, spans, self.tokenizer.encode)
        if self.config.every_piece:
            tokens = set_token_feature_rows(tokens)
        return [*self.tokenizer.prompt, *tokens, EOS]

    def _encode_mention(self, entity_index: int, constraint: _Constraint | None, text: str) -> list[int]:
        annotate = self.method.annotate_tokens
        if constraint is None:
            return annotate(self.tokenizer.encode(text), entity_index, TEXT, 0)
        name, flags = " " * text.startswith(" ") + constraint.name, HARD_CONSTRAINT * constraint.is_hard
        name_flags = flags | HIDDEN * (not constraint.tag or name == text)
        # A mention without tokens, such as an invisible character, could not be found again.
        mention_ids = self.tokenizer.encode(text)
        if not self.tokenizer.decode(mention_ids):
            mention_ids = self.tokenizer.encode_as_unknown(text)
        tokens = [
            *annotate(mention_ids, entity_index, MENTION, 0),
            *annotate(_encode_tag(constraint.tag, text) if constraint.tag else [], entity_index, NAME, flags),
            *annotate(self.tokenizer.encode_losslessly(name), entity_index, NAME, name_flags),
        ]
        return mask_source_mention(tokens) if constraint.masks_mention else tokens


def _encode_with_spans(line: str, spans: Sequence[_Span], encode: Callable[[str], list[int]]) -> list[int]:
    # The leading space makes the first word tokenize like any other.
    text, offset, tokens = line and " " + line, 0, []
    for start, end, encode_span in spans:
        text_start = start + (text[start] != " ")
        tokens += encode(text[offset:text_start]) + encode_span(text[text_start : end + 1])
        offset = end + 1
    return tokens + encode(text[offset:])


def _encode_tag(tag: int, replaced_text: str) -> list[int]:
    return [SPACE] * replaced_text.startswith(" ") + [tag]


def _align_mentions(
    line: str, mentions: Sequence[linking.Mention], reference: str
) -> dict[linking.Mention, tuple[int, int]]:
    """Map mentions to disjoint spans of their target names in `reference`, matching longer names first."""
    spans: dict[linking.Mention, tuple[int, int]] = {}
    for mention in sorted(mentions, key=lambda mention: -len(mention.get_target_name(line))):
        for start, end in find_name(reference, mention.get_target_name(line)):
            if all(end <= used_start or used_end <= start for used_start, used_end in spans.values()):
                spans[mention] = start, end
                break
    return {mention: spans[mention] for mention in mentions if mention in spans}


def _sample_tag_order(rng: Random) -> list[int]:
    """Rotate the tags in about half of the sentences, since few have enough names to train the later tags."""
    offset = max(0, rng.randrange(-len(TAGS), len(TAGS)))
    return [*TAGS[offset:], *TAGS[:offset]]

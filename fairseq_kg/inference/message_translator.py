"""`MessageTranslator`: translates the plain text of messages, and then puts their markup back."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.annotation.icu import (
    PluralCount,
    expand_icu_arguments,
    iter_icu_branches,
    replace_icu_branches,
)
from fairseq_kg.annotation.plural_counts import mark_count
from fairseq_kg.annotation.span_finder import SpanFinder
from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.annotation.stripped_message import StrippedMessage
from fairseq_kg.annotation.tag_attributes import TagAttributes
from fairseq_kg.decoding.alignment import score_target_ranges
from fairseq_kg.decoding.constraints import Constraint
from fairseq_kg.formats.documents.base import (
    CodeRole,
    InlineCode,
    Message,
    build_message,
    get_plain_text,
    split_directives,
)
from fairseq_kg.formats.plurals import PluralRules
from fairseq_kg.inference.checks import TranslationWarning
from fairseq_kg.inference.code_placement import CodePlacement
from fairseq_kg.inference.code_tree import distribute_codes
from fairseq_kg.inference.ctranslate2_backend import CTranslate2Backend
from fairseq_kg.inference.results import LinkedName, MessageTranslation, Translation
from fairseq_kg.inference.segment_translator import SegmentTranslation, SegmentTranslator
from fairseq_kg.inference.unsplit import translate_unsplit
from fairseq_kg.linking import Glossary

_MAX_ICU_DEPTH = 10


class _Context(NamedTuple):
    """What the translator knows about a message besides its text."""

    plural_count: PluralCount | None = None
    splits_sentences: bool = True


type _Content = tuple[Message, _Context]


class MessageTranslator:
    """Translates batches of messages with one model. A plain line is a message with one string."""

    def __init__(self, annotator: Annotator, backend: CTranslate2Backend):
        self._annotator, self._backend = annotator, backend
        self._source_language, self._target_language = annotator.config.languages
        self._plural_rules = PluralRules(*annotator.config.languages)
        self._span_finder = SpanFinder(annotator.tokenizer, *annotator.config.languages)
        self._segment_translator = SegmentTranslator(annotator, backend)

    def translate_messages(self, messages: Sequence[Message], glossary: Glossary) -> list[MessageTranslation]:
        sources = list(map(split_directives, messages))
        contents = [
            (expand_icu_arguments(message, self._plural_rules), _parse_directives(directives))
            for directives, message in sources
        ]
        return [
            _merge_results((*directives, *result.message), message, [result.translation])
            for (directives, message), result in zip(
                sources, self._translate_contents(contents, glossary, 0), strict=True
            )
        ]

    def _translate_contents(
        self, contents: Sequence[_Content], glossary: Glossary, icu_depth: int
    ) -> list[MessageTranslation]:
        """Attribute values are translated first, and are then protected as part of their tags."""
        attributes = [(TagAttributes(message), context) for message, context in contents]
        values = [(value, context) for item, context in attributes for value in item.messages]
        results = iter(self._translate_without_markup(values, glossary, icu_depth) if values else ())
        groups = [list(islice(results, len(item.messages))) for item, _ in attributes]
        replaced = [
            (item.replace_values(result.message for result in group), context)
            for (item, context), group in zip(attributes, groups, strict=True)
        ]
        return [
            _merge_results(result.message, source, [item.translation for item in (result, *group)])
            for (source, _), result, group in zip(
                contents, self._translate_without_markup(replaced, glossary, icu_depth), groups, strict=True
            )
        ]

    def _translate_without_markup(
        self, contents: Sequence[_Content], glossary: Glossary, icu_depth: int
    ) -> list[MessageTranslation]:
        stripped = [StrippedMessage(message, self._source_language) for message, _ in contents]
        texts, contexts = list[str](), list[_Context]()
        for item, (_, context) in zip(stripped, contents, strict=True):
            texts += (item.text[start:end] for start, end in pairwise([0, *item.boundaries, len(item.text)]))
            contexts += [context] * (len(item.boundaries) + 1)
        results = self._translate_texts(texts, contexts, glossary, icu_depth)
        groups = [list(islice(results, len(item.boundaries) + 1)) for item in stripped]
        pieces = [[piece for result, _ in group for piece in result.pieces] for group in groups]
        return [
            _merge_results(target, source, [translation for _, translation in group])
            for (source, _), target, group in zip(
                contents, self._place_codes(stripped, pieces), groups, strict=True
            )
        ]

    def _translate_texts(
        self, texts: list[str], contexts: list[_Context], glossary: Glossary, icu_depth: int
    ) -> Iterator[tuple[SegmentTranslation, Translation]]:
        segments = []
        for text, context, mentions in zip(texts, contexts, self._annotator.link_lines(texts), strict=True):
            mentions = self._annotator.soften_mentions(text, mentions)
            spans = self._span_finder.find_spans(text, mentions, glossary, is_icu_message=icu_depth > 0).spans
            segment = Segment(text, tuple(self._protect_symbols(text, span) for span in spans))
            segments.append(mark_count(segment, context.plural_count) if context.plural_count else segment)
        # The branches of an ICU argument are translated first, and the result becomes its span's target.
        groups = self._translate_branches(segments, contexts, glossary, icu_depth)
        segments = [
            replace_icu_branches(segment, (branch.text for branch in group)) if group else segment
            for segment, group in zip(segments, groups, strict=True)
        ]
        results = self._translate_segments(segments, contexts)
        for segment, result, group in zip(segments, results, groups, strict=True):
            entities = list(_iter_linked_names(segment, result.text, self._target_language))
            warnings = [TranslationWarning(failure.kind, failure.message) for failure in result.failures]
            for branch in group:
                entities += branch.entities
                warnings += branch.warnings
            yield result, Translation(result.text, entities, [], warnings, segment.text)

    def _translate_segments(
        self, segments: list[Segment], contexts: list[_Context]
    ) -> list[SegmentTranslation]:
        results = self._segment_translator.translate_segments(segments)
        indices = [index for index, context in enumerate(contexts) if not context.splits_sentences]
        unsplit = translate_unsplit(
            self._segment_translator, {segments[index]: results[index] for index in indices}
        )
        for index in indices:
            results[index] = unsplit.get(segments[index], results[index])
        return results

    def _translate_branches(
        self, segments: list[Segment], contexts: list[_Context], glossary: Glossary, icu_depth: int
    ) -> list[list[Translation]]:
        """Return the translations of the ICU branches of each of `segments`."""
        groups = [
            [
                (build_message([text]), context._replace(plural_count=plural_count))
                for text, plural_count in iter_icu_branches(segment, self._plural_rules, context.plural_count)
                if icu_depth < _MAX_ICU_DEPTH
            ]
            for segment, context in zip(segments, contexts, strict=True)
        ]
        contents = list(chain.from_iterable(groups))
        results = iter(self._translate_contents(contents, glossary, icu_depth + 1) if contents else ())
        return [[result.translation for result in islice(results, len(group))] for group in groups]

    def _protect_symbols(self, text: str, span: Span) -> Span:
        """Protect a name with a symbol that the model lacks or would normalize, such as "Smart Lock™"."""
        if span.kind is not SpanKind.NAME:
            return span
        mention = text[span.start : span.end]
        symbols = (character for character in mention if unicodedata.category(character) in ("So", "No"))
        if all(map(self._annotator.tokenizer.supports_character, symbols)):
            return span
        return span._replace(kind=SpanKind.VALUE, target=span.target or mention, is_hard=True)

    def _place_codes(
        self, messages: list[StrippedMessage], pieces: list[list[tuple[Segment, str]]]
    ) -> list[Message]:
        """Return the translation of each of `messages`, given the source and the target of its `pieces`."""
        groups = []
        for message, pairs in zip(messages, pieces, strict=True):
            pairs = pairs or [(Segment(""), "")]
            codes = distribute_codes(message.codes, [source for source, _ in pairs])
            groups.append(
                [
                    CodePlacement(*pair, items, self._target_language)
                    for pair, items in zip(pairs, codes, strict=True)
                ]
            )
        requests = [request for group in groups for item in group for request in item.requests.values()]
        matrices = score_target_ranges(requests, self._backend, self._annotator.tokenizer)
        scores = dict(zip(requests, matrices, strict=True))
        return [
            message.restore_message(part for item in group for part in item.insert_codes(scores))
            for message, group in zip(messages, groups, strict=True)
        ]


def _parse_directives(directives: Sequence[InlineCode]) -> _Context:
    numbers = {role: number for number, role in directives}
    plural_count = PluralCount(numbers[CodeRole.COUNT]) if CodeRole.COUNT in numbers else None
    return _Context(plural_count, CodeRole.UNSPLIT not in numbers)


def _merge_results(target: Message, source: Message, parts: Sequence[Translation]) -> MessageTranslation:
    """Return the result for `source`, with the entities and the warnings of its translated `parts`."""
    entities = [entity for part in parts for entity in part.entities]
    warnings = [warning for part in parts for warning in part.warnings]
    return MessageTranslation(
        target, Translation(get_plain_text(target), entities, [], warnings, get_plain_text(source))
    )


def _iter_linked_names(segment: Segment, translation: str, language: str) -> Iterator[LinkedName]:
    mention_counts: Counter[str] = Counter()
    for span in (span for span in segment.spans if span.entity):
        constraint = Constraint(segment.get_mention(span), span)
        mention_counts[constraint.target] += 1
        used = constraint.count_occurrences(translation, language) >= mention_counts[constraint.target]
        yield LinkedName(span.entity, constraint.mention, span.target, used)

"""Separation of a line into units to translate and the text between them, which is copied."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_kg.annotation.spans import Segment, SpanKind
from fairseq_kg.formats.letters import LETTER

# These patterns are matched against a mask, which has one of these characters for each protected one.
_VALUE, _MARKUP = "\ue000", "\ue001"
_SEPARATOR = re.compile(r"\s{2,}|[^\S \xa0\u202f\u2009\u2007]")
_SPECIAL_SPACE = re.compile(r"\s{2,}|[^\S ]")
_LABEL = re.compile(r"\w+:")  # such as "warning:", which starts a new message
_MIN_WRAPPED_LINE_LENGTH = 40
_PREFIX = re.compile(rf"(?:\s|{_MARKUP}|{_VALUE}+: |[-*•>#]+ |\d{{1,2}}[.)] (?=[A-Z])|…)*+")
# Matched against the reversed mask: markup, an ellipsis, or values after a colon or a sentence.
_REVERSED_SUFFIX = re.compile(rf"(?:\s|{_MARKUP}|…|\.?{_VALUE}[{_VALUE}\W]*? (?::|(?=[.!?]\w\w\w)))*+")
_PROTECTED_SENTENCE = re.compile(rf"(?<=\w\w\w[.!?]) (?:[{_VALUE}{_MARKUP}]+ |{_MARKUP}+)(?=[A-Z])")
_ANONYMOUS_PLACEHOLDER = re.compile(r"%(?:\d+|(?:\d+\$)?[s@])|\{v?\d*\}")
_SPACE_BEFORE_STOP = re.compile(r"\s(?=[.,](?:\s|\Z))")
_PLURAL_NOUN = re.compile(r" [a-z]+[^\Wsui]s\b")


class Piece(NamedTuple):
    segment: Segment
    is_copied: bool


def split_layout(segment: Segment) -> Iterator[Piece]:
    """Yield pieces that concatenate to `segment`. Each line, column and edge is a separate piece."""
    mask = _build_mask(segment)
    separators = [match for match in _SEPARATOR.finditer(mask) if not _is_inside_sentence(match)]
    separators += _PROTECTED_SENTENCE.finditer(mask)
    offsets = sorted({offset for match in separators for offset in match.span()})
    for part in segment.split(offsets) if offsets else [segment]:
        mask = _build_mask(part)
        if not _has_translatable_word(part):
            yield Piece(part, True)
            continue
        start, end = _count_matched(_PREFIX, mask), len(mask) - _count_matched(_REVERSED_SUFFIX, mask[::-1])
        pieces = part.slice(0, start), part.slice(start, end), part.slice(end, len(mask))
        yield from (Piece(piece, index != 1) for index, piece in enumerate(pieces) if piece.text)


def _build_mask(segment: Segment) -> str:
    characters = list(segment.text)
    for span in segment.spans:
        filler = _MARKUP if span.kind is SpanKind.MARKUP else _VALUE if span.is_protected else "X"
        characters[span.start : span.end] = filler * (span.end - span.start)
    return "".join(characters)


def _count_matched(pattern: re.Pattern[str], text: str) -> int:
    return match.end() if (match := pattern.match(text)) else 0


def _has_translatable_word(segment: Segment) -> bool:
    hard_spans = [span for span in segment.spans if span.is_hard and span.target]
    if sum(not span.is_protected for span in hard_spans) > 1:
        return True  # several terms need the target language's word order
    return bool(LETTER.search(segment.mask_spans(hard_spans)))


def _is_inside_sentence(space: re.Match[str]) -> bool:
    """Whether `space` is a doubled space or the line break of wrapped prose."""
    text, (start, end) = space.string, space.span()
    if not (
        start and (text[start - 1].isalnum() or text[start - 1] == ",") and text[end : end + 1].islower()
    ):
        return False
    line = text[max(0, start - _MIN_WRAPPED_LINE_LENGTH) : start]
    is_wrapped = space[0].count("\n") == 1 and len(line) == _MIN_WRAPPED_LINE_LENGTH and "\n" not in line
    is_wrapped = is_wrapped and not _LABEL.match(text, end)
    return is_wrapped or (space[0] == "  " and text[start - 1].islower())


def find_special_spaces(segment: Segment) -> list[re.Match[str]]:
    """Return the whitespace outside spans that is not a single space."""
    if not _SPECIAL_SPACE.search(segment.text):
        return []
    return list(_SPECIAL_SPACE.finditer(_build_mask(segment)))


def normalize_spacing(segment: Segment) -> Segment:
    """Return `segment` with single spaces between its words, and between a word and a protected span."""
    text, spans, offset = "", [], 0
    for span in segment.spans:
        text += _SPECIAL_SPACE.sub(" ", segment.text[offset : span.start])
        text += " " * (span.is_protected and text[-1:].isalnum())
        spans.append(span.shift(len(text) - span.start))
        text += segment.get_mention(span)
        text += " " * (span.is_protected and segment.text[span.end : span.end + 1].isalnum())
        offset = span.end
    return Segment(text + _SPECIAL_SPACE.sub(" ", segment.text[offset:]), tuple(spans))


def find_protected_targets(segment: Segment, text: str) -> list[re.Match[str]]:
    """Return the occurrences in `text` of the targets of `segment`'s protected spans."""
    targets = {span.target for span in segment.spans if span.is_protected and span.target}
    pattern = "|".join(map(re.escape, sorted(targets, key=len, reverse=True)))
    return list(re.finditer(pattern, text)) if targets else []


def restore_spacing(segment: Segment, translation: str) -> str:
    """Undo `normalize_spacing` in the `translation` of `segment`, as far as it has spaces to replace."""
    protected = [range(*match.span()) for match in find_protected_targets(segment, translation)]
    translation = _SPECIAL_SPACE.sub(
        lambda match: match[0] if any(match.start() in span for span in protected) else " ", translation
    )
    expected: dict[str, list[re.Match[str]]] = {}
    for match in find_protected_targets(segment, segment.substitute_targets()):
        expected.setdefault(match[0], []).append(match)
    for match in reversed(find_protected_targets(segment, translation)):
        if expected.get(match[0]):
            original = expected[match[0]].pop()
            before, after = translation[: match.start()], translation[match.end() :]
            if original.string[: original.start()][-1:].isalnum():
                before = re.sub(r"[ -]$", "", before)
            if original.string[original.end() :][:1].isalnum():
                after = re.sub(r"^[ -]", "", after)
            elif _takes_no_hyphen(original):
                after = re.sub(r"^-(?=\w)", " ", after)
            translation = before + match[0] + after
    if not segment.text.startswith("-") and not any(translation.startswith(text) for text in expected):
        translation = translation.removeprefix("-")  # the rest of a compound with a placeholder
    if not _SPACE_BEFORE_STOP.search(segment.text):  # T5 adds one after a word that it copies
        translation = _SPACE_BEFORE_STOP.sub("", translation)
    return _restore_special_spaces(segment, translation)


def _takes_no_hyphen(protected: re.Match[str]) -> bool:
    """Whether a compound would change the source's protected text, as in "--all-Option", or its meaning."""
    text, end = protected.string, protected.end()
    if _ANONYMOUS_PLACEHOLDER.fullmatch(protected[0]):  # "%s files" is usually a count
        return bool(_PLURAL_NOUN.match(text, end)) and not text.endswith("he ", 0, protected.start())
    return protected[0][-1].isalnum() and protected[0][0] != "%" and not text.startswith("-", end)


def _restore_special_spaces(segment: Segment, translation: str) -> str:
    """Put each at the space after the same word, else before the same word, else at the same fraction."""
    min_offset, spaces = 0, find_special_spaces(segment)
    for index, space in enumerate(spaces):
        protected = [range(*match.span()) for match in find_protected_targets(segment, translation)]
        offsets = [
            offset
            for offset in range(min_offset, len(translation))
            if translation[offset] == " " and not any(offset in span for span in protected)
        ]
        previous_word = segment.text[: space.start()].split()[-1]
        next_word = segment.text[space.end() :].split()[0]
        is_line_break = "\n" in space[0]
        costs = {
            offset: (
                is_line_break or not translation.endswith(previous_word, 0, offset),
                is_line_break or not translation.startswith(next_word, offset + 1),
                abs(offset / len(translation) - space.start() / len(segment.text)),
            )
            for offset in offsets[: max(1, len(offsets) - (len(spaces) - index - 1))]
        }
        if costs:
            offset = min(costs, key=costs.__getitem__)
            translation = translation[:offset] + space[0] + translation[offset + 1 :]
            min_offset = offset + len(space[0])
    return translation

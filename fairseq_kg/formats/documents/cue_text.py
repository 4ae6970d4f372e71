"""Separation of a subtitle line into fragments of sentences and the markup that stays where it is."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from fairseq_kg.formats.documents.base import CodeRole

_TAG_NAME = re.compile(r"<(/?)([A-Za-z]+)")
_MASK = "\0"  # replaces each character of a tag; a document cannot contain it
_SPEAKER = r"(?:[-–—‐]+(?!\d)|(?:>|&gt;){2,}|[A-Z][A-Z\d .'-]{1,30}:(?=\s|\Z)|[♪♫#]+(?=\s))"
_PREFIX = re.compile(rf"(?:[\s{_MASK}]|(?P<speaker>{_SPEAKER}))*")
_REVERSED_SUFFIX = re.compile(rf"[\s{_MASK}♪♫]*")
_SOUND = r"\[[^\[\]]*\]|\([^()]*\)"  # a description such as "[door slams]"
_LEADING_SOUND = re.compile(rf"({_SOUND}):?(?=\s|\Z)")
_TITLE = r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Jr|vs))(?<!\bMrs)(?<!\bProf)"
_SENTENCE_END = rf"""(?:[!?…。！？؟।]|{_TITLE}\.)["'”’»)]*"""
_SENTENCE_GAP = re.compile(rf"{_SENTENCE_END}(\s+(?:[-–—]\s*)?)(?=\W?[A-Z])")
_COMPLETE_TEXT = re.compile(rf"(?:{_SENTENCE_END}|--|—)\Z")


class Tag(NamedTuple):
    start: int
    end: int
    role: CodeRole
    pair_offset: int  # the start of the element's opening tag


class Fragment(NamedTuple):
    """A range of a line that is part of one sentence."""

    start: int
    end: int
    tags: list[Tag]  # the well-nested tags inside the range, which move with their words
    starts_sentence: bool
    ends_sentence: bool


def iter_fragments(line: str, tag_pattern: re.Pattern[str]) -> Iterator[Fragment]:
    """Yield the fragments of `line`. Between them are dashes, speaker labels and tags that cannot move."""
    elements = _find_elements(list(tag_pattern.finditer(line)))
    mask = tag_pattern.sub(lambda tag: _MASK * len(tag[0]), line)
    prefix = _PREFIX.match(mask)
    assert prefix
    start, end = prefix.end(), len(line) - _count_suffix(mask)
    # Tags around the whole line stay where they are, like unpaired ones.
    tags = sorted(
        tag
        for opening, closing in elements
        if not (opening.start < start and (closing.end > end or closing.start < start))
        and opening.start < end
        for tag in (opening, closing)
    )
    # In this mask, only the tags that stay are `_MASK`, and the content of an element has no boundaries.
    characters, depth, element_start = list(mask), 0, 0
    for tag in tags:
        element_start = element_start if depth else tag.start
        depth += 1 if tag.role is CodeRole.OPEN else -1
        if not depth:
            characters[element_start : tag.end] = "X" * (tag.end - element_start)
    if tags:
        start, end = min(start, tags[0].start), max(end, tags[-1].end)
    is_turn = bool(prefix["speaker"])
    yield from _split_range("".join(characters), mask, start, end, tags, is_turn)


def _count_suffix(mask: str) -> int:
    return match.end() if (match := _REVERSED_SUFFIX.match(mask[::-1])) else 0


def _find_elements(tags: list[re.Match[str]]) -> list[tuple[Tag, Tag]]:
    """Pair the style tags whose content has only other such pairs."""
    elements, stack = [], []
    for tag in tags:
        name = _TAG_NAME.match(tag[0])
        if name and not name[1] and name[2] != "v":
            stack.append((name[2].lower(), tag))
        elif name and name[1] and stack and stack[-1][0] == name[2].lower():
            opening = stack.pop()[1]
            elements.append(
                (
                    Tag(*opening.span(), CodeRole.OPEN, opening.start()),
                    Tag(*tag.span(), CodeRole.CLOSE, opening.start()),
                )
            )
        else:
            stack.clear()
    return elements


def _split_range(
    outline: str, mask: str, start: int, end: int, tags: list[Tag], starts_sentence: bool
) -> Iterator[Fragment]:
    """Split at the tags that stay and at sentence boundaries, which are both found in `outline`."""
    if sound := _LEADING_SOUND.match(outline, start, end):
        offsets, sound_end = [start + 1, sound.end(1) - 1, sound.end()], sound.end(1) - 1
    else:
        offsets, sound_end = [start], -1
    offsets += (offset for gap in _SENTENCE_GAP.finditer(outline, offsets[-1], end) for offset in gap.span(1))
    remaining_tags = tags[::-1]
    for sentence_start, sentence_end in list(pairwise([*offsets, end]))[::2]:
        for run in re.compile(rf"[^\s{_MASK}](?:[^{_MASK}]*[^\s{_MASK}])?").finditer(
            outline, sentence_start, sentence_end
        ):
            run_tags = []
            while remaining_tags and remaining_tags[-1].start < run.end():
                run_tags.append(remaining_tags.pop())
            text = mask[run.start() : run.end()].replace(_MASK, "")
            is_complete = run.end() == sound_end or bool(_COMPLETE_TEXT.search(text))
            yield Fragment(*run.span(), run_tags, starts_sentence or bool(sound), is_complete)
            starts_sentence, sound = False, None

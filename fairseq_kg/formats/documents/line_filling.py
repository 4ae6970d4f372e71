"""Joining of the lines of a sentence, and distribution of its translation over the same lines."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

from fairseq_kg.formats.documents.base import CodeRole, InlineCode, Message, build_message, get_plain_text

# Chinese and Japanese have no spaces, and may break before any letter.
_CJK_LETTER, _CJK_PUNCTUATION = "\u3041-\u30fb\u3400-\u9fff", "、。，！？"
_WORD_START = re.compile(rf"(?<= )(?=[^ !?:;»])|(?<=[{_CJK_LETTER}{_CJK_PUNCTUATION}])(?=[{_CJK_LETTER}])")
_UNSPACED_END = re.compile(rf"[{_CJK_LETTER}{_CJK_PUNCTUATION}]")
_LINE_SEPARATORS = re.compile(r"[\x00-\x08\n-\x1f\x85\u2028\u2029]+")
_CLAUSE_ENDINGS = tuple(",.;:!?" + _CJK_PUNCTUATION)
_CLAUSE_BONUS = 8  # a break after punctuation wins if it is at most this many characters farther


def join_lines(lines: Sequence[Message]) -> Message:
    parts = list(lines[0])
    for previous, line in pairwise(lines):
        parts += ("" if _UNSPACED_END.match(get_plain_text(previous)[-1:]) else " ", *line)
    return build_message(parts)


def distribute_message(message: Message, weights: Sequence[int]) -> list[Message]:
    """Split `message` into one line for each of `weights`, with proportional lengths.

    No element is split. Only the last lines can be empty, when there are too few words.
    """
    words = _split_words(message)
    texts = list(map(get_plain_text, words))
    offsets = [0, *accumulate(map(len, texts))]
    line_count, scale = min(len(weights), len(words)), offsets[-1] / sum(weights)
    indices = [0]
    for line_index, weight in enumerate(accumulate(weights[: max(0, line_count - 1)]), 1):
        min_index, max_index = indices[-1] + 1, len(words) - (line_count - line_index)
        nearest = min(max(bisect_left(offsets, weight * scale), min_index), max_index)
        costs = {
            index: abs(offsets[index] - weight * scale)
            - _CLAUSE_BONUS * texts[index - 1].rstrip().endswith(_CLAUSE_ENDINGS)
            for index in range(max(min_index, nearest - 3), min(max_index, nearest + 2) + 1)
        }
        indices.append(min(costs, key=costs.__getitem__))
    indices += [len(words)] * (len(weights) + 1 - len(indices))
    return [_strip_message(list(chain(*words[start:end]))) for start, end in pairwise(indices)]


def _split_words(message: Message) -> list[Message]:
    """Return the words with their trailing spaces. An element is part of one word."""
    words: list[list[str | InlineCode]] = [[]]
    depth = 0
    for part in _strip_message([_remove_line_breaks(part) for part in message]):
        if isinstance(part, InlineCode):
            if not depth and words[-1] and isinstance(last := words[-1][-1], str) and last.endswith(" "):
                words.append([])
            depth += (part.role is CodeRole.OPEN) - (part.role is CodeRole.CLOSE)
            words[-1].append(part)
        else:
            first, *others = [part] if depth else _WORD_START.split(part)
            words[-1].append(first)
            words += ([word] for word in others)
    return [build_message(word) for word in words if word]


def _remove_line_breaks(part: str | InlineCode) -> str | InlineCode:
    return _LINE_SEPARATORS.sub(" ", part) if isinstance(part, str) else part


def _strip_message(parts: list[str | InlineCode]) -> Message:
    parts = list(build_message(parts))
    if parts and isinstance(parts[0], str):
        parts[0] = parts[0].lstrip()
    if parts and isinstance(parts[-1], str):
        parts[-1] = parts[-1].rstrip()
    return build_message(parts)

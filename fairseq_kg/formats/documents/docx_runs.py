"""The tokens of a Word or DrawingML paragraph, and their conversion from and to formatted runs.

Word starts a run at every change of formatting, spelling state or editing session. Here the most common
format of a paragraph or a hyperlink is plain text, and each sequence of runs in another is a pair of codes.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from fairseq_kg.formats.documents.base import CodeRole, Message
from fairseq_kg.formats.documents.markup_tree import Code, Text, escape_text
from fairseq_kg.formats.documents.markup_units import Unit
from fairseq_kg.formats.documents.source_text import RangeReader

CHARACTER_ELEMENTS = {"noBreakHyphen": "\u2011", "tab": "\t"}
_CHARACTER_NAMES = {character: name for name, character in CHARACTER_ELEMENTS.items()}
_SPECIAL_CHARACTER = re.compile(f"([{''.join(_CHARACTER_NAMES)}])")
_NEUTRAL_ROLES = (CodeRole.BREAK, CodeRole.EMPTY)

type Ranges = tuple[tuple[int, int], ...]  # the (start, end) offsets of pieces of the source text
type RunWriter = Callable[[str, str], str]  # returns the runs for the markup of their properties and a text


class RunFormat(NamedTuple):
    key: str  # equal for runs that look the same
    properties: tuple[int, int]  # the range of <rPr>


PLAIN_FORMAT = RunFormat("", (0, 0))


@dataclass(slots=True)
class RunText(Text):
    format: RunFormat


@dataclass(slots=True)
class RunCode(Code):
    ranges: Ranges = ()
    content_format: RunFormat = PLAIN_FORMAT  # of the plain text after an OPEN code
    field_mark: str = ""  # "begin", "separate" or "end"
    instruction: str = ""  # a piece of a field's instruction

    def render_output(self, read_range: RangeReader) -> str:
        return "".join(read_range(*offsets) for offsets in self.ranges)


class Item(NamedTuple):
    """A child of a paragraph or a container: one token, or the tokens of a nested container."""

    tokens: list[RunText | RunCode]
    ranges: Ranges  # its markup, for when it is copied as part of a code


class Paragraph(NamedTuple):
    start: int  # of the content after the paragraph's properties
    end: int
    unit: Unit
    base_format: RunFormat


def create_code_item(role: CodeRole, ranges: Ranges, field_mark: str = "", instruction: str = "") -> Item:
    return Item([RunCode(0, 0, role, ranges=ranges, field_mark=field_mark, instruction=instruction)], ranges)


def join_ranges(items: Iterable[Item]) -> Ranges:
    return tuple(offsets for item in items for offsets in item.ranges)


def create_container_item(opening: Ranges, items: list[Item], closing: Ranges) -> Item:
    """Return `items` between a pair of codes, or a single code if they have no text."""
    ranges = (*opening, *join_ranges(items), *closing)
    tokens, base_format = mark_formats(items)
    if any(isinstance(token, RunText) for token in tokens):
        return Item(_enclose_tokens(tokens, base_format, opening, closing), ranges)
    has_value = any(isinstance(token, RunCode) and token.role is CodeRole.VALUE for token in tokens)
    return create_code_item(CodeRole.VALUE if has_value else CodeRole.EMPTY, ranges)


def mark_formats(items: list[Item]) -> tuple[list[RunText | RunCode], RunFormat]:
    """Return the tokens of `items` with a pair of codes round each format but the base one, and that one."""
    lengths: Counter[str] = Counter()
    formats: dict[str, RunFormat] = {}
    for item in items:
        if isinstance(text := item.tokens[0], RunText):
            lengths[text.format.key] += len(text.value)
            formats.setdefault(text.format.key, text.format)
    base_key = max(lengths, key=lengths.__getitem__, default="")
    tokens: list[RunText | RunCode] = []
    for key, group in groupby(_iter_format_keys(items, base_key), key=lambda pair: pair[0]):
        members = [token for _, item in group for token in item.tokens]
        tokens += members if key == base_key else _enclose_tokens(members, formats[key])
    return tokens, formats.get(base_key, PLAIN_FORMAT)


def render_paragraph(
    paragraph: Paragraph, write_run: RunWriter, translation: Message, read_range: RangeReader
) -> str:
    unit, formats, pieces = paragraph.unit, [paragraph.base_format], []
    parts = (*unit.prefix, *unit.resolve_codes(translation), *unit.suffix)
    for is_code, group in groupby(parts, key=lambda part: isinstance(part, RunCode)):
        if not is_code:
            text = "".join(part.value if isinstance(part, Text) else str(part) for part in group)
            pieces.append(write_run(read_range(*formats[-1].properties), text))
            continue
        for code in group:
            assert isinstance(code, RunCode)
            pieces.append(code.render_output(read_range))
            if code.role is CodeRole.OPEN:
                formats.append(code.content_format)
            elif code.role is CodeRole.CLOSE:
                formats.pop()
    return "".join(pieces)


def render_word_run(prefix: str, properties: str, text: str) -> str:
    return f"<{prefix}r>{properties}{''.join(_iter_run_children(text, prefix))}</{prefix}r>"


def render_drawing_run(prefix: str, properties: str, text: str) -> str:
    return f"<{prefix}r>{properties}<{prefix}t>{escape_text(text)}</{prefix}t></{prefix}r>"


def _iter_format_keys(items: list[Item], base_key: str) -> Iterator[tuple[str, Item]]:
    """Yield each item with the key of its format. Spaces, breaks and bookmarks continue a format."""
    previous_key, neutral_items = base_key, []
    for item in items:
        token = item.tokens[0]
        if token.value == " " if isinstance(token, RunText) else token.role in _NEUTRAL_ROLES:
            neutral_items.append(item)
            continue
        key = token.format.key if isinstance(token, RunText) else base_key
        yield from ((key if key == previous_key else base_key, neutral) for neutral in neutral_items)
        yield key, item
        previous_key, neutral_items = key, []
    yield from ((base_key, neutral) for neutral in neutral_items)


def _enclose_tokens(
    tokens: list[RunText | RunCode], content_format: RunFormat, opening: Ranges = (), closing: Ranges = ()
) -> list[RunText | RunCode]:
    pair_key = object()
    open_code = RunCode(0, 0, CodeRole.OPEN, pair_key, opening, content_format)
    return [open_code, *tokens, RunCode(0, 0, CodeRole.CLOSE, pair_key, closing)]


def _iter_run_children(text: str, prefix: str) -> Iterator[str]:
    for piece in filter(None, _SPECIAL_CHARACTER.split(text)):
        if piece in _CHARACTER_NAMES:
            yield f"<{prefix}{_CHARACTER_NAMES[piece]}/>"
        else:
            yield f'<{prefix}t xml:space="preserve">{escape_text(piece)}</{prefix}t>'

"""`StrippedMessage`: the text of a message without its markup, which is what the model reads."""

import html
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from fairseq_kg.annotation.icu import iter_icu_arguments
from fairseq_kg.annotation.inline_markup import find_markup
from fairseq_kg.formats.documents.base import (
    PAIRED_ROLES,
    CodeRole,
    InlineCode,
    Message,
    build_message,
    get_plain_text,
)
from fairseq_kg.formats.letters import LETTER

type Part = str | InlineCode

_ENTITY = re.compile(r"&#?\w{1,8};")
_PLACEHOLDER = re.compile(r"(\{v\d+\}|</?v\d+>)")
_PROSE_CHARACTERS = "&'’\"\xa0"  # any other entity is a protected span
_MAX_FOOTNOTE_LENGTH = 8
_TAG_TEMPLATES = {CodeRole.OPEN: "<{}>", CodeRole.CLOSE: "</{}>"}


class PositionedCode(NamedTuple):
    offset: int
    code: InlineCode


class StrippedMessage:
    """A message as plain `text`, in which a VALUE code is a placeholder and other codes are only offsets.

    Attributes:
        codes: The OPEN, CLOSE, EMPTY and BREAK codes, in order. Some stand for markup in the strings.
        boundaries: The offsets at which `text` consists of independent texts, such as table cells.
    """

    def __init__(self, message: Message, language: str):
        self._expansions: dict[InlineCode, Message] = {}  # what each code created here stands for
        self._numbers, self._language = count(-1, -1), language
        self._values: dict[str, InlineCode] = {}
        self._spaced_breaks: set[InlineCode] = set()
        self._entities: dict[int, str] = {}
        self.codes: list[PositionedCode] = []
        self.boundaries: list[int] = []
        parts = [item for part in message for item in self._parse_markup(part)]
        self.text = self._strip_codes(self._decode_entities(self._collapse_elements(parts)))

    def restore_message(self, parts: Iterable[Part]) -> Message:
        """Return the message for a translation of `text` that has `codes` in their new positions."""
        restored: list[Part] = []
        missing_values, previous = dict(self._values), None
        for part in build_message(parts):
            if isinstance(part, str):
                text = part.removeprefix(" ") if previous in self._spaced_breaks else part
                restored += self._restore_values(text.translate(self._entities), missing_values)
            else:
                restored.append(part)
            previous = part
        return build_message(
            item for part in (*restored, *missing_values.values()) for item in self._expand_code(part)
        )

    def _create_code(
        self, role: CodeRole, expansion: Iterable[Part], number: int | None = None
    ) -> InlineCode:
        code = InlineCode(number or next(self._numbers), role)
        self._expansions[code] = build_message(expansion)
        return code

    def _expand_code(self, part: Part) -> list[Part]:
        if isinstance(part, str) or part not in self._expansions:
            return [part]
        return [item for child in self._expansions[part] for item in self._expand_code(child)]

    def _parse_markup(self, part: Part) -> Iterator[Part]:
        if not isinstance(part, str):
            yield part
            return
        offset, numbers = 0, dict[int, int]()
        for start, end, role, key in find_markup(part, self._language):
            code = self._create_code(role, [part[start:end]], numbers.get(key))
            numbers[key] = code.number
            yield from filter(None, (part[offset:start], code))
            offset = end
        yield from filter(None, [part[offset:]])

    def _collapse_elements(self, parts: list[Part]) -> list[Part]:
        """Replace each element that is blank, a footnote mark or an exponent by one EMPTY code."""
        result: list[Part] = []
        open_indices: list[int] = []
        for part, next_part in zip(parts, [*parts[1:], ""], strict=False):
            if _has_role(part, CodeRole.OPEN):
                open_indices.append(len(result))
            result.append(part)
            if _has_role(part, CodeRole.CLOSE):
                start = open_indices.pop()
                previous_text = get_plain_text(tuple(result[max(0, start - 3) : start]))
                if _is_attachment(tuple(result[start:]), previous_text, next_part):
                    result[start:] = [self._create_code(CodeRole.EMPTY, result[start:])]
        return result

    def _decode_entities(self, parts: list[Part]) -> list[Part]:
        """Show "&amp;" as "&" and so on, wherever the character can be encoded again without ambiguity."""
        text = get_plain_text(tuple(parts))
        for entity in dict.fromkeys(_ENTITY.findall(text)):
            if len(character := html.unescape(entity)) != 1 or character not in _PROSE_CHARACTERS:
                continue
            is_prose = entity != "&amp;" or text.count(entity) == text.count(" &amp; ")
            is_unique = character not in text.replace(entity, "") and ord(character) not in self._entities
            if is_prose and is_unique:
                self._entities[ord(character)] = entity
                parts = [part.replace(entity, character) if isinstance(part, str) else part for part in parts]
        return parts

    def _strip_codes(self, parts: list[Part]) -> str:
        plain_text = get_plain_text(tuple(parts))
        used_names = {name.strip("{}</>") for name in _PLACEHOLDER.findall(plain_text)}
        names = (name for number in count(1) if (name := f"v{number}") not in used_names)
        branch_codes, tag_names = _find_branch_codes(parts), defaultdict[int, str](names.__next__)
        # The outermost elements of a message without other words are a list, such as a menu.
        is_list = not LETTER.search(_get_outer_text(parts))
        text, gap = "", list[InlineCode]()  # `gap` has the codes since the last word
        for part in parts:
            if isinstance(part, InlineCode) and part.role is not CodeRole.VALUE and part not in branch_codes:
                self.codes.append(PositionedCode(len(text), part))
                gap.append(part)
                continue
            if isinstance(part, str):
                string = part
            else:
                template = _TAG_TEMPLATES.get(part.role)
                string = template.format(tag_names[part.number]) if template else f"{{{next(names)}}}"
                self._values[string] = part
            if gap and string.strip():
                text += text and self._separate_texts(text, gap, string, is_list)
            is_separator = not any(map(str.isalnum, string))
            gap = [code for code in gap if is_separator and (string.isspace() or code.role is CodeRole.CLOSE)]
            text += string
        return text

    def _separate_texts(self, text: str, gap: list[InlineCode], next_text: str, is_list: bool) -> str:
        """Record a boundary after `text` if the codes in `gap` imply one, or else return the space needed."""
        roles, initial = [code.role for code in gap], next_text.lstrip()[0]
        breaks = [code for code in gap if code.role is CodeRole.BREAK]
        is_joined = not (text[-1].isspace() or next_text[0].isspace())
        has_siblings = all(role in roles for role in PAIRED_ROLES) and roles[-1] is CodeRole.OPEN
        if breaks[1:] or (
            not initial.islower()
            and (breaks or (has_siblings and (is_list or is_joined) and initial.isupper()))
        ):
            self.boundaries.append(len(text))
        elif breaks and is_joined:
            self._spaced_breaks.add(breaks[0])
            return " "
        return ""

    def _restore_values(self, text: str, missing_values: dict[str, InlineCode]) -> Iterator[Part]:
        for item in _PLACEHOLDER.split(text) if self._values else [text]:
            yield missing_values.pop(item, "") if item in self._values else item


def _has_role(part: Part, role: CodeRole) -> bool:
    return isinstance(part, InlineCode) and part.role is role


def _is_attachment(element: Message, previous_text: str, next_part: Part) -> bool:
    if any(_has_role(part, role) for part in element for role in (CodeRole.VALUE, CodeRole.BREAK)):
        return False
    content, previous = get_plain_text(element), previous_text[-1:]
    follows_word = previous.isalnum() or (previous != "" and previous in ".,;!?)")
    precedes_word = isinstance(next_part, str) and next_part[:1].isalnum()
    is_mark = len(content) <= _MAX_FOOTNOTE_LENGTH and not LETTER.search(content) and " " not in content
    return not content or (is_mark and follows_word and not precedes_word)


def _find_branch_codes(parts: list[Part]) -> set[InlineCode]:
    """Return the codes in each ICU argument that has only whole elements.

    A branch is translated as a string of its own, so its codes must be tags and placeholders in the text.
    """
    arguments = list(iter_icu_arguments(get_plain_text(tuple(parts))))
    groups, offset = defaultdict[int, list[InlineCode]](list), 0
    for part in parts if arguments else ():
        index = bisect_left(arguments, offset, key=lambda argument: argument.start) - 1
        if isinstance(part, str):
            offset += len(part)
        elif index >= 0 and offset < arguments[index].end:
            groups[index].append(part)

    def is_balanced(codes: list[InlineCode]) -> bool:
        opened, closed = ({code.number for code in codes if code.role is role} for role in PAIRED_ROLES)
        return opened == closed

    return {code for codes in filter(is_balanced, groups.values()) for code in codes}


def _get_outer_text(parts: list[Part]) -> str:
    """Return the text that is in no element."""
    strings, depth = [], 0
    for part in parts:
        depth += _has_role(part, CodeRole.OPEN) - _has_role(part, CodeRole.CLOSE)
        strings += [part] if isinstance(part, str) and not depth else []
    return "".join(strings)

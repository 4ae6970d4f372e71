"""The plural and select arguments of ICU messages, whose branches are translated separately."""

import re
from collections.abc import Iterator
from itertools import accumulate
from math import prod
from typing import NamedTuple

from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.formats.documents.base import Message
from fairseq_kg.formats.letters import LETTER
from fairseq_kg.formats.plurals import EXACT_SELECTOR, PluralRules

_ARGUMENT = re.compile(r"\{\s*(\w+)\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*(\d{1,9})\b)?")
_BRACE = re.compile("[{}]")
_QUOTING_APOSTROPHE = re.compile(r"'(?=[#{}]|\Z)")  # starts literal text
_FULLWIDTH_FORMS = {"#": "＃", "{": "｛", "}": "｝"}  # unlike quoting, they work in every ICU dialect
_CODE_START = re.compile("`|<code")  # the argument may be an example of the syntax
# These bound the number and the length of the copies that `expand_icu_arguments` makes.
_MAX_EXPANSION_DEPTH, _MAX_COMBINATION_COUNT, _MAX_TEXT_LENGTH = 3, 24, 2000


class IcuArgument(NamedTuple):
    """A plural or select argument, such as "{n, plural, one {# file} other {# files}}"."""

    start: int
    end: int
    name: str
    kind: str  # "plural", "selectordinal" or "select"
    branches: list[tuple[str, int, int]]  # the selector of each branch, and the range of its text

    def get_forms(self, text: str) -> dict[str, str]:
        return {selector: text[start:end] for selector, start, end in self.branches}

    def get_rules(self, rules: PluralRules) -> PluralRules:
        return rules._replace(is_ordinal=self.kind == "selectordinal")

    def find_missing_categories(self, text: str, rules: PluralRules) -> list[str]:
        return (
            []
            if self.kind == "select"
            else self.get_rules(rules).find_missing_categories(self.get_forms(text))
        )


class PluralCount(NamedTuple):
    """A count that selects a plural form, and the name of its argument if that is known."""

    value: int
    name: str = ""


class IcuBranch(NamedTuple):
    text: str
    plural_count: PluralCount | None


def iter_icu_arguments(text: str) -> Iterator[IcuArgument]:
    """Yield the outermost plural and select arguments of `text`, up to the first unbalanced one.

    The argument's offset is subtracted from a selector such as "=2", which then has the value of "#".
    """
    offset = 0
    while match := _ARGUMENT.search(text, offset):
        open_offsets, branches, offset = [], [], match.end()
        for brace in _BRACE.finditer(text, match.start()):
            if brace[0] == "{":
                open_offsets.append(brace.end())
                continue
            start = open_offsets.pop()
            if len(open_offsets) == 1:
                selector, offset = text[offset : start - 1].strip(), brace.end()
                if exact := EXACT_SELECTOR.fullmatch(selector):
                    selector = f"={int(exact[1]) - int(match[3] or 0)}"
                branches.append((selector, start, brace.start()))
            elif not open_offsets:
                offset = brace.end()
                yield IcuArgument(match.start(), offset, match[1], match[2], branches)
                break
        else:
            return


def expand_icu_arguments(message: Message, rules: PluralRules) -> Message:
    """Return `message` with whole sentences as its branches, and with the target's plural categories.

    A code cannot be copied, so only an argument without one is expanded.
    """
    return tuple(
        _expand_text(part, rules, len(message) == 1) if isinstance(part, str) else part for part in message
    )


def _expand_text(text: str, rules: PluralRules, moves_context: bool, depth: int = 0) -> str:
    arguments = list(iter_icu_arguments(text)) if depth < _MAX_EXPANSION_DEPTH else []
    if not arguments or len(text) > _MAX_TEXT_LENGTH or _CODE_START.search(text):
        return text
    if any(len(argument.get_forms(text)) < len(argument.branches) for argument in arguments):
        return text  # a repeated selector is invalid, and would multiply the copies
    prefix = suffix = ""
    if moves_context and _can_move_context(text, arguments, rules):
        prefix, suffix = text[: arguments[0].start].lstrip(), text[arguments[0].end :].rstrip()
        arguments = arguments[:1]
    pieces, offset = [], 0
    for argument in arguments:
        forms, missing = argument.get_forms(text), argument.find_missing_categories(text, rules)
        pieces.append(text[offset : argument.start - len(prefix)])
        offset = argument.start
        for selector, start, end in argument.branches:
            source = forms["other"] if selector in missing else text[start:end]
            branch = _expand_text(prefix + source + suffix, rules, moves_context, depth + 1)
            header = text[offset:start]
            if selector == "other":
                index = header.rindex("other")
                added = "".join(f"{category} {{{branch}}} " for category in missing if category not in forms)
                header = header[:index] + added + header[index:]
            pieces += header, branch
            offset = end
        pieces.append(text[offset : argument.end])
        offset = argument.end + len(suffix)
    return "".join(pieces) + text[offset:]


def _can_move_context(text: str, arguments: list[IcuArgument], rules: PluralRules) -> bool:
    """Whether the text around the first of `arguments` has words, and means the same inside its branches."""
    prefix, suffix = text[: arguments[0].start], text[arguments[0].end :]
    combination_count = prod(
        len({*argument.get_forms(text), *argument.find_missing_categories(text, rules)})
        for argument in arguments
    )
    return (
        0 < combination_count <= _MAX_COMBINATION_COUNT
        and bool(LETTER.search(prefix + suffix))
        and _has_balanced_braces(prefix)
        and _has_balanced_braces(suffix)
        # Any other number sign would become the count of the argument.
        and text.count("#") == sum(text.count("#", argument.start, argument.end) for argument in arguments)
        and not _QUOTING_APOSTROPHE.search(text.rstrip())
    )


def _has_balanced_braces(text: str) -> bool:
    depths = list(accumulate((1 if brace == "{" else -1 for brace in _BRACE.findall(text)), initial=0))
    return min(depths) == depths[-1] == 0


def iter_icu_branches(
    segment: Segment, rules: PluralRules, plural_count: PluralCount | None
) -> Iterator[IcuBranch]:
    """Yield the branches in the protected spans of `segment`. Those of a select get `plural_count`."""
    for text in (segment.get_mention(span) for span in segment.spans if span.kind is SpanKind.VALUE):
        for argument in iter_icu_arguments(text):
            forms = argument.get_forms(text)
            for selector, start, end in argument.branches:
                if argument.kind == "select":
                    yield IcuBranch(text[start:end], plural_count)
                    continue
                value = argument.get_rules(rules).select_count(selector, forms)
                yield IcuBranch(text[start:end], None if value is None else PluralCount(value, argument.name))


def replace_icu_branches(segment: Segment, translations: Iterator[str]) -> Segment:
    """Return `segment` with the next of `translations` for each of its branches in its spans' targets."""

    def translate_span(span: Span) -> Span:
        text, pieces, offset = segment.get_mention(span), list[str](), 0
        for argument in iter_icu_arguments(text):
            for _, start, end in argument.branches:
                pieces += text[offset:start], _replace_new_syntax(text[start:end], next(translations))
                offset = end
        return span._replace(target="".join(pieces) + text[offset:]) if pieces else span

    spans = (translate_span(span) if span.kind is SpanKind.VALUE else span for span in segment.spans)
    return Segment(segment.text, tuple(spans))


def _replace_new_syntax(source: str, translation: str) -> str:
    """Replace the ICU syntax that the branch `source` lacks by similar characters that are text."""
    translation = translation.translate(
        {ord(character): form for character, form in _FULLWIDTH_FORMS.items() if character not in source}
    )
    return translation if _QUOTING_APOSTROPHE.search(source) else _QUOTING_APOSTROPHE.sub("’", translation)


def map_icu_offset(source: str, target: str, offset: int) -> int:
    """Return the offset in `target` for `offset` in `source`. The texts differ only in their ICU branches."""
    shift = 0
    for argument, translated in zip(iter_icu_arguments(source), iter_icu_arguments(target), strict=False):
        if argument.end <= offset:
            shift = translated.end - argument.end
    return offset + shift

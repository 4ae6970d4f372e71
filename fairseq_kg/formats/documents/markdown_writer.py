"""Writing of a translation as inline Markdown, in which its text is text and its codes are markup.

Whether a delimiter is markup depends on the characters next to it. So the result is parsed again, and if it
differs from the translation, emphasis is written as HTML. If it still differs, all punctuation is escaped.
"""

import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from fairseq_kg.formats.documents.base import CodeRole, Message
from fairseq_kg.formats.documents.markdown_parser import TEXT_KINDS, Block, InlineToken, MarkdownParser
from fairseq_kg.formats.documents.markup_tree import WHITESPACE, Code, remove_forbidden_characters
from fairseq_kg.formats.documents.markup_units import Unit
from fairseq_kg.formats.documents.source_text import LINE_BREAK, RangeReader

_EMPHASIS_KINDS = ("em_open", "em_close", "strong_open", "strong_close", "s_open", "s_close")
_SPACES = re.compile(f"[{WHITESPACE}]+")
_INLINE_SYNTAX = re.compile(r"[\\*\[\]`~|]|<(?! )|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#(?=#*\s*\z)")
_BLOCK_SYNTAX = re.compile(r"\A(\d+(?=[.)](?:\s|\z))|(?=[#>+=:-]|!!!|\?\?\?))")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_LINE_PREFIX = re.compile(r"(?:\r\n?|\n)[ \t>]*")
_BREAKABLE_SPACE = re.compile(r" (?=[(\"„“«]?[^\W\d_]|\z)")
_SENTENCE_END = re.compile(r"[.!?:。][\"'”“)*_]*\s*\z")
_MIN_WRAP_WIDTH = 40
_SEPARATOR = "<wbr>"  # invisible, and unlike a comment it does not start an HTML block


@dataclass
class InlineWriter:
    """The writer of the units of one block."""

    parser: MarkdownParser
    text: str  # of the whole source
    block: Block
    tokens: list[InlineToken]
    link_endings: dict[int, str]  # by start offset, the replacement for the "]" of a link with no label

    def render_output(self, unit: Unit, translation: Message, read_range: RangeReader) -> str:
        """Return the source text for all tokens of `unit`, including its prefix and suffix."""
        edges = [
            [Code(token.start, token.end, CodeRole.EMPTY) for token in edge]
            for edge in (unit.prefix, unit.suffix)
        ]
        parts = self._normalize_spaces([*edges[0], *unit.resolve_codes(translation), *edges[1]])
        pieces = [self._render_part(parts, index, read_range) for index in range(len(parts))]
        for candidate in (pieces, self._iter_explicit_pieces(parts, pieces)):
            markdown = self._wrap_lines(parts, candidate, unit)
            if self._is_parsed_as(_LINE_PREFIX.sub("\n", markdown), parts):
                return markdown
        pieces = [
            _PUNCTUATION.sub(_escape_character, part) if isinstance(part, str) else piece
            for part, piece in zip(parts, pieces, strict=True)
        ]
        return "".join(self._iter_explicit_pieces(parts, pieces))

    def _get_tokens(self, code: Code) -> list[InlineToken]:
        """Return the tokens inside `code`. Whitespace at the edge of a text token has none."""
        first = bisect_left(self.tokens, code.start, key=lambda token: token.start)
        return self.tokens[first : bisect_right(self.tokens, code.end, key=lambda token: token.end)]

    def _get_kind(self, part: str | Code) -> str:
        """Return the kind of the last token of a code, or "" for text."""
        tokens = [] if isinstance(part, str) else self._get_tokens(part)
        return tokens[-1].kind if tokens else ""

    def _normalize_spaces(self, parts: list[str | Code]) -> list[str | Code]:
        """Collapse whitespace, remove it at the ends of lines, and move it out of emphasis."""
        result: list[str | Code] = []
        has_pending_space = False
        for part in parts:
            text = normalize_line(part) if isinstance(part, str) else ""
            content, kind = text.strip(" ") if isinstance(part, str) else part, self._get_kind(part)
            has_pending_space |= text.startswith(" ")
            if content and has_pending_space and not (kind in _EMPHASIS_KINDS and kind.endswith("close")):
                index = len(result)
                while index and self._get_kind(result[index - 1]) in _EMPHASIS_KINDS[::2]:
                    index -= 1
                if index and "hardbreak" not in (kind, self._get_kind(result[index - 1])):
                    result.insert(index, " ")
                has_pending_space = False
            result += [content] if content else []
            has_pending_space |= text.endswith(" ")
        groups = groupby(result, key=lambda part: isinstance(part, str))
        return [
            part for is_text, group in groups for part in (["".join(map(str, group))] if is_text else group)
        ]

    def _is_line_start(self, parts: list[str | Code], index: int) -> bool:
        return not index or self._get_kind(parts[index - 1]) in ("hardbreak", "softbreak")

    def _render_part(self, parts: list[str | Code], index: int, read_range: RangeReader) -> str:
        part = parts[index]
        if isinstance(part, Code):
            return self.link_endings.get(part.start) or part.render_output(read_range)
        text = escape_markdown(part)
        if self._is_line_start(parts, index) and self.block.kind != "cell":
            text = _BLOCK_SYNTAX.sub(r"\1\\", text)
        return text

    def _wrap_lines(self, parts: list[str | Code], pieces: Iterable[str], unit: Unit) -> str:
        """Join `pieces`. If the source is wrapped, wrap them likewise: at its width, or after sentences."""
        tokens = self._get_tokens(Code(unit.start, unit.end, CodeRole.EMPTY))
        if not (soft_break := next((token for token in tokens if token.kind == "softbreak"), None)):
            return "".join(pieces)
        line_break = self.text[soft_break.start : soft_break.end].lstrip(" \t")
        lines = [line.strip() for line in self.block.content.split("\n")]
        has_sentence_lines = all(_SENTENCE_END.search(line[-10:]) for line in lines[:-1])
        width = max(_MIN_WRAP_WIDTH, *map(len, lines))
        words: list[list[str]] = [[]]  # the pieces between two spaces that may become line breaks
        for part, piece in zip(parts, pieces, strict=True):
            first, *others = _BREAKABLE_SPACE.split(piece) if isinstance(part, str) else [piece]
            words[-1].append(first)
            words += ([word] for word in others)
        output: list[str] = []
        column = 0
        for word in map("".join, words):
            word_lines = LINE_BREAK.split(word)
            is_full = column + 1 + len(word_lines[0]) > width
            if output and (_SENTENCE_END.search(output[-1][-10:]) if has_sentence_lines else is_full):
                output.append(line_break)
                column = 0
            elif output:
                output.append(" ")
                column += 1
            output.append(word)
            column = len(word_lines[-1]) + column * (len(word_lines) == 1)
        return "".join(output)

    def _is_parsed_as(self, markdown: str, parts: list[str | Code]) -> bool:
        if self.block.kind == "paragraph" and not self.parser.is_paragraph(markdown):
            return False
        expected = (
            "".join(part.split()) if isinstance(part, str) else _describe_tokens(self._get_tokens(part))
            for part in parts
        )
        return _describe_tokens(self.parser.parse_inline(markdown)) == "".join(expected)

    def _iter_explicit_pieces(self, parts: list[str | Code], pieces: list[str]) -> Iterator[str]:
        """Yield `pieces`, with each code in a form that is markup wherever it stands."""
        for index, (part, piece) in enumerate(zip(parts, pieces, strict=True)):
            tokens = [] if isinstance(part, str) else self._get_tokens(part)
            kind, is_line_start = tokens[0].kind if tokens else "", self._is_line_start(parts, index)
            if kind in _EMPHASIS_KINDS and len(tokens) == 1:
                yield f"<{'/' * kind.endswith('close')}{tokens[0].token.tag}>"
            elif kind == "autolink" and not piece.startswith("<"):
                yield f"[{escape_markdown(piece)}](<{tokens[0].token.attrs['href']}>)"
            elif kind == "hardbreak" and len(tokens) == 1:
                yield "<br>"
            elif kind and is_line_start and self.block.kind != "cell":
                yield _SEPARATOR * (not self.parser.is_paragraph(f"{piece} x")) + piece
            else:
                is_touching = kind and index and piece[0] in "`$" and pieces[index - 1].endswith(piece[0])
                yield _SEPARATOR * bool(is_touching) + piece


def escape_markdown(text: str) -> str:
    """Escape the characters that are usually inline markup."""
    return _INLINE_SYNTAX.sub(_escape_character, text)


def _escape_character(match: re.Match[str]) -> str:
    # Even an escaped bar makes a table of a heading that is underlined with hyphens.
    return "&#124;" if match[0] == "|" else "\\" + match[0]


def normalize_line(text: str) -> str:
    return _SPACES.sub(" ", remove_forbidden_characters(text))


def _describe_tokens(tokens: Iterable[InlineToken]) -> str:
    """Return the text of `tokens` without whitespace, with the kind of each other token in its position."""
    return "".join(
        "".join(token.text.split()) if token.kind in TEXT_KINDS else f"\0{token.kind}\0" for token in tokens
    )

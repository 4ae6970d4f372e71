"""Parsing of Markdown with source offsets, which markdown-it does not report."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.gfm import gfm_plugin

from fairseq_kg.formats.documents.source_text import LINE_BREAK, SourceText
from fairseq_kg.formats.documents.templates import CODE_BLOCK_PATTERN

MAX_NESTING = 60
TEXT_KINDS = ("text", "text_special", "softbreak")

# Lines of syntax for a site generator: a container's fence, a template's tag or code, or MDX's JavaScript.
_DIRECTIVE_LINES = re.compile(
    rf"(?:{CODE_BLOCK_PATTERN}"
    r"""
      | :::.* | \{%[^%\n]*%\} | \{\{[<%][^{}\n]*\}\}
      | import\ (?:[\w{}*, ]+\ from\ )?["'][^"'\n]+["'];? | export\ const\ \w+\ =.*(?:\n.+)*+
      | <[A-Z][\w.]*+\s (?=[^<>]*=\{) (?:=>|[^<>\n]|\n(?!\n))*+ >
    )[ \t]*$""",
    re.VERBOSE | re.MULTILINE,
)
# The same inside a line: a template's expression, a heading's id, an emoji's name or a wiki link.
_INLINE_DIRECTIVE = re.compile(
    r"\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{[#:.][^{}]*\}|(?<!\w):[a-z+][a-z\d_+-]*:(?!\w)|\[\[[^\[\]]+\]\](?![(\[])"
)


class Block(NamedTuple):
    """A range of the source that has inline content or HTML."""

    kind: str  # "paragraph", "heading", "cell" or "html"
    start: int
    content: str  # has the range's length; the markers of enclosing blocks are replaced with spaces

    @property
    def end(self) -> int:
        return self.start + len(self.content)


class InlineToken(NamedTuple):
    kind: str
    start: int
    end: int
    token: Token

    @property
    def text(self) -> str:
        return " " if self.kind == "softbreak" else self.token.content


class MarkdownParser:
    """It keeps a document's link and footnote definitions, which inline content refers to."""

    def __init__(self) -> None:
        self._parser = _create_parser()
        self._definitions: dict[str, Any] = {}

    def iter_blocks(self, source: SourceText, body_start: int) -> Iterator[Block]:
        """Yield the blocks of `source` after the offset `body_start`, which is that of a line."""
        text = source.text
        starts = [body_start, *(match.end() for match in LINE_BREAK.finditer(text, body_start))]
        lines = LINE_BREAK.split(text[body_start:])
        tokens = self._parser.parse(text[body_start:], self._definitions)
        cell_offset = 0
        for index, token in enumerate(tokens):
            if not token.map:
                continue
            line_index, parent = token.map[0], tokens[index - 1]
            line, line_start = lines[min(line_index, len(lines) - 1)], starts[min(line_index, len(lines) - 1)]
            if token.level >= MAX_NESTING - 2:  # markdown-it omits what is deeper
                raise source.create_error("lists or quotations are nested too deeply", line_start)
            if token.type == "tr_open":
                cell_offset = 0
            elif token.type == "html_block":
                yield _locate_lines("html", token.content, line_index, lines, starts)
            elif token.type != "inline" or not token.content:
                continue
            elif parent.type in ("td_open", "th_open"):
                content = token.content.replace("|", r"\|")
                cell_offset = line.index(content, cell_offset) + len(content)
                yield Block("cell", line_start + cell_offset - len(content), content)
            elif parent.type == "heading_open" and parent.markup.startswith("#"):
                start = line.index(token.content, line.index(parent.markup) + len(parent.markup))
                yield Block("heading", line_start + start, token.content)
            elif parent.type in ("heading_open", "paragraph_open"):
                yield _locate_lines(
                    parent.type.removesuffix("_open"), token.content, line_index, lines, starts
                )

    def parse_inline(self, content: str, offset: int = 0) -> list[InlineToken]:
        """Return the tokens of `content`, which starts at `offset` of the source. They cover all of it."""
        tokens = iter(self._parser.inline.parse(content, self._parser, self._definitions, []))
        inline_tokens, start = [], offset
        for token in tokens:
            kind, last_token = token.type, token
            if kind == "link_open" and token.markup == "autolink":
                kind, last_token = "autolink", next(token for token in tokens if token.type == "link_close")
            length = len("[" if kind == "link_open" else token.content or token.markup)
            end = offset + last_token.meta["end"] if "end" in last_token.meta else start + length
            if start < end:
                inline_tokens.append(InlineToken(kind, start, end, token))
            start = end
        return inline_tokens

    def is_paragraph(self, content: str) -> bool:
        """Whether `content` is exactly one paragraph."""
        tokens = self._parser.parse(content)
        return (
            len(tokens) == 3
            and tokens[0].type == "paragraph_open"
            and tokens[0].map == [0, content.count("\n") + 1]
        )


def _locate_lines(kind: str, content: str, first_index: int, lines: list[str], starts: list[int]) -> Block:
    """Each line of `content` is a suffix of a source line, apart from the whitespace at its ends."""
    pieces: list[str] = []
    block_start = offset = 0
    for index, content_line in enumerate(content.split("\n"), first_index):
        if not (stripped := content_line.strip(" \t")):
            continue
        start = starts[index] + lines[index].rindex(stripped)
        if pieces:
            pieces += "\n", " " * (start - offset - 1)
        else:
            block_start = start
        pieces.append(lines[index][start - starts[index] :])
        offset = starts[index] + len(lines[index])
    return Block(kind, block_start, "".join(pieces).rstrip(" \t"))


class _PermissiveMarkdownIt(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accept "file:" and "data:" links too, since nothing is rendered here."""
        return True


@cache
def _create_parser() -> MarkdownIt:
    parser = _PermissiveMarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    parser.use(gfm_plugin).use(admon_plugin)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    parser.core.ruler.enableOnly(["normalize", "block"])
    parser.block.ruler.before("lheading", "directive_line", _parse_directive_line, {"alt": ["paragraph"]})
    parser.inline.ruler.push("directive", _parse_inline_directive)
    ruler = parser.inline.ruler
    for name, rule in list(zip(ruler.get_active_rules(), ruler.getRules(""), strict=True)):
        if name not in ("text", "emphasis", "strikethrough"):  # the lengths of their tokens are known
            ruler.at(name, _record_end_offset(rule))
    return parser


def _record_end_offset(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    def apply_rule(state: StateInline, silent: bool) -> bool:
        token_count = len(state.tokens)
        if not rule(state, silent):
            return False
        if len(state.tokens) > token_count:
            state.tokens[-1].meta["end"] = state.pos
        return True

    return apply_rule


def _parse_directive_line(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    start, end = state.bMarks[line] + state.tShift[line], state.eMarks[end_line - 1]
    if not (match := _DIRECTIVE_LINES.match(state.src, start, end)):
        return False
    if not silent:
        state.push("directive_line", "", 0)
        state.line = line + 1 + match[0].count("\n")
    return True


def _parse_inline_directive(state: StateInline, silent: bool) -> bool:
    # A directive is not skipped as a whole in a link's text, where its brackets must be counted.
    if silent or not (match := _INLINE_DIRECTIVE.match(state.src, state.pos, state.posMax)):
        return False
    state.push("directive", "", 0).content = match[0]
    state.pos = match.end()
    return True

"""Division of a syntax tree into units: runs of text and inline elements between block boundaries."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from fairseq_kg.formats.documents.base import CodeRole
from fairseq_kg.formats.documents.markup_tree import WHITESPACE, Code, Element, Text
from fairseq_kg.formats.documents.markup_units import Unit, build_unit
from fairseq_kg.formats.documents.source_file import SourceFile

_INDENTED_LINE_BREAK = re.compile(r"(?<![ \t\n])[ \t]*\n[ \t]++(?!\n)")

type _Token = Text | Code | None  # None is a block boundary


class Context(NamedTuple):
    """The properties that an element's content inherits."""

    is_translated: bool = True
    preserves_space: bool = False


class Segmenter(ABC):
    """A subclass classifies the elements of its format. The defaults are those of XML."""

    def __init__(self, source: SourceFile):
        self.source = source

    @abstractmethod
    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        """Return a function that tells whether a child of `parent` ends the sentence before it."""

    @abstractmethod
    def create_code(self, element: Element) -> Code | None:
        """Return the single code for the inline `element`, or None if its content is part of the sentence."""

    def enter_element(self, element: Element, context: Context) -> Context:
        """Return the context of the content of `element`. It is called once for each element."""
        translate = element.attributes.get("translate") or element.attributes.get("its:translate")
        space = element.attributes.get("xml:space")
        return Context(
            translate != "no" if translate in ("yes", "no") else context.is_translated,
            space == "preserve" if space else context.preserves_space,
        )

    def normalize_space(self, text: str) -> str:
        """Replace the whitespace that only lays out the source file."""
        return _INDENTED_LINE_BREAK.sub(" ", text)

    def protect_ranges(self, tokens: list[Text | Code]) -> list[Text | Code]:
        """Return `tokens` with a code for each protected range that is not an element."""
        return tokens

    def find_units(self, root: Element, context: Context) -> list[Unit]:
        """Return the units in the content of `root` in source order. `context` applies to that content."""
        tokens: list[_Token] = []
        nested_tokens: list[_Token] = []
        self._flatten_children(root, context, tokens, nested_tokens)
        runs = groupby([*tokens, *nested_tokens], key=bool)
        units = (build_unit(self.protect_ranges(list(filter(None, run)))) for _, run in runs)
        return sorted(filter(None, units), key=lambda unit: unit.start)

    def _flatten_children(
        self, parent: Element, context: Context, tokens: list[_Token], nested_tokens: list[_Token]
    ) -> bool:
        """Append the content of `parent` to `tokens`, and return whether it has a block boundary.

        The content of an element that becomes a single code is appended to `nested_tokens`.
        """
        is_block, has_boundary = self.create_block_test(parent), False
        for child in parent.children:
            if not isinstance(child, Element):
                if context.is_translated:
                    tokens += self._split_text(child, context) if isinstance(child, Text) else [child]
                continue
            child_context = self.enter_element(child, context)
            child_is_block = not context.is_translated or is_block(child)
            code = None if child_is_block else self.create_code(child)
            if code or not (child_is_block or child_context.is_translated):
                tokens.append(code or Code(child.start, child.end, CodeRole.VALUE))
                content: list[_Token] = [None]
                self._flatten_children(child, child_context, content, nested_tokens)
                nested_tokens += content
                continue
            start_index = len(tokens)
            tokens.append(None)
            if self._flatten_children(child, child_context, tokens, nested_tokens) or child_is_block:
                tokens.append(None)
                has_boundary = True
            else:
                _enclose_content(child, tokens, start_index)
        return has_boundary

    def _split_text(self, text: Text, context: Context) -> Iterator[Text]:
        """Yield the leading whitespace, the rest and the trailing whitespace of `text`."""
        raw, value = self.source.syntax_text[text.start : text.end], text.value
        pieces = [text]
        if core := raw.strip(WHITESPACE):
            start = text.start + raw.index(core)
            end = start + len(core)
            leading, trailing = (
                space.replace("\r\n", "\n").replace("\r", "\n")
                for space in (
                    self.source.syntax_text[text.start : start],
                    self.source.syntax_text[end : text.end],
                )
            )
            if value.startswith(leading) and value[len(leading) :].endswith(trailing):
                middle = Text(start, end, value[len(leading) : len(value) - len(trailing)])
                pieces = [Text(text.start, start, leading), middle, Text(end, text.end, trailing)]
        for piece in pieces:
            if piece.start < piece.end:
                value = piece.value if context.preserves_space else self.normalize_space(piece.value)
                yield Text(piece.start, piece.end, value)


def _enclose_content(element: Element, tokens: list[_Token], start_index: int) -> None:
    """Put the tags of the inline `element` at `start_index` and at the end of `tokens`."""
    if element.content_end == element.end and element.children:  # the end tag is missing
        tokens[start_index] = Code(element.start, element.content_start, CodeRole.EMPTY)
    elif all(isinstance(token, Code) and token.role is CodeRole.EMPTY for token in tokens[start_index + 1 :]):
        tokens[start_index:] = [Code(element.start, element.end, CodeRole.EMPTY)]
    else:
        tokens[start_index] = Code(element.start, element.content_start, CodeRole.OPEN, element)
        tokens.append(Code(element.content_end, element.end, CodeRole.CLOSE, element))

"""The messages of a markup file, and the edits that write their translations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from fairseq_kg.formats.documents.base import DocumentOptions, Message, SourceMessage
from fairseq_kg.formats.documents.source_text import Edit, RangeReader, SourceText

type MessageWriter = Callable[[Message, RangeReader], str]


class SourceFile(SourceText):
    """The text of a markup file, its messages, and the edits that do not depend on a translation.

    `declared_encoding` is used unless there is a byte-order mark or `options.encoding`. The output of a
    file that declares an encoding other than UTF-8 has that of the input.
    """

    def __init__(self, data: bytes, options: DocumentOptions, declared_encoding: str | None = None):
        encoding = options.encoding or declared_encoding
        super().__init__(data, replace(options, encoding=encoding))
        # Has the length of `text`. Markdown blanks the markers of enclosing blocks in it.
        self.syntax_text = self.text
        self.messages: list[SourceMessage] = []
        self.edits: list[Edit] = []
        self._writers: list[tuple[int, int, MessageWriter]] = []
        if encoding and (declared_encoding or "utf-8").lower() != "utf-8" and not self.has_bom:
            self._output_encoding = encoding

    def add_message(self, message: Message, start: int, end: int, write: MessageWriter) -> None:
        """Register `message`. If its translation differs, `write` returns the new text of the range."""
        self.messages.append(SourceMessage(message, self.format_location(start)))
        self._writers.append((start, end, write))

    def create_edits(self, translations: Sequence[Message]) -> list[Edit | None]:
        """Return the edit for each of `translations`, or None if it equals its message."""
        return [
            None if translation == source.message else Edit(start, end, partial(write, translation))
            for (start, end, write), source, translation in zip(
                self._writers, self.messages, translations, strict=True
            )
        ]

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return self.render_edits(filter(None, self.create_edits(translations)))

    def render_edits(self, edits: Iterable[Edit]) -> bytes:
        return self.encode([*self.edits, *edits])

"""The text of a request as a `Document`, so that it takes the same path as markup and files."""

import re
from collections.abc import Sequence

from fairseq_kg.formats.documents.base import Document, Message, SourceMessage, build_message, get_plain_text
from fairseq_kg.server.batching import MAX_BATCH_CHARACTERS

# The lookbehinds keep the searches linear.
_BLANK_LINE = re.compile(r"(?<=\S)([ \t\r]*+\n[ \t\r]*+\n\s*+)")
_BREAK_BEFORE_SENTENCE = re.compile(r"(?<=\S)([ \t\r]*+\n\s*+)(?![a-zß-ÿα-ωа-я])")


class PlainText(Document):
    """With `keeps_paragraphs`, the text is divided into messages only at blank lines."""

    def __init__(self, text: str, keeps_paragraphs: bool = False):
        parts = [text]
        if keeps_paragraphs:
            parts = _BLANK_LINE.split(text)
        elif len(text) > MAX_BATCH_CHARACTERS["cpu"]:  # other requests can then run between its batches
            parts = _BREAK_BEFORE_SENTENCE.split(text)
        self._separators = [*parts[1::2], ""]
        self.messages = [
            SourceMessage(build_message([paragraph]), f"paragraph {number}")
            for number, paragraph in enumerate(parts[::2], 1)
        ]

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return "".join(
            get_plain_text(message) + separator
            for message, separator in zip(translations, self._separators, strict=True)
        ).encode()

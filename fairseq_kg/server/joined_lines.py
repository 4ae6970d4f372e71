"""DeepL's `split_sentences=nonewlines` and `split_sentences=0`, for plain text and for markup."""

import re
from collections.abc import Sequence

from fairseq_kg.formats.documents.base import CodeRole, Document, InlineCode, Message, build_message

_WORD_OR_SPACE = re.compile(r"\S+|\s+")
_LINE_BREAK = re.compile(r"[ \t\r]*\n[ \t]*")

type _LineBreaks = dict[InlineCode, str]  # the whitespace that each added code replaces


class JoinedLines(Document):
    """Wraps `document`, so that a single line break does not end a sentence, but is kept in the output.

    Without `splits_sentences`, neither does punctuation.
    """

    def __init__(self, document: Document, splits_sentences: bool = True):
        self._document, self.messages = document, []
        self._line_breaks: list[_LineBreaks] = []
        self._directives = () if splits_sentences else (InlineCode(0, CodeRole.UNSPLIT),)
        for source in document.messages:
            message, line_breaks = _replace_line_breaks(source.message)
            self.messages.append(source._replace(message=(*self._directives, *message)))
            self._line_breaks.append(line_breaks)

    def render_output(self, translations: Sequence[Message]) -> bytes:
        translations = [translation[len(self._directives) :] for translation in translations]
        return self._document.render_output(
            list(map(_restore_line_breaks, translations, self._line_breaks, strict=True))
        )


def _replace_line_breaks(message: Message) -> tuple[Message, _LineBreaks]:
    """Replace each line break inside `message` by a space and a new code."""
    tokens: list[str | InlineCode] = []
    for part in message:
        tokens += _WORD_OR_SPACE.findall(part) if isinstance(part, str) else [part]
    max_number = max((part.number for part in message if isinstance(part, InlineCode)), default=-1)
    parts: list[str | InlineCode] = []
    line_breaks: _LineBreaks = {}
    for index, token in enumerate(tokens):
        if 0 < index < len(tokens) - 1 and isinstance(token, str) and _LINE_BREAK.fullmatch(token):
            code = InlineCode(max_number + 1 + len(line_breaks), CodeRole.EMPTY)
            parts += " ", code
            line_breaks[code] = token
        else:
            parts.append(token)
    return build_message(parts), line_breaks


def _restore_line_breaks(message: Message, line_breaks: _LineBreaks) -> Message:
    """Replace each code of `line_breaks`, and the spaces around it, by its line break.

    Reordering can make two codes adjacent. The second is dropped, because a blank line ends a paragraph.
    """
    parts: list[str | InlineCode] = []
    for previous, part, following in zip((None, *message), message, (*message[1:], None), strict=False):
        if isinstance(part, str):
            part = part.lstrip(" ") if previous in line_breaks else part
            part = part.rstrip(" ") if following in line_breaks else part
        if part and not (part in line_breaks and parts and parts[-1] in line_breaks):
            parts.append(part)
    return build_message(
        line_breaks.get(part, part) if isinstance(part, InlineCode) else part for part in parts
    )

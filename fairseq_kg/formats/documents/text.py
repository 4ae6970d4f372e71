"""Plain text. Each line is a message, except that the lines of a wrapped sentence are one."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fairseq_kg.formats.documents.base import (
    Document,
    DocumentOptions,
    Message,
    SourceMessage,
    get_plain_text,
)
from fairseq_kg.formats.documents.line_filling import distribute_message, join_lines
from fairseq_kg.formats.documents.source_text import LINE_BREAK, Edit, SourceText

_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_LIST_MARKER = re.compile(r"(?:[-*+•>#|]+|\(?\w{1,2}[.)]|\w+:)\s")
_COLUMN_GAP = re.compile(r"\t|(?<![.!?:]) {2}| {3}")
_SENTENCE_END = re.compile(r"""[.!?:。！？]["'”’)]*\Z""")
_WRAP_WIDTHS = range(40, 121)
_MAX_UNUSED_WIDTH = 15

type _Lines = list[re.Match[str]]


class TextDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._source = SourceText(data, options)
        self._groups = [
            group for paragraph in _iter_paragraphs(self._source.text) for group in _group_lines(paragraph)
        ]
        self.messages = [
            SourceMessage(
                join_lines([(line[0],) for line in lines]), self._source.format_location(lines[0].start())
            )
            for lines in self._groups
        ]

    def render_output(self, translations: Sequence[Message]) -> bytes:
        edits = []
        for lines, source, translation in zip(self._groups, self.messages, translations, strict=True):
            if translation != source.message:
                parts = distribute_message(translation, [len(line[0]) for line in lines])
                edits += [
                    Edit(*line.span(), get_plain_text(part)) for line, part in zip(lines, parts, strict=True)
                ]
        return self._source.encode(edits)


def _iter_paragraphs(text: str) -> Iterator[_Lines]:
    lines: _Lines = []
    for line in _LINE.finditer(text):
        if lines and len(LINE_BREAK.findall(text, lines[-1].end(), line.start())) > 1:
            yield lines
            lines = []
        lines.append(line)
    if lines:
        yield lines


def _group_lines(paragraph: _Lines) -> list[_Lines]:
    """Join full lines that end inside a sentence, if the case of one shows that the paragraph is wrapped."""
    texts = [line[0] for line in paragraph]
    width = max(map(len, texts))
    continuations = [_may_continue(text, next_text, width) for text, next_text in pairwise(texts)]
    is_wrapped = any(
        continues and (text.lstrip("\"'“‘(")[:1].islower() or (text.isupper() and texts[-1].endswith(".")))
        for continues, text in zip(continuations, texts[1:], strict=True)
    )
    groups = [paragraph[:1]]
    for line, continues in zip(paragraph[1:], continuations, strict=True):
        if not (is_wrapped and continues):
            groups.append([])
        groups[-1].append(line)
    return groups


def _may_continue(line: str, next_line: str, width: int) -> bool:
    is_full = len(line) + len(next_line.split(maxsplit=1)[0]) >= width - _MAX_UNUSED_WIDTH
    return (
        width in _WRAP_WIDTHS
        and is_full
        and all(any(map(str.isalpha, text)) and not _COLUMN_GAP.search(text) for text in (line, next_line))
        and not (_SENTENCE_END.search(line) or _LIST_MARKER.match(next_line))
    )

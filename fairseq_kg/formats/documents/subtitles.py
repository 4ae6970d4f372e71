"""SRT and WebVTT. A sentence is translated whole, and distributed over the lines and cues that it had."""

import html
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import ClassVar

from fairseq_kg.formats.documents.base import (
    Document,
    DocumentOptions,
    InlineCode,
    Message,
    SourceMessage,
    build_message,
    get_plain_text,
)
from fairseq_kg.formats.documents.cue_sentences import Cue, Slot, fill_slots, group_sentences
from fairseq_kg.formats.documents.cue_text import iter_fragments
from fairseq_kg.formats.documents.line_filling import join_lines
from fairseq_kg.formats.documents.source_text import Edit, SourceText, apply_edits

_LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|\Z)")
# It also matches the malformed times that players accept.
_TIMING = re.compile(r"\s*-?(\d[\d.]*+:[\d:., ]++)\s*--?>\s*-?(\d[\d:., ]*)")

type _Line = re.Match[str]


class _SubtitleDocument(Document):
    _TAG: ClassVar[re.Pattern[str]]

    def __init__(self, data: bytes, options: DocumentOptions):
        self._source = SourceText(data, options)
        lines = list(_LINE.finditer(self._source.text))
        timings = [(index, match) for index, line in enumerate(lines) if (match := _TIMING.match(line[1]))]
        self._check_structure(bool(timings))
        self._markup: dict[InlineCode, str] = {}
        slots: list[Slot] = []
        for (start, timing), end in zip(
            timings, [*(index for index, _ in timings), len(lines)][1:], strict=True
        ):
            cue = Cue(lines[start].start(), _parse_time(timing[1]), _parse_time(timing[2]))
            for line in self._select_payload(lines[start + 1 : end]):
                slots += self._iter_slots(cue, line)
        self._sentences = [
            sentence
            for sentence in group_sentences(slots)
            if any(character.isalpha() for slot in sentence for character in get_plain_text(slot.message))
        ]
        self._codes: list[dict[InlineCode, InlineCode]] = []
        self.messages = [self._create_message(slots) for slots in self._sentences]

    @abstractmethod
    def _check_structure(self, has_cues: bool) -> None: ...

    @abstractmethod
    def _select_payload(self, lines: list[_Line]) -> list[_Line]:
        """Return those of the `lines` between two timing lines that are the first cue's text."""

    @abstractmethod
    def _escape_text(self, text: str) -> str: ...

    def _unescape_text(self, text: str) -> str:
        return text

    def _iter_slots(self, cue: Cue, line: _Line) -> Iterator[Slot]:
        text, previous_end = line[1], 0
        for fragment in iter_fragments(text, self._TAG):
            parts: list[str | InlineCode] = []
            offset = fragment.start
            for tag in fragment.tags:
                code = InlineCode(line.start() + tag.pair_offset, tag.role)
                self._markup[code] = text[tag.start : tag.end]
                parts += self._unescape_text(text[offset : tag.start]), code
                offset = tag.end
            parts.append(self._unescape_text(text[offset : fragment.end]))
            yield Slot(cue, line, fragment, text[previous_end : fragment.start], build_message(parts))
            previous_end = fragment.end

    def _create_message(self, slots: list[Slot]) -> SourceMessage:
        """Number the codes from 0, so that repeated sentences are equal messages."""
        numbers: dict[int, int] = {}
        codes, parts = {}, list(join_lines([slot.message for slot in slots]))
        for index, part in enumerate(parts):
            if isinstance(part, InlineCode):
                parts[index] = code = InlineCode(numbers.setdefault(part.number, len(numbers)), part.role)
                codes[code] = part
        self._codes.append(codes)
        return SourceMessage(tuple(parts), self._source.format_location(slots[0].line.start()))

    def render_output(self, translations: Sequence[Message]) -> bytes:
        line_edits: defaultdict[_Line, list[Edit]] = defaultdict(list)
        for slots, codes, source, translation in zip(
            self._sentences, self._codes, self.messages, translations, strict=True
        ):
            for slot, message in fill_slots(slots, translation) if translation != source.message else ():
                text = "".join(
                    self._escape_text(part) if isinstance(part, str) else self._markup[codes[part]]
                    for part in message
                )
                line_edits[slot.line].append(Edit(slot.fragment.start, slot.fragment.end, text))
        return self._source.encode(_render_line(*item) for item in line_edits.items())


def _parse_time(text: str) -> float:
    """Return the whole seconds of a time such as 01:02:03,456 or 02:03.456."""
    fields = re.findall(r"\d{1,9}", re.sub(r"[.,]\d*\s*\Z", "", text))[:3]
    return sum(int(field) * 60**power for power, field in enumerate(reversed(fields)))


def _render_line(line: _Line, edits: list[Edit]) -> Edit:
    """Remove a line that became blank, which would end its cue. No text can become a timing line."""
    text = apply_edits(line[1], edits, 0, len(line[1]))
    if not text.strip():
        return Edit(*line.span(), "")
    if "-->" in text or _TIMING.match(text):
        text = re.sub("--?>", "→", text)
    return Edit(*line.span(1), text)


class SrtDocument(_SubtitleDocument):
    _TAG = re.compile(r"</?[a-z][^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}", re.IGNORECASE)

    def _check_structure(self, has_cues: bool) -> None:
        if self._source.text.strip() and not has_cues:
            raise self._source.create_error("expected SRT cues such as 00:00:01,000 --> 00:00:02,000", 0)

    def _select_payload(self, lines: list[_Line]) -> list[_Line]:
        """Players also show the text after a blank line, so only the next cue's number is excluded."""
        has_number = lines and lines[-1][1].strip().lstrip("\ufeff").isdecimal()
        return lines[:-1] if has_number else lines

    def _escape_text(self, text: str) -> str:
        """SRT has no escapes, so an invisible word joiner keeps text from starting a tag."""
        return re.sub(r"(?i)<(?=/?[a-z])|\{(?=\\|/?[biu]\})", "\\g<0>\u2060", text)


class WebVttDocument(_SubtitleDocument):
    _TAG = re.compile(r"</?[A-Za-z\d][^<>]*>")

    def _check_structure(self, has_cues: bool) -> None:
        if not self._source.text.lstrip().startswith("WEBVTT"):
            raise self._source.create_error("a WebVTT file must start with WEBVTT", 0)

    def _select_payload(self, lines: list[_Line]) -> list[_Line]:
        payload = lines[: next((index for index, line in enumerate(lines) if not line[1]), len(lines))]
        is_metadata = payload and re.match(r'\s*\{\s*(?:"|\Z)|\S+#xywh=', payload[0][1])  # JSON, a thumbnail
        return [] if is_metadata else payload

    def _escape_text(self, text: str) -> str:
        return html.escape(text, quote=False)

    def _unescape_text(self, text: str) -> str:
        return html.unescape(text)

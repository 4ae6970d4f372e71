"""The string items of a workbook: shared or inline, and plain or rich text."""

import re
from collections import Counter
from collections.abc import Container
from itertools import groupby

from fairseq_kg.formats.documents.base import CodeRole, InlineCode, Message, build_message, get_plain_text
from fairseq_kg.formats.documents.markup_tree import Element, escape_text

_CHARACTER_ESCAPE = re.compile(r"_x(?![dD][89a-fA-F])([\da-fA-F]{4})_")
_NEEDS_ESCAPE = re.compile(r"_(?=x[\da-fA-F]{4}_)|\r")


class StringItem:
    """A string element of `part_text`. Runs with a format other than the main one are a code pair.

    A first run that is one of `labels` is not part of the text.
    """

    def __init__(self, element: Element, part_text: str, labels: Container[str] = ()):
        self.element, self._prefix, self._label = element, element.prefix, ""
        children = list(element.iter_children(f"{self._prefix}t", f"{self._prefix}r"))
        if children[1:] and _get_run_text(children[0]).strip() in labels:
            self._label, children = part_text[children[0].start : children[0].end], children[1:]

        def get_format(run: Element) -> str:
            properties = run.find_child(f"{self._prefix}rPr")
            return part_text[properties.start : properties.end] if properties else ""

        runs = [
            (run_format, "".join(map(_get_run_text, group)))
            for run_format, group in groupby([element] if element.local_name == "v" else children, get_format)
        ]
        self.text = "".join(text for _, text in runs)
        lengths: Counter[str] = Counter()
        for run_format, text in runs:
            lengths[run_format] += len(text)
        self._main_format = max(lengths, key=lengths.__getitem__, default="")
        self._code_formats: list[str] = []
        parts: list[str | InlineCode] = []
        for run_format, text in runs:
            if run_format == self._main_format or not text.strip():
                parts.append(text)
            else:
                number = len(self._code_formats)
                self._code_formats.append(run_format)
                parts += InlineCode(number, CodeRole.OPEN), text, InlineCode(number, CodeRole.CLOSE)
        self.message = build_message(parts)

    def render_content(self, translation: Message) -> str:
        """Return the element's new content. Phonetic guides are dropped, since they describe the source."""
        if self.element.local_name == "v":
            return escape_text(escape_characters(get_plain_text(translation)))
        prefix, formats, runs = self._prefix, [self._main_format], []
        for part in translation:
            if isinstance(part, str):
                text = escape_text(escape_characters(part))
                runs.append(f'{formats[-1]}<{prefix}t xml:space="preserve">{text}</{prefix}t>')
            elif part.role is CodeRole.OPEN:
                formats.append(self._code_formats[part.number])
            else:
                formats.pop()
        is_rich = self._label or self._main_format or self._code_formats
        return self._label + "".join(f"<{prefix}r>{run}</{prefix}r>" if is_rich else run for run in runs)


def escape_characters(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _get_run_text(element: Element) -> str:
    runs = element.iter_path("t") if element.local_name == "r" else [element]
    return _CHARACTER_ESCAPE.sub(lambda match: chr(int(match[1], 16)), "".join(map(Element.get_text, runs)))

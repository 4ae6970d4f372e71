"""The notes and the threaded comments of a workbook. Authors' names and mentions are copied."""

import re
from functools import partial

from fairseq_kg.formats.documents.base import CodeRole, InlineCode, Message, build_message, get_plain_text
from fairseq_kg.formats.documents.markup_tree import (
    Element,
    create_attribute_edit,
    create_content_edit,
    escape_text,
)
from fairseq_kg.formats.documents.office_package import Part
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.source_text import RangeReader, apply_edits
from fairseq_kg.formats.documents.values import is_text
from fairseq_kg.formats.documents.xlsx_strings import StringItem
from fairseq_kg.formats.documents.xlsx_workbook import parse_index

COMMENTS_TYPE = re.compile(r".*(?:spreadsheetml\.comments|excel\.threadedcomments)\+xml")
_ENCODING = "utf-16-le"  # the offsets of a mention count its two-byte code units


def add_comment_messages(part: Part) -> None:
    _, source, root = part
    labels = {f"{author.get_text()}:" for author in root.iter_path("authors", "author")}
    for element in root.iter_path("commentList", "comment", "text"):
        string = StringItem(element, source.text, labels)
        if is_text(string.text):
            source.add_message(
                string.message, element.content_start, element.content_end, partial(_render_note, string)
            )
    for comment in root.iter_path("threadedComment"):
        if text_element := next(comment.iter_path("text"), None):
            _add_threaded_comment(source, comment, text_element)


def _render_note(string: StringItem, translation: Message, _: RangeReader) -> str:
    return string.render_content(translation)


def _add_threaded_comment(source: SourceFile, comment: Element, text_element: Element) -> None:
    data, offset = text_element.get_text().encode(_ENCODING), 0
    parts: list[str | InlineCode] = []
    mentions: list[tuple[Element, str]] = []
    for mention in sorted(
        comment.iter_path("mentions", "mention"), key=partial(_get_byte_count, "startIndex")
    ):
        start = max(offset, _get_byte_count("startIndex", mention))
        parts += data[offset:start].decode(_ENCODING, "ignore"), InlineCode(len(mentions), CodeRole.VALUE)
        offset = start + _get_byte_count("length", mention)
        mentions.append((mention, data[start:offset].decode(_ENCODING, "ignore")))
    message = build_message([*parts, data[offset:].decode(_ENCODING, "ignore")])

    def write_comment(translation: Message, _: RangeReader) -> str:
        text, edits = "", []
        for part in translation:
            if isinstance(part, InlineCode):
                index = str(len(text.encode(_ENCODING)) // 2)
                edits.append(
                    create_attribute_edit(source.text, mentions[part.number][0], "startIndex", index)
                )
            text += part if isinstance(part, str) else mentions[part.number][1]
        edits.append(create_content_edit(text_element, escape_text(text)))
        return apply_edits(source.text, edits, comment.content_start, comment.content_end)

    if is_text(get_plain_text(message)):
        source.add_message(message, comment.content_start, comment.content_end, write_comment)


def _get_byte_count(name: str, mention: Element) -> int:
    return 2 * (parse_index(mention.attributes.get(name, "")) or 0)

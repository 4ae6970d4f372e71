"""XLIFF 1.2 and 2. Each segment that has no translation gets a target that is marked for review."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from fairseq_kg.formats.documents.base import CodeRole, Document, DocumentOptions, Message
from fairseq_kg.formats.documents.language_marks import format_language_tag
from fairseq_kg.formats.documents.markup_segmenter import Context
from fairseq_kg.formats.documents.markup_tree import (
    Element,
    Text,
    create_attribute_edit,
    escape_text,
    quote_attribute,
)
from fairseq_kg.formats.documents.source_text import Edit, apply_edits
from fairseq_kg.formats.documents.xliff_inline import XliffSegmenter
from fairseq_kg.formats.documents.xml_parser import read_xml
from fairseq_kg.formats.languages import find_language_variants

_VERSION_1_TARGET_ATTRIBUTES = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_VERSION_2_SEGMENT_ATTRIBUTES = {"state": "translated", "subState": "fairseq-kg:needs-review"}
_UNTRANSLATED_STATES = ("initial", "needs-translation", "new")
_APPROVED_STATES = ("final", "reviewed", "signed-off")
_UNKNOWN_LANGUAGE = re.compile(r"|und|mul|x-.*", re.IGNORECASE)


class _Segment(NamedTuple):
    source: Element  # <source>, or <seg-source> if there is one
    target: Element | None
    message_count: int


class XliffDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._options = options
        self._source, root = read_xml(data, options)
        self._prefix = root.prefix
        self._segmenter = XliffSegmenter(self._source)
        self._segments: list[_Segment] = []
        version = root.attributes.get("version", "1.2")
        if root.local_name != "xliff" or version[:2] not in ("1.", "2."):
            message = f"expected <xliff> with version 1.2 or 2, not <{root.name}> with version {version}"
            raise self._source.create_error(message, root.start)
        self._is_version_2 = version.startswith("2")
        if self._is_version_2:
            self._set_languages(root, "srcLang", "trgLang")
        else:
            for file in self._iter_children(root, "file"):
                # Some tools embed the original document as a file with no units and arbitrary languages.
                if any(element.local_name == "trans-unit" for element in file.iter_elements()):
                    self._set_languages(file, "source-language", "target-language")
        self._add_segments(root, Context())
        self.messages = self._source.messages

    def render_output(self, translations: Sequence[Message]) -> bytes:
        message_edits = iter(self._source.create_edits(translations))
        edits: list[Edit] = []
        for source, target, message_count in self._segments:
            segment_edits = filter(None, islice(message_edits, message_count))
            content = apply_edits(self._source.text, segment_edits, source.content_start, source.content_end)
            edits += self._create_target_edits(source, target, content)
        return self._source.render_edits(edits)

    def _iter_children(self, parent: Element, *local_names: str) -> Iterator[Element]:
        return parent.iter_children(*(self._prefix + name for name in local_names))

    def _set_languages(self, element: Element, source_attribute: str, target_attribute: str) -> None:
        """Check the languages that `element` declares, and add the target language if it is missing."""
        for attribute, parameter, language in (
            (source_attribute, "source_lang", self._options.source_lang),
            (target_attribute, "target_lang", self._options.target_lang),
        ):
            declared = element.attributes.get(attribute, "")
            if not _UNKNOWN_LANGUAGE.fullmatch(declared) and not find_language_variants(language, [declared]):
                message = f'the file has {attribute}="{declared}", but `{parameter}` is {language}'
                raise self._source.create_error(message, element.start)
        if _UNKNOWN_LANGUAGE.fullmatch(element.attributes.get(target_attribute, "")):
            tag = format_language_tag(self._options.target_lang)
            self._source.edits += self._create_attribute_edits(element, {target_attribute: tag})

    def _add_segments(self, parent: Element, context: Context) -> None:
        for element in self._iter_children(parent, "file", "body", "group", "unit", "trans-unit", "segment"):
            if _is_locked(element):
                continue
            if element.local_name == "unit":
                self._segmenter.enter_unit(element)
            element_context = self._segmenter.enter_element(element, context)
            if element.local_name in ("trans-unit", "segment"):
                self._add_segment(element, element_context)
            else:
                self._add_segments(element, element_context)

    def _add_segment(self, segment: Element, context: Context) -> None:
        sources = list(self._iter_children(segment, "source", "seg-source"))
        target = segment.find_child(self._prefix + "target")
        if not sources or not _has_content(source := sources[-1]):
            return
        state = (segment if self._is_version_2 or not target else target).attributes.get("state")
        if state in _APPROVED_STATES:
            return
        if target and _has_content(target):
            # Some tools fill each target with a copy of its source.
            is_copy = target.get_text().split() == source.get_text().split()
            if not (is_copy and state in _UNTRANSLATED_STATES):
                return
        units = self._segmenter.find_segment_units(source, context)
        if not (units or context.is_translated):
            return
        for unit in units:
            self._source.add_message(
                unit.message, unit.start, unit.end, partial(unit.render_output, escape_text)
            )
        self._segments.append(_Segment(source, target, len(units)))
        if self._is_version_2:
            self._source.edits += self._create_attribute_edits(segment, _VERSION_2_SEGMENT_ATTRIBUTES)

    def _create_target_edits(self, source: Element, target: Element | None, content: str) -> list[Edit]:
        text, name = self._source.text, self._prefix + "target"
        attributes = {} if self._is_version_2 else dict(_VERSION_1_TARGET_ATTRIBUTES)
        attributes |= {
            key: value for key, value in source.attributes.items() if key.startswith(("xml:space", "xmlns"))
        }
        if not target:
            start_tag = name + "".join(
                f" {key}={quote_attribute(value)}" for key, value in attributes.items()
            )
            separator = _get_line_prefix(text, source.start)
            return [Edit(source.end, source.end, f"{separator}<{start_tag}>{content}</{name}>")]
        content_edit = Edit(target.content_start, target.content_end, content)
        if target.content_start == target.end:
            content_edit = Edit(target.end - len("/>"), target.end, f">{content}</{name}>")
        return [*self._create_attribute_edits(target, attributes), content_edit]

    def _create_attribute_edits(self, element: Element, attributes: dict[str, str]) -> list[Edit]:
        return [create_attribute_edit(self._source.text, element, *item) for item in attributes.items()]


def _is_locked(element: Element) -> bool:
    """Whether `element` is approved, or has the lock attribute of memoQ, Phrase or a similar tool."""
    return element.attributes.get("approved") == "yes" or any(
        name.rpartition(":")[2] == "locked" and value in ("1", "locked", "true", "yes")
        for name, value in element.attributes.items()
    )


def _has_content(element: Element) -> bool:
    """Whether `element` has more than whitespace, and the empty markers and groups of a blank target."""
    return any(
        node.value.strip()
        if isinstance(node, Text)
        else node.local_name not in ("g", "mrk", "pc")
        if isinstance(node, Element)
        else node.role is CodeRole.VALUE
        for node in element.iter_descendants()
    )


def _get_line_prefix(text: str, offset: int) -> str:
    """Return the line break and indentation before `offset`, or "" if the line has more before it."""
    start = offset
    while text[start - 1] in " \t":
        start -= 1
    line_break = next((ending for ending in ("\r\n", "\n", "\r") if text.endswith(ending, 0, start)), "")
    return line_break and line_break + text[start:offset]

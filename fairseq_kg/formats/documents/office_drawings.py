"""The text of shapes, charts and SmartArt, which Word and Excel store as DrawingML."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from fairseq_kg.formats.documents.docx_paragraphs import ParagraphReader
from fairseq_kg.formats.documents.docx_runs import render_drawing_run, render_paragraph
from fairseq_kg.formats.documents.language_marks import format_language_tag
from fairseq_kg.formats.documents.markup_tree import Element, create_attribute_edit
from fairseq_kg.formats.documents.markup_units import add_attribute_message
from fairseq_kg.formats.documents.office_package import Part
from fairseq_kg.formats.documents.values import is_text

DRAWING_TYPE = re.compile(r".*\.(?:drawing|chart|chartex|chartshapes|diagramData|diagramDrawing)\+xml")
_TEXT_BODY_NAMES = ("rich", "t", "txBody", "txPr")
_TEXT_ATTRIBUTES = {
    **dict.fromkeys(("cNvPr", "docPr"), ("descr", "title")),
    "hlinkClick": ("tooltip",),
    # VML, the predecessor of DrawingML, is still used for watermarks.
    "shape": ("alt",),
    "textpath": ("string",),
}
_STRING_DATA_NAMES = ("datalabelsRange", "multiLvlStrRef", "strDim", "strLit", "strRef", "txData")


class ChartLabel(NamedTuple):
    """The name of a series or a category, or a title."""

    element: Element
    formula: str  # the cells of which `element` is a copy, or ""


def add_drawing_messages(part: Part, target_lang: str) -> None:
    """Register the DrawingML paragraphs and the alternative texts of `part`, and set their language."""
    source, language = part.source, format_language_tag(target_lang)
    for element in part.root.iter_elements():
        for name in _TEXT_ATTRIBUTES.get(local_name := element.local_name, ()):
            if is_text(element.attributes.get(name, "")):
                add_attribute_message(source, element, name)
        if local_name == "rPr" and "lang" in element.attributes:
            source.edits.append(create_attribute_edit(source.text, element, "lang", language))
        for child in element.iter_path("p") if local_name in _TEXT_BODY_NAMES else ():
            if paragraph := ParagraphReader(source, child.prefix, keeps_line_feeds=True).read_paragraph(
                child
            ):
                write = partial(render_paragraph, paragraph, partial(render_drawing_run, child.prefix))
                source.add_message(paragraph.unit.message, paragraph.start, paragraph.end, write)


def iter_chart_labels(root: Element) -> Iterator[ChartLabel]:
    """Yield the strings of a chart that are text, and that are not in a paragraph."""
    for parent in root.iter_elements():
        if parent.local_name in _STRING_DATA_NAMES:
            elements = [item for item in parent.iter_elements() if item.local_name in ("pt", "v")]
        elif parent.local_name in ("trendline", "tx"):
            elements = [*parent.iter_path("name"), *parent.iter_path("v")]
        else:
            continue
        formula = "".join(element.get_text() for element in parent.iter_path("f"))
        for element in elements:
            if element.is_leaf and is_text(element.get_text()):
                yield ChartLabel(element, formula)

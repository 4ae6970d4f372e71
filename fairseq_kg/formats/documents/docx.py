"""Word documents: the body, headers, footers, notes, comments, text boxes, charts and SmartArt."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

from fairseq_kg.formats.documents.base import Document, DocumentOptions, Message
from fairseq_kg.formats.documents.docx_direction import create_direction_edit, render_directed_runs
from fairseq_kg.formats.documents.docx_paragraphs import ParagraphReader
from fairseq_kg.formats.documents.docx_runs import RunWriter, render_paragraph, render_word_run
from fairseq_kg.formats.documents.language_marks import format_language_tag, is_right_to_left
from fairseq_kg.formats.documents.markup_tree import Element, create_attribute_edit, quote_attribute
from fairseq_kg.formats.documents.markup_units import add_attribute_message, add_content_message
from fairseq_kg.formats.documents.office_drawings import DRAWING_TYPE, add_drawing_messages, iter_chart_labels
from fairseq_kg.formats.documents.office_package import OfficePackage, Part
from fairseq_kg.formats.documents.source_text import Edit
from fairseq_kg.formats.documents.values import is_text
from fairseq_kg.formats.documents.xlsx_edits import CellEditor
from fairseq_kg.formats.documents.xlsx_workbook import Workbook
from kge.errors import InputError

_MAIN_TYPE = re.compile(r".*word.*\.main\+xml")
_OTHER_TYPE = re.compile(
    r".*wordprocessingml\.(?:comments|document\.glossary|endnotes|footer|footnotes|header|numbering|styles)\+xml"
)
_PROPERTIES_TYPE = re.compile(r".*core-properties\+xml")
_WORKBOOK_TYPE = re.compile(r".*(?:spreadsheetml\.sheet|sheet\.macroEnabled\.12)")
_TEXT_PROPERTIES = ("description", "keywords", "subject", "title")
_TEXT_ATTRIBUTES = {
    **dict.fromkeys(("lvlText", "tblCaption", "tblDescription"), "val"),
    **{"hyperlink": "tooltip", "listItem": "displayText"},
}
_NUMBERING_WORD = re.compile(r"[^\W\d_]{3}")  # "Article %1" has one, whereas the bullet "o" has none
_BIBLIOGRAPHY_INSTRUCTION = re.compile(r"\s*(?:BIBLIOGRAPHY|ADDIN\s.*(?:BIBL|REFLIST))", re.IGNORECASE)


class DocxDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._options = options
        self._package = package = OfficePackage(data, options)
        if not (parts := package.find_parts(_MAIN_TYPE)):
            raise InputError("this ZIP archive is not a Word document", options.path)
        for part in (*parts, *package.find_parts(_OTHER_TYPE)):
            self._add_messages(part)
            add_drawing_messages(part, options.target_lang)
        self._chart_editors: dict[str, CellEditor] = {}
        self._add_drawings()
        self._add_properties(parts[0])
        self.messages = package.list_messages()

    def render_output(self, translations: Sequence[Message]) -> bytes:
        targets = {source.message: target for source, target in zip(self.messages, translations, strict=True)}
        workbooks = {}
        for name, editor in self._chart_editors.items():
            if editor.apply_translations([targets[(cell.text,)] for cell in editor.cells]):
                workbooks[name] = editor.workbook.package.render_output([], {})
        return self._package.render_output(translations, workbooks)

    def _add_messages(self, part: Part) -> None:
        source, prefix = part.source, part.root.prefix
        language = format_language_tag(self._options.target_lang)
        is_target_rtl = is_right_to_left(self._options.target_lang)
        changes_direction = is_target_rtl != is_right_to_left(self._options.source_lang)
        write_run: RunWriter = (
            partial(render_directed_runs, prefix, is_target_rtl)
            if changes_direction
            else partial(render_word_run, prefix)
        )
        reader, bibliographies = ParagraphReader(source, prefix), list(_iter_bibliography_ranges(part.root))
        for element in part.root.iter_elements():
            if element.name == f"{prefix}p":
                index = bisect_left(bibliographies, (element.end,)) - 1
                is_in_bibliography = index >= 0 and element.start < bibliographies[index][1]
                if not is_in_bibliography and (paragraph := reader.read_paragraph(element)):
                    write = partial(render_paragraph, paragraph, write_run)
                    source.add_message(paragraph.unit.message, paragraph.start, paragraph.end, write)
                    source.edits += (
                        [create_direction_edit(element, is_target_rtl)] if changes_direction else []
                    )
            elif element.name == f"{prefix}lang" and f"{prefix}val" in element.attributes:
                source.edits.append(create_attribute_edit(source.text, element, f"{prefix}val", language))
            elif element.name == f"{prefix}rPrDefault":
                source.edits += _create_default_language_edits(element, language)
            elif name := _TEXT_ATTRIBUTES.get(element.local_name):
                value = element.attributes.get(prefix + name, "")
                if is_text(value) and (element.local_name != "lvlText" or _NUMBERING_WORD.search(value)):
                    add_attribute_message(source, element, prefix + name)

    def _add_drawings(self) -> None:
        """When a chart is edited, Word replaces its labels with those of its embedded workbook."""
        package, labels = self._package, dict[str, set[str]]()
        for part in package.find_parts(DRAWING_TYPE):
            add_drawing_messages(part, self._options.target_lang)
            elements = [label.element for label in iter_chart_labels(part.root)]
            for element in elements:
                add_content_message(part.source, element)
            for name in package.find_target_names(part.name, "package") if elements else ():
                if _WORKBOOK_TYPE.fullmatch(package.content_types[name]):
                    labels.setdefault(name, set()).update(map(Element.get_text, elements))
        for name, texts in labels.items():
            workbook = Workbook(package.read_package(name))
            cells = [cell for cell in workbook.iter_cells() if cell.text in texts]
            self._chart_editors[name] = CellEditor(workbook, cells)

    def _add_properties(self, main_part: Part) -> None:
        """Word fills a bound content control from a property or from custom XML when it opens the file."""
        package = self._package
        bound_texts = {
            text
            for part in (main_part, *package.find_parts(_OTHER_TYPE))
            for text in _iter_bound_texts(part.root)
        }
        for _, source, root in package.find_parts(_PROPERTIES_TYPE):
            for element in root.iter_children():
                if element.local_name in _TEXT_PROPERTIES and is_text(element.get_text()):
                    add_content_message(source, element)
        for name in package.find_target_names(main_part.name, "customXml") if bound_texts else ():
            _, source, root = package.read_part(name)
            for element in (root, *root.iter_elements()):
                if element.is_leaf and element.get_text() in bound_texts:
                    add_content_message(source, element)


def _iter_bound_texts(root: Element) -> Iterator[str]:
    """Yield the content of each plain-text content control that is bound to XML data."""
    for control in (element for element in root.iter_elements() if element.local_name == "sdt"):
        if any(control.iter_path("sdtPr", "dataBinding")) and any(control.iter_path("sdtPr", "text")):
            text = "".join(item.get_text() for item in control.iter_elements() if item.local_name == "t")
            yield from filter(is_text, [text])


def _iter_bibliography_ranges(root: Element) -> Iterator[tuple[int, int]]:
    """Yield the range of each outermost field that lists references, which may span many paragraphs."""
    prefix, depth, start, instruction = root.prefix, 0, 0, ""
    for element in root.iter_elements():
        mark = element.attributes.get(f"{prefix}fldCharType")
        if mark == "begin":
            start, instruction = (start, instruction) if depth else (element.start, "")
            depth += 1
        elif mark == "end" and depth:
            depth -= 1
            if not depth and _BIBLIOGRAPHY_INSTRUCTION.match(instruction):
                yield start, element.end
        elif depth == 1 and element.name == f"{prefix}instrText":
            instruction += element.get_text()


def _create_default_language_edits(defaults: Element, language: str) -> list[Edit]:
    """Add a language to the default run properties, if they have none."""
    prefix = defaults.prefix
    properties = defaults.find_child(f"{prefix}rPr")
    if not properties or not properties.children or properties.find_child(f"{prefix}lang"):
        return []
    mark = f"<{prefix}lang {prefix}val={quote_attribute(language)}/>"
    return [Edit(properties.content_end, properties.content_end, mark)]

"""The document formats. A parser is imported only when it is used."""

import re
from os import PathLike
from pathlib import PurePath
from pkgutil import resolve_name
from typing import NamedTuple

from fairseq_kg.formats.documents.base import Document
from kge.errors import InputError

_OFFICE_TYPE = "application/vnd.openxmlformats-officedocument"


class DocumentFormat(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    media_type: str
    class_path: str  # "module:class", relative to this package
    has_columns: bool = False

    def load_class(self) -> type[Document]:
        return resolve_name(f"{__package__}.{self.class_path}")


FORMATS = {
    document_format.name: document_format
    for document_format in (
        DocumentFormat("text", (".txt", ".text"), "text/plain", "text:TextDocument"),
        DocumentFormat("html", (".html", ".htm", ".xhtml"), "text/html", "html:HtmlDocument"),
        DocumentFormat("markdown", (".md", ".markdown"), "text/markdown", "markdown:MarkdownDocument"),
        DocumentFormat("xml", (".xml", ".resx", ".resw"), "application/xml", "xml:XmlDocument"),
        DocumentFormat("docx", (".docx",), f"{_OFFICE_TYPE}.wordprocessingml.document", "docx:DocxDocument"),
        DocumentFormat("po", (".po", ".pot"), "text/x-gettext-translation", "po:PoDocument"),
        DocumentFormat("xliff", (".xlf", ".xliff"), "application/xliff+xml", "xliff:XliffDocument"),
        DocumentFormat("json", (".json", ".arb"), "application/json", "json:JsonDocument"),
        DocumentFormat("yaml", (".yaml", ".yml"), "application/yaml", "yaml:YamlDocument"),
        DocumentFormat("srt", (".srt",), "application/x-subrip", "subtitles:SrtDocument"),
        DocumentFormat("vtt", (".vtt",), "text/vtt", "subtitles:WebVttDocument"),
        DocumentFormat("csv", (".csv",), "text/csv", "csv:CsvDocument", True),
        DocumentFormat("tsv", (".tsv",), "text/tab-separated-values", "csv:TsvDocument", True),
        DocumentFormat("xlsx", (".xlsx",), f"{_OFFICE_TYPE}.spreadsheetml.sheet", "xlsx:XlsxDocument", True),
    )
}

# Each group's name describes the input, and selects the formats to suggest.
_SIGNATURE = re.compile(
    rb"""(?:\xef\xbb\xbf)?(?:
        (?P<XML><\?xml\s) | (?P<HTML>(?i:<!DOCTYPE\s)) | (?P<WebVTT>WEBVTT(?:\s|\Z)) | (?P<ZIP>PK\x03\x04)
      | (?:\#[^\n]*\n|\r?\n)*+ (?P<PO>msgid\ ""\r?\n(?:msgstr\ "|\Z))
    )""",
    re.VERBOSE,
)
_SIGNATURE_FORMATS = {
    "XML": ("xliff", "xml"),
    "HTML": ("html",),
    "WebVTT": ("vtt",),
    "ZIP": ("docx", "xlsx"),
    "PO": ("po",),
}


def get_format(name: str) -> DocumentFormat:
    """Return the format called `name`, which may also be one of its extensions without the dot."""
    if document_format := FORMATS.get(name.lower()) or find_format(f"file.{name}"):
        return document_format
    raise InputError(f"`format` must be one of {', '.join(FORMATS)}, not {name!r}")


def find_format(path: str | PathLike[str]) -> DocumentFormat | None:
    """Return the format that has the extension of `path`, or None."""
    extension = PurePath(path).suffix.lower()
    return next((candidate for candidate in FORMATS.values() if extension in candidate.extensions), None)


def reject_signature(prefix: bytes, source: str | PathLike[str]) -> None:
    """Raise `InputError` if `prefix`, the start of what should be plain text, is that of a document."""
    if (match := _SIGNATURE.match(prefix)) and match.lastgroup:
        options = " or ".join(f'`format="{name}"`' for name in _SIGNATURE_FORMATS[match.lastgroup])
        raise InputError(
            f'the input is {match.lastgroup}, not plain text; pass {options}, or `format="text"` to '
            "translate it as plain text",
            source,
        )

"""The parameters that all file uploads share."""

import re
import unicodedata
from pathlib import Path

from fairseq_kg.formats.documents.base import Document, DocumentOptions
from fairseq_kg.formats.documents.registry import FORMATS, DocumentFormat, find_format, reject_signature
from fairseq_kg.inference.documents import parse_document
from fairseq_kg.server.languages import LanguagePair
from fairseq_kg.server.parameters import CommaSeparatedList, Parameters, UploadedFile
from kge.errors import InputError

FILE_SUFFIXES = [suffix for document_format in FORMATS.values() for suffix in document_format.extensions]
_MAX_FILE_NAME_LENGTH = 120


class UploadParameters(Parameters):
    """The `input_` parameters are those of `Translator.translate_file`, and extend both APIs."""

    file: UploadedFile
    filename: str | None = None
    input_columns: CommaSeparatedList = ()
    input_header: bool = True
    input_encoding: str | None = None

    def get_file_name(self) -> str:
        """Return the last component of the name, without the characters that are special in paths."""
        name = re.split(r"[/\\]", self.filename or self.file.name)[-1]
        name = re.sub(r"[^\w. ()+,-]", _replace_unless_combining, name[-_MAX_FILE_NAME_LENGTH:])
        return name.strip(". ")

    def get_format(self) -> DocumentFormat:
        if not (document_format := find_format(self.get_file_name())):
            raise InputError(f"the file name must end with one of {' '.join(FILE_SUFFIXES)}")
        return document_format

    def parse_upload(self, languages: LanguagePair) -> Document:
        path, format_name = Path(self.get_file_name()), self.get_format().name
        if format_name == "text":
            try:
                reject_signature(self.file.data, path)
            except InputError:
                raise InputError(
                    "this is not plain text; give the file its format's extension", path
                ) from None
        options = DocumentOptions(
            *languages, path, self.input_encoding, self.input_columns, self.input_header
        )
        return parse_document(self.file.data, format_name, options)


def _replace_unless_combining(character: re.Match[str]) -> str:
    """Keep combining marks, such as Devanagari vowels and the decomposed accents of macOS file names."""
    return character[0] if unicodedata.category(character[0]).startswith("M") else "_"

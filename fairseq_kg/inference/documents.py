"""Translation of whole documents."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

from fairseq_kg.formats.documents.base import Document, DocumentOptions, Message
from fairseq_kg.formats.documents.registry import FORMATS, find_format, get_format, reject_signature
from fairseq_kg.inference.results import MessageTranslation, Translation
from kge.errors import InputError
from kge.utils.storage import write_file_atomically

type MessageTranslator = Callable[[Sequence[Message]], Iterable[MessageTranslation]]
type ProgressCallback = Callable[[int, int], object]  # receives the completed and the total count

log = logging.getLogger(__name__)


class LocatedTranslation(NamedTuple):
    location: str  # such as "line 12", "cell B7" or a key
    translation: Translation

    def format_json(self) -> str:
        """Return the line that `translate --json-lines` writes."""
        return json.dumps({"location": self.location, **asdict(self.translation)}, ensure_ascii=False)


class LocatedWarning(NamedTuple):
    location: str
    kind: str
    message: str


@dataclass(frozen=True)
class DocumentTranslation:
    data: bytes  # the translated file
    translations: list[LocatedTranslation]  # one for each message, in document order

    @property
    def warnings(self) -> list[LocatedWarning]:
        return [
            LocatedWarning(location, warning.kind, warning.message)
            for location, translation in self.translations
            for warning in translation.warnings
        ]


def parse_document(data: bytes, format_name: str, options: DocumentOptions) -> Document:
    """Parse `data` as the format called `format_name`. Raise `InputError` if it is invalid."""
    document_format = get_format(format_name)
    if options.columns and not document_format.has_columns:
        raise InputError(f"`input_columns` applies to tables, not to {document_format.name}", options.path)
    return document_format.load_class()(data, options)


def list_distinct_messages(document: Document) -> list[Message]:
    return list(dict.fromkeys(source.message for source in document.messages))


def translate_document(
    document: Document, translate_messages: MessageTranslator, on_progress: ProgressCallback | None = None
) -> DocumentTranslation:
    """Translate each distinct message of `document` once, and render it.

    `on_progress` is called before the first message and after each one. It may raise to cancel the job.
    """
    messages = list_distinct_messages(document)
    results: dict[Message, MessageTranslation] = {}
    if on_progress:
        on_progress(0, len(messages))
    for message, result in zip(messages, translate_messages(messages), strict=True):
        results[message] = result
        if on_progress:
            on_progress(len(results), len(messages))
    return DocumentTranslation(
        document.render_output([results[message].message for message, _ in document.messages]),
        [
            LocatedTranslation(location, results[message].translation)
            for message, location in document.messages
        ],
    )


class DocumentFile:
    """An input file and its output path. The constructor validates both, and needs no model.

    The parameters are those of `Translator.translate_file`.
    """

    def __init__(
        self,
        input_path: str | PathLike[str] | IO[bytes],
        output_path: str | PathLike[str] | None = None,
        format: str | None = None,
        input_columns: Sequence[str | int] = (),
        input_header: bool = True,
        input_encoding: str | None = None,
    ):
        if isinstance(input_path, str | PathLike):
            self._path = Path(input_path).expanduser()
            try:
                self._data = self._path.read_bytes()
            except OSError as error:
                raise InputError(error.strerror or str(error), self._path) from None
        else:
            self._path, self._data = Path(str(getattr(input_path, "name", "<input>"))), input_path.read()
        self._format_name = get_format(format).name if format else _infer_format_name(self._path, self._data)
        self._output_path = None if output_path is None else Path(output_path).expanduser()
        if self._output_path:
            check_output_path(self._output_path, [self._path])
        columns = [input_columns] if isinstance(input_columns, str | int) else input_columns
        self._options = input_encoding, tuple(map(str, columns)), input_header

    def parse_input(self, source_lang: str, target_lang: str) -> Document:
        options = DocumentOptions(source_lang, target_lang, self._path, *self._options)
        return parse_document(self._data, self._format_name, options)

    def translate_input(
        self,
        document: Document,
        translate_messages: MessageTranslator,
        on_progress: ProgressCallback | None = None,
    ) -> DocumentTranslation:
        """Translate the result of `parse_input`, log its warnings, and write the output."""
        result = translate_document(document, translate_messages, on_progress)
        if not result.translations:
            log.warning("%s has no text to translate", self._path)
        for warning in result.warnings:
            log.warning("%s: %s: %s", *warning)
        if self._output_path:
            # An existing file may hold reviewed translations, so it is kept as a backup.
            with write_file_atomically(self._output_path.resolve(), backup=True) as temporary_path:
                temporary_path.write_bytes(result.data)
        return result


def _infer_format_name(path: Path, data: bytes) -> str:
    if not (document_format := find_format(path)):
        raise InputError(f"the extension names no format; set `format` to one of {', '.join(FORMATS)}", path)
    if document_format.name == "text":
        reject_signature(data, path)
    return document_format.name


def check_output_path(path: Path, other_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `path` cannot be written, or is one of `other_paths` or a link to one."""
    resolved_path = path.resolve()
    for other_path in other_paths:
        if resolved_path == other_path.resolve() or (
            path.is_file() and other_path.is_file() and path.samefile(other_path)
        ):
            raise InputError(f"this is the same file as {other_path}; choose another output path", path)
    if path.exists() and not path.is_file():
        raise InputError("the output path must be a regular file, not a directory or a device", path)
    directory = next(filter(Path.exists, resolved_path.parents))
    if not (directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)):
        raise InputError(f"{directory} is not a writable directory", path)

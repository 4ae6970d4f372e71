"""Translation of raw text with an exported or a pretrained model."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.config import Device, Precision, check_choice, to_table_sources
from fairseq_kg.conversion.ctranslate2_weights import MODEL_FILE
from fairseq_kg.conversion.pretrained_model import get_converted_model
from fairseq_kg.formats.documents.base import Message, build_message
from fairseq_kg.formats.lines import validate_line
from fairseq_kg.inference.ctranslate2_backend import CTranslate2Backend
from fairseq_kg.inference.documents import DocumentFile, DocumentTranslation, ProgressCallback
from fairseq_kg.inference.message_translator import MessageTranslator
from fairseq_kg.inference.results import MessageTranslation, Translation, WarningReport
from fairseq_kg.linking import read_glossary
from kge.errors import InputError

_DEFAULT_BUFFER, _FIRST_CHUNK_LINES_PER_WORKER, _CHUNK_GROWTH_FACTOR = 1000, 16, 6
_DOCUMENT_CHUNK_SIZE_PER_WORKER = 128  # progress is reported only between chunks

log = logging.getLogger(__name__)


class Translator:
    """Translates lines of text, with glossary terms, linked names and protected spans as constraints.

    Args:
        model: An exported model directory or, with both languages, a Hugging Face model name or directory.
            The default is the OPUS-MT model for the language pair.
        names: Names tables that extend the model's names and take precedence over them.
        beam: The beam size.
        precision: The default is float32 on a GPU and int8 on a CPU.
        source_lang: The source language, for a Hugging Face model.
        target_lang: The target language, for a Hugging Face model.
        graph: Graph files that supply entities to a model that has none.
        device: The default is the GPU, if one is available.
        glossary: Required terms, in any form that `read_glossary` accepts. They take precedence over `names`.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        names: Any = (),
        beam: int = 5,
        precision: Precision | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        graph: Any = (),
        device: Device | None = None,
        glossary: Any = (),
    ):
        if beam < 1:
            raise InputError(f"`beam` must be at least 1, not {beam}")
        check_choice("`precision`", precision, Precision)
        check_choice("`device`", device, Device)
        directory = _resolve_model_directory(model, source_lang, target_lang)
        names, graph = to_table_sources(names), to_table_sources(graph)
        self._annotator = Annotator(directory, names, graph)
        config = self._annotator.config
        if (source_lang or config.source_lang, target_lang or config.target_lang) != config.languages:
            raise InputError("this model translates {} to {}".format(*config.languages), directory)
        if (names or graph) and not config.uses_linker:
            raise InputError(
                "this model links no names, so it cannot use `names` or `graph`; "
                'train one with `method="tag"`',
                directory,
            )
        if names and not config.uses_target_names:
            log.warning("this model was trained without hints, so the target names in `names` have no effect")
        self._annotator.link_lines([])  # load the linker now, so that an invalid names file fails early
        glossaries = [read_glossary(glossary, *config.languages), *self._annotator.glossaries]
        self._glossary = read_glossary(glossaries, *config.languages)
        self._backend = CTranslate2Backend(
            directory, beam, precision, device, self._annotator.tokenizer.output_prefix
        )
        self._message_translator = MessageTranslator(self._annotator, self._backend)
        self._first_chunk_size = _FIRST_CHUNK_LINES_PER_WORKER * self._backend.worker_count
        self.source_lang, self.target_lang = config.languages
        self.device, self.precision = self._backend.device, self._backend.precision

    def translate(self, lines: Iterable[str], glossary: Any = ()) -> list[str]:
        """Return the translation of each of `lines`, and log each check that one still fails as a warning.

        The terms of `glossary` apply to this call only, and take precedence over the translator's.
        """
        report = WarningReport()
        results = self._iter_results(_iter_line_messages(lines), glossary, _DEFAULT_BUFFER, _DEFAULT_BUFFER)
        return [report.add_translation(result.translation).text for result in results]

    def stream(
        self, lines: Iterable[str], buffer: int = _DEFAULT_BUFFER, glossary: Any = ()
    ) -> Iterator[Translation]:
        """Yield one `Translation` for each of `lines`, in order, reading at most `buffer` lines ahead.

        `glossary` is as for `translate`.
        """
        results = self._iter_results(_iter_line_messages(lines), glossary, buffer, self._first_chunk_size)
        return (result.translation for result in results)

    def stream_messages(
        self, messages: Iterable[Message], glossary: Any = ()
    ) -> Iterator[MessageTranslation]:
        """Yield the translation of each of the `messages` of a document, in order."""
        buffer = _DOCUMENT_CHUNK_SIZE_PER_WORKER * self._backend.worker_count
        return self._iter_results(messages, glossary, buffer, self._first_chunk_size)

    def translate_file(
        self,
        input_path: str | PathLike[str] | IO[bytes],
        output_path: str | PathLike[str] | None = None,
        format: str | None = None,
        input_columns: Sequence[str | int] = (),
        input_header: bool = True,
        input_encoding: str | None = None,
        glossary: Any = (),
        on_progress: ProgressCallback | None = None,
    ) -> DocumentTranslation:
        """Translate the text of a document, and log each check that still fails as a warning.

        Args:
            input_path: A file, or a binary stream.
            output_path: The file to write atomically. If it is None, the output is only returned.
            format: The document format. The default is given by the extension of `input_path`.
            input_columns: The columns of a table to translate, by header name or 1-based position.
            input_header: Whether a table has a header row, which is not translated.
            input_encoding: The encoding of a text format that does not declare it. The default is UTF-8.
            glossary: As for `translate`.
            on_progress: Called with the completed and the total number of distinct messages.
        """
        file = DocumentFile(input_path, output_path, format, input_columns, input_header, input_encoding)
        document = file.parse_input(self.source_lang, self.target_lang)
        return file.translate_input(document, partial(self.stream_messages, glossary=glossary), on_progress)

    def _iter_results(
        self, messages: Iterable[Message], glossary: Any, buffer: int, first_chunk_size: int
    ) -> Iterator[MessageTranslation]:
        if buffer < 1:
            raise InputError(f"`buffer` must be at least 1, not {buffer}")
        languages = self.source_lang, self.target_lang
        glossary = read_glossary([read_glossary(glossary, *languages), self._glossary], *languages)
        for chunk in _iter_chunks(messages, buffer, first_chunk_size):
            yield from self._message_translator.translate_messages(chunk, glossary)


def _resolve_model_directory(
    model: str | PathLike[str] | None, source_lang: str | None, target_lang: str | None
) -> Path:
    if model is not None and Path(model, MODEL_FILE).is_file():
        return Path(model)
    if not (source_lang and target_lang):
        raise InputError(
            "expected a model directory written by `fairseq-kg run` or `fairseq-kg export`; "
            "a pretrained model requires `source_lang` and `target_lang`",
            model,
        )
    return get_converted_model(None if model is None else str(model), source_lang, target_lang)


def _iter_line_messages(lines: Iterable[str]) -> Iterator[Message]:
    if isinstance(lines, str):
        raise InputError("`lines` must be a list of lines, not a single string")
    for line_number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"line {line_number} is a {type(line).__name__}, not a string")
        yield build_message([line])


def _iter_chunks(messages: Iterable[Message], max_size: int, first_size: int) -> Iterator[list[Message]]:
    """Yield chunks of validated messages. Those before an invalid one are yielded before the error.

    The chunks grow, so output starts early and most batches have little padding.
    """
    chunk: list[Message] = []
    chunk_size = min(first_size, max_size)
    try:
        for number, message in enumerate(messages, 1):
            chunk.append(
                tuple(
                    validate_line(part, None, number) if isinstance(part, str) else part for part in message
                )
            )
            if len(chunk) == chunk_size:
                yield chunk
                chunk, chunk_size = [], min(_CHUNK_GROWTH_FACTOR * chunk_size, max_size)
    except InputError:
        yield chunk
        raise
    yield chunk

"""Commands that translate and link text."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Annotated, cast

from cyclopts import Parameter

import fairseq_kg
from fairseq_kg.config import Device, Files, Precision
from fairseq_kg.formats.lines import iter_file_lines, read_lines
from kge.errors import InputError, KGError
from kge.utils.console import print_json, print_table, track_progress
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags
lazy from fairseq_kg.formats.documents.base import Document
lazy from fairseq_kg.formats.documents.registry import reject_signature
lazy from fairseq_kg.inference.documents import (
    DocumentFile,
    DocumentTranslation,
    check_output_path,
    list_distinct_messages,
)
lazy from fairseq_kg.inference.results import WarningReport
lazy from fairseq_kg.inference.translator import Translator
lazy from fairseq_kg.linking import Coverage

SourceLang = Annotated[str, Parameter(alias="-s")]
TargetLang = Annotated[str | None, Parameter(alias="-t")]

_STDIN_PATH, _STDOUT_PATH = Path("/dev/stdin"), Path("/dev/stdout")  # they resolve to a redirected file
_LINK_COLUMNS = "line", "start", "end", "text", "entity", "target"

log = logging.getLogger(__name__)


def translate_text(
    model: str | None = None,
    /,
    *,
    source_lang: Annotated[str | None, Parameter(alias="-s")] = None,
    target_lang: TargetLang = None,
    input: Path | None = None,
    out: Path | None = None,
    format: str | None = None,
    input_columns: tuple[str, ...] = (),
    input_header: Annotated[bool, Parameter(negative="--no-input-header")] = True,
    input_encoding: str | None = None,
    glossary: Files = (),
    names: Files = (),
    graph: Files = (),
    beam: int = 5,
    precision: Precision | None = None,
    device: Device | None = None,
    buffer: int | None = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json_lines: bool = False,
    report: Path | None = None,
    strict: bool = False,
) -> None:
    """Translate a document, or standard input with one output line for each input line.

    Args:
        model: A model directory written by run or export, or a Hugging Face model name or directory.
            The default is the OPUS-MT model for the language pair.
        source_lang: The source language, for a Hugging Face model.
        target_lang: The target language, for a Hugging Face model.
        input: The document to translate. The default is standard input.
        out: The file to write. The default is standard output.
        format: The document format: text, html, markdown, xml, docx, po, xliff, json, yaml, srt, vtt, csv,
            tsv or xlsx. The default is given by the extension of --input.
        input_columns: The columns of a CSV, TSV or XLSX document to translate, by name or 1-based position.
        input_header: Whether that table has a header row, which is not translated. By default it has one.
        input_encoding: The encoding of a document that does not declare one, such as cp1252.
        glossary: Glossaries (TSV, CSV, XLSX or TBX), whose terms are required in any case and inflection.
        names: Names files that extend and override the model's names, without retraining.
        graph: Graph files that supply names and disambiguation context to a Hugging Face model.
        beam: The beam size.
        precision: The default is int8 on a CPU and float32 on a GPU. float32 matches fairseq-generate.
        device: The device to use. The default is the GPU, if one is available.
        buffer: The number of lines to read ahead. The default is 1000, or 1 from a terminal.
        json_lines: Write each translation as JSON, with its entities and warnings.
        report: A file in which to write each line or message with a warning, as JSON lines.
        strict: Exit with status 1 if there is a warning. All text is still translated.
    """
    has_document_options = bool(input_columns or input_encoding or not input_header)
    if has_document_options and not (input or format):
        raise InputError(
            "`input_columns`, `input_header=False` and `input_encoding` need `input` or `format`"
        )
    _check_outputs(out, report, [*glossary, *names, *graph, input or _STDIN_PATH])
    graph, names, glossary = table.wrap_groups(graph, names, glossary)
    load_translator = partial(
        Translator, model, names, beam, precision, source_lang, target_lang, graph, device, glossary
    )
    try:
        if input or format or out:
            if not (input or format):
                _reject_document_on_stdin()
            file = DocumentFile(
                input or sys.stdin.buffer,
                out,
                format if input else format or "text",
                input_columns,
                input_header,
                input_encoding,
            )
            # With both languages, an invalid document is reported before the model loads.
            document = file.parse_input(source_lang, target_lang) if source_lang and target_lang else None
            result = _translate_file(file, document, load_translator())
            warnings = _print_document(result, report, json_lines, is_written=bool(out))
        else:
            warnings = _translate_lines(load_translator, buffer, report, json_lines)
    except KeyboardInterrupt:
        # All output is flushed. A normal exit would wait for the batches that are being decoded.
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(130)
    if strict and warnings.failed_line_count:
        unit = "messages" if input or format else "lines"
        raise KGError(f"{warnings.failed_line_count} of {warnings.line_count} {unit} have warnings")


def _check_outputs(out: Path | None, report: Path | None, inputs: list[Path]) -> None:
    if out:
        check_output_path(out, inputs)
    if report and (report.is_file() or report.is_dir() or not report.exists()):  # it may be a device
        check_output_path(report, [*inputs, out or _STDOUT_PATH])


def _open_report(path: Path | None) -> AbstractContextManager[IO[str] | None]:
    if not path:
        return nullcontext()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8")


def _reject_document_on_stdin() -> None:
    """Only the bytes of one read are examined, so a caller that sends a line at a time is not delayed."""
    if not sys.stdin.isatty():
        reject_signature(cast("BufferedReader", sys.stdin.buffer).peek(), "<stdin>")


def _translate_lines(
    load_translator: Callable[[], Translator], buffer: int | None, report: Path | None, json_lines: bool
) -> WarningReport:
    if sys.stdin.seekable():  # the model loads while a pipe is still empty
        _reject_document_on_stdin()
    translator = load_translator()
    _reject_document_on_stdin()
    translations = translator.stream(
        read_lines(sys.stdin.buffer), buffer or (1 if sys.stdin.isatty() else 1000)
    )
    with _open_report(report) as file:
        warnings = WarningReport(file)
        for translation in map(warnings.add_translation, translations):
            print(translation.format_json() if json_lines else translation.text, flush=True)
    return warnings


def _translate_file(
    file: DocumentFile, document: Document | None, translator: Translator
) -> DocumentTranslation:
    document = document or file.parse_input(translator.source_lang, translator.target_lang)
    with track_progress("translating", len(list_distinct_messages(document))) as report_progress:
        return file.translate_input(
            document, translator.stream_messages, lambda completed, _: report_progress(completed, "")
        )


def _print_document(
    result: DocumentTranslation, report: Path | None, json_lines: bool, is_written: bool
) -> WarningReport:
    if not (is_written or json_lines):
        sys.stdout.buffer.write(result.data)
    with _open_report(report) as file:
        warnings = WarningReport(file)
        for item in result.translations:
            warnings.add_record({"location": item.location}, item.translation)
            if json_lines:
                print(item.format_json())
    sys.stdout.flush()
    return warnings


def link_entities(
    *,
    graph: Files = (),
    names: Files = (),
    source_lang: SourceLang = "en",
    target_lang: TargetLang = None,
    train: Files = (),
    ner: str | None = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Link the entity mentions in standard input, and print them with coverage statistics.

    Args:
        graph: Graph files.
        names: Names files.
        source_lang: The language of the input.
        target_lang: The language of the target names to take from an RDF graph.
        train: Source-language text files from which to learn the common words, as prepare does.
        ner: A trained spaCy pipeline. Also reports how many of its mentions are in the graph.
        json: Print JSON.
    """
    graph, names = table.wrap_groups(graph, names)
    linker = fairseq_kg.linker_for(graph, names, source_lang, target_lang, iter_file_lines(train), ner)
    coverage, rows = Coverage(linker), []
    for line_number, line in enumerate(linker.analyze_lines(read_lines(sys.stdin.buffer)), 1):
        coverage.add_line(line)
        rows += [
            (line_number, start, end, line.text[start:end], entity, target)
            for start, end, entity, _, target, _ in line.mentions
        ]
    if json:
        links = [dict(zip(_LINK_COLUMNS, row, strict=True)) for row in rows]
        print_json({"links": links, "coverage": coverage.get_summary()})
        return
    print_table([_LINK_COLUMNS, *rows])
    for key, value in coverage.get_summary().items():
        print(f"{key.replace('_', ' ')}: {value}", file=sys.stderr)

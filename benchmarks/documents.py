"""Checks translated documents, and measures how time and memory grow with a document's size.

    python benchmarks/documents.py check DIRECTORY google-t5/t5-small --out DIR [--schemas DIRECTORY]
    python benchmarks/documents.py scale

`check` translates each file of DIRECTORY, and runs its format's checker on the output. The columns to
translate of a table NAME are the lines of NAME.columns. --schemas has xliff-core-1.2-transitional.xsd,
xliff_core_2.0.xsd and xml.xsd. `scale` replaces the model with a function that converts text to uppercase.
Both need the `benchmarks` extra, and `check` needs gettext's msgfmt.
"""

import argparse
import gc
import io
import json
import time
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import docx
import openpyxl

import fairseq_kg
from document_checks import check_output
from fairseq_kg.formats.documents.base import CodeRole, DocumentOptions, InlineCode, Message
from fairseq_kg.formats.documents.registry import find_format
from fairseq_kg.inference.documents import parse_document
from fairseq_kg.inference.results import MessageTranslation
from measuring import create_parser, print_header, print_row


class RecordingTranslator(fairseq_kg.Translator):
    """Counts the inline codes of the messages, and those that are in the translations and well nested."""

    counts: Counter[str]

    def stream_messages(self, messages: Sequence[Message], **options: object) -> Iterator[MessageTranslation]:
        for message, result in zip(messages, super().stream_messages(messages, **options), strict=True):
            source_codes, codes = Counter(list_codes(message)), list_codes(result.message)
            self.counts["messages"] += 1
            self.counts["tags"] += source_codes.total()
            if is_well_nested(codes):
                self.counts["kept tags"] += sum(
                    count == 1 for code, count in Counter(codes).items() if code in source_codes
                )
            yield result


def list_codes(message: Message) -> list[InlineCode]:
    return [part for part in message if isinstance(part, InlineCode)]


def is_well_nested(codes: list[InlineCode]) -> bool:
    stack = []
    for number, role in codes:
        if role is CodeRole.OPEN:
            stack.append(number)
        elif role is CodeRole.CLOSE and not (stack and stack.pop() == number):
            return False
    return not stack


def check_directory(arguments: argparse.Namespace) -> None:
    translator = RecordingTranslator(
        arguments.model, source_lang=arguments.source, target_lang=arguments.target
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(arguments.directory.iterdir()):
        if not (document_format := find_format(path)) or path.name.startswith("SOURCES"):
            continue
        translator.counts = counts[document_format.name]
        translator.counts["files"] += 1
        columns = Path(f"{path}.columns").read_text().splitlines() if document_format.has_columns else ()
        try:
            translator.translate_file(path, arguments.out / path.name, input_columns=columns)
            check_output(document_format.name, path, arguments.out / path.name, arguments.schemas)
            translator.counts["accepted"] += 1
        except Exception as error:  # each checker has its own exceptions, and any of them is a rejection
            print(f"{path.name}: {type(error).__name__}: {error}")
    columns = ("files", "accepted", "messages", "tags", "kept tags")
    print_header("format", *columns)
    for name, format_counts in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        print_row(name, *(format_counts[column] for column in columns))


def repeat_text(template: str, header: str = "", footer: str = "") -> Callable[[int], bytes]:
    return lambda count: (
        header + "".join(template.format(index + 1) for index in range(count)) + footer
    ).encode()


def generate_docx(count: int) -> bytes:
    document = docx.Document()
    last_paragraph = document.add_paragraph()
    for index in range(count):
        paragraph = last_paragraph.insert_paragraph_before("Rinse the ")
        paragraph.add_run("drip tray").bold = True
        paragraph.add_run(f" of machine {index}.")
    document.save(output := io.BytesIO())
    return output.getvalue()


def generate_xlsx(count: int) -> bytes:
    workbook = openpyxl.Workbook()
    for row in [("id", "text"), *((index, f"Rinse the drip tray {index}.") for index in range(count))]:
        workbook.active.append(row)
    workbook.save(output := io.BytesIO())
    return output.getvalue()


GENERATORS = {
    "html": repeat_text('<p>Rinse the <a href="/{0}" title="Tray {0}">drip tray</a>\nof machine {0}.</p>\n'),
    "markdown": repeat_text("- Rinse the [drip tray](/{0})\n  of *machine* {0}.\n\n"),
    "xml": repeat_text("<p>Rinse the <b>drip tray</b> of machine {0}.</p>\n"),
    "xliff": repeat_text(
        '<unit id="{0}"><segment><source>Rinse <pc id="1">tray</pc> {0}.</source></segment></unit>\n',
        '<xliff version="2.0" srcLang="en"><file id="f">',
        "</file></xliff>",
    ),
    "docx": generate_docx,
    "po": repeat_text('\nmsgid "Rinse tray {0} of %s."\nmsgstr ""\n', 'msgid ""\nmsgstr "Language: de\\n"\n'),
    "srt": repeat_text("{0}\n00:00:01,000 --> 00:00:02,000\nRinse the <i>drip tray</i>\nof machine {0}.\n\n"),
    "vtt": repeat_text(
        "\n00:01.000 --> 00:02.000\nRinse the <i>drip tray</i>\nof machine {0}.\n", "WEBVTT\n"
    ),
    "json": lambda count: json.dumps(
        {f"key{index}": f"Rinse tray {index}." for index in range(count)}
    ).encode(),
    "yaml": repeat_text("key{0}: Rinse the drip tray {0}.\n"),
    "csv": repeat_text("{0},Rinse the drip tray {0}.\n", "id,text\n"),
    "xlsx": generate_xlsx,
}


def convert_to_uppercase(format_name: str, data: bytes) -> None:
    options = DocumentOptions("en", "de", columns=("text",) if format_name in ("csv", "xlsx") else ())
    document = parse_document(data, format_name, options)
    document.render_output(
        [
            tuple(part.upper() if isinstance(part, str) else part for part in message)
            for message, _ in document.messages
        ]
    )


def measure_conversion(format_name: str, data: bytes) -> tuple[float, float]:
    """Return the CPU seconds, and from a second run the peak megabytes of Python's allocations."""
    gc.collect()
    start_time = time.process_time()
    convert_to_uppercase(format_name, data)
    seconds = time.process_time() - start_time
    tracemalloc.start()
    convert_to_uppercase(format_name, data)
    peak_size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak_size / 1e6


def measure_scaling(arguments: argparse.Namespace) -> None:
    print_header("format", "CPU s", "at 10x", "ratio", "peak MB", "at 10x", "ratio")
    for name in arguments.formats:
        convert_to_uppercase(name, GENERATORS[name](1))  # imports the parser
        small, large = (
            measure_conversion(name, GENERATORS[name](arguments.count * factor)) for factor in (1, 10)
        )
        cells = (
            (f"{first:.2f}", f"{second:.2f}", f"{second / first:.1f}")
            for first, second in zip(small, large, strict=True)
        )
        print_row(name, *next(cells), *next(cells))


def main() -> None:
    parser = create_parser(__doc__)
    commands = parser.add_subparsers(required=True)
    check = commands.add_parser("check")
    check.set_defaults(run=check_directory)
    check.add_argument("directory", type=Path)
    check.add_argument("model")
    check.add_argument("--out", type=Path, required=True)
    check.add_argument("--schemas", type=Path)
    check.add_argument("-s", "--source", default="en")
    check.add_argument("-t", "--target", default="de")
    scale = commands.add_parser("scale")
    scale.set_defaults(run=measure_scaling)
    scale.add_argument("--count", type=int, default=1000, help="the number of paragraphs or entries at 1x")
    scale.add_argument("--formats", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()

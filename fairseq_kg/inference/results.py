"""The result of translating a line, and the report of the lines with warnings."""

import json
import logging
from dataclasses import asdict, dataclass
from typing import IO

from fairseq_kg.formats.documents.base import Message
from fairseq_kg.inference.checks import TranslationWarning

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LinkedName:
    entity: str  # for a glossary term, the term as the glossary has it
    source: str
    target: str | None
    used: bool  # the translation contains `target` (or `source`, if there is none), possibly inflected


@dataclass(frozen=True)
class Translation:
    text: str
    entities: list[LinkedName]
    forced: list[str]  # always empty, because no name is appended to a translation
    warnings: list[TranslationWarning]
    source: str

    def format_json(self) -> str:
        """Return the line that `translate --json-lines` writes."""
        document = {key: value for key, value in asdict(self).items() if key != "source"}
        return json.dumps(document, ensure_ascii=False)


@dataclass(frozen=True)
class MessageTranslation:
    message: Message
    translation: Translation  # the same without inline codes


class WarningReport:
    """Logs the warnings of consecutive lines, and writes each line that has any to `file` as JSON."""

    def __init__(self, file: IO[str] | None = None):
        self._file = file
        self.line_count = self.failed_line_count = 0

    def add_translation(self, translation: Translation) -> Translation:
        """Record the next line, and return `translation`."""
        for warning in translation.warnings:
            log.warning("line %d: %s: %s", self.line_count + 1, warning.kind, warning.message)
        self.add_record({"line": self.line_count + 1}, translation)
        return translation

    def add_record(self, position: dict[str, int | str], translation: Translation) -> None:
        """Count `translation` and, if it has warnings, write it after the keys of `position`."""
        self.line_count += 1
        self.failed_line_count += bool(translation.warnings)
        if self._file and translation.warnings:
            record = {
                **position,
                "source": translation.source,
                "text": translation.text,
                "warnings": list(map(asdict, translation.warnings)),
            }
            print(json.dumps(record, ensure_ascii=False), file=self._file, flush=True)

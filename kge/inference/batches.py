"""Requests of many rows, in which an invalid row is marked with its error and the others are answered."""

import logging
from collections.abc import Callable
from os import PathLike
from typing import Any

from kge.errors import InputError
from kge.inference.frames import TRIPLE_FIELDS, WILDCARD, Pattern, Rows, read_rows
from kge.inference.results import to_flat_record

SCORE_COLUMNS = (*TRIPLE_FIELDS, "score", "probability", "error")
PREDICTION_COLUMNS = (*TRIPLE_FIELDS, "answer", "label", "score", "known", "probability", "because", "error")
_MAX_SUGGESTION_COUNT = 10  # each one scans the whole vocabulary

log = logging.getLogger(__name__)


class Batch:
    """The rows of `source`, each checked by `validate_row(row, suggest)`. It is an error if none is valid.

    Attributes:
        records: The head, relation and tail of every row, and the "error" of an invalid one.
        valid_rows: The rows without an error.
        valid_records: Their records, to which the caller adds its results.
    """

    def __init__(self, source: Rows, validate_row: Callable[[Pattern, bool], object], wildcards: bool):
        self.records: list[dict[str, Any]] = []
        self.valid_rows: list[Pattern] = []
        self.valid_records: list[dict[str, Any]] = []
        errors: list[tuple[int, str]] = []
        for row, line in zip(*read_rows(source, wildcards, keep_incomplete=True), strict=True):
            names = (WILDCARD if name is None else str(name) for name in row)
            self.records.append(record := dict(zip(TRIPLE_FIELDS, names, strict=True)))
            try:
                _check_cells(record, wildcards)
                validate_row(row, len(errors) < _MAX_SUGGESTION_COUNT)
            except InputError as error:
                record["error"] = str(error)
                errors.append((line, str(error)))
            else:
                self.valid_rows.append(row)
                self.valid_records.append(record)
        if errors:
            (line, message), name = errors[0], source if isinstance(source, str | PathLike) else "rows"
            if not self.valid_rows:
                raise InputError(message, name, line)
            summary = "%s:%d: %s; %d of %d rows have an error and no result"
            log.warning(summary, name, line, message, len(errors), len(self.records))


def _check_cells(record: dict[str, str], wildcards: bool) -> None:
    for field, name in record.items():
        if not name:
            hint = f", or write {WILDCARD} to predict it" if wildcards else ""
            raise InputError(f"the {field} is empty; fill it in{hint}")


def flatten_answers(records: list[dict[str, Any]], reasons: bool) -> list[dict[str, Any]]:
    """Return one record with `PREDICTION_COLUMNS` for each answer in `records`, and for each invalid row."""
    flat_records = []
    for record in records:
        if "error" in record:
            flat_records.append(record)
        for answer in record["answers"]:
            fields = to_flat_record(answer, reasons)
            if "entity" in fields or "relation" in fields:
                fields["answer"] = fields.pop("entity" if "entity" in fields else "relation")
            flat_records.append(record | fields)
    return flat_records

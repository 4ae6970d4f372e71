"""Reader for the rows of a glossary: a table, a termbase or a mapping."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from fairseq_kg.formats.headers import ENTITY_HEADERS, BilingualSchema
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.formats.tbx import FORBIDDEN_STATUS, TERMBASE_SUFFIXES, read_tbx_terms
from fairseq_kg.linking.inflection import get_lemmatizer
from fairseq_kg.linking.surface_forms import normalize_whitespace
from fairseq_kg.linking.term_index import Term
from kge.errors import InputError
from kge.utils.files import get_format_suffix
from kge.utils.tables.schema import ColumnIndices, Row

if TYPE_CHECKING:
    from kge.utils.tables import Table

# The accepted headers of the columns that qualify a row, best first. Crowdin has a set for each language.
_MARKER_COLUMNS = (
    ("untranslatable", "do not translate", "don't translate", "dnt", "non-translatable", "read-only"),
    ("translatable", "translate"),
    ("forbidden", "deprecated", "do not use"),
    ("status", "status {target}", "{target} status", "term status", "usage status", "usage", "flags"),
    ("note", "notes", "comment", "comments", "description", "note {source}", "description {source}"),
)
_TRUE_VALUES, _FALSE_VALUES = {"true", "yes", "y", "x", "1"}, {"false", "no", "n", "0"}
_UNTRANSLATABLE_NOTE = re.compile(
    r"\b((do not|don't|never) translate|DNT|untranslatable)\b\.?", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"[A-Za-z]{0,4}[-_:]?\d+|\w+://\S+")
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2}(-[A-Za-z]{2,4})?")
_LANGUAGE_SAMPLE_SIZE = 50

_Row = tuple[str, str | None]
_Record = dict[str, Any]  # the cells of a row, by column name

logger = logging.getLogger(__name__)


def read_terms(source: Any, source_lang: str, target_lang: str) -> list[Term]:
    """Read a path, a data frame, a list of rows or a mapping. Rows without a target are skipped."""
    if isinstance(source, Mapping):
        rows = list(_iter_mapping_rows(source))
    elif is_termbase(source):
        rows = list(read_tbx_terms(source, source_lang, target_lang))
    else:
        rows = list(_iter_table_rows(source, _GlossarySchema(source_lang, target_lang)))
    name = source if isinstance(source, str | PathLike) else "glossary"
    if skipped := [term for term, target in rows if not target]:
        logger.warning(
            "%s: skipped %d term(s) without a usable target, such as %r", name, len(skipped), skipped[0]
        )
    elif not rows and name is source:
        logger.warning("%s: the file contains no terms", name)
    return [Term(normalize_whitespace(term), normalize_whitespace(target)) for term, target in rows if target]


def is_termbase(source: Any) -> bool:
    return isinstance(source, str | PathLike) and get_format_suffix(source) in TERMBASE_SUFFIXES


def _iter_mapping_rows(mapping: Mapping[Any, Any]) -> Iterator[_Row]:
    for term, target in mapping.items():
        if not isinstance(term, str) or not term.strip() or not isinstance(target, str | None):
            raise InputError(f"`glossary` must map terms to strings or None, but has {term!r}: {target!r}")
        yield term, term if target is None else target.strip()


class _GlossarySchema(BilingualSchema):
    """Without a header, the columns are the term, its translation and any comments, as in OmegaT."""

    allows_trailing_comments = True

    def __init__(self, source_lang: str, target_lang: str):
        languages = {"source": get_primary_language(source_lang), "target": get_primary_language(target_lang)}
        markers = [[header.format_map(languages) for header in column] for column in _MARKER_COLUMNS]
        super().__init__((["source"], ["target"], *markers, ENTITY_HEADERS), source_lang, target_lang)
        self.languages = tuple(languages.values())

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        if all(_has_language_codes(row.cells[2:]) for row in (header, *rows)):
            return None
        indices = super().match_header(header, rows)
        if indices is None:
            return {"source": 0} if header.line == 0 and len(header.cells) == 1 else None
        markers = {
            name: index
            for index, cell in enumerate(header.cells)
            if index not in indices.values() and (name := self.identify_column(cell)) in self.names[2:]
        }
        if len(header.cells) > 1 and not {"target", "untranslatable", "translatable"} & {*indices, *markers}:
            raise InputError(
                f"there is no column of translations among {', '.join(filter(None, header.cells))}; pass "
                "`columns` with the source and target columns, or with one column of do-not-translate terms"
            )
        return markers | indices

    def get_positional_names(self, width: int) -> list[str]:
        names = ["source", "target", "note", "status", *(f"column {index + 1}" for index in range(4, width))]
        return names[: max(width, 1)]

    def get_selected_names(self, count: int) -> list[str]:
        if count > 2:
            raise InputError(
                f"for a glossary, `columns` takes SOURCE TARGET, or SOURCE, but has {count} values"
            )
        return self.names[:count]

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        # Another column may mark a row without a target as a do-not-translate term.
        has_markers = header is not None and bool(indices.keys() - {"source", "target", "entity"})
        return ["source", "target"] if "target" in indices and not has_markers else ["source"]


def _iter_table_rows(source: Any, schema: _GlossarySchema) -> Iterator[_Row]:
    from kge.utils.tables import Table  # slow to import, and translating may read no table

    table = Table(source, schema, "glossary")
    rows = [row for batch in table.iter_batches() for row in batch.iter_rows(named=True)]
    if rows and table.layout.is_positional:
        rows = _filter_positional_rows(rows, table, schema)
    is_term_list = table.layout.indices.keys() == {"source"}
    for row in rows:
        if (row["forbidden"] or "").lower() in _TRUE_VALUES or FORBIDDEN_STATUS.search(row["status"] or ""):
            yield row["source"], None
        else:
            yield row["source"], row["source"] if is_term_list or _is_untranslatable(row) else row["target"]


def _is_untranslatable(row: _Record) -> bool:
    return bool(
        (row["untranslatable"] or "").lower() in _TRUE_VALUES
        or (row["translatable"] or "").lower() in _FALSE_VALUES
        or any(_UNTRANSLATABLE_NOTE.fullmatch(row[name] or "") for name in ("target", "status"))
        or (not row["target"] and _UNTRANSLATABLE_NOTE.search(row["note"] or ""))
    )


def _filter_positional_rows(rows: list[_Record], table: Table, schema: _GlossarySchema) -> list[_Record]:
    """Return the terms of a table without a known header. Raise `InputError` if its columns are unclear."""
    first_row, header, width = rows[0], table.layout.header, len(table.layout.indices)
    may_have_header = table.is_file and table.file.header is None and not header
    if width == 1:
        is_header = schema.is_header_word(first_row["source"]) or schema.is_source_language(
            first_row["source"]
        )
        return rows[1:] if may_have_header and is_header else rows
    if width == 2:
        is_reversed = may_have_header and _has_reversed_columns(rows, *schema.languages)
        if is_reversed:
            logger.warning(
                "%s: the first column is in the target language, so the columns are swapped", table.file
            )
        return (
            [row | {"source": row["target"], "target": row["source"]} for row in rows]
            if is_reversed
            else rows
        )
    if all(_has_language_codes([row["note"], row["status"]]) for row in rows):
        return [
            row
            for row in rows
            if (get_primary_language(row["note"]), get_primary_language(row["status"])) == schema.languages
        ]
    first_cells = [first_row[name] for name in ("source", "target", "note", "status")]
    annotated_rows = [row for row in rows if row["note"]]
    if header or (may_have_header and schema.find_header_word(first_cells)):
        cause = "the first row appears to be a header that names no source and target column"
    elif 2 * sum(map(_resembles_entity_row, annotated_rows)) > len(rows):
        cause = "the first column appears to hold entity identifiers"
    elif table.is_file and get_format_suffix(table.file) == ".csv" and 2 * len(annotated_rows) < len(rows):
        cause = f"line {annotated_rows[0]['line']} has a third cell, which may follow an unquoted separator"
    else:
        return rows
    raise InputError(f"{cause}; add the header source, target, or select those with `columns`", table.file)


def _has_reversed_columns(rows: list[_Record], source_lang: str, target_lang: str) -> bool:
    """Whether dictionaries show that a sample of `rows` has its translations in the first column."""

    def is_in_language(text: str, language: str) -> bool:
        is_known_word = get_lemmatizer(language).is_known_word
        return all(is_known_word(word) or is_known_word(word.lower()) for word in text.split())

    def count_rows(source: str, target: str) -> int:
        return sum(
            is_in_language(row[source], source_lang) and not is_in_language(row[target], source_lang)
            for row in sample
        )

    sample = rows[:_LANGUAGE_SAMPLE_SIZE]
    return (
        not count_rows("source", "target")
        and 2 * count_rows("target", "source") > len(sample)
        and any(is_in_language(row["source"], target_lang) for row in sample)
    )


def _has_language_codes(cells: Sequence[str | None]) -> bool:
    """Whether `cells` are two language codes, with which DeepL's format ends each row."""
    return len(cells) == 2 and all(_LANGUAGE_CODE.fullmatch(cell or "") for cell in cells)


def _resembles_entity_row(row: _Record) -> bool:
    """Whether `row` is more likely to be (entity, source, target) than (source, target, comment)."""
    has_identifier = row["source"].replace("_", " ") == row["target"] or _IDENTIFIER.fullmatch(row["source"])
    return bool(has_identifier) and not _UNTRANSLATABLE_NOTE.search(row["note"])

"""Reader for names tables, which map entities to their source and target names."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from fairseq_kg.config import to_table_sources
from fairseq_kg.formats.headers import ANNOTATION_HEADER, ENTITY_HEADERS, BilingualSchema
from fairseq_kg.linking.glossary_files import is_termbase, read_terms
from fairseq_kg.linking.surface_forms import normalize_whitespace, strip_qualifier
from fairseq_kg.linking.term_index import Term
from kge.errors import InputError
from kge.utils.table_file import TableFile
from kge.utils.tables.schema import ColumnIndices, Row

if TYPE_CHECKING:
    from kge.utils.tables import Table

_COLUMNS = (
    ENTITY_HEADERS,
    ("source", "src", "source name", "name", "label"),
    ("target", "tgt", "target name", "translation"),
)
# Matches natural-language terms, but few identifiers.
_TERM = re.compile(r"(?=.*[A-Z ]|.{4})(?:[^\W\d_]|[ '.-])+")
_MAX_CHECKED_ROWS = 10_000
# The maximum entity count of a table whose every row is trusted. Larger tables, like large graphs,
# contain errors and rare homonyms.
MAX_HARD_CONSTRAINT_ENTITIES = 5000

_Row = tuple[str, str, str | None]  # entity, source, target

logger = logging.getLogger(__name__)


class Name(NamedTuple):
    """A surface form of an entity in the source language, and its translation."""

    entity: str
    source: str
    target: str | None = None
    had_qualifier: bool = False  # a qualifier was stripped, so the name is likely to be ambiguous
    is_from_table: bool = False  # from a names file, not from the graph
    is_hard_constraint: bool = False  # from a glossary, or a table of up to `MAX_HARD_CONSTRAINT_ENTITIES`

    @classmethod
    def from_raw_names(
        cls,
        entity: str,
        source: str,
        target: str | None,
        is_from_table: bool = False,
        is_hard_constraint: bool = False,
    ) -> Name:
        """Create a `Name` from `source` and `target` by stripping their qualifiers."""
        unqualified_source = strip_qualifier(source)
        had_qualifier = unqualified_source != source and unqualified_source != normalize_whitespace(source)
        return cls(
            entity,
            unqualified_source,
            strip_qualifier(target) if target else None,
            had_qualifier,
            is_from_table,
            is_hard_constraint,
        )


class NameTables(NamedTuple):
    names: list[Name]  # the rows of all tables; in a glossary, each source term is also its entity ID
    terms: list[Term]  # the rows of the glossaries


def read_names(tables: Any, source_lang: str = "", target_lang: str | None = None) -> list[Name]:
    """Return the `names` of `read_name_tables`."""
    return read_name_tables(tables, source_lang, target_lang).names


def read_name_tables(tables: Any, source_lang: str = "", target_lang: str | None = None) -> NameTables:
    """Read `entity<TAB>source name[<TAB>target name]` tables and glossaries. A missing target name is None.

    Rows of glossaries and short tables come first, and their target names override those of long tables.

    Args:
        tables: A path, a `TableFile`, a data frame or a list of tuples, or a list of those.
        source_lang: Identifies the source column if its header is a language.
        target_lang: Identifies the target column if its header is a language.
    """
    short_table_names: list[Name] = []
    long_table_names: list[Name] = []
    terms: list[Term] = []
    for table in to_table_sources(tables):
        rows, is_glossary = _read_rows(table, source_lang, target_lang or "")
        if is_glossary:
            terms += (Term(source, target) for _, source, target in rows if target)
        is_hard_constraint = is_glossary or len({row[0] for row in rows}) <= MAX_HARD_CONSTRAINT_ENTITIES
        (short_table_names if is_hard_constraint else long_table_names).extend(
            Name.from_raw_names(entity, source, target, True, is_hard_constraint)
            for entity, source, target in rows
        )
    target_overrides = get_main_targets(short_table_names)
    names = short_table_names + [
        row._replace(target=target_overrides[row.entity]) if row.entity in target_overrides else row
        for row in long_table_names
    ]
    return NameTables(names, terms)


def is_glossary_file(path: Any, source_language: str, target_language: str | None) -> bool:
    """Return whether a value of `names` is a glossary: it has source and target columns but no entities.

    A pipe or an iterator can be read only once, so it is not inspected. `Linker` recognizes it when reading.
    """
    if isinstance(path, Mapping) or is_termbase(path):
        return True
    return _is_rereadable(path) and _has_glossary_layout(
        _open_table(path, source_language, target_language or "")
    )


def _is_rereadable(source: Any) -> bool:
    return (
        Path(source).expanduser().is_file()
        if isinstance(source, str | PathLike)
        else not isinstance(source, Iterator)
    )


def _has_glossary_layout(table: Table) -> bool:
    return "target" in table.layout.indices and "entity" not in table.layout.indices


class _NameSchema(BilingualSchema):
    """A table without an entity column is a glossary, whose rows need their target term."""

    allows_trailing_comments = True  # as in OmegaT

    def get_selected_names(self, count: int) -> list[str]:
        if count not in (2, 3):
            raise InputError(
                f"`columns` takes ENTITY SOURCE TARGET, or SOURCE TARGET, but has {count} values"
            )
        return self.names[-count:]

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        if "entity" in indices:
            return ["entity", "source"]
        return ["source", "target"] if "target" in indices else ["source"]


def _open_table(table_source: Any, source_lang: str, target_lang: str) -> Table:
    from kge.utils.tables import Table  # slow to import, and translating may read no table

    return Table(table_source, _NameSchema(_COLUMNS, source_lang, target_lang), "names")


def _read_rows(table_source: Any, source_lang: str, target_lang: str) -> tuple[list[_Row], bool]:
    """Return the (entity, source, target) rows, and whether the table is a glossary."""
    is_table = not isinstance(table_source, Mapping) and not is_termbase(table_source)
    table = _open_table(table_source, source_lang, target_lang) if is_table else None
    if table is None or (_has_glossary_layout(table) and _is_rereadable(table_source)):
        return [(term.source, *term) for term in read_terms(table_source, source_lang, target_lang)], True
    rows = [
        (entity or source, source, target)
        for batch in table.iter_batches()
        for entity, source, target, _ in batch.iter_rows()
    ]
    if not rows:
        logger.warning("%s: the file contains no names", table.file)
    elif table.layout.is_positional and (table.is_file or table.is_list):
        header = table.layout.header
        may_have_header = table.is_file and table.file.header is None and len(rows) > 1
        if header or may_have_header:
            _check_unknown_header(header.cells if header else rows[0], table, is_header=bool(header))
        _check_column_order(rows, table.file)
    return rows, _has_glossary_layout(table)


def _check_unknown_header(cells: Sequence[str | None], table: Table, is_header: bool) -> None:
    """Raise `InputError` if a word in the first row contradicts the order (entity, source, target)."""
    word = cast(BilingualSchema, table.schema).find_header_word(cells)
    is_annotation = bool(word and ANNOTATION_HEADER.fullmatch(word))
    if word and (is_annotation or not is_header):
        content = (
            f"the column {word!r} to hold no target names" if is_annotation else "its columns are unknown"
        )
        raise InputError(
            f"the first row appears to be a header, and {content}; "
            'pass `header=True` with `columns=[1, 2]` for terms and translations or `columns=[1, 2, "-"]` '
            "for entities and names, or pass `header=False` if it is a row",
            table.file,
        )


def _check_column_order(rows: list[_Row], file: TableFile) -> None:
    """Raise `InputError` if `rows`, read as (entity, source, target), could be a glossary."""
    rows = rows[:_MAX_CHECKED_ROWS]
    term_rows = [row for row in rows if _TERM.fullmatch(row[0]) and row[0] != row[1]]
    if has_targets := any(target for _, _, target in rows):
        identifiers = {row[0] for row in rows if _resembles_entity_row(*row)}
        term_rows = [row for row in term_rows if row[0] not in identifiers]
    entity_columns = "[1, 2, 3]" if has_targets else '[1, 2, "-"]'
    # An empty third cell is weak evidence of a comment column, since aliases also omit their target name.
    is_likely = not has_targets or _has_comment_column(term_rows)
    is_possible = not all(target for _, _, target in term_rows)
    if (is_likely or is_possible) and len(term_rows) > (1 / 2 if is_likely else 3 / 4) * len(rows):
        raise InputError(
            f"the {'first ' * has_targets}two columns could be terms and their translations, or entities and "
            "their names; add the header source, target or pass `columns=[1, 2]` for terms, and add the "
            f"header entity, source, target or pass `columns={entity_columns}` for entities",
            file,
        )


def _resembles_entity_row(entity: str, source: str, target: str | None) -> bool:
    """Whether `entity` is a code such as "MUC" or is derived from a name, or the name is untranslated."""
    key, *names = (re.sub(r"\W", "", text).casefold() for text in (entity, source, target or source))
    return entity.isupper() or source == target or any(key in name or name in key for name in names)


def _has_comment_column(rows: list[_Row]) -> bool:
    """Whether a cell is shared by two entities, or a third cell is much longer or alone lowercase."""
    entity_by_cell: dict[str, str] = {}
    return any(
        entity_by_cell.setdefault(target, entity) != entity
        or entity_by_cell.setdefault(source, entity) != entity
        or len(target.split()) > 2 * len(source.split())
        or (target.islower() and not source.islower())
        for entity, source, target in rows
        if target
    )


def get_main_targets(names: Iterable[Name]) -> dict[str, str]:
    """Return each entity's first target name, the default for its aliases that have none."""
    targets: dict[str, str] = {}
    for name in names:
        if name.target:
            targets.setdefault(name.entity, name.target)
    return targets

"""Recognizes the source and target columns of bilingual tables: parallel corpora and names files."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from fairseq_kg.formats.languages import find_language_variants, get_primary_language, normalize_tag
from kge.errors import InputError
from kge.utils.tables.schema import ColumnIndices, Columns, Row, TableSchema

_SOURCE_WORDS, _TARGET_WORDS = {"source", "src"}, {"target", "tgt", "trg", "translation"}
_CONTENT_WORDS = {"name", "label", "term", "text", "sentence", "segment", "original"}
_ROLE_WORDS = _SOURCE_WORDS | _TARGET_WORDS | _CONTENT_WORDS
ANNOTATION_HEADER = re.compile(
    r"(note|comment|\w*description|definition|context|remark|example|summary|category)s?"
    r"|(owner|author|reviewer|approver|domain|subject|gender|priority)s?|(\w+ )?status|part of speech|usage"
    r"|approved|forbidden|translatable|do not translate"
    r"|kommentar|anmerkung|notiz|beschreibung|commentaire|remarque|comentario|notas?",
    re.IGNORECASE,
)
ENTITY_HEADERS = ("entity", "id", "entity id", "identifier", "iri", "uri", "concept id", "qid", "uuid")
_AMBIGUOUS_CODES = {"id", "no"}  # these head identifiers more often than Indonesian or Norwegian
_MAX_HEADER_LENGTH = 60


class BilingualSchema(TableSchema):
    """Has the columns "source" and "target", and optionally "entity". A language outranks a word for a side.

    Args:
        source_lang: The source language tag, or "" if it is unknown.
        target_lang: The target language tag, or "" if it is unknown.
    """

    def __init__(self, columns: Columns, source_lang: str, target_lang: str):
        super().__init__(columns, 2, skip_if_empty=("source", "target"))
        self._tags = {"source": normalize_tag(source_lang), "target": normalize_tag(target_lang)}

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        cells = {
            index: cell for index, cell in enumerate(header.cells) if 0 < len(cell) <= _MAX_HEADER_LENGTH
        }
        tags = {index: tag for index, cell in cells.items() if (tag := self._parse_language(cell))}
        entity_indices = [index for index, cell in cells.items() if self.identify_column(cell) == "entity"]
        matches = {side: self._find_language_columns(side, tags) for side in self._tags}
        indices = _find_side_columns({index: cell for index, cell in cells.items() if index not in tags})
        indices |= {side: columns[0] for side, columns in matches.items() if columns}
        # Weblate writes an "id" column that is always empty.
        entity_indices = [
            index
            for index in entity_indices
            if index not in indices.values() and (not rows or any(row.get_cell(index) for row in rows))
        ]
        if entity_indices:
            indices["entity"] = entity_indices[0]
        other_tags = {
            tags[index] for index in tags if not any(index in columns for columns in matches.values())
        }
        other_cells = [
            cell for index, cell in enumerate(header.cells) if cell and index not in indices.values()
        ]
        is_annotated = other_cells and all(map(ANNOTATION_HEADER.fullmatch, other_cells))
        # One known word is as likely to be data, as in the glossary row `English<TAB>Englisch`.
        if not indices or not (len(indices) > 1 or other_tags or is_annotated):
            return None
        for side, tag in self._tags.items():
            is_required = side in self.get_required_names(indices, header)
            if (
                side not in indices
                and tag
                and (other_tags or (is_required and matches["target"] + matches["source"]))
            ):
                raise InputError(
                    f"there is no {self._get_language_name(tag)} column among {', '.join(cells.values())}; "
                    f"correct `{side}_lang`, pass `columns`, or pass `header=False` if this is a row"
                )
            if len({tags[index] for index in matches[side]}) > 1:
                options = " or ".join(cells[index] for index in matches[side])
                raise InputError(f"{tag} could be {options}; set `{side}_lang` to one, or pass `columns`")
        return indices if all(name in indices for name in self.get_required_names(indices, header)) else None

    def is_header_word(self, cell: str) -> bool:
        """Return whether `cell` is typical of a header, such as "Term", "ID" or "Notes"."""
        words = {word.removesuffix("s") for word in _split_words(cell)}
        return bool(
            (words and words <= _ROLE_WORDS)
            or cell.casefold() in ENTITY_HEADERS
            or ANNOTATION_HEADER.fullmatch(cell)
        )

    def find_header_word(self, cells: Sequence[str | None]) -> str | None:
        """Return a cell which suggests that a first row is a header. A row of data often repeats its cell."""
        keys = [cell.casefold() for cell in cells if cell]
        return next(
            (
                cell
                for index, cell in enumerate(cells)
                if cell
                and keys.count(cell.casefold()) == 1
                and (ANNOTATION_HEADER.fullmatch(cell) or (index == 0 and self.is_header_word(cell)))
            ),
            None,
        )

    def is_source_language(self, cell: str) -> bool:
        return (
            get_primary_language(self._parse_language(cell) or "-")
            == get_primary_language(self._tags["source"])
            != ""
        )

    def _find_language_columns(self, side: str, tags: dict[int, str]) -> list[int]:
        """Return the columns whose language tag best matches that of `side`."""
        tag, other_tag = self._tags[side], self._tags["target" if side == "source" else "source"]
        variants = find_language_variants(tag, set(tags.values()) - {other_tag})
        return [index for index in tags if tags[index] in variants]

    def _parse_language(self, header: str) -> str | None:
        """Return the tag in a header such as "de-AT", "name_de", "Deutsch" or "English (UK)"."""
        main_part, _, parenthesis = header.partition("(")
        for text in (header, main_part) if parenthesis else (header,):
            words = [word for word in _split_words(text) if word not in _ROLE_WORDS]
            if not words:
                continue
            if tag := self._tags_by_name.get(" ".join(words)):
                return tag if text == header else f"{tag}-{'-'.join(_split_words(parenthesis))}"
            if words[0] in self._tags_by_name and all(word in self._subtags for word in words[1:]):
                return "-".join([self._tags_by_name[words[0]], *words[1:]])
        return None

    def _get_language_name(self, tag: str) -> str:
        return self._locales[0].languages.get(get_primary_language(tag), tag)

    @cached_property
    def _locales(self) -> list[Any]:
        """English, then the locales of the two languages."""
        from babel import Locale, localedata

        codes = "en", *map(get_primary_language, self._tags.values())
        return [Locale(code) for code in codes if code and localedata.exists(code)]

    @cached_property
    def _subtags(self) -> set[str]:
        english = self._locales[0]
        return {code.lower() for code in (*english.territories, *english.scripts, "uk")} - _AMBIGUOUS_CODES

    @cached_property
    def _tags_by_name(self) -> dict[str, str]:
        """Every language's names and two-letter code, and all the codes of the two requested languages."""
        from babel.core import get_global

        requested = {get_primary_language(tag) for tag in self._tags.values() if tag}
        tags = {
            " ".join(_split_words(name)): normalize_tag(code)
            for locale in self._locales
            for code, name in locale.languages.items()
            if len(get_primary_language(code)) == 2 or code in requested
        }
        codes = {tag for tag in tags.values() if len(tag) == 2} - _AMBIGUOUS_CODES | requested
        aliases = {alias: code for alias, code in get_global("language_aliases").items() if code in requested}
        return tags | aliases | {code: code for code in codes}


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _find_side_columns(cells: dict[int, str]) -> ColumnIndices:
    """Match headers such as "source", "Term" and "target_text"."""
    headers = {index: set(_split_words(re.sub(r":\w+$", "", cell))) for index, cell in cells.items()}
    headers = {index: words for index, words in headers.items() if words and words <= _ROLE_WORDS}
    targets = [index for index, words in headers.items() if words & _TARGET_WORDS]
    # Beside "name" or "term", "source" is a citation, unless "target" is its counterpart.
    prefers_source_word = any("translation" not in headers[index] for index in targets)
    sources = sorted(
        (index for index in headers if index not in targets),
        key=lambda index: (
            bool(headers[index] & _SOURCE_WORDS) != prefers_source_word,
            "label" in headers[index],
        ),
    )
    return {side: indices[0] for side, indices in (("source", sources), ("target", targets)) if indices}

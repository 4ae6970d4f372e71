"""Reader for tables of nodes, whose columns give each identifier a name and types."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from kge.triples.graph import Label
from kge.utils.tables import Row, TableSchema, normalize_header
from kge.utils.tables.schema import ColumnIndices

_ID_WORDS = ("id", "entity", "identifier", "entity id", "node id", "node", "iri", "uri")
NAME_WORDS = ("name", "label", "entity name", "node name", "node label", "display name", "title")
TYPE_WORDS = ("type", "kind", "entity type", "node type", "category", "class", "labels", "labelV")
# Neo4j's `:LABEL` and Gremlin's `~label` are types, whereas Gephi's `Label` is a name.
_TYPE_ROLE = re.compile(r".*:LABEL|~label")
_ID_ROLE = re.compile(r".*:ID(?:\((?P<space>.*)\))?(?:\{.*\})?|~id")

logger = logging.getLogger(__name__)


class NodeSchema(TableSchema):
    """An identifier with a name, a type or both. A table without a header has no type column."""

    def __init__(self) -> None:
        super().__init__(
            [_ID_WORDS, NAME_WORDS, TYPE_WORDS], required_count=2, skip_if_empty=["name", "type"]
        )

    def identify_column(self, header: str) -> str | None:
        return "type" if _TYPE_ROLE.fullmatch(header) else super().identify_column(header)

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        indices: ColumnIndices = {}
        for name, role in (("id", _ID_ROLE), ("type", _TYPE_ROLE)):
            if matches := [index for index, cell in enumerate(header.cells) if role.fullmatch(cell)]:
                indices[name] = matches[0]
        cells = ["" if index in indices.values() else cell for index, cell in enumerate(header.cells)]
        for name, words in zip(self.names, (_ID_WORDS, NAME_WORDS, TYPE_WORDS), strict=True):
            if name not in indices and (cell := find_attribute(cells, words)):
                indices[name] = cells.index(cell)
        if indices.keys() == {"name", "type"}:  # the names are the identifiers
            indices["id"] = indices.pop("name")
            cells[indices["id"]] = ""
            if cell := find_attribute(cells, NAME_WORDS):  # as in `name,label,type`
                indices["name"] = cells.index(cell)
        return indices if "id" in indices and len(indices) > 1 else None

    def get_positional_names(self, width: int) -> list[str]:
        """A third column is as likely to be a description as a type."""
        return self.names[:2]

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        return ["id"] if "type" in indices else ["id", "name"]


class NodeTypeSchema(NodeSchema):
    """A table of nodes that is read for its types, so that its second column is a type by default."""

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        indices = super().match_header(header, rows)
        if indices and "type" not in indices and normalize_header(header.cells[indices["name"]]) == "label":
            indices["type"] = indices.pop("name")  # a class label, as in node classification data
        return indices

    def get_positional_names(self, width: int) -> list[str]:
        return ["id", "type"]

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        return ["id", "type"] if "type" in indices else ["id"]


def find_attribute(names: Iterable[str], words: Sequence[str]) -> str | None:
    """Return the one of `names` that matches the earliest of `words`, ignoring case and punctuation."""
    name_by_word = {normalize_header(name): name for name in reversed(list(names))}
    return next(filter(None, (name_by_word.get(normalize_header(word)) for word in words)), None)


def get_id_space(header: Row | None) -> str | None:
    """Return "Person" for Neo4j's `:ID(Person)`."""
    matches = map(_ID_ROLE.fullmatch, header.cells if header else ())
    return next((match["space"] for match in matches if match), None)


def extract_labels(nodes: pl.DataFrame) -> list[Label]:
    """Return the labels in the columns "id" and "name". An id's later rows are aliases."""
    table = nodes.drop_nulls("name").unique(["id", "name"], keep="first", maintain_order=True)
    rows = table.select("id", "name", preferred=pl.col("id").is_first_distinct()).iter_rows()
    return [Label(identifier, name, preferred=preferred) for identifier, name, preferred in rows]


def extract_types(nodes: pl.DataFrame) -> dict[str, list[str]]:
    """Return the ids of each type in the column "type", whose cells may be `A;B`, `A|B` or `:A:B`."""
    types: dict[str, list[str]] = defaultdict(list)
    for cell, identifiers in nodes.drop_nulls("type").group_by("type").agg("id").iter_rows():
        for name in filter(None, map(str.strip, re.split(":" if cell.startswith(":") else "[;|]", cell))):
            types[name] += identifiers
    names_by_word: dict[str, str] = {}
    for name in sorted(types):
        word = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other_name := names_by_word.setdefault(word, name)) != name:
            logger.warning(
                "The types %r and %r differ only in spelling; they stay distinct", other_name, name
            )
            break
    return types

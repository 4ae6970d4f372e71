"""Recognizes the head, relation and tail columns in the header of an edge table."""

import re
from collections.abc import Sequence

from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS
from kge.utils.tables import Row, TableSchema, normalize_header
from kge.utils.tables.schema import ColumnIndices

# Words for the head and the tail, best first. Pairs keep `subject` from being matched with `to`.
_ENDPOINT_WORDS = (
    ("head", "tail"),
    ("subject", "object"),
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "tgt"),
    ("src", "dest"),
    ("subj", "obj"),
    ("node1", "node2"),
    ("entity1", "entity2"),
    ("startid", "endid"),
    ("from", "to"),
    ("start", "end"),
    ("s", "o"),
    ("h", "t"),
)
_INTERVAL_WORDS = ("from", "start")  # these pairs also head the dates of a fact
_RELATION_WORDS = ("relation", "predicate", "relationship", "rel", "pred", "edgetype", "edgelabel", "p", "r")
_RELATION_WORD_BY_HEAD_WORD = {"subj": "pred", "head": "rel"}  # prefixes; each pair is one vocabulary
_RELATION_ROLE = re.compile(r".*:TYPE|~label")  # Neo4j and Gremlin
_NUMBERED_HEADER = re.compile(r"(\w{4,}?)[12ab]?")  # as in `Person 1` and `Entity B`
# These may head another attribute, as Gephi's Type and Label do, so the values must confirm them.
_WEAK_RELATION_WORDS = ("type", "interaction", "kind", "label", "property", "edge")
_ENDPOINT_QUALIFIERS = [
    noun + key
    for key in ("", "id", "uri", "iri", "key", "index", "name", "label")
    for noun in ("", "node", "entity", "vertex")
]
_RELATION_QUALIFIERS = ("", "type", "id", "uri", "iri", "name", "label", "typeid")
_ATTRIBUTE_HEADER = re.compile(
    r"|unnamed\d+|(edge|row)?(id|key|index)|(source|target|head|tail|subject|object|from).+"
    r"|to(node|entity)?(id|name|label|type|kind)"
    r"|.*(weight|score|confidence|probability|count|date|time|timeset|timestamp|year|notes?|comments?"
    r"|description|url|colou?r|directed)"
)
_EDGE_KINDS = {"directed", "undirected", "mutual", "mixed", "relationship", "node"}
_NUMERIC_CELL = re.compile(r"[-+.,:/\dTZeE %]*\d[-+.,:/\dTZ %]*|true|false|nan?", re.IGNORECASE)
_DATE_CELL = re.compile(r"(1[5-9]|20)\d\d(-\d\d.*)?|\d\d?[./]\d\d?[./]\d+.*")
_REAL_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_MIN_DISTINCTNESS_ROWS = 20


class EdgeSchema(TableSchema):
    """Head, relation and tail. The relation column is absent in an edge list."""

    allows_space_separator = True

    def __init__(self) -> None:
        super().__init__([(name,) for name in TRIPLE_FIELDS])

    @property
    def min_width(self) -> int:
        return 2

    def identify_column(self, header: str) -> str | None:
        words = [normalize_header(header)]
        if _find_word(words, _RELATION_WORDS, _RELATION_QUALIFIERS) is not None:
            return "relation"
        for name, endpoint_words in zip(("head", "tail"), zip(*_ENDPOINT_WORDS, strict=True), strict=True):
            if _find_word(words, endpoint_words, _ENDPOINT_QUALIFIERS) is not None:
                return name
        return None

    def match_header(self, header: Row, rows: Sequence[Row]) -> ColumnIndices | None:
        words = [cell and normalize_header(cell) for cell in header.cells[: header.width]]
        if indices := _match_numbered_header(header, words, rows):
            return indices
        if len(words) == 3 and len(set(words)) < 3:
            return None
        if not (endpoints := self._find_endpoints(header, words, rows)):
            return None
        head, tail = endpoints
        rows = [row for row in rows if row.cells != header.cells]
        others = [index for index, cell in enumerate(header.cells) if cell and index not in endpoints]
        others = [index for index in others if not are_measurements(_get_values(rows, index))]
        relation = _find_relation_header(header, words, others, endpoints)
        if header.line and (relation is None or len(words[relation]) == 1):
            # `source antonym target` and `s p o` are triples if their cells also occur as values.
            is_lettered = len(words[head]) == 1
            checked = [*others, *endpoints] if is_lettered else others if len(others) == 1 else []
            if any(header.cells[index] in _get_values(rows, index) for index in checked):
                return None
            if is_lettered and not rows:
                return None
        if relation is None:
            relation = _infer_relation_column(header, words, rows, others, endpoints)
        return {"head": head, "tail": tail} | ({} if relation is None else {"relation": relation})

    def get_positional_names(self, width: int) -> list[str]:
        return ["head", "tail"] if width == 2 else self.names

    def get_selected_names(self, count: int) -> list[str]:
        if count not in (2, 3):
            raise InputError(f"`columns` takes HEAD RELATION TAIL, or HEAD TAIL, but has {count} values")
        return self.get_positional_names(count)

    def get_required_names(self, indices: ColumnIndices, header: Row | None) -> list[str]:
        """Gephi leaves the label of an edge empty unless the user sets one."""
        is_optional = "relation" not in indices or (
            header is not None and header.get_cell(indices["relation"]) in ("Label", "label", "Kind")
        )
        return ["head", "tail"] if is_optional else self.names

    def _find_endpoints(self, header: Row, words: list[str], rows: Sequence[Row]) -> tuple[int, int] | None:
        for pair in _ENDPOINT_WORDS:
            head, tail = (_find_word(words, [word], _ENDPOINT_QUALIFIERS) for word in pair)
            if head is None or tail is None:
                continue
            dates = _get_values(rows, head) + _get_values(rows, tail)
            if (
                pair[0] in _INTERVAL_WORDS
                and len(words) > 3
                and dates
                and all(map(_DATE_CELL.fullmatch, dates))
            ):
                continue
            return head, tail
        # Words of different pairs, as in `source relation object`, count only if all three are known.
        names = [self.identify_column(cell) for cell in header.cells if cell] if len(words) == 3 else []
        return (names.index("head"), names.index("tail")) if set(names) == set(self.names) else None


def are_measurements(values: Sequence[str]) -> bool:
    """Whether `values` are numbers and not all integers, so that they identify nothing."""
    return all(map(_REAL_NUMBER.fullmatch, values)) and not all(
        value.lstrip("-").isdecimal() for value in values
    )


def _match_numbered_header(header: Row, words: list[str], rows: Sequence[Row]) -> ColumnIndices | None:
    """Match headers such as `Person 1,Person 2,Relationship`, whose other two cells share a word."""
    relation = _find_word(words, ("relation", "predicate", "relationship"), _RELATION_QUALIFIERS)
    if len(words) != 3 or relation is None or not rows:
        return None
    head, tail = (index for index in range(3) if index != relation)
    left, right = (_NUMBERED_HEADER.fullmatch(words[index]) for index in (head, tail))
    if not left or not right or left[1] != right[1]:
        return None
    if any(
        cell in header.cells[:3] for row in rows if row.cells != header.cells for cell in row.cells if cell
    ):
        return None
    head, tail = sorted((head, tail), key=words.__getitem__)
    return {"head": head, "relation": relation, "tail": tail}


def _find_relation_header(
    header: Row, words: list[str], others: list[int], endpoints: tuple[int, int]
) -> int | None:
    """Return the column among `others` whose header names the relation. A tie raises `InputError`."""
    if roles := [index for index in others if _RELATION_ROLE.fullmatch(header.cells[index])]:
        return roles[0]
    words_of_others = [word if index in others else "" for index, word in enumerate(words)]
    matches = (_find_word(words_of_others, [word], _RELATION_QUALIFIERS) for word in _RELATION_WORDS)
    candidates = [index for index in matches if index is not None]
    head, tail = endpoints
    prefixes = tuple(word for key, word in _RELATION_WORD_BY_HEAD_WORD.items() if words[head].startswith(key))
    ranks = {
        index: (words[index].startswith(prefixes), head < index < tail, len(words[index]) > 1)
        for index in candidates
    }
    candidates = sorted(index for index in ranks if ranks[index] == max(ranks.values()))
    return _select_relation_column(header, candidates, endpoints)


def _select_relation_column(header: Row, candidates: list[int], endpoints: tuple[int, int]) -> int | None:
    """Return the only one of `candidates`, or None if there is none. A tie raises `InputError`."""
    head, tail = endpoints
    if len(candidates) > 1:
        options = " or ".join(f"`columns={[head + 1, index + 1, tail + 1]}`" for index in candidates)
        headers = " or ".join(repr(header.cells[index]) for index in candidates)
        raise InputError(f"the relation could be {headers}; pass {options}")
    return candidates[0] if candidates else None


def _find_word(headers: list[str], words: Sequence[str], qualifiers: Sequence[str]) -> int | None:
    """Return the index in `headers` of the best combination of a word and a qualifier."""
    matches = (
        (rank, qualifiers.index(qualifier), index)
        for rank, word in enumerate(words)
        for index, header in enumerate(headers)
        if header.startswith(word) and (qualifier := header.removeprefix(word)) in qualifiers
    )
    return match[2] if (match := min(matches, default=None)) else None


def _get_values(rows: Sequence[Row], index: int) -> list[str]:
    return [cell for row in rows if (cell := row.get_cell(index))]


def _infer_relation_column(
    header: Row, words: list[str], rows: Sequence[Row], others: list[int], endpoints: tuple[int, int]
) -> int | None:
    """Choose among the `others` columns by their values. Return None for an edge list."""
    values = {index: _get_values(rows, index) for index in others}
    kind_columns = [
        index for index in others if values[index] and set(map(str.casefold, values[index])) <= _EDGE_KINDS
    ]
    candidates = [index for index in others if index not in kind_columns]

    def is_categorical(index: int) -> bool:
        return len(values[index]) < _MIN_DISTINCTNESS_ROWS or len(set(values[index])) < 0.9 * len(
            values[index]
        )

    matches = [
        index
        for word in _WEAK_RELATION_WORDS
        for index in candidates
        if words[index] == word
        and (values[index] or word == "label")
        and (word == "type" or is_categorical(index))
    ]
    if matches:
        # A constant column, such as the `type` of a drawing's arrows, does not outrank one that varies.
        varying = [index for index in matches if len(set(values[index])) > 1]
        return _select_relation_column(header, list(dict.fromkeys(matches[:1] + varying[:1])), endpoints)
    candidates = [index for index in candidates if not _ATTRIBUTE_HEADER.fullmatch(words[index])]
    head, tail = endpoints
    if tail == head + 2 and head + 1 in candidates:
        return head + 1
    text_columns = [
        index
        for index in candidates
        if is_categorical(index) and not all(map(_NUMERIC_CELL.fullmatch, values[index]))
    ]
    if text_columns and not kind_columns:
        edge_list = [head + 1, tail + 1]
        raise InputError(
            f"column {header.cells[text_columns[0]]!r} may hold the relation; if it does, pass "
            f"`columns={[head + 1, text_columns[0] + 1, tail + 1]}`, and otherwise `columns={edge_list}`"
        )
    return None

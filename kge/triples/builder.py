"""Accumulates statements by name, then assigns integer IDs to build a `Graph`."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from kge.errors import InputError
from kge.triples.graph import (
    BLANK_NODE_PREFIX,
    DUPLICATES,
    SPLITS,
    Graph,
    Label,
    create_empty_triples,
    merge_types,
)

TRIPLE_FIELDS = ("head", "relation", "tail")
_CONFUSABLES = {r"[^\S ]": " ", "[‘’]": "'", "[“”]": '"', "[‐‑–—]": "-"}

logger = logging.getLogger(__name__)


@dataclass
class GraphBuilder:
    """The output of every reader. Triples are categorical columns, so each name is stored once."""

    triples: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    labels: list[Label] = field(default_factory=list)
    types: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    same_as: list[tuple[str, str]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    presplit: bool = False
    blank_node_count: int = 0

    def add_triples(self, split: str, triples: pl.DataFrame) -> None:
        """Append `triples`, normalized names in the columns head, relation and tail, to `split`."""
        if not triples.is_empty():
            self.triples[split].append(triples.select(pl.col(TRIPLE_FIELDS).cast(pl.Categorical)))

    def add_types(self, types: Mapping[str, Iterable[str]]) -> None:
        for name, members in types.items():
            self.types[name] += members

    def collect_names(self) -> pl.Series:
        """Return the unique entity and relation names in the triples added so far."""
        columns = [column for frames in self.triples.values() for frame in frames for column in frame]
        return pl.concat([pl.Series(dtype=pl.Categorical), *columns]).unique().cast(pl.String)

    def count_triples(self, split: str) -> int:
        return sum(map(len, self.triples[split]))

    def count_statements(self) -> int:
        """Count the statements of every kind, including skipped ones."""
        return (
            sum(map(self.count_triples, SPLITS)) + len(self.labels) + len(self.same_as) + self.skipped.total()
        )

    def create_blank_node(self) -> str:
        self.blank_node_count += 1
        return f"{BLANK_NODE_PREFIX}{self.blank_node_count}"

    def build_graph(self) -> Graph:
        """Sort names and triples, so that the result is independent of file format and row order."""
        frames = [frame for split in SPLITS for frame in self.triples[split]]
        entities, entity_ids = _assign_ids([frame[column] for frame in frames for column in ("head", "tail")])
        relations, relation_ids = _assign_ids([frame["relation"] for frame in frames])
        if len(entities) ** 2 * len(relations) >= 2**63:  # each triple is encoded as one int64
            raise InputError("entity count squared times relation count exceeds 2^63; use a subgraph")
        regional_ids = {label.id for label in self.labels if "-" in label.language}
        graph = Graph(
            entities,
            relations,
            create_empty_triples(),
            labels=list(dict.fromkeys(map(_strip_subtags, self.labels))),
            regional_labels=[label for label in self.labels if label.id in regional_ids],
            same_as=list(dict.fromkeys(self.same_as)),
            presplit=self.presplit,
        )

        def build_split(split: str) -> np.ndarray:
            if not self.triples[split]:
                return create_empty_triples()
            triples = np.empty((self.count_triples(split), 3), np.int32)
            table = pl.concat(self.triples[split])
            for index, id_by_code in enumerate((entity_ids, relation_ids, entity_ids)):
                triples[:, index] = id_by_code[table.to_series(index).to_physical().to_numpy()]
            keys = graph.encode_unique_triples(triples)
            shape = len(entities), len(relations), len(entities)
            return np.stack(np.unravel_index(keys, shape), axis=1, dtype=np.int32)

        train, valid, test = map(build_split, SPLITS)
        duplicate_count = sum(map(len, frames)) - len(train) - len(valid) - len(test)
        skipped = self.skipped + Counter({DUPLICATES: duplicate_count})
        graph = replace(graph, train=train, valid=valid, test=test, skipped=dict(skipped))
        rdf_types = graph.collect_rdf_types()
        return replace(graph, types=merge_types(self.types, rdf_types) if self.types else rdf_types)


def _assign_ids(columns: list[pl.Series]) -> tuple[list[str], np.ndarray]:
    """Return the sorted names, and an array that maps each category code to its name's index."""
    if not columns:
        return [], np.empty(0, np.int32)
    categories = pl.concat(columns)
    codes = categories.to_physical().to_numpy()
    row_by_code = np.full(codes.max() + 1, -1)  # much faster than hashing every row
    row_by_code[codes] = np.arange(len(codes))
    used_codes = np.flatnonzero(row_by_code >= 0)
    names = categories.gather(row_by_code[used_codes]).cast(pl.String)
    _warn_about_confusables(names)
    order = names.arg_sort()
    id_by_code = np.zeros(len(row_by_code), np.int32)
    id_by_code[used_codes[order.to_numpy()]] = np.arange(len(used_codes))
    return names.gather(order).to_list(), id_by_code


def _warn_about_confusables(names: pl.Series) -> None:
    candidates = normalized = names.filter(names.str.contains("|".join(_CONFUSABLES)))
    for pattern, replacement in _CONFUSABLES.items():
        normalized = normalized.str.replace_all(pattern, replacement)
    if len(candidates) and len(collisions := candidates.filter(normalized.is_in(names.implode()))):
        logger.warning(
            "%d names, such as %r, differ from another only in the kind of space, quote or dash; "
            "they stay distinct",
            len(collisions),
            collisions.min(),
        )


def _strip_subtags(label: Label) -> Label:
    return label._replace(language=label.language.partition("-")[0]) if "-" in label.language else label

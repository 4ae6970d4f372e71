"""The in-memory graph: entity and relation names, and triples of integer IDs."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

SPLITS = ("train", "valid", "test")
DUPLICATES = "duplicate triples"  # a key of `Graph.skipped`
MULTIPLE_LANGUAGES = "mul"  # the tag of a label that is valid in every language
BLANK_NODE_PREFIX = "_:blank"
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"

EntityTypes = dict[str, list[str]]  # the sorted names of the entities of each type


class Label(NamedTuple):
    """A name for an entity or relation, from a labels file or from RDF."""

    id: str
    text: str
    language: str = ""  # lower-case primary subtag ("en"), or empty when not stated
    preferred: bool = True  # False for an alias, such as skos:altLabel

    def get_display_priority(self) -> tuple[bool, bool, bool]:
        """Return a sort key that puts preferred labels first, then English ones, then multilingual ones."""
        return not self.preferred, self.language not in ("", "en"), self.language != MULTIPLE_LANGUAGES


def merge_types(*type_maps: Mapping[str, Iterable[str]]) -> EntityTypes:
    """Return the union of `type_maps`, with types and entities sorted."""
    return {
        name: sorted(dict.fromkeys(chain.from_iterable(types.get(name, ()) for types in type_maps)))
        for name in sorted(set().union(*type_maps))
    }


def create_empty_triples() -> np.ndarray:
    return np.empty((0, 3), np.int32)


def remap_triples(id_maps: tuple[np.ndarray, np.ndarray], triples: np.ndarray) -> np.ndarray:
    """Translate `triples` [n, 3] through the `id_maps` returned by `Graph.map_names_to_ids`."""
    entities, relations = id_maps
    return np.stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]], 1)


@dataclass(frozen=True)
class Graph:
    """A knowledge graph. Each split is int32 [n, 3] of unique (head, relation, tail) IDs.

    An ID is an index into `entities` or `relations`. `labels`, `same_as` and `types` refer to entities by
    name, and may include names that occur in no triple.
    """

    entities: list[str]
    relations: list[str]
    train: np.ndarray
    valid: np.ndarray = field(default_factory=create_empty_triples)
    test: np.ndarray = field(default_factory=create_empty_triples)
    labels: list[Label] = field(default_factory=list)
    same_as: list[tuple[str, str]] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)  # counts of skipped statements, by reason
    presplit: bool = False  # read from a directory of splits, even one with only train
    types: EntityTypes = field(default_factory=dict)  # from rdf:type triples and node attributes
    # With whole language tags ("zh-hant"): all labels of each entity that has one with a script or region.
    regional_labels: list[Label] = field(default_factory=list)

    def __repr__(self) -> str:
        counts = (f"{name}={len(getattr(self, name))}" for name in ("entities", "relations", *SPLITS))
        return f"Graph({', '.join(counts)})"

    @property
    def triples(self) -> np.ndarray:
        """The concatenation of train, valid and test."""
        return np.concatenate([self.train, self.valid, self.test])

    def compute_digest(self) -> str:
        """Return a SHA-256 of the names, labels, types and triples, independent of the source files."""
        digest = hashlib.sha256(
            json.dumps([self.entities, self.relations, self.labels, self.same_as]).encode()
        )
        for split in (self.train, self.valid, self.test):
            digest.update(hashlib.sha256(split.tobytes()).digest())
        # Stored digests of RDF inputs do not cover their classes, so only the other types are hashed.
        types = {name: members for name, members in self.types.items() if "://" not in name}
        if types and (names := sorted(types.keys() - self.collect_rdf_types().keys())):
            digest.update(json.dumps([(name, types[name]) for name in names]).encode())
        return digest.hexdigest()

    def compute_types_digest(self) -> str:
        """Return a SHA-256 of the types that no rdf:type triple states, or "" if there are none."""
        rdf_types = self.collect_rdf_types()
        types = [(name, members) for name, members in self.types.items() if members != rdf_types.get(name)]
        return hashlib.sha256(json.dumps(types).encode()).hexdigest() if types else ""

    def collect_rdf_types(self) -> EntityTypes:
        """Return the types that the rdf:type triples of all splits state, except anonymous classes."""
        relation_ids = [index for index, name in enumerate(self.relations) if name in (RDF_TYPE, "rdf:type")]
        if not relation_ids:
            return {}
        splits = self.train, self.valid, self.test
        triples = np.concatenate([split[np.isin(split[:, 1], relation_ids)] for split in splits])
        keys = np.unique(triples[:, 2].astype(np.int64) * len(self.entities) + triples[:, 0], sorted=True)
        class_ids, member_ids = np.divmod(keys, len(self.entities))
        starts = np.flatnonzero(np.diff(class_ids, prepend=-1))
        return {
            self.entities[class_id]: list(map(self.entities.__getitem__, members.tolist()))
            for class_id, members in zip(class_ids[starts], np.split(member_ids, starts)[1:], strict=True)
            if not self.entities[class_id].startswith(BLANK_NODE_PREFIX)
        }

    def map_names_to_ids(
        self, entities: Sequence[str], relations: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return this graph's ID for each name in `entities` and in `relations`, or -1 if it is unknown."""

        def map_names(local_names: list[str], other_names: Sequence[str]) -> np.ndarray:
            if local_names == other_names:
                return np.arange(len(local_names), dtype=np.int32)
            ids = {name: index for index, name in enumerate(local_names)}
            return np.array([ids.get(name, -1) for name in other_names], np.int32)

        return map_names(self.entities, entities), map_names(self.relations, relations)

    def encode_triples(self, triples: np.ndarray) -> np.ndarray:
        """Encode `triples` [n, 3] as int64 keys [n] that sort by (head, relation, tail)."""
        head, relation, tail = triples.T
        return (head.astype(np.int64) * len(self.relations) + relation) * len(self.entities) + tail

    def encode_unique_triples(self, triples: np.ndarray) -> np.ndarray:
        """Return the sorted unique keys of `triples` [n, 3]."""
        keys = np.sort(self.encode_triples(triples))
        return keys[np.diff(keys, prepend=-1) > 0]

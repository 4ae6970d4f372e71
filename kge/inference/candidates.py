"""Restricting answers to the entities of one type, or to a list."""

import logging
import re
from collections.abc import Iterable
from os import PathLike
from typing import Protocol

import numpy as np

from kge.errors import InputError
from kge.inference.frames import is_frame
from kge.triples.graph import EntityTypes, Graph, Label
from kge.triples.vocabulary import UnknownNameError, Vocabulary

type Candidates = str | PathLike[str] | Iterable[str]  # a table's path, a data frame, or entity names

_CANDIDATE_HEADERS = ("entity", "id", "identifier", "candidate", "node", "name", "label")
_TYPE_RELATION = re.compile(r"(.*[/#:])?_?(is[ _-]?an?|(has[ _-]?)?type|instance[ _-]?of|P31)", re.IGNORECASE)

log = logging.getLogger(__name__)


class NamedGraph(Protocol):
    """The part of `Embeddings` that resolves names."""

    graph: Graph
    entities: Vocabulary
    relations: Vocabulary


def select_candidates(
    embeddings: NamedGraph, type: str | None, candidates: Candidates | None
) -> np.ndarray | None:
    """Return a mask [entities] of those that have `type` and are in `candidates`, or None if both are None.

    Args:
        embeddings: The loaded model.
        type: An entity type, or "R:head" or "R:tail" for the entities seen on that side of the relation R.
        candidates: Entity names, or a table of them. Unknown names are skipped with a warning.
    """
    mask = None if type is None else select_type(embeddings, str(type))
    if candidates is not None:
        is_listed = _select_listed(embeddings.entities, candidates)
        mask = is_listed if mask is None else mask & is_listed
        if not mask.any():
            raise InputError(f"no entity in `candidates` has the type {type!r}")
    return mask


def find_type_members(graph: Graph, entities: Vocabulary) -> dict[str, np.ndarray]:
    """Return the entity ids of each type in `graph.types`, or else of each tail of a relation like is_a."""
    if graph.types:
        return _encode_types(graph.types, entities)
    relations = [index for index, name in enumerate(graph.relations) if _TYPE_RELATION.fullmatch(name)]
    if not relations:
        return {}
    triples = graph.triples
    triples = triples[np.isin(triples[:, 1], relations)]
    members, _, classes = triples[triples[:, 2].argsort()].T
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    names = map(graph.entities.__getitem__, classes[starts])
    return dict(zip(names, np.split(members, starts)[1:], strict=True))


def _encode_types(types: EntityTypes, entities: Vocabulary) -> dict[str, np.ndarray]:
    ids = entities.id_by_name
    return {
        name: np.array([ids[member] for member in members if member in ids], np.int32)
        for name, members in types.items()
    }


def select_type(embeddings: NamedGraph, name: str) -> np.ndarray:
    graph, mask = embeddings.graph, np.zeros(len(embeddings.graph.entities), bool)
    members = find_type_members(graph, embeddings.entities)
    relation, _, side = name.rpartition(":")
    if name not in members and relation and side in ("head", "tail"):
        triples = graph.triples
        mask[triples[triples[:, 1] == embeddings.relations.get_id(relation), 2 * (side == "tail")]] = True
    elif members:
        names = sorted(members)
        local_names = [Label(iri, re.split(r"[/#:]", iri)[-1]) for iri in names]
        mask[members[names[Vocabulary("type", names, [*graph.labels, *local_names]).get_id(name)]]] = True
    else:
        raise InputError(
            'this graph has no entity types; train with `types`, or pass `type="RELATION:head"` or '
            '`type="RELATION:tail"` for the entities on that side of a relation'
        )
    if not mask.any():
        raise InputError(f"no entity of the type {name!r} occurs in a triple")
    return mask


def _select_listed(entities: Vocabulary, candidates: Candidates) -> np.ndarray:
    file = candidates if isinstance(candidates, str | PathLike) else None
    if file is not None or is_frame(candidates):
        from kge.utils.tables import read_table  # deferred, so that `predict` does not import polars

        candidates = read_table(candidates, [_CANDIDATE_HEADERS], source_name="candidates")["entity"]
    mask, unknown_names = np.zeros(len(entities.names), bool), []
    for name in map(str, candidates):  # type: ignore[arg-type]
        mask[ids := entities.find_ids(name)] = True
        if not ids:
            unknown_names.append(name)
    if not mask.any():
        hint = (
            f"; nearest to {unknown_names[0]!r}: {entities.suggest_names(unknown_names[0])}"
            if unknown_names
            else ""
        )
        raise UnknownNameError(f"`candidates` names no entity of this model{hint}", file)
    if unknown_names:
        message = "skipped %d unknown name(s) in `candidates`, such as %r"
        log.warning(message, len(unknown_names), unknown_names[0])
    return mask

"""Removing facts from the graph of a warm start."""

import logging
from dataclasses import replace
from itertools import compress
from os import PathLike
from typing import Any

import numpy as np

from kge.datasets.formats import is_rdf_file
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.inference.embeddings import Embeddings
from kge.training.warm_start import contains_triples, map_from_trained_ids
from kge.triples.graph import BLANK_NODE_PREFIX, SPLITS, Graph, remap_triples
from kge.triples.vocabulary import UnknownNameError

log = logging.getLogger(__name__)


def remove_facts(trained_model: Embeddings, graph: Graph, source: Any) -> Graph:
    """Return `graph`, which extends the model's, without the facts in `source` in any split.

    An entity or relation that is left with no fact is removed too, with its labels and types.

    Raises:
        InputError: The model lacks one of the facts, or no training triple would remain.
    """
    id_maps = map_from_trained_ids(trained_model.graph, graph)
    facts = remap_triples(id_maps, _read_known_facts(trained_model, source))
    splits: dict[str, Any] = {split: getattr(graph, split) for split in SPLITS}
    splits = {split: triples[~contains_triples(graph, facts, triples)] for split, triples in splits.items()}
    result = replace(graph, **splits)
    if not len(result.train):
        raise InputError("`remove` leaves no training triple")
    return _drop_unused_names(_drop_removed_rdf_types(graph, result))


def _read_known_facts(trained_model: Embeddings, source: Any) -> np.ndarray:
    """Return the triples of `source`, by identifier or label, with the model's ids."""
    path = source if isinstance(source, str | PathLike) else None
    source_graph = read_graph(source, check_layout=False)
    if (
        path
        and is_rdf_file(path)
        and any(name.startswith(BLANK_NODE_PREFIX) for name in source_graph.entities)
    ):
        raise InputError("`remove` has a blank node, which identifies no entity outside its own file", path)
    try:
        entity_ids = np.array(trained_model.entities.get_ids(source_graph.entities), np.int32)
        relation_ids = np.array(trained_model.relations.get_ids(source_graph.relations), np.int32)
    except UnknownNameError as error:
        raise InputError(f"`remove` has a fact that the `warm_start` model lacks: {error}", path) from None
    graph, facts = trained_model.graph, remap_triples((entity_ids, relation_ids), source_graph.triples)
    is_unknown = ~contains_triples(graph, graph.triples, facts)
    if is_unknown.any():
        head, relation, tail = source_graph.triples[is_unknown][0]
        example = source_graph.entities[head], source_graph.relations[relation], source_graph.entities[tail]
        has_reverse = contains_triples(graph, graph.triples, facts[is_unknown][:1, ::-1])[0]
        raise InputError(
            f"the `warm_start` model lacks {is_unknown.sum()} of the {len(facts)} facts in `remove`, such as "
            f"{example}{'; it has that fact with head and tail swapped' if has_reverse else ''}",
            path,
        )
    return facts


def _drop_removed_rdf_types(graph: Graph, reduced_graph: Graph) -> Graph:
    """Return `reduced_graph` without the types that only the removed rdf:type triples of `graph` stated."""
    types, remaining_types = dict(graph.types), reduced_graph.collect_rdf_types()
    for name, members in graph.collect_rdf_types().items():
        if removed_members := set(members) - set(remaining_types.get(name, ())):
            types[name] = [member for member in types[name] if member not in removed_members]
    return replace(reduced_graph, types=types)


def _drop_unused_names(graph: Graph) -> Graph:
    triples = graph.triples
    is_entity_used = np.bincount(triples[:, ::2].ravel(), minlength=len(graph.entities)) > 0
    is_relation_used = np.bincount(triples[:, 1], minlength=len(graph.relations)) > 0
    entities = list(compress(graph.entities, is_entity_used))
    relations = list(compress(graph.relations, is_relation_used))
    dropped_names = {
        *compress(graph.entities, ~is_entity_used),
        *compress(graph.relations, ~is_relation_used),
    }
    if dropped_names:
        log.info("removing %d names with no fact left, such as %r", len(dropped_names), min(dropped_names))
        dropped_names.difference_update(entities, relations)  # a name may be both an entity and a relation
    id_maps = is_entity_used.cumsum(dtype=np.int32) - 1, is_relation_used.cumsum(dtype=np.int32) - 1
    splits: dict[str, Any] = {split: remap_triples(id_maps, getattr(graph, split)) for split in SPLITS}
    types = {
        name: [member for member in members if member not in dropped_names]
        for name, members in graph.types.items()
    }
    return replace(
        graph,
        entities=entities,
        relations=relations,
        labels=[label for label in graph.labels if label.id not in dropped_names],
        types={name: members for name, members in types.items() if members},
        **splits,
    )

"""Warm starts: initializing from a trained model on an extended graph."""

import logging
from dataclasses import replace
from itertools import count, islice

import numpy as np
import torch

from kge.datasets.loading import read_graph
from kge.inference.embeddings import Embeddings
from kge.models.base import Model
from kge.triples.graph import BLANK_NODE_PREFIX, Graph, remap_triples
from kge.triples.statistics import is_in_train, warn_about_leaks
from kge.triples.vocabulary import Vocabulary

_MAX_LOGGED_NAME_COUNT = 5

log = logging.getLogger(__name__)


def extend_graph(trained_model: Embeddings, new_graph: Graph, stored_digest: str | None = None) -> Graph:
    """Merge the model's graph with `new_graph`, which may repeat that graph or hold only new triples.

    `stored_digest` is the request's "data" of the run being resumed, which keeps its training split.
    """
    trained_graph = trained_model.graph
    labeled_names = {label.id for label in new_graph.labels}
    new_graph = replace(
        new_graph,
        entities=_resolve_names(trained_model.entities, new_graph.entities, labeled_names),
        relations=_resolve_names(trained_model.relations, new_graph.relations, labeled_names),
    )
    graph = read_graph(trained_graph, new_graph)
    if not len(new_graph.valid) and not len(new_graph.test):
        # A single file that repeats the model's graph must not leak the held-out triples into training.
        is_held_out = contains_triples(graph, np.concatenate([graph.valid, graph.test]), graph.train)
        disjoint_graph = replace(graph, train=graph.train[~is_held_out])
        if not (stored_digest and stored_digest.startswith(disjoint_graph.compute_digest())):
            # A held-out triple that the weights were trained on stays in train, so that it is never ranked.
            triples = remap_triples(map_to_trained_ids(trained_graph, graph), graph.train[is_held_out])
            is_held_out[np.flatnonzero(is_held_out)[is_in_train(trained_graph, triples)]] = False
        graph = replace(graph, train=graph.train[~is_held_out])
        if is_held_out.any():
            log.info("%d facts are already known as valid or test triples, and stay there", is_held_out.sum())
    warn_about_leaks(graph)
    return graph


def _resolve_names(vocabulary: Vocabulary, names: list[str], labeled_names: set[str]) -> list[str]:
    """Replace each label, and each name in another case, with the model's identifier.

    A name that has a label of its own is a new identifier. So is one that differs only in case, if some of
    the model's identifiers do too.
    """
    if not (unknown_names := sorted(set(names) - vocabulary.id_by_name.keys() - labeled_names)):
        return names
    ignores_case = len(set(map(str.casefold, vocabulary.names))) == len(vocabulary.names)
    identifiers = {
        name: vocabulary.names[vocabulary.get_id(name)]
        for name in unknown_names
        if name in vocabulary or (ignores_case and vocabulary.find_ids(name))
    }
    for name, identifier in islice(identifiers.items(), _MAX_LOGGED_NAME_COUNT):
        log.info("%r is the known %s %r", name, vocabulary.kind, identifier)
    if new_names := [name for name in unknown_names if name not in identifiers]:
        examples = ", ".join(map(repr, new_names[:_MAX_LOGGED_NAME_COUNT]))
        log.info("%d new %s name(s), such as %s", len(new_names), vocabulary.kind, examples)
    return [identifiers.get(name, name) for name in names]


def contains_triples(graph: Graph, collection: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """Return a mask [n] of the `triples` [n, 3] that are in `collection`. Both have the ids of `graph`."""
    return is_in_train(replace(graph, train=collection[(collection >= 0).all(1)]), triples)


def map_to_trained_ids(trained_graph: Graph, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Return the id in `trained_graph`, or -1, of each entity and relation of its extension `graph`."""
    return _renumber_blank_nodes(trained_graph).map_names_to_ids(graph.entities, graph.relations)


def map_from_trained_ids(trained_graph: Graph, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Return the id in the extension `graph`, or -1, of each entity and relation of `trained_graph`."""
    return graph.map_names_to_ids(_renumber_blank_nodes(trained_graph).entities, trained_graph.relations)


def _renumber_blank_nodes(graph: Graph) -> Graph:
    """Name the blank nodes as `read_graph` does when it merges `graph` with another."""
    numbers = count(1)
    entities = [
        f"{BLANK_NODE_PREFIX}{next(numbers)}" if name.startswith(BLANK_NODE_PREFIX) else name
        for name in graph.entities
    ]
    return replace(graph, entities=entities)


def copy_weights(trained_model: Embeddings, model: Model, graph: Graph) -> None:
    """Overwrite the rows of `model` with those of `trained_model` that have the same name."""
    id_maps = map_to_trained_ids(trained_model.graph, graph)
    source_ids_by_table = dict(zip(("entities", "relations"), id_maps, strict=True))
    for name, tensor in model.get_sharded_weights().items():
        trained_values = trained_model.model.tables[name].values
        if name not in source_ids_by_table:
            tensor.local.copy_(trained_values)
            continue
        source_ids = torch.from_numpy(source_ids_by_table[name]).long()[tensor.group.shard]
        # The view keeps a reciprocal relation's two rows together.
        rows = tensor.local.view(len(source_ids), -1)
        trained_rows = trained_values.view(-1, rows.shape[1])[source_ids[source_ids >= 0]]
        rows[source_ids >= 0] = trained_rows.to(rows.device)

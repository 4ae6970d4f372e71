"""The members of a type in a logical query, according to each split's triples."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kge.errors import InputError
from kge.inference.candidates import NamedGraph, select_type
from kge.triples.graph import SPLITS, Graph
from kge.triples.vocabulary import Vocabulary


@dataclass
class _NamedSubgraph:
    graph: Graph
    entities: Vocabulary
    relations: Vocabulary


def select_type_by_split(named_graph: NamedGraph, splits: list[str], name: str) -> np.ndarray:
    """Return a mask [splits, entities] of the type `name`. A row uses no triple of a later split."""
    masks = np.tile(select_type(named_graph, name), (len(splits), 1))
    for mask, split in zip(masks, splits, strict=True):
        if (graph := _remove_later_splits(named_graph.graph, split)) is not named_graph.graph:
            members = np.zeros_like(mask)
            with suppress(InputError):  # only the later splits give the type members
                members = select_type(
                    _NamedSubgraph(graph, named_graph.entities, named_graph.relations), name
                )
            mask &= members
    return masks


def _remove_later_splits(graph: Graph, split: str) -> Graph:
    """Remove the triples after `split`, and the memberships that only their rdf:type triples state."""
    later_splits = [name for name in SPLITS[SPLITS.index(split) + 1 :] if len(getattr(graph, name))]
    if not later_splits:
        return graph
    subgraph = replace(graph, **{name: getattr(graph, name)[:0] for name in later_splits})
    remaining_types, types = subgraph.collect_rdf_types(), dict(graph.types)
    for name, members in graph.collect_rdf_types().items():
        if name in types:
            removed = set(members).difference(remaining_types.get(name, ()))
            types[name] = [member for member in types[name] if member not in removed]
    return replace(subgraph, types=types)

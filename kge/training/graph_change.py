"""The difference between a trained model's graph and the graph of a warm start."""

from dataclasses import dataclass

import numpy as np

from kge.training.warm_start import contains_triples, map_from_trained_ids
from kge.triples.graph import Graph, remap_triples

# A small change has at most this fraction of the training triples, within these bounds.
_SMALL_FRACTION, _SMALL_COUNT_RANGE = 0.02, (20, 2000)


@dataclass(frozen=True)
class GraphChange:
    """Triples are [n, 3], with the ids of the new graph.

    Attributes:
        kept: The training triples of both graphs.
        added: The training triples of the new graph alone.
        removed: The training triples of the old graph alone, if the new graph has all their names.
        id_maps: The new id of each old entity and of each old relation, or -1.
        counts: The numbers of added and removed facts (of all splits), entities and relations.
    """

    kept: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    id_maps: tuple[np.ndarray, np.ndarray]
    counts: dict[str, int]

    @property
    def fact_count(self) -> int:
        return self.counts["added_facts"] + self.counts["removed_facts"]

    @property
    def is_small(self) -> bool:
        """Whether the weights that the change does not touch remain suitable for the new graph."""
        max_count = np.clip(_SMALL_FRACTION * len(self.kept), *_SMALL_COUNT_RANGE)
        # `added` also has the triples that move from a held-out split into train.
        return bool(max(self.fact_count, len(self.added)) <= min(max_count, len(self.kept)))


def compute_graph_change(trained_graph: Graph, graph: Graph) -> GraphChange:
    """Compare `trained_graph` with `graph`, which `extend_graph` and `remove_facts` derived from it."""
    id_maps = map_from_trained_ids(trained_graph, graph)
    old_facts, facts = remap_triples(id_maps, trained_graph.triples), graph.triples
    is_removed = ~contains_triples(graph, facts, old_facts)
    old_train = old_facts[: len(trained_graph.train)]
    removed = old_train[is_removed[: len(old_train)]]
    is_kept = contains_triples(graph, old_train, graph.train)
    held_out = facts[len(graph.train) :]
    added = np.concatenate([graph.train[~is_kept], held_out])
    counts = {
        "added_facts": len(graph.encode_unique_triples(added[~contains_triples(graph, old_facts, added)])),
        "removed_facts": len(trained_graph.encode_unique_triples(trained_graph.triples[is_removed])),
    }
    for kind, ids in zip(("entities", "relations"), id_maps, strict=True):
        counts[f"added_{kind}"] = len(getattr(graph, kind)) - int((ids >= 0).sum())
        counts[f"removed_{kind}"] = int((ids < 0).sum())
    return GraphChange(
        graph.train[is_kept], graph.train[~is_kept], removed[(removed >= 0).all(1)], id_maps, counts
    )

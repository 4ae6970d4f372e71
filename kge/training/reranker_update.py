"""Adapts a reranker to a small update, without fitting its rules or its ranker again."""

from dataclasses import replace

import numpy as np

from kge.reranking.adjacency import build_adjacency
from kge.reranking.neighbors import refit_neighbors
from kge.reranking.reranker import AddedEntities, Reranker
from kge.training.graph_change import GraphChange
from kge.training.local_update import find_siblings
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex, to_directed_examples

_MAX_DEGREE_RATIO = 8  # siblings that are hubs must not make every link of a new entity likely


def update_reranker(reranker: Reranker, graph: Graph, change: GraphChange) -> Reranker:
    """Return `reranker` for `graph`, which is the result of `change`."""
    reranker = reranker.remap_ids(*change.id_maps, len(graph.relations))
    is_added = np.ones(len(graph.entities), bool)
    is_added[change.id_maps[0][change.id_maps[0] >= 0]] = False
    is_added[reranker.added_entities.ids] = True
    neighbors = reranker.neighbors
    # The row of a trained entity changes little, so it is not fitted again.
    changed = np.unique(np.concatenate([change.added, change.removed])[:, ::2])
    changed = changed[is_added[changed] | ~np.isin(changed, neighbors.entities)]
    if len(changed):
        adjacency = build_adjacency(graph.train, len(graph.entities), len(graph.relations))
        neighbors = refit_neighbors(neighbors, adjacency, changed)
    return replace(reranker, neighbors=neighbors, added_entities=compute_logit_offsets(graph.train, is_added))


def compute_logit_offsets(facts: np.ndarray, is_added: np.ndarray) -> AddedEntities:
    """Return the prior log-odds ratio of a missing fact for each entity in the mask `is_added`.

    The ranker was fitted on entities that lack a small fraction of their facts. An added entity is assumed
    to have as many facts as the median of its siblings, so the odds scale with the ratio of the degrees.
    """
    has_added_entity = is_added[facts[:, ::2]].any(1)
    examples = to_directed_examples(facts[has_added_entity])
    anchors, relations, targets = examples[is_added[examples[:, 2]]].T
    answers = TripleIndex(facts[~has_added_entity & np.isin(facts[:, 1], relations >> 1)])
    siblings, has_siblings = (tensor.numpy() for tensor in find_siblings(answers, anchors, relations))
    degrees = np.bincount(facts[:, ::2].ravel(), minlength=len(is_added))
    ids = np.flatnonzero(is_added)
    ratios = np.ones(len(ids), np.float32)
    for index, entity in enumerate(ids):
        if len(rows := siblings[has_siblings & (targets == entity)]):
            ratios[index] = np.median(degrees[rows]) / degrees[entity]
    return AddedEntities(ids, np.log(ratios.clip(1, _MAX_DEGREE_RATIO)))

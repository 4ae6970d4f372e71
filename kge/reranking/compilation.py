"""Triggering the just-in-time compilation of the rule kernels, so that it is excluded from all timings."""

import numpy as np

from kge.models.base import Model
from kge.reranking.adjacency import build_adjacency, has_edges
from kge.reranking.examples import collect_examples
from kge.reranking.explanations import find_evidence, list_rules
from kge.reranking.features import FeatureExtractor
from kge.reranking.neighbors import fit_neighbors
from kge.reranking.path_rules import mine_path_rules


def compile_kernels(model: Model) -> None:
    """Run every stage on one triple. Explanations are included, so that the first prediction is fast too."""
    triples = np.zeros((1, 3), np.int32)
    graph = build_adjacency(triples[:0], len(model.entities), model.relation_count)
    rules = mine_path_rules(graph, 0, 0)
    collect_examples(FeatureExtractor(model, graph, rules, fit_neighbors(graph)), triples, 0)
    find_evidence(graph, rules, 0, 0, 0, 1)
    list_rules(graph, rules, 0, 1)
    has_edges(graph, *triples.T.astype(np.int64, order="C"))

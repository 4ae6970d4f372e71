"""Update a projection with the reranker's probabilities for the edges that add most to the best answers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kge.queries.fuzzy_sets import MAX_MEMBERSHIP, FuzzySets, extend_paths
from kge.queries.link_probabilities import LinkProbabilities
from kge.queries.relation_statistics import Edges

_MAX_EDGE_COUNT = 128  # for one projection of one set
_MIN_RELATIVE_VALUE = 0.05  # as a fraction of what the best edge adds


def build_projection(
    links: LinkProbabilities,
    memberships: np.ndarray,
    sources: FuzzySets,
    relations: np.ndarray,
    list_edges: Callable[[np.ndarray], Edges],
    list_unranked_edges: Callable[[int, np.ndarray], Edges],
) -> FuzzySets:
    """Attach the functions that explain and rerank a projection.

    Args:
        links: Provides the reranker, if there is one.
        memberships: The projection [sets, entities].
        sources: The sets that were projected.
        relations: The directed relation of each set.
        list_edges: Returns every edge by which the first set reaches some targets, and possibly others.
        list_unranked_edges: Takes a set's index and targets, and returns the edges that may be reranked.
    """
    find_paths = partial(extend_paths, sources, int(relations[0]))
    source_memberships = np.broadcast_to(sources.memberships, memberships.shape)

    def select_edges(index: int, targets: np.ndarray, weights: np.ndarray) -> Edges:
        edges = list_unranked_edges(index, targets)
        values = source_memberships[index, edges.sources] * edges.probabilities * (edges.probabilities < 1)
        values *= (weights * (memberships[index, targets] < 1))[targets.searchsorted(edges.targets)]
        indices = np.flatnonzero(values > _MIN_RELATIVE_VALUE * values.max(initial=0))
        indices = indices[np.argsort(-values[indices], kind="stable")[:_MAX_EDGE_COUNT]]
        return Edges(*(column[indices] for column in edges))

    def rerank_targets(targets: np.ndarray, weights: np.ndarray) -> FuzzySets:
        selected = list(map(select_edges, range(len(targets)), targets, weights, strict=True))
        reranked, result = links.rerank_edges(selected, relations), memberships.copy()
        for arguments in zip(result, source_memberships, selected, reranked, strict=True):
            _update_memberships(*arguments)
        return FuzzySets(
            result, partial(find_paths, lambda ids: _replace_edges(list_edges(ids), reranked[0]))
        )

    return FuzzySets(memberships, partial(find_paths, list_edges), rerank_targets if links.reranker else None)


def _update_memberships(memberships: np.ndarray, sources: np.ndarray, old: Edges, new: Edges) -> None:
    """Replace the terms of the `old` edges in one projection's probabilistic sums of squares, in place."""
    targets, inverse = np.unique(old.targets, return_inverse=True)
    old_terms, new_terms = (
        np.bincount(inverse, np.log1p(-((sources[edges.sources] * edges.probabilities) ** 2)))
        for edges in (old, new)
    )
    other_terms = np.minimum(np.log1p(-(memberships[targets] ** 2)) - old_terms, 0)  # despite rounding
    memberships[targets] = np.sqrt(-np.expm1(other_terms + new_terms)).clip(max=MAX_MEMBERSHIP)


def _replace_edges(edges: Edges, reranked: Edges) -> Edges:
    """Return `edges`, with `reranked` in place of those that join the same entities."""
    keys, reranked_keys = (part.sources.astype(np.int64) << 32 | part.targets for part in (edges, reranked))
    is_kept = ~np.isin(keys, reranked_keys)
    return Edges(*(np.append(old[is_kept], new) for old, new in zip(edges, reranked, strict=True)))

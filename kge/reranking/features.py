"""The candidates of a query, and the features of a triple, which are the same from either side."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from kge.models.base import Model
from kge.reranking.adjacency import (
    Adjacency,
    get_group_sizes,
    get_relation_groups,
    inner_kernel,
    kernel,
    map_sources_to_groups,
)
from kge.reranking.constant_rules import (
    CONSTANT_FEATURES,
    MAX_ATTRIBUTE_COUNT,
    add_constant_priorities,
    compute_constant_features,
)
from kge.reranking.embedding_features import SCORE_FEATURES, SIMILARITY_FEATURES, EmbeddingFeatures
from kge.reranking.neighbors import NEIGHBOR_FEATURES, Neighbors, compute_neighbor_features
from kge.reranking.path_features import (
    PATH_FEATURES,
    RULE_FEATURES,
    add_path_priorities,
    compute_path_features,
)
from kge.reranking.path_rules import PathRules, RuleIndex
from kge.reranking.paths import allocate_tree
from kge.utils.arrays import Array, find_top_k, to_numpy

EMBEDDING_CANDIDATE_COUNT, RULE_CANDIDATE_COUNT = 96, 32
CANDIDATE_COUNT = EMBEDDING_CANDIDATE_COUNT + RULE_CANDIDATE_COUNT
_MAX_QUERY_CHUNK_SIZE, _MIN_PAIRS_PER_THREAD = 128, 512


def _name_sides(names: tuple[str, ...]) -> list[str]:
    return [f"{side}_{name}" for side in ("head", "tail") for name in names]


FEATURE_GROUPS = {
    "path rules": _name_sides(RULE_FEATURES),
    "path counts": list(PATH_FEATURES),
    "constant rules": _name_sides(CONSTANT_FEATURES),
    "neighbors": _name_sides(NEIGHBOR_FEATURES),
    "embedding scores": _name_sides(SCORE_FEATURES),
    "embedding similarities": [*_name_sides(SIMILARITY_FEATURES), "cosine"],
    "degrees": [
        *_name_sides(("degree", "relation_count", "answer_count", "has_answer", "source_count")),
        "is_loop",
        "relation_size",
    ],
}
FEATURES = [name for names in FEATURE_GROUPS.values() for name in names]


class FeatureExtractor:
    """Computes candidates and features from the facts in `graph`, for one directed relation at a time."""

    def __init__(self, model: Model, graph: Adjacency, rules: PathRules, neighbors: Neighbors):
        self.model, self.graph, self.rules, self.neighbors = model, graph, rules, neighbors

    @cached_property
    def embedding(self) -> EmbeddingFeatures:
        return EmbeddingFeatures(self.model, self.graph)

    @property
    def query_chunk_size(self) -> int:
        return min(self.model.query_chunk_size, _MAX_QUERY_CHUNK_SIZE)

    def find_known_answers(self, relation: int, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index into `anchors` and the target of each fact that answers one of these queries."""
        groups = map_sources_to_groups(self.graph, relation)[anchors]
        sizes = get_group_sizes(self.graph, groups)
        rows = np.arange(len(anchors)).repeat(sizes)
        edges = np.arange(len(rows)) + (self.graph.group_starts[groups] + sizes - sizes.cumsum())[rows]
        return rows, self.graph.targets[edges].astype(np.int64)

    def select_candidates(self, relation: int, anchors: np.ndarray, scores: Array) -> np.ndarray:
        """Return the embedding's best entities, then the rules' best, or -1 -> [n, `CANDIDATE_COUNT`].

        `scores` [n, entities] are the embedding's, with -inf for the entities that must not be selected.
        """
        values, ids = find_top_k(scores, CANDIDATE_COUNT)
        candidates = np.full((len(anchors), CANDIDATE_COUNT), -1, np.int64)
        candidates[:, : ids.shape[1]] = np.where(values == -np.inf, -1, ids)
        graph, rules, rows = self.graph, self.rules.index, to_numpy(scores)
        groups = map_sources_to_groups(graph, relation)
        self._map_in_threads(
            lambda part: _add_rule_candidates(
                graph, rules, relation, groups, anchors[part], rows[part], candidates[part]
            ),
            len(anchors),
            _MIN_PAIRS_PER_THREAD // CANDIDATE_COUNT,
        )
        return candidates

    def compute_features(self, relation: int, anchors: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the `FEATURES` [n, features] of distinct examples, in which equal `anchors` are adjacent."""
        graph, embedding, rules = self.graph, self.embedding, self.rules.index
        groups = np.stack([map_sources_to_groups(graph, relation ^ side) for side in (0, 1)])
        heads, tails = (targets, anchors) if relation & 1 else (anchors, targets)
        forward = relation & ~1
        sides = [
            (forward, groups[relation & 1], heads, tails),
            (forward + 1, groups[~relation & 1], tails, heads),
        ]

        def compute_graph_features(part: slice) -> tuple[np.ndarray, np.ndarray]:
            pairs = anchors[part], targets[part]
            rule_features, path_features = compute_path_features(graph, rules, relation, *pairs)
            constant_features = compute_constant_features(graph, relation, groups, *pairs)
            head_side, tail_side = (
                embedding.compute_similarities(side_groups, sources[part], others[part])
                for _, side_groups, sources, others in sides
            )
            neighbor_features = (
                compute_neighbor_features(graph, self.neighbors, sides[1][1], heads[part], tails[part]),
                compute_neighbor_features(graph, self.neighbors, sides[0][1], tails[part], heads[part]),
            )
            blocks = rule_features, path_features, constant_features, *neighbor_features
            counts = np.hstack([block.reshape(len(block), -1) for block in blocks])
            # Confidences and counts span several orders of magnitude.
            return np.arcsinh(counts * _COUNT_SCALES), np.hstack([head_side[:, :-1], tail_side])

        parts = self._map_in_threads(compute_graph_features, len(anchors), _MIN_PAIRS_PER_THREAD)
        counts, similarities = (np.concatenate(blocks) for blocks in zip(*parts, strict=True))
        degrees: list[np.ndarray | int] = []
        for directed_relation, side_groups, sources, _ in sides:
            first, last = graph.entity_starts[sources], graph.entity_starts[sources + 1]
            answer_counts = get_group_sizes(graph, side_groups[sources])
            degrees += [
                graph.group_starts[last] - graph.group_starts[first],
                last - first,
                answer_counts,
                answer_counts > 0,
            ]
            degrees.append(len(get_relation_groups(graph, directed_relation)))
        degrees += [heads == tails, get_group_sizes(graph, get_relation_groups(graph, forward)).sum()]
        scores = [embedding.compute_scores(*side) for side in sides]
        log_degrees = np.log1p(np.stack(np.broadcast_arrays(*degrees), 1, dtype=np.float32))
        return np.hstack([counts, *scores, similarities, log_degrees])

    def _map_in_threads[T](self, function: Callable[[slice], T], count: int, min_part_size: int) -> list[T]:
        xp = self.model.namespace
        thread_count = 1 if xp is np else min(xp.get_num_threads(), count // min_part_size)
        if thread_count <= 1:
            return [function(slice(0, count))]
        bounds = np.linspace(0, count, thread_count + 1).astype(int)
        with ThreadPoolExecutor(thread_count) as pool:
            return list(pool.map(function, starmap(slice, pairwise(bounds))))


_COUNT_SCALES = np.array(
    [
        1000 if "walk" in name else 1 if "paths" in name or "count" in name else 3 if "lift" in name else 30
        for group in ("path rules", "path counts", "constant rules", "neighbors")
        for name in FEATURE_GROUPS[group]
    ],
    np.float32,
)


def iter_relation_chunks(relations: np.ndarray, chunk_size: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each relation with indices into `relations` [n], at most `chunk_size` at a time and in order."""
    order = relations.argsort(kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(relations[order])) + 1):
        for start in range(0, len(indices), chunk_size):
            yield int(relations[indices[0]]), indices[start : start + chunk_size]


@kernel
def _add_rule_candidates(
    graph: Adjacency, rules: RuleIndex, relation: int, groups: np.ndarray,
    anchors: np.ndarray, scores: np.ndarray, candidates: np.ndarray,
) -> None:  # fmt: skip
    """Replace the last columns of `candidates` with the entities that the rules favor, if there are any."""
    tree, attributes = allocate_tree(rules.path_limits), np.empty(MAX_ATTRIBUTE_COUNT, np.int32)
    priorities, best = np.zeros(scores.shape[1], np.float32), np.empty(RULE_CANDIDATE_COUNT, np.float32)
    for row in range(len(anchors)):
        add_path_priorities(graph, rules, relation, anchors[row], tree, priorities)
        add_constant_priorities(graph, anchors[row], groups, attributes, priorities)
        for column in range(CANDIDATE_COUNT):
            entity = candidates[row, column]
            if entity >= 0:
                if column >= EMBEDDING_CANDIDATE_COUNT:
                    best[column - EMBEDDING_CANDIDATE_COUNT] = priorities[entity]
                priorities[entity] = 0
            elif column >= EMBEDDING_CANDIDATE_COUNT:
                best[column - EMBEDDING_CANDIDATE_COUNT] = 0
        worst = _find_last_minimum(best)
        for entity in range(len(priorities)):
            if priorities[entity] > best[worst] and scores[row, entity] > -np.inf:
                best[worst], candidates[row, EMBEDDING_CANDIDATE_COUNT + worst] = priorities[entity], entity
                worst = _find_last_minimum(best)
            priorities[entity] = 0


@inner_kernel
def _find_last_minimum(values: np.ndarray) -> int:
    result = 0
    for index in range(len(values)):
        if values[index] <= values[result]:
            result = index
    return result

"""The features that the embedding gives a triple: its scores, and similarities to known answers."""

import math
from functools import partial

import numpy as np

from kge.models.base import Model
from kge.reranking.adjacency import Adjacency, get_group_sizes, get_relation_groups, inner_kernel, kernel
from kge.utils.arrays import Array, compute_inverse_norms, to_numpy

SCORE_FEATURES = ("score", "score_above_frequent", "score_above_answers", "score_above_mean")
SIMILARITY_FEATURES = ("best_answer_cosine", "mean_answer_cosine", "soft_answer_cosine")
_FREQUENT_TARGET_COUNT = 256
_MAX_ANSWER_COUNT = 24


class EmbeddingFeatures:
    """Every feature describes one side of a triple: `sources` under a directed relation, and `targets`."""

    def __init__(self, model: Model, graph: Adjacency):
        self.model, self.graph = model, graph
        vectors = model.to_cartesian(model.entities.values)
        self.vectors, self.inverse_norms = to_numpy(vectors), to_numpy(compute_inverse_norms(vectors))

    def compute_scores(
        self, relation: int, groups: np.ndarray, sources: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return `SCORE_FEATURES` [n, features]. `groups` is `map_sources_to_groups` of `relation`.

        A softmax model's scores have an offset for each query. Normalizing over all entities would cost a
        whole row for each candidate, so the relation's most frequent targets and the known answers stand in.
        """
        model, graph, xp = self.model, self.graph, self.model.namespace
        (sources, rows), (targets, columns) = (
            np.unique(ids, return_inverse=True) for ids in (sources, targets)
        )
        queries = model.embed_queries(sources, np.full(len(sources), relation))

        def score_targets(ids: np.ndarray) -> Array:
            return model.similarity.score_all_entities(queries, model.gather_entities(ids))

        scores = to_numpy(score_targets(targets))[rows, columns]
        inverse_groups = get_relation_groups(graph, relation ^ 1)
        frequent = inverse_groups[np.argsort(-get_group_sizes(graph, inverse_groups), kind="stable")]
        frequent_targets = graph.group_sources[frequent[:_FREQUENT_TARGET_COUNT]]
        frequent_scores = score_targets(frequent_targets if len(frequent) else np.zeros(1, np.int32))
        answers = sample_answers(graph, groups[sources], 8)
        answer_scores = model.similarity.score_per_query_candidates(
            queries, model.entities, model.convert_array(answers.clip(min=0))
        )
        maxima = xp.amax(frequent_scores, 1)
        log_sums = xp.log(xp.exp(frequent_scores - maxima[:, None]).sum(1)) + maxima
        levels = xp.stack([log_sums, answer_scores.mean(1), frequent_scores.mean(1)], 1)
        differences = scores[:, None] - to_numpy(levels)[rows]
        differences[answers[rows, 0] < 0, 1] = 0
        return np.column_stack([scores, differences])

    def compute_similarities(
        self, groups: np.ndarray, sources: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return `SIMILARITY_FEATURES` [n, features], then the cosine of source and target."""
        return _compute_similarities(self.graph, self.vectors, self.inverse_norms, groups, sources, targets)


@kernel
def sample_answers(graph: Adjacency, groups: np.ndarray, count: int) -> np.ndarray:
    """Return evenly spaced targets of each of `groups`, repeated if too few, or -1 -> [n, count]."""
    answers = np.full((len(groups), count), -1, np.int64)
    for row, group in enumerate(groups):
        for column in range(count if group >= 0 else 0):
            start, end = graph.group_starts[group], graph.group_starts[group + 1]
            answers[row, column] = graph.targets[start + column * (end - start) // count]
    return answers


@partial(inner_kernel, fastmath=True)
def _compute_cosine(vectors: np.ndarray, inverse_norms: np.ndarray, first: int, second: int) -> float:
    total = np.float32(0)
    for column in range(vectors.shape[1]):
        total += vectors[first, column] * vectors[second, column]
    return total * inverse_norms[first] * inverse_norms[second]


@kernel
def _compute_similarities(
    graph: Adjacency, vectors: np.ndarray, inverse_norms: np.ndarray, groups: np.ndarray,
    sources: np.ndarray, targets: np.ndarray,
) -> np.ndarray:  # fmt: skip
    features = np.zeros((len(sources), 4), np.float32)
    for pair in range(len(sources)):
        features[pair, 3] = _compute_cosine(vectors, inverse_norms, sources[pair], targets[pair])
        group = groups[sources[pair]]
        if group < 0:
            continue
        start, end = graph.group_starts[group], graph.group_starts[group + 1]
        count, best, total, exponential_total = min(end - start, _MAX_ANSWER_COUNT), -1.0, 0.0, 0.0
        for index in range(count):
            answer = graph.targets[start + index * (end - start) // count]
            cosine = _compute_cosine(vectors, inverse_norms, answer, targets[pair])
            best, total = max(best, cosine), total + cosine
            exponential_total += math.exp(10 * cosine)
        features[pair, 0], features[pair, 1] = best, total / count
        features[pair, 2] = math.log(exponential_total * (end - start) / count) / 10
    return features

"""A link predictor that reranks its embedding's best candidates."""

from functools import cached_property

import numpy as np

from kge.errors import InputError
from kge.models.base import Model
from kge.models.serialization import check_finite
from kge.reranking import explanations
from kge.reranking.adjacency import build_adjacency, has_edges
from kge.reranking.explanations import Evidence, Rule
from kge.reranking.features import FeatureExtractor, iter_relation_chunks
from kge.reranking.reranker import Ranker, Reranker
from kge.utils.arrays import Array, get_namespace, to_numpy

_MAX_EXACT_LOGIT, _MAX_LOGIT = 20.0, 30.0
_FACT_SCORE = 40.0  # plus or minus 1, so that facts keep the embedding's order
_PAIR_CHUNK_SIZE = 2048


class RerankedScorer:
    """A `Scorer` in which a triple has one score, a logit, whichever of its entities is the anchor.

    Args:
        model: The embedding.
        reranker: Its rules and ranker.
        facts: [n, 3], the triples that the rules may use. They score highest, and have probability 1.
    """

    offset = 0.0

    def __init__(self, model: Model, reranker: Reranker, facts: np.ndarray):
        self.model, self.reranker, self._facts = model, reranker, facts

    @cached_property
    def extractor(self) -> FeatureExtractor:
        graph = build_adjacency(self._facts, len(self.model.entities), self.model.relation_count)
        return FeatureExtractor(self.model, graph, self.reranker.rules, self.reranker.neighbors)

    @cached_property
    def _logit_offsets(self) -> np.ndarray:
        offsets, added = np.zeros(len(self.model.entities), np.float32), self.reranker.added_entities
        offsets[added.ids] = added.logit_offsets
        return offsets

    @property
    def query_chunk_size(self) -> int:
        return self.model.query_chunk_size

    @property
    def _ranker(self) -> Ranker:
        if not self.reranker.ranker:
            raise InputError(
                "this model has no probabilities, because its graph was too small to hold out triples"
            )
        return self.reranker.ranker

    def score(self, anchors: Array, relations: Array, targets: Array, /) -> Array:
        examples = np.stack(list(map(to_numpy, (relations, anchors, targets))), 1).astype(np.int64)
        examples, inverse = np.unique(examples, axis=0, return_inverse=True)
        scores = np.empty(len(examples), np.float32)
        for relation, indices in iter_relation_chunks(examples[:, 0], _PAIR_CHUNK_SIZE):
            directed_relations, sources, answers = examples[indices].T.copy()
            is_fact = has_edges(self.extractor.graph, sources, directed_relations, answers)
            scores[indices[is_fact]] = self._score_facts(relation, sources[is_fact], answers[is_fact])
            scores[indices[~is_fact]] = self._compute_logits(relation, sources[~is_fact], answers[~is_fact])
        return self.model.namespace.asarray(scores[inverse])

    def score_all_targets(
        self, anchors: Array, relations: Array, /, allowed: np.ndarray | None = None
    ) -> Array:
        """Give facts and candidates the value of `score`; other entities follow in the embedding's order.

        `allowed` [entities] or [n, entities] restricts the candidates. The caller masks the other entities.
        """
        anchors, relations = to_numpy(anchors).astype(np.int64), to_numpy(relations)
        scores = to_numpy(self.model.score_all_targets(anchors, relations))
        check_finite(scores)
        if allowed is not None:
            allowed = np.broadcast_to(allowed, scores.shape)
        for relation, indices in iter_relation_chunks(relations, self.extractor.query_chunk_size):
            mask = None if allowed is None else allowed[indices]
            scores[indices] = self._rerank_rows(relation, anchors[indices], scores[indices], mask)
        return self.model.namespace.asarray(scores)

    def to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Convert values of `score` to probabilities."""
        return np.where(scores > _MAX_LOGIT, 1.0, self._ranker.calibration.compute_probabilities(scores))

    @staticmethod
    def is_logit(scores: np.ndarray) -> np.ndarray:
        """Return a mask of the `score_all_targets` values that the ranker gave: those of its candidates."""
        return np.abs(scores) <= _MAX_LOGIT

    def explain(self, triples: np.ndarray, max_count: int) -> list[list[Evidence]]:
        """Return the evidence for each of `triples` [n, 3], strongest first. No triple supports itself."""
        graph, rules = self.extractor.graph, self.reranker.rules
        return [
            explanations.find_evidence(graph, rules, head, relation, tail, max_count)
            for head, relation, tail in triples.tolist()
        ]

    def list_rules(self, relation: int | None, max_count: int) -> list[Rule]:
        """Return the most confident rules, of one `relation` or of all."""
        return explanations.list_rules(self.extractor.graph, self.reranker.rules, relation, max_count)

    def _rerank_rows(
        self, relation: int, anchors: np.ndarray, scores: np.ndarray, allowed: np.ndarray | None
    ) -> np.ndarray:
        """Return new rows in place of the embedding's `scores` [n, entities], which are overwritten."""
        result = demote_scores(scores)
        fact_rows, facts = self.extractor.find_known_answers(relation, anchors)
        result[fact_rows, facts] = self._score_facts(relation, anchors[fact_rows], facts)
        scores[fact_rows, facts] = -np.inf
        if allowed is not None:
            np.copyto(scores, -np.inf, where=~allowed)
        candidates = self.extractor.select_candidates(relation, anchors, self.model.namespace.asarray(scores))
        rows, columns = np.nonzero(candidates >= 0)
        targets = candidates[rows, columns]
        pairs, inverse = np.unique(anchors[rows] * scores.shape[1] + targets, return_inverse=True)
        result[rows, targets] = self._compute_logits(relation, *np.divmod(pairs, scores.shape[1]))[inverse]
        return result

    def _score_facts(self, relation: int, anchors: np.ndarray, targets: np.ndarray) -> np.ndarray:
        heads, tails = (targets, anchors) if relation & 1 else (anchors, targets)
        return _FACT_SCORE + _squash_scores(self._score_embedding(relation & ~1, heads, tails), 1)

    def _score_embedding(self, relation: int, anchors: np.ndarray, targets: np.ndarray) -> np.ndarray:
        scores, relations = np.empty(len(anchors), np.float32), np.full(len(anchors), relation)
        for chunk in _split_pairs(len(anchors)):
            scores[chunk] = to_numpy(self.model.score(anchors[chunk], relations[chunk], targets[chunk]))
        return scores

    def _compute_logits(self, relation: int, anchors: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not len(anchors):
            return np.empty(0, np.float32)
        network, relations = self._ranker.network, np.array([relation >> 1])
        if self.reranker.is_calibrated(relations).item():
            features = self.extractor.compute_features(relation, anchors, targets)
            xp, logits = get_namespace(network.relation_rows), np.empty(len(anchors), np.float32)
            for chunk in _split_pairs(len(anchors)):
                fold_logits = network.compute_logits(xp.asarray(features[None, chunk]), xp.asarray(relations))
                logits[chunk] = to_numpy(fold_logits[:, 0].mean(0))
            logits += self._logit_offsets[anchors] + self._logit_offsets[targets]
        else:  # a relation that a small update has added
            scores = self._score_embedding(relation, anchors, targets) + self._score_embedding(
                relation ^ 1, targets, anchors
            )
            logits = scores / 2
        check_finite(logits)
        exact = logits.clip(-_MAX_EXACT_LOGIT, _MAX_EXACT_LOGIT)
        return exact + _squash_scores(logits - exact, _MAX_LOGIT - _MAX_EXACT_LOGIT)


def _split_pairs(pair_count: int) -> list[slice]:
    return [slice(start, start + _PAIR_CHUNK_SIZE) for start in range(0, pair_count, _PAIR_CHUNK_SIZE)]


def _squash_scores(scores: np.ndarray, bound: float) -> np.ndarray:
    """An increasing map into (-`bound`, `bound`), which keeps the order that clamping would lose."""
    return bound * scores / (10 + abs(scores))


def demote_scores(scores: Array) -> Array:
    """Shift each row of the embedding's `scores` [n, entities] below every logit."""
    return scores - (get_namespace(scores).amax(scores, 1)[:, None] + _MAX_LOGIT + 1)

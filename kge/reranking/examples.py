"""The ranker's training data: held-out queries, their candidates and the candidates' features."""

import math
import time
from typing import NamedTuple

import numpy as np
import torch

from kge.reranking.features import CANDIDATE_COUNT, FEATURES, FeatureExtractor, iter_relation_chunks
from kge.triples.index import TripleIndex, to_directed_examples
from kge.utils.console import track_progress

_MAX_QUERY_COUNT, _MAX_SCORED_PAIR_COUNT = 40_000, 10_000_000_000
_FIRST_ROUND_SIZE = 64


class RankingExamples(NamedTuple):
    anchors: np.ndarray  # [queries]
    relations: np.ndarray  # [queries], directed
    candidates: np.ndarray  # [queries, candidates], padded with -1
    is_answer: np.ndarray  # [queries, candidates]
    answer_counts: np.ndarray  # [queries], including the answers that are not candidates
    embedding_scores: np.ndarray  # [queries, candidates]
    features: np.ndarray  # [queries, candidates, features], float16


def concatenate_examples(parts: list[RankingExamples]) -> RankingExamples:
    return RankingExamples._make(map(np.concatenate, zip(*parts, strict=True)))


def collect_examples(
    extractor: FeatureExtractor, held_out: np.ndarray, seed: int, max_seconds: float = math.inf
) -> RankingExamples:
    """Return the examples of as many queries of the `held_out` triples [n, 3] as `max_seconds` allows.

    `held_out` must not be empty, and neither the embedding nor the extractor's graph may have seen it.
    """
    answers, start_time = TripleIndex(held_out), time.monotonic()
    # The two queries of a triple are adjacent, so that any prefix covers whole triples.
    examples = to_directed_examples(np.random.default_rng(seed).permutation(held_out)).astype(np.int64)
    queries = examples.reshape(2, -1, 3).swapaxes(0, 1).reshape(-1, 3)[:, :2]
    queries = queries[np.sort(np.unique(queries, axis=0, return_index=True)[1])]
    queries = queries[
        : min(
            _MAX_QUERY_COUNT, max(_FIRST_ROUND_SIZE, _MAX_SCORED_PAIR_COUNT // len(extractor.model.entities))
        )
    ]
    # Each round is a random sample, whose queries are grouped by relation. Its size grows while time allows.
    parts, done_count, round_size = [], 0, int(np.clip(extractor.query_chunk_size, 2, _FIRST_ROUND_SIZE))
    with track_progress("computing features", len(queries)) as report_progress:
        while round_size > 0 and done_count < len(queries):
            anchors, relations = queries[done_count : done_count + round_size].T
            for relation, indices in iter_relation_chunks(relations, extractor.query_chunk_size):
                parts.append(_collect_chunk(extractor, answers, relation, anchors[indices]))
                done_count += len(indices)
                report_progress(done_count, "")
            seconds = time.monotonic() - start_time
            round_size = int(min(3, max_seconds / seconds - 1) * done_count)
    return concatenate_examples(parts)


def _collect_chunk(
    extractor: FeatureExtractor, answers: TripleIndex, relation: int, anchors: np.ndarray
) -> RankingExamples:
    relations = np.full(len(anchors), relation)
    scores = extractor.model.score_all_targets(torch.from_numpy(anchors), torch.from_numpy(relations)).cpu()
    scores[extractor.find_known_answers(relation, anchors)] = -torch.inf
    candidates = extractor.select_candidates(relation, anchors, scores)
    rows, columns = np.nonzero(candidates >= 0)
    features = np.zeros((len(anchors), CANDIDATE_COUNT, len(FEATURES)), np.float16)
    if len(rows):
        features[rows, columns] = extractor.compute_features(
            relation, anchors[rows], candidates[rows, columns]
        ).clip(-6e4, 6e4)
    answer_rows, targets = answers.find_answers(anchors, relations)
    is_answer = np.zeros(candidates.shape, bool)
    indices, answer_columns = np.nonzero(candidates[answer_rows] == targets[:, None])
    is_answer[answer_rows[indices], answer_columns] = True
    answer_counts = np.bincount(answer_rows, minlength=len(anchors))
    embedding_scores = np.take_along_axis(scores.numpy(), candidates, 1)
    return RankingExamples(
        anchors, relations, candidates, is_answer, answer_counts, embedding_scores, features
    )

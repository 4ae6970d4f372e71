import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.evaluation.queries import compute_reciprocal_ranks


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 9))
def test_reciprocal_ranks_match_reference(seed, queries, entities):
    rng = np.random.default_rng(seed)
    scores = rng.choice([-np.inf, 0, 0.5, 1], (queries, entities))
    kinds = rng.choice(["easy", "hard", "none", "none"], (queries, entities))
    kinds[:, rng.integers(entities)] = "hard"

    def compute_mean(row, kind):
        negatives = row[kind == "none"]
        return np.mean(
            [1 / (1 + sum(negatives > score) + sum(negatives == score) / 2) for score in row[kind == "hard"]]
        )

    actual = compute_reciprocal_ranks(scores, kinds == "easy", kinds == "hard")
    assert actual == pytest.approx(list(map(compute_mean, scores, kinds, strict=True)))


def test_hard_answer_is_ranked_among_non_answers_with_mean_rank_for_ties():
    scores = np.array([[9, 8, 7, 6, 5, 5, 5], [0, 0, 0, 0, 0, 0, 0]], float)
    easy, hard = np.zeros((2, 2, 7), bool)
    easy[0, 0] = hard[0, [2, 4]] = easy[1, :2] = hard[1, 2] = True
    assert compute_reciprocal_ranks(scores, easy, hard) == pytest.approx([(1 / 2 + 1 / 4) / 2, 1 / 3])

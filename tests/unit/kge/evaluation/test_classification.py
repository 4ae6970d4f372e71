import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.evaluation.classification import compute_auc

score_arrays = st.lists(st.integers(0, 4), min_size=1, max_size=12).map(np.array)


@given(score_arrays, score_arrays)
def test_auc_matches_pairwise_definition(positives, negatives):
    expected = np.mean([(a > b) + (a == b) / 2 for a in positives for b in negatives])
    assert compute_auc(positives, negatives) == pytest.approx(expected)

import numpy as np
import pytest
import torch

from kge.utils.arrays import compute_inverse_norms, find_top_k, to_numpy

pytestmark = pytest.mark.parametrize("xp", [np, torch], ids=["numpy", "torch"])


@pytest.mark.parametrize("k", [1, 7, 30, 99])
def test_top_k_is_the_prefix_of_a_descending_sort(xp, k):
    scores = np.random.default_rng(k).normal(size=(5, 30)).astype(np.float32)
    scores[:, 3] = -np.inf
    values, columns = find_top_k(xp.asarray(scores), k)
    assert np.array_equal(columns, np.argsort(-scores)[:, :k])
    assert np.array_equal(values, -np.sort(-scores)[:, :k])


def test_inverse_norm_of_zero_row_is_finite(xp):
    inverse_norms = to_numpy(compute_inverse_norms(xp.asarray([[3.0, 4.0], [0.0, 0.0]], dtype=xp.float32)))
    assert inverse_norms[0] == pytest.approx(0.2) and np.isfinite(inverse_norms[1])

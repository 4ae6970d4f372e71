import numpy as np

from fairseq_kg.decoding.alignment import sum_ranges


def test_sum_ranges_matches_slices():
    values = np.random.default_rng(0).normal(size=6)
    expected = [[values[i : j + 1].sum() if i <= j else -np.inf for j in range(6)] for i in range(6)]
    np.testing.assert_allclose(sum_ranges(values), expected)

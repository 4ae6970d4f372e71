import numpy as np
import pytest

from kge.evaluation.calibration import sum_by_bin, summarize_bins


def test_max_error_ignores_bins_under_100_links():
    probabilities = np.repeat([0.25, 0.5, 1.0], [100, 99, 1])
    is_answer = np.arange(200) < 20
    report = summarize_bins(sum_by_bin(probabilities, is_answer))
    assert [row["links"] for row in report["bins"]] == [0, 0, 100, 0, 0, 99, 0, 0, 0, 1]
    assert report["max_error"] == pytest.approx(0.05) and report["bins"][0]["mean_probability"] is None
    assert summarize_bins(sum_by_bin(probabilities[100:], is_answer[100:]))["max_error"] is None


def test_no_links_give_no_report():
    assert summarize_bins(sum_by_bin(np.empty(0), np.empty(0, bool))) is None

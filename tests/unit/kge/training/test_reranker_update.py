import numpy as np
import pytest

from kge.training.reranker_update import compute_logit_offsets


@pytest.mark.parametrize(
    ("sibling_degree", "degree", "expected_ratio"), [(6, 2, 3), (6, 6, 1), (2, 6, 1), (30, 1, 8)]
)
def test_logit_offset_is_bounded_log_ratio_of_sibling_degree(sibling_degree, degree, expected_ratio):
    degrees = [sibling_degree] * 3 + [degree]
    facts = np.array([(head, 0, 4 + tail) for head, count in enumerate(degrees) for tail in range(count)])
    added = compute_logit_offsets(facts, np.arange(40) == 3)
    assert added.ids.tolist() == [3] and added.logit_offsets == pytest.approx([np.log(expected_ratio)])

import numpy as np
import pytest
from fairseq.data import data_utils
from hypothesis import given
from hypothesis import strategies as st

import fairseq_kg
from kge import InputError

fairseq_kg.register()


@given(st.lists(st.integers(1, 20), max_size=50), st.integers(20, 400), st.sampled_from([1, 4, 8]))
def test_batch_by_size_keeps_every_sentence(sizes, max_tokens, multiple):
    batches = data_utils.batch_by_size(
        np.arange(len(sizes)), sizes.__getitem__, max_tokens=max_tokens, required_batch_size_multiple=multiple
    )
    assert [int(index) for batch in batches for index in batch] == list(range(len(sizes)))


@given(
    st.lists(st.integers(1, 20), max_size=50),
    st.integers(20, 400),
    st.none() | st.integers(1, 20),
    st.sampled_from([1, 4, 8]),
)
def test_batch_by_size_builds_maximal_batches(sizes, max_tokens, max_sentences, multiple):
    def is_valid(lengths):
        fits = len(lengths) * max(lengths) <= max_tokens and len(lengths) <= (max_sentences or len(lengths))
        return fits and (len(lengths) < multiple or len(lengths) % multiple == 0)

    batches = data_utils.batch_by_size(range(len(sizes)), None, sizes, max_tokens, max_sentences, multiple)
    for batch in batches:
        remaining = sizes[batch[0] :]
        assert len(batch) == max(
            count for count in range(1, len(remaining) + 1) if is_valid(remaining[:count])
        )


def test_batch_by_size_rejects_sentence_over_max_tokens():
    with pytest.raises(InputError, match="21 tokens, which exceeds --max-tokens 20"):
        data_utils.batch_by_size(np.arange(2), [3, 21].__getitem__, max_tokens=20)

import numpy as np
import pytest

from kge.training.auxiliary_splits import split_like


@pytest.mark.parametrize("valid_is_linked", [True, False])
def test_split_partitions_the_facts_and_follows_the_validation_split(valid_is_linked):
    edges = np.stack([np.arange(400), np.zeros(400, int), np.arange(400) + 400], 1)
    facts = np.concatenate([edges[:300], edges[:150, ::-1]])
    valid = edges[200:250, ::-1] if valid_is_linked else edges[300:]
    train, held_out = split_like(facts, valid, (0,))
    assert sorted([*train.tolist(), *held_out.tolist()]) == sorted(facts.tolist())
    assert len(held_out) > 10
    assert any(triple[::-1] in train.tolist() for triple in held_out.tolist()) == valid_is_linked

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fairseq_kg
from fairseq_kg.data.datasets import pad_sequences
from fairseq_kg.decoding.trie_search import TrieSearch
from fairseq_kg.tokenization.tokens import EOS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def predictor(graph_run):
    return fairseq_kg.LinkPredictor(graph_run / "model")


@torch.no_grad()
def compute_reference_scores(model, source, sequences):
    """Return each name's log probability, normalizing every score_token over the tokens that can follow."""

    @cache
    def get_logits(prefix):
        return model(torch.tensor([source]), None, torch.tensor([[EOS, *prefix]]))[0][0, -1]

    def score_token(sequence, depth):
        allowed = sorted({other[depth] for other in sequences if other[:depth] == sequence[:depth]})
        return float(get_logits(sequence[:depth])[allowed].log_softmax(0)[allowed.index(sequence[depth])])

    return np.array(
        [sum(score_token(sequence, depth) for depth in range(len(sequence))) for sequence in sequences]
    )


@given(
    names=st.lists(
        st.lists(st.integers(300, 302), min_size=1, max_size=3).map(tuple),
        min_size=1,
        max_size=8,
        unique=True,
    ),
    seed=st.integers(0, 99),
)
def test_trie_search_matches_reference_scores_and_ranks(predictor, names, seed):
    rng, models, sequences = np.random.default_rng(seed), [predictor._model], [(*name, EOS) for name in names]
    sources = [predictor._graph.encode_query(int(entity), 0) for entity in rng.integers(50, size=2)]
    expected = np.stack([compute_reference_scores(models[0], source, sequences) for source in sources])
    search, targets = TrieSearch(pad_sequences(sequences).numpy()), rng.integers(len(names), size=2)
    known = rng.random(expected.shape) < 0.3
    known[[0, 1], targets] = True

    assert np.exp(expected).sum(1) == pytest.approx(1, abs=1e-4)
    assert search.score_entities(models, pad_sequences(sources), targets) == pytest.approx(
        expected[[0, 1], targets], abs=1e-3
    )
    outranks_target = (expected > expected[[0, 1], targets][:, None]) & ~known
    assert (
        search.rank_entities(models, pad_sequences(sources), targets, known.nonzero()).tolist()
        == (1 + outranks_target.sum(1)).tolist()
    )
    for query, beam in enumerate(
        search.find_best_entities(models, pad_sequences(sources), 20, known.nonzero())
    ):
        assert [entity for entity, _ in beam] == [
            entity for entity in (-expected[query]).argsort() if not known[query, entity]
        ]
    assert all(len(beam) == 1 for beam in search.find_best_entities(models, pad_sequences(sources), 1))

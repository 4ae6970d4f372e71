from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kge import NonFiniteError
from kge.evaluation import ranking
from kge.models import MODELS
from kge.models.base import ModelConfig
from kge.triples.index import TripleIndex

triple_lists = st.lists(
    st.tuples(st.integers(0, 7), st.integers(0, 1), st.integers(0, 7)), min_size=1, max_size=25
)


def create_distmult(entities, relations):
    weights = {"entities": torch.tensor(entities).float(), "relations": torch.tensor(relations).float()}
    return MODELS["distmult"](ModelConfig("distmult", len(entities[0]), 0.0, False), weights)


def test_tied_candidates_get_mean_rank():
    triples = np.array([[0, 0, 1]], np.int32)
    ranks = ranking.compute_filtered_ranks(create_distmult([[1]] * 5, [[1]]), triples, TripleIndex(triples))
    assert ranks.tolist() == [[3], [3]]


def test_nan_score_of_negative_raises_error():
    triples = np.array([[0, 0, 1]], np.int32)
    with pytest.raises(NonFiniteError, match="NaN"):
        ranking.compute_filtered_ranks(
            create_distmult([[1], [1], [np.nan]], [[1]]), triples, TripleIndex(triples)
        )


@given(triple_lists, triple_lists, st.integers(0, 99), st.integers(1, 9))
def test_ranks_match_reference(triples, other_triples, seed, chunk_size):
    rng = np.random.default_rng(seed)
    entities, relations = rng.integers(-1, 2, (8, 2)), rng.integers(-1, 2, (2, 2))  # many ties
    known_triples = triples + other_triples

    def compute_rank(triple, side):
        def score_triple(h, r, t):
            return (entities[h] * relations[r] * entities[t]).sum()

        negatives = [(*triple[:side], entity, *triple[side + 1 :]) for entity in range(8)]
        margins = np.array(
            [
                score_triple(*negative) - score_triple(*triple)
                for negative in negatives
                if negative not in known_triples
            ]
        )
        return 1 + (margins > 0).sum() + (margins == 0).sum() / 2

    model = create_distmult(entities, relations)
    scorer = SimpleNamespace(query_chunk_size=chunk_size, score_all_targets=model.score_all_targets)
    known = TripleIndex(np.array(known_triples, np.int32))
    ranks = ranking.compute_filtered_ranks(scorer, np.array(triples, np.int32), known)
    assert ranks.tolist() == [[compute_rank(triple, side) for triple in triples] for side in (2, 0)]


def test_report_splits_by_side_and_relation():
    report = ranking.build_report(
        np.array([[1, 2, 4], [1, 10, 20]]), np.array([[0, 1, 0], [0, 0, 0], [0, 1, 1]]), "ab"
    )
    assert report["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 4 + 1 + 1 / 10 + 1 / 20) / 6)
    assert (report["hits@1"], report["hits@3"], report["hits@10"]) == (2 / 6, 3 / 6, 5 / 6)
    assert report["sides"]["tail"]["hits@10"] == 1 and report["sides"]["head"]["hits@10"] == 2 / 3
    assert report["relations"]["a"]["mean_rank"] == 6 and report["relations"]["b"]["triples"] == 2

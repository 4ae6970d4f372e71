"""Predicted triples, and the training targets that follow from them."""

import numpy as np
import pytest

import kge
from kge.models.training_config import TrainingConfig
from kge.queries.completion import sample_missing_triples
from kge.queries.link_probabilities import LinkProbabilities
from kge.queries.relation_statistics import RelationStatistics
from kge.queries.sampler import QuerySampler
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.sampling.query_batches import QueryBatchSampler
from kge.triples.index import TripleIndex, is_row_in

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained, facts="train")


def test_sampled_triples_are_new_and_follow_the_link_probabilities(model):
    graph, known = model.graph, model.known
    samples = [sample_missing_triples(model.model, graph, known, seed) for seed in range(20)]
    assert np.array_equal(samples[0], sample_missing_triples(model.model, graph, known, 0))
    triples = np.concatenate(samples)
    assert not is_row_in(triples, graph.train).any()
    starts = known.find_query_starts()
    links = LinkProbabilities(model.model, RelationStatistics(known, graph))
    rows = np.stack(links.get_full_rows(known.anchors[starts], known.relations[starts]))
    assert len(triples) / len(samples) == pytest.approx(rows[rows < 1].sum(), rel=0.3)
    assert is_row_in(triples, np.concatenate([graph.valid, graph.test])).mean() > 0.05  # chance gives 0.005


def test_target_is_a_hard_answer_whenever_the_query_has_one(model):
    graph, count = model.graph, len(model.graph.entities)
    known, complete = (
        SymbolicExecutor(model.known, count),
        SymbolicExecutor(TripleIndex(graph.triples), count),
    )
    config = TrainingConfig(
        model="polye", loss="softmax", dim=2, gamma=0, reciprocal=True, start_scale=1, projection="members",
        batch_size=100, negatives=20, optimiser="adam", rate=0.1, schedule="linear", steps=1,
    )  # fmt: skip
    batch = QueryBatchSampler(QuerySampler(complete), config, known=known).get_batch(0)
    easy, answers = (
        np.concatenate(list(map(executor.compute_answers, batch.queries))) for executor in (known, complete)
    )
    hard, rows = answers & ~easy, np.arange(len(answers))
    assert answers[rows, batch.targets].all() and 0 < hard.any(1).mean() < 1
    assert np.array_equal(hard[rows, batch.targets], hard.any(1))
    assert np.array_equal(batch.is_answer, answers[:, batch.candidates])

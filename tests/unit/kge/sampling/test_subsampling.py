from collections import Counter, defaultdict

import numpy as np
import pytest

from fixtures.training import ZIPF_GRAPH, list_examples
from kge.sampling import subsampling
from kge.triples.index import TripleIndex

INDEX = TripleIndex(ZIPF_GRAPH.train)
EXAMPLES = list_examples(INDEX)


def compute_expected_weights(frequencies, alpha):
    weights = np.array(frequencies, float) ** -alpha
    return weights / weights.mean()


def test_cbs_weights_follow_smoothed_counts():
    counts = Counter()
    for head, relation, tail in ZIPF_GRAPH.train.tolist():
        counts.update([(head, 2 * relation), (tail, 2 * relation + 1)])
    query_counts = np.array([counts[anchor, relation] + 3 for anchor, relation, _ in EXAMPLES])
    inverse_counts = np.array([counts[target, relation ^ 1] + 3 for _, relation, target in EXAMPLES])
    query = compute_expected_weights(query_counts, 0.5)
    triple = compute_expected_weights(query_counts + inverse_counts, 0.5)
    weights = subsampling.compute_cbs_weights(INDEX)
    assert len(INDEX.find_query_starts()) == len(counts)
    np.testing.assert_allclose(weights.select_loss_weights("base"), [triple, triple])
    np.testing.assert_allclose(weights.select_loss_weights("freq"), [triple, query])
    np.testing.assert_allclose(weights.select_loss_weights("uniq"), [query, query])


@pytest.mark.parametrize("offset", [0, 5000])
def test_mbs_weights_sum_over_training_answers_without_overflow(offset):
    scores, totals = np.random.default_rng(0).normal(size=len(EXAMPLES)), defaultdict(float)
    for example, score in zip(EXAMPLES, scores, strict=True):
        totals[example[:2]] += np.exp(score)
    weights = subsampling.compute_mbs_weights(INDEX, scores + offset, 0.7)
    query_frequencies = [totals[example[:2]] for example in EXAMPLES]
    np.testing.assert_allclose(weights.triple, compute_expected_weights(np.exp(scores), 0.7))
    np.testing.assert_allclose(weights.query, compute_expected_weights(query_frequencies, 0.7))

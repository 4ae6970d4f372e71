"""Every link predictor learns under every loss."""

import numpy as np
import pytest

import kge
from fixtures.training import LINK_PREDICTORS


@pytest.mark.parametrize("name", LINK_PREDICTORS)
@pytest.mark.parametrize(
    "options",
    [
        {"loss": "negative-sampling", "subsampling": "uniq", "negatives": 16},
        {"loss": "softmax", "negatives": 10, "n3": 0.003, "relation_weight": 0.1, "subsampling": "base"},
        {"loss": "softmax", "negatives": 1000, "n3": 0.0, "reciprocal": False, "optimiser": "adam"},
    ],
    ids=["negative sampling", "sampled softmax", "full softmax"],
)
def test_model_learns_and_its_predictions_reproduce_the_test_mrr(name, options, teams, tmp_path):
    metrics = kge.fit(teams, tmp_path, kge.Options(model=name, dim=24, steps=300, rerank=False, **options))
    # Random ranking gives 0.06. Some models stay near 0.5, because they rank the anchor first.
    assert metrics["test"]["mrr"] > 0.45

    model = kge.load(tmp_path)
    entities, relations, ranks = model.graph.entities, model.graph.relations, []
    for head_id, relation_id, tail_id in model.graph.test:
        head, relation, tail = entities[head_id], relations[relation_id], entities[tail_id]
        for pattern, answer in (((head, relation, None), tail), ((None, relation, tail), head)):
            predictions = model.predict(*pattern, k=1000)
            filtered = [row.entity for row in predictions if not row.known or row.entity == answer]
            ranks.append(filtered.index(answer) + 1)
    assert np.mean(1 / np.array(ranks)) == pytest.approx(metrics["test"]["mrr"])

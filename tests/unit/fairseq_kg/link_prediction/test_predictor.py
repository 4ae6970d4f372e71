from pathlib import Path

import numpy as np
import pytest

import fairseq_kg
from kge import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def predictor(graph_run):
    return fairseq_kg.LinkPredictor(graph_run / "model")


def test_predictor_fits_training_triples_in_both_directions(predictor):
    metrics = predictor.evaluate("train", sample=100)
    assert metrics["hits@3"] > 0.7 and metrics["exact"]["mrr"] > 0.6
    assert metrics["hits@1"] == pytest.approx(metrics["exact"]["hits@1"], abs=0.03)
    assert predictor.evaluate("train", sample=10, free=True)["hits@10"] > 0.5
    assert all(answer.known for answer in predictor.predict(None, "is_a", "river", k=3))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (("Munich", "isa", None), "'is_a'"),
        ((None, "is_a", None), "one side"),
        (("a", "is_a", "b"), "one side"),
    ],
)
def test_predict_rejects_invalid_query(predictor, query, message):
    with pytest.raises(InputError, match=message):
        predictor.predict(*query)


def test_evaluate_omits_and_counts_test_triples_that_are_in_train():
    predictor = fairseq_kg.LinkPredictor(Path(__file__).parents[3] / "data" / "fairseq_kg" / "graph-model")
    splits = predictor._graph.splits
    splits["train"], splits["test"] = splits["train"][:4], splits["train"][4:]
    expected = predictor.evaluate()
    splits["test"] = np.concatenate([splits["train"][:3], splits["test"]])
    assert predictor.evaluate() == expected | {"triples_trained_on": 3}
    splits["test"] = splits["train"]
    with pytest.raises(InputError, match="trained on every test triple"):
        predictor.evaluate()

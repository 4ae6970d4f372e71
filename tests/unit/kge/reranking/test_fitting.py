import numpy as np
import pytest
import torch

from kge.reranking.calibration import fit_calibration
from kge.reranking.examples import RankingExamples
from kge.reranking.features import CANDIDATE_COUNT, FEATURES
from kge.reranking.fitting import compute_gains, compute_ranking_loss, fit_network, predict_logits


def test_loss_equals_its_formula():
    logits, importance = torch.tensor([2.0, 0.5, -1.0, 3.0, 1.0]), torch.tensor([1.0, 1, 4, 1, 1])
    is_answer, is_used = torch.tensor([1, 0, 0, 0, 1]).bool(), torch.tensor([1, 1, 1, 0, 1]).bool()
    odds = logits.exp().tolist()
    negatives = odds[1] + 4 * odds[2]
    listwise = -np.log(odds[0] / (odds[0] + negatives)) - np.log(odds[4] / (odds[4] + negatives))
    pointwise = np.log1p([1 / odds[0], odds[1], odds[2], 1 / odds[4]]) @ [1, 1, 4, 1]
    actual = compute_ranking_loss(logits, is_answer, is_used, importance)
    assert actual.item() == pytest.approx(listwise + 0.1 * pointwise)


@pytest.mark.slow
@pytest.mark.parametrize("is_informative", [True, False])
def test_cross_validated_gain_needs_an_informative_feature(is_informative):
    generator, shape = np.random.default_rng(0), (100, CANDIDATE_COUNT)
    features = generator.normal(size=(*shape, len(FEATURES))).astype(np.float16)
    is_answer = generator.integers(CANDIDATE_COUNT, size=(100, 1)) == np.arange(CANDIDATE_COUNT)
    features[..., 0] += 5 * is_answer * is_informative
    examples = RankingExamples(
        anchors=np.arange(100),
        relations=np.zeros(100, np.int64),
        candidates=generator.integers(1 << 20, size=shape),
        is_answer=is_answer,
        answer_counts=np.ones(100, np.int64),
        embedding_scores=generator.normal(size=shape),
        features=features,
    )
    gain = compute_gains(examples, predict_logits(fit_network([examples], 1, 0), examples).numpy()).mean()
    assert gain > 0.7 if is_informative else abs(gain) < 0.05


def test_calibration_on_one_split_holds_on_another():
    generator, shape = np.random.default_rng(0), (60_000, 10)
    true_logits = generator.normal(-3, 2, shape)
    is_missing, is_valid = generator.logistic(size=shape) < true_logits, generator.random(shape) < 0.5
    valid, test, logits = is_missing & is_valid, is_missing & ~is_valid, 2 * true_logits + 1
    queries = valid.any(1)
    calibration = fit_calibration(logits[queries], valid[queries], valid[queries].sum(1))
    links = test.any(1, keepdims=True) & ~valid
    probabilities = calibration.compute_probabilities(logits[links])
    bins = (10 * probabilities).astype(int)
    errors = np.bincount(bins, probabilities - test[links]) / np.bincount(bins)
    assert len(errors) == 10
    assert np.abs(errors).max() < 0.04
    assert (np.diff(calibration.compute_probabilities(np.linspace(-30, 30, 500))) > 0).all()

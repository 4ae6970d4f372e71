from dataclasses import replace
from pathlib import Path

import pytest

import kge
from kge import InputError, Options

pytestmark = pytest.mark.slow

GRAPH = Path(__file__).parents[3] / "data" / "kge" / "graph"
OPTIONS = Options(dim=2, steps=2, device="cpu", rerank=False)


@pytest.mark.parametrize("train", [kge.fit, kge.tune])
@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("gamma", {}),
        ("gamma", {"model": "distmult", "loss": "negative-sampling"}),
        ("gamma", {"recipe": "paper", "start_scale": 0.1}),
        ("gamma", {"model": "polye"}),
        ("temperature", {}),
        ("anchor_negatives", {"model": "rotate", "loss": "softmax"}),
    ],
)
def test_unused_option_is_refused_before_any_output(train, name, overrides, tmp_path):
    with pytest.raises(InputError, match=f"`{name}` is not used"):
        train(GRAPH, tmp_path / "out", replace(OPTIONS, **{name: 0.5}, **overrides))
    assert not (tmp_path / "out").exists()


def test_patience_requires_validation(tmp_path):
    with pytest.raises(InputError, match="`patience` is not used"):
        kge.fit(GRAPH, tmp_path, replace(OPTIONS, patience=2, eval=False))


def test_grid_search_refuses_trials(tmp_path):
    with pytest.raises(InputError, match="`trials` is not used"):
        kge.tune(GRAPH, tmp_path, replace(OPTIONS, counts="mbs"), trials=3)


def test_warm_start_loss_decides_unused_options(tmp_path):
    options = Options(steps=2, temperature=0.5)
    kge.fit(GRAPH, tmp_path / "first", replace(OPTIONS, eval=False))
    with pytest.raises(InputError, match="`temperature` is not used"):
        kge.fit(GRAPH, tmp_path / "second", replace(options, warm_start=tmp_path / "first"))


def test_paper_recipe_uses_gamma_for_initialization(tmp_path):
    metrics = kge.fit(GRAPH, tmp_path, replace(OPTIONS, recipe="paper", gamma=4.0))
    assert metrics["settings"]["start_scale"] == 3


def test_study_of_earlier_release_resumes_with_unused_options(tmp_path, monkeypatch):
    options = replace(OPTIONS, loss="negative-sampling")
    with monkeypatch.context() as patch:
        for module in ("task", "unused_options"):
            patch.setattr(f"kge.training.{module}.find_unused_options", lambda options, config: {})
        kge.tune(GRAPH, tmp_path / "sampled", options, trials=1)
        kge.tune(GRAPH, tmp_path / "study", replace(options, gamma=3.0), trials=1)
        expected = kge.fit(GRAPH, tmp_path / "run", replace(options, gamma=3.0))
    trials = kge.tune(GRAPH, tmp_path / "sampled", options, trials=2)["trials"]
    assert ["gamma" in trial for trial in trials] == [True, False]
    assert len(kge.tune(GRAPH, tmp_path / "study", replace(options, gamma=3.0), trials=2)["trials"]) == 2
    assert kge.fit(GRAPH, tmp_path / "run", replace(options, gamma=3.0)) == expected

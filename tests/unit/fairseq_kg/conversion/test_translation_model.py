import argparse

import pytest
import torch

import fairseq_kg
from fairseq_kg.tokenization import tokens
from fixtures.fairseq_models import LINES, build_model, compute_logits, randomize_features, save_checkpoint

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("method", "flags"),
    [
        ("plain", []),
        ("kg", []),
        ("subword", []),
        ("kg-hints", []),
        ("subword-hints", []),
        ("tag-hints", []),
        ("tag", ["--activation-fn", "gelu", "--encoder-learned-pos", "--layernorm-embedding"]),
    ],
)
def test_exported_model_matches_fairseq_probabilities(data_bins, tmp_path, method, flags):
    task, model = build_model(data_bins[method], *flags)
    if method != "plain":
        randomize_features(model)
    with torch.serialization.safe_globals([argparse.Namespace]):
        pass  # leaving the block removes Namespace from the types that torch.load accepts
    fairseq_kg.export(data_bins[method], [save_checkpoint(model, tmp_path / "1.pt")], tmp_path / "model")
    backend = fairseq_kg.Translator(tmp_path / "model", precision="float32")._backend
    actual = backend.score_hypotheses(
        [task.get_interactive_tokens_and_lengths(LINES, None)[0][1].tolist()], [[300, 301]]
    )
    expected = compute_logits(task, model, LINES)[1].log_softmax(1)[[0, 1, 2], [300, 301, tokens.EOS]]
    assert actual == pytest.approx([expected.sum().item()], abs=1e-3)

import pytest
import torch

from fairseq_kg.tokenization import tokens
from fixtures.fairseq_models import LINES, build_model, compute_logits, randomize_features
from kge import InputError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", ["kg", "tag"])
def test_entity_vector_affects_only_sentences_that_mention_it(data_bins, method):
    task, model = build_model(data_bins[method])
    before = compute_logits(task, randomize_features(model), LINES)
    munich = next(task.annotator.link_lines(LINES))[0]
    model.encoder.features.vectors[munich.row + 1] *= -1
    changes = (compute_logits(task, model, LINES) - before).abs().amax((1, 2))
    assert changes[0] > 0.01 and not changes[1:].any()


@pytest.mark.parametrize("method", ["kg", "tag", "subword", "tag-hints"])
def test_logits_are_invariant_to_padding_and_hidden_tokens(data_bins, method):
    task, model = build_model(data_bins[method], "--dropout", "0", "--entity-dropout", "0")
    batched = compute_logits(task, randomize_features(model), LINES)
    torch.testing.assert_close(compute_logits(task, model.train(), LINES), batched, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        compute_logits(task, model, LINES, left_pad=False), batched, atol=1e-4, rtol=1e-4
    )
    for line, expected in zip(LINES, batched, strict=True):
        source = tokens.filter_visible(task.get_interactive_tokens_and_lengths([line], None)[0][0].tolist())
        single = model(torch.tensor([source]), None, torch.tensor([[tokens.EOS, 300, 301]]))[0][0]
        torch.testing.assert_close(single, expected, atol=1e-4, rtol=1e-4)


def test_kg_and_plain_are_initialized_to_the_same_function(data_bins):
    torch.testing.assert_close(
        compute_logits(*build_model(data_bins["kg"]), LINES),
        compute_logits(*build_model(data_bins["plain"]), LINES),
    )


def test_adam_moves_a_projected_vector_about_as_far_as_a_token_embedding(data_bins):
    task, model = build_model(data_bins["kg"])
    features, embeddings = model.encoder.features, model.encoder.embed_tokens.weight
    before, munich = embeddings.detach().clone(), next(task.annotator.link_lines(LINES))[0]
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    compute_logits(task, model, LINES[:1]).log_softmax(2)[..., 300].sum().backward()
    optimizer.step()
    vector_step = abs(features.export_tables()["entity"][munich.row + 1]).mean()
    assert 0.5 < vector_step / (embeddings[300] - before[300]).abs().mean().item() < 2


def test_state_dict_holds_the_whole_projection_and_loads_exactly(data_bins):
    source, target = randomize_features(build_model(data_bins["kg"])[1]), build_model(data_bins["kg"])[1]
    features, state_dict = source.encoder.features, source.state_dict()
    expected = features.vectors @ state_dict["encoder.features.projection"].T
    assert features.gain < 1 and torch.from_numpy(features.export_tables()["entity"]).equal(expected)
    target.load_state_dict(state_dict)
    assert target.encoder.features.projection.equal(features.projection)
    assert state_dict["encoder.features.projection"].equal(features.gain * features.projection)


def test_entity_vectors_are_frozen_and_not_saved_by_default(data_bins):
    frozen, trained = (
        build_model(data_bins["kg"])[1],
        build_model(data_bins["kg"], "--train-entity-vectors")[1],
    )
    assert set(trained.state_dict()) - set(frozen.state_dict()) == {"encoder.features.vectors"}
    assert (
        trained.encoder.features.vectors.requires_grad and not frozen.encoder.features.vectors.requires_grad
    )


def test_size_flags_apply_without_leaking_to_the_next_model(data_bins):
    def get_model_shape(model):
        return len(model.encoder.layers), len(model.decoder.layers), model.encoder.layers[0].fc1.weight.shape

    flags = "--encoder-layers", "1", "--encoder-embed-dim", "48"
    assert get_model_shape(build_model(data_bins["kg"], *flags, arch="kg_transformer")[1]) == (
        1,
        3,
        (192, 48),
    )
    assert get_model_shape(build_model(data_bins["kg"], arch="kg_transformer")[1]) == (3, 3, (1024, 256))
    with torch.device("meta"):
        assert get_model_shape(build_model(data_bins["plain"], arch="kg_transformer_base")[1]) == (
            6,
            6,
            (2048, 512),
        )
        assert get_model_shape(build_model(data_bins["plain"], arch="kg_transformer_big")[1]) == (
            6,
            6,
            (4096, 1024),
        )


def test_stock_transformer_accepts_only_plain_data(data_bins):
    assert compute_logits(*build_model(data_bins["plain"], arch="transformer_tiny"), LINES).isfinite().all()
    with pytest.raises(InputError, match="requires --arch kg_transformer"):
        build_model(data_bins["tag"], arch="transformer_tiny")

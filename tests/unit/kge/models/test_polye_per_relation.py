"""The one-layer network of each relation."""

import pytest
import torch

import kge
from kge.models import PerRelationPolyE
from kge.models.base import ModelConfig
from kge.training.recipes import resolve_config

DIM, NODE_COUNT = 6, 3


@pytest.mark.parametrize("block_size", [1, 2, DIM])
def test_projection_is_one_layer_with_a_block_diagonal_matrix(block_size):
    config = ModelConfig("polye", DIM, 12.0, True, NODE_COUNT, "nodes", "per-relation", block_size)
    generator = torch.Generator().manual_seed(0)
    model = PerRelationPolyE(config, PerRelationPolyE.initialize_weights(config, 5, 2, 1.0, generator))
    sets = torch.randn(4, NODE_COUNT, DIM, generator=generator)
    projected = model.project_sets(sets.flatten(1), model.relations.values).view_as(sets)

    def order_by_block(values):
        return torch.cat([block.flatten() for block in values.split(block_size, 1)])

    for values, row, actual in zip(sets, model.relations.values, projected, strict=True):
        blocks = row.view(DIM // block_size, -1, NODE_COUNT * block_size) * 10 / (NODE_COUNT * block_size)
        matrix, bias = torch.block_diag(*blocks[:, :-1]), blocks[:, -1].flatten()
        inputs = order_by_block(values - values.mean(0))
        expected = 48 * torch.tanh(inputs / inputs.square().mean().sqrt() @ matrix + bias)
        torch.testing.assert_close(order_by_block(actual), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "block_size"),
    [
        ({"recipe": "paper"}, 4),
        ({"recipe": "paper", "dim": 16}, 16),
        ({"recipe": "paper", "dim": 163}, 1),
        ({"block_size": 64}, 64),
    ],
)
def test_default_block_size_is_the_largest_divisor_within_the_weight_limit(teams, options, block_size):
    config = resolve_config(kge.read_graph(teams), kge.Options(model="polye", **options))
    assert (config.projection, config.block_size) == ("per-relation", block_size)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_size": 3, "dim": 8}, "`block_size=3` must divide `dim=8`"),
        ({"block_size": 2, "projection": "network"}, "`block_size` requires"),
        ({"block_size": 2, "projection": "members"}, "incompatible with `block_size`"),
        ({"block_size": 10**4, "dim": 10**4}, "GB"),
    ],
)
def test_invalid_block_size_is_rejected(teams, tmp_path, options, message):
    with pytest.raises(kge.InputError, match=message):
        kge.fit(teams, tmp_path, kge.Options(model="polye", **options))

"""PolyE with the projection of the paper's section 3.3: a one-layer network for each relation."""

import torch
from torch import Tensor

from kge.models.base import ModelConfig
from kge.models.polye import PolyE

_OUTPUT_BOUND = 48.0  # of a node value; four times the paper's `gamma`


def _get_weight_gain(config: ModelConfig) -> float:
    """Multiplies the stored weights. Without it, Adam's steps saturate tanh if a block has many inputs."""
    return 10 / (config.coefficients * config.block_size)


class PerRelationPolyE(PolyE):
    """The projection is tanh(W q + b). W is block-diagonal, and a block mixes `block_size` polynomials."""

    relation_parts = ("weight", "bias")

    @classmethod
    def get_table_shapes(
        cls, config: ModelConfig, entity_count: int, relation_count: int
    ) -> dict[str, tuple[int, int]]:
        """A relation row is [blocks, inputs + 1, outputs], flattened. The last input row is the bias."""
        width = config.coefficients * config.dim * (config.coefficients * config.block_size + 1)
        return {"entities": (entity_count, config.dim), "relations": (2 * relation_count, width)}

    @classmethod
    def initialize_projection(
        cls, config: ModelConfig, weights: dict[str, Tensor], generator: torch.Generator
    ) -> None:
        bound = (config.coefficients * config.block_size) ** -0.5 / _get_weight_gain(config)
        weights["relations"].uniform_(-bound, bound, generator=generator)

    def project_sets(self, sets: Tensor, relations: Tensor) -> Tensor:
        node_count, block_size = self.config.coefficients, self.config.block_size
        inputs = self.normalize_sets(sets).unflatten(1, (node_count, -1, block_size)).transpose(1, 2)
        inputs = torch.nn.functional.pad(inputs.flatten(2), (0, 1), value=1.0)
        weights = relations.view(*inputs.shape, node_count * block_size)
        outputs = (_get_weight_gain(self.config) * inputs[:, :, None] @ weights).tanh() * _OUTPUT_BOUND
        return outputs.view(len(sets), -1, node_count, block_size).transpose(1, 2).flatten(1)

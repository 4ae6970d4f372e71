"""HAKE (Zhang et al. 2020): gamma - w_p sum |sin((ph + pr - pt) / 2)| - w_m L2(mh (|m| + b) - mt (1 - b))."""

from typing import TYPE_CHECKING

from kge.kernels.interface import Formula
from kge.models.base import InvertibleModel, ModelConfig
from kge.nn.similarities import KernelSimilarity
from kge.utils.arrays import Array, split_last_axis

if TYPE_CHECKING:
    import torch


class HAKE(InvertibleModel):
    entity_parts = ("angle", "modulus")
    relation_parts = ("angle", "modulus", "bias")
    is_distance = True

    def __init__(self, config: ModelConfig, weights: dict[str, Array]):
        super().__init__(config, weights)
        self.similarity = KernelSimilarity(Formula("polar", angle_scale=self.radians / 2))

    @classmethod
    def initialize_weights(
        cls,
        config: ModelConfig,
        entity_count: int,
        relation_count: int,
        scale: float,
        generator: torch.Generator,
    ) -> dict[str, Array]:
        """Add the table "balance", (w_p, w_m), which `phase_weight` and `modulus_weight` later scale."""
        weights = super().initialize_weights(config, entity_count, relation_count, scale, generator)
        _, modulus, bias = weights["relations"].chunk(3, -1)
        modulus.fill_(1)
        bias.zero_()
        return weights | {"balance": modulus.new_tensor([[config.rho, 1.0]])}

    def to_operators(self, relations: Array) -> Array:
        """Return (pr, w_p, anchor scale, target scale); w_m is folded into both scales."""
        xp, (angle, modulus, bias) = self.namespace, split_last_axis(relations, 3)
        bias = bias.clip(max=1).clip(min=-abs(modulus))
        w_p, w_m = self.tables["balance"].gather_rows(xp.zeros(1, dtype=xp.int64, device=self.device))[0]
        scales = w_m * (abs(modulus) + bias), w_m * (1 - bias)
        return xp.concat([angle, xp.broadcast_to(w_p, angle.shape), *scales], -1)

    def invert_operators(self, operators: Array) -> Array:
        angle, w_p, anchor_scale, target_scale = split_last_axis(operators, 4)
        return self.namespace.concat([-angle, w_p, target_scale, anchor_scale], -1)

    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        xp, (angle, modulus) = self.namespace, split_last_axis(anchors, 2)
        rotation, w_p, anchor_scale, target_scale = split_last_axis(operators, 4)
        half_angle = (angle + rotation) * (self.radians / 2)
        return xp.concat(
            [w_p * xp.sin(half_angle), w_p * xp.cos(half_angle), modulus * anchor_scale, target_scale], -1
        )

    def to_cartesian(self, entities: Array) -> Array:
        xp, (angle, modulus) = self.namespace, split_last_axis(entities, 2)
        return xp.concat([modulus * xp.cos(angle * self.radians), modulus * xp.sin(angle * self.radians)], -1)

"""RotatE (Sun et al. 2019): gamma - sum |h exp(i theta) - t|."""

from kge.kernels.interface import Formula
from kge.models.base import InvertibleModel
from kge.nn.complex import COMPLEX, compute_conjugate, multiply_complex
from kge.nn.similarities import KernelSimilarity
from kge.utils.arrays import Array


class RotatE(InvertibleModel):
    entity_parts = COMPLEX
    relation_parts = ("angle",)
    is_distance = True
    similarity = KernelSimilarity(Formula("moduli"))

    def to_operators(self, relations: Array) -> Array:
        xp, theta = self.namespace, relations * self.radians
        return xp.concat([xp.cos(theta), xp.sin(theta)], -1)

    def invert_operators(self, operators: Array) -> Array:
        return compute_conjugate(operators)

    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        return multiply_complex(anchors, operators)

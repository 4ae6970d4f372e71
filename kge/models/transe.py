"""TransE (Bordes et al. 2013): gamma - L1(h + r - t)."""

from kge.kernels.interface import Formula
from kge.models.base import InvertibleModel
from kge.nn.similarities import KernelSimilarity
from kge.utils.arrays import Array


class TransE(InvertibleModel):
    entity_parts = relation_parts = ("real",)
    is_distance = True
    similarity = KernelSimilarity(Formula("l1"))

    def invert_operators(self, operators: Array) -> Array:
        return -operators

    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        return anchors + operators

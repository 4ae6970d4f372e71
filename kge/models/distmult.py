"""DistMult (Yang et al. 2015): sum h r t."""

from kge.models.base import InvertibleModel
from kge.nn.similarities import DotProduct
from kge.utils.arrays import Array


class DistMult(InvertibleModel):
    entity_parts = relation_parts = ("real",)
    is_distance = False
    similarity = DotProduct()

    def invert_operators(self, operators: Array) -> Array:
        return operators

    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        return anchors * operators

    def build_relation_queries(self, anchors: Array, targets: Array) -> Array:
        return anchors * targets

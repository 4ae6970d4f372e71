"""ComplEx (Trouillon et al. 2016): Re sum h r conj(t)."""

from kge.models.base import InvertibleModel
from kge.nn.complex import COMPLEX, compute_conjugate, multiply_complex
from kge.nn.similarities import DotProduct
from kge.utils.arrays import Array


class ComplEx(InvertibleModel):
    entity_parts = relation_parts = COMPLEX
    is_distance = False
    similarity = DotProduct()

    def invert_operators(self, operators: Array) -> Array:
        return compute_conjugate(operators)

    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        return multiply_complex(anchors, operators)

    def build_relation_queries(self, anchors: Array, targets: Array) -> Array:
        return multiply_complex(compute_conjugate(anchors), targets)

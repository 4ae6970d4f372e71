"""PolyE initialized from a trained ComplEx, which supplies the entities and every projection of an anchor.

Entities lie near 0, where a polynomial is approximately linear, so a set's slopes form a ComplEx query. Only
the projection of a set is trained.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import relu, rms_norm

from kge.models.base import ModelConfig
from kge.models.polye import PolyE
from kge.nn import polynomials
from kge.nn.complex import multiply_complex

ENTITY_RMS = 0.05  # of entity coordinates; at 0.125 the higher powers lower validation MRR by 0.03
_NEGATION_WEIGHT = 0.5  # the slope of "a and not b" is a - 0.5 b
SHIFT_GAIN = 4  # the shifts need larger steps, as only queries with their relation update them


class ComplExPolyE(PolyE):
    # Projecting a set is less certain than projecting an anchor, so it has less weight in an intersection.
    sharpness = 3.0
    # The polynomials are nearly linear, and the maximum of two would keep only their mean slope.
    uses_disjunctive_normal_form = True

    def __init__(self, config: ModelConfig, weights: dict[str, Tensor]):
        super().__init__(config, weights)
        self.entities.frozen = True

    @classmethod
    def get_table_shapes(
        cls, config: ModelConfig, entity_count: int, relation_count: int
    ) -> dict[str, tuple[int, int]]:
        """A relation row is (the frozen ComplEx row, a trainable copy, a shift of the hidden layer)."""
        dim = config.dim
        shared = {"inward": (2 * dim, 2 * dim), "outward": (2 * dim, 2 * dim)}
        return {
            "entities": (entity_count, dim),
            "relations": (2 * relation_count, 4 * dim),
            "scale": (1, 1),
            **shared,
        }

    @classmethod
    def initialize_weights(
        cls,
        config: ModelConfig,
        entity_count: int,
        relation_count: int,
        scale: float,
        generator: torch.Generator,
    ) -> dict[str, Tensor]:
        """Initialize "inward". `load_complex_weights` sets the entities, the relations and "scale"."""
        weights = {
            name: torch.zeros(size)
            for name, size in cls.get_table_shapes(config, entity_count, relation_count).items()
        }
        weights["inward"].normal_(0, (2 * config.dim) ** -0.5, generator=generator)
        return weights

    def load_complex_weights(self, entities: Tensor, relations: Tensor) -> None:
        """Copy ComplEx's entity and directed relation rows. "scale" preserves the score magnitude."""
        entity_rms, relation_rms = (rows.square().mean().sqrt() for rows in (entities, relations))
        self.entities.values[:, : self.config.dim] = (entities * (ENTITY_RMS / entity_rms)).clamp(-1, 1)
        self.relations.values[:, : 2 * self.config.dim] = relations.repeat(1, 2) / relation_rms
        width = self.entities.values.shape[1]
        self.tables["scale"].values.fill_(width * entity_rms**2 * relation_rms / ENTITY_RMS)

    def apply_constraints(self) -> None:
        """The entities are frozen, so they need no clamping."""

    def transform_anchors(self, anchors: Tensor, operators: Tensor) -> Tensor:
        slopes = multiply_complex(anchors / ENTITY_RMS, operators[:, : self.config.dim].detach())
        return self._build_polynomials(slopes)

    def project_sets(self, sets: Tensor, relations: Tensor) -> Tensor:
        """Apply ComplEx's transform to the slopes, with residual corrections to its input and output."""
        dim = self.config.dim
        _, rotation, shift = relations.split([dim, dim, 2 * dim], 1)
        input_slopes = rms_norm(polynomials.compute_slopes(sets, self.config.coefficients), (dim,))
        features = torch.cat([input_slopes, multiply_complex(input_slopes, rotation)], 1)
        hidden = relu(self._apply_linear("inward", features) + SHIFT_GAIN * shift)
        input_residual, output_residual = self._apply_linear("outward", hidden).chunk(2, 1)
        slopes = multiply_complex(input_slopes + input_residual, rotation) + output_residual
        return self._build_polynomials(slopes / self.sharpness)

    def _build_polynomials(self, slopes: Tensor) -> Tensor:
        offsets, gains = (
            _compute_node_profile(self.config.coefficients).to(self.device)[..., None]
            * self.tables["scale"].values
        )
        return torch.addcmul(offsets, gains, slopes[:, None]).flatten(1)


@cache
def _compute_node_profile(node_count: int) -> Tensor:
    """Return [2, nodes]: the node values of a polynomial with slope 0, and their change per unit slope.

    The two outer nodes are high and the others low. The minimum of a set and a negated set therefore takes
    the former's values at the inner nodes and the latter's at the outer nodes, which affect the slope less.
    """
    nodes = polynomials.compute_chebyshev_nodes(node_count).float()
    is_outer = torch.arange(node_count) % (node_count - 1) == 0
    inner_slope, outer_slope = polynomials.compute_slopes(
        torch.stack([nodes * ~is_outer, nodes * is_outer]), node_count
    )
    gains = nodes * torch.where(is_outer, _NEGATION_WEIGHT / outer_slope, 1 / inner_slope)
    return torch.stack([torch.where(is_outer, 1.0, -1.0), gains / (1 + _NEGATION_WEIGHT)])

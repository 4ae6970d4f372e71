"""PolyE (Hashimoto): an entity is a point of [-1, 1]^d, and a set is d polynomials, high at its members."""

import torch
from torch import Tensor
from torch.nn.functional import relu, rms_norm

from kge.models.base import Model, ModelConfig
from kge.nn import polynomials
from kge.utils.devices import apply_mixed_precision_linear

_OUTPUT_GAIN = 2.0  # times sqrt(dim), this scales a mean over the dimensions to the magnitude of a logit


class PolyE(Model):
    entity_parts = ("real",)
    relation_parts = ("scale", "shift")
    is_distance = False
    sharpness = 1.0
    uses_disjunctive_normal_form = False  # whether each conjunctive branch of a query is scored separately
    similarity: polynomials.Polynomial

    def __init__(self, config: ModelConfig, weights: dict[str, Tensor]):
        super().__init__(config, weights)
        self.similarity = polynomials.Polynomial(config.coefficients)

    @classmethod
    def get_table_shapes(
        cls, config: ModelConfig, entity_count: int, relation_count: int
    ) -> dict[str, tuple[int, int]]:
        width = config.coefficients * config.dim
        shared = {"inward": (width, width), "outward": (width, width)}
        return {
            "entities": (entity_count, config.dim),
            "relations": (2 * relation_count, 2 * width),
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
        """With `operators="networks"`, add the table "minimum", which is trained here and then frozen."""
        weights = super().initialize_weights(config, entity_count, relation_count, scale, generator)
        cls.initialize_projection(config, weights, generator)
        if config.operators == "networks":
            weights["minimum"] = polynomials.train_minimum_network(config.coefficients, generator)
        return weights

    @classmethod
    def initialize_projection(
        cls, config: ModelConfig, weights: dict[str, Tensor], generator: torch.Generator
    ) -> None:
        """Initialize the projection's tables in `weights`, in place."""
        weights["relations"].chunk(2, -1)[0].add_(1)
        for name in ("inward", "outward"):
            weights[name].normal_(0, len(weights[name]) ** -0.5, generator=generator)

    def get_sharpness(self, structure_name: str) -> float:
        """Return the factor from the scores of a training structure's queries to their logits."""
        return self.sharpness

    def apply_constraints(self) -> None:
        self.entities.values.clamp_(-1, 1)

    def gather_points(self, ids: Tensor) -> Tensor:
        """Return the coordinates [n, dim] of the entities `ids`, with gradients for the trained ones."""
        return self.entities.gather_rows(ids)

    def embed_anchors(self, entities: Tensor) -> Tensor:
        """Embed singleton sets, as polynomials that peak near each entity's coordinates."""
        return polynomials.evaluate_basis(entities, self.config.coefficients)

    def project_sets(self, sets: Tensor, relations: Tensor) -> Tensor:
        """Apply one shared hidden layer, which each relation scales and shifts."""
        scale, shift = relations.chunk(2, -1)
        hidden = relu(torch.addcmul(shift, scale, self._apply_linear("inward", self.normalize_sets(sets))))
        return self._apply_linear("outward", hidden) * (_OUTPUT_GAIN * self.config.dim**0.5)

    def normalize_sets(self, sets: Tensor) -> Tensor:
        """Center each polynomial and scale each set to a root mean square of 1, which keeps its ranking."""
        values = sets.unflatten(1, (self.config.coefficients, -1))
        return rms_norm((values - values.mean(1, keepdim=True)).flatten(1), sets.shape[1:])

    def _apply_linear(self, table_name: str, inputs: Tensor) -> Tensor:
        return apply_mixed_precision_linear(inputs, self.tables[table_name].get_all_rows())

    def intersect_sets(self, first: Tensor, second: Tensor) -> Tensor:
        """Eq. 4: the minimum, at the nodes or by the network."""
        if self.config.operators == "networks":
            return polynomials.compute_network_minimum(self.tables["minimum"].values, first, second)
        return torch.minimum(first, second)

    def compute_union(self, first: Tensor, second: Tensor) -> Tensor:
        """Eq. 5: the maximum."""
        return -self.intersect_sets(-first, -second)

    def shrink_sets(self, sets: Tensor) -> Tensor:
        """Return the polynomials that rank the answers of queries, given those that the loss would take."""
        return sets

    def negate_sets(self, sets: Tensor) -> Tensor:
        return -sets

    def transform_anchors(self, anchors: Tensor, operators: Tensor) -> Tensor:
        return self.project_sets(self.embed_anchors(anchors), operators)

"""PolyE on a trained ComplEx, which projects a set through its highest-scoring members.

An entity has two blocks of coordinates. The linear block is its ComplEx vector, scaled towards 0 as in
`ComplExPolyE`. The nonlinear block is trained, on [-1, 1], and a network outputs whole polynomials for it.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, logsigmoid, relu, rms_norm

from kge.kernels.reference import compute_powers
from kge.models.base import ModelConfig
from kge.models.polye_complex import ENTITY_RMS, SHIFT_GAIN, ComplExPolyE
from kge.nn import polynomials
from kge.nn.complex import multiply_complex

_MEMBER_COUNT = 32
_INITIAL_INVERSE_TEMPERATURE = 2.0
_NONLINEAR_GAIN = 6.0  # the change of a score if all logsigmoid outputs of the nonlinear block change by 1
_NONLINEAR_SHRINKAGE = 0.5  # the block overfits the training queries; selected on FB15k's validation queries
# The linear block of a projected anchor is frozen. In the structures that it dominates, other factors would
# miscalibrate the logits, and training would distort the ranking to correct that.
_ANCHOR_SHARPNESS = {"1p": 1.0, "2i": 1.6, "3i": 2.2, "2in": 1.3, "pni": 1.3}


def _get_nonlinear_dim(config: ModelConfig) -> int:
    return max(2, config.dim // 4)


def _get_relation_widths(config: ModelConfig) -> list[int]:
    """A row is the frozen ComplEx row, a trainable copy, three biases and a log inverse temperature."""
    dim = config.dim
    return [dim, dim, dim, dim + 1, config.coefficients * _get_nonlinear_dim(config), 1]


class MemberPolyE(ComplExPolyE):
    uses_disjunctive_normal_form = False

    def get_sharpness(self, structure_name: str) -> float:
        return _ANCHOR_SHARPNESS.get(structure_name, self.sharpness)

    def __init__(self, config: ModelConfig, weights: dict[str, Tensor]):
        super().__init__(config, weights)
        self.entities.frozen = False  # `gather_points` freezes the linear block alone
        self._cached_features: tuple[int, Tensor] | None = None  # with the entity table's version

    @classmethod
    def get_table_shapes(
        cls, config: ModelConfig, entity_count: int, relation_count: int
    ) -> dict[str, tuple[int, int]]:
        dim, nonlinear_dim = config.dim, _get_nonlinear_dim(config)
        return {
            "entities": (entity_count, dim + nonlinear_dim),
            "relations": (2 * relation_count, sum(_get_relation_widths(config))),
            "scale": (1, 1),
            "inward": (dim, 2 * dim),
            "outward": (dim + 1, dim),
            "nonlinear": (config.coefficients * nonlinear_dim, dim),
        }

    def load_complex_weights(self, entities: Tensor, relations: Tensor) -> None:
        """The nonlinear block starts at the quantiles of a vector's norm and principal components."""
        super().load_complex_weights(entities, relations)
        rows = entities.cpu()
        centered = rows - rows.mean(0)
        axes = torch.linalg.eigh((centered.T @ centered).double())[1].float()
        axes = axes[:, 1 - _get_nonlinear_dim(self.config) :]
        features = torch.cat([rows.norm(dim=1, keepdim=True), centered @ (axes * axes.sum(0).sign())], 1)
        ranks = features.argsort(dim=0, stable=True).argsort(0)
        self.entities.values[:, self.config.dim :] = (2 * ranks + 1) / len(rows) - 1

    def gather_points(self, ids: Tensor) -> Tensor:
        linear, nonlinear = super().gather_points(ids).tensor_split([self.config.dim], 1)
        return torch.cat([linear.detach(), nonlinear], 1)

    def apply_constraints(self) -> None:
        self.entities.values[:, self.config.dim :].clamp_(-1, 1)

    def to_cartesian(self, entities: Tensor) -> Tensor:
        return entities[..., : self.config.dim]

    def transform_anchors(self, anchors: Tensor, operators: Tensor) -> Tensor:
        rotation, _, hidden_bias, _, nonlinear_bias, _ = operators.split(_get_relation_widths(self.config), 1)
        vectors = anchors[:, : self.config.dim] / ENTITY_RMS
        slopes = multiply_complex(vectors, rotation.detach())
        return self._build_sets(slopes, self._compute_hidden(vectors, slopes, hidden_bias), nonlinear_bias)

    def project_sets(self, sets: Tensor, relations: Tensor) -> Tensor:
        """Apply ComplEx's transform to a weighted mean of the members, and correct it by one hidden layer."""
        dim = self.config.dim
        _, rotation, hidden_bias, output_bias, nonlinear_bias, log_inverse_temperature = relations.split(
            _get_relation_widths(self.config), 1
        )
        scores, members = self.find_members(sets)
        weights = (scores * (_INITIAL_INVERSE_TEMPERATURE * log_inverse_temperature.exp())).softmax(1)
        mean = embedding_bag(members, self.entities.values, mode="sum", per_sample_weights=weights)
        vectors = mean[:, :dim] / ENTITY_RMS
        slopes = multiply_complex(rms_norm(vectors, (dim,)), rotation)
        hidden = self._compute_hidden(vectors, slopes, hidden_bias)
        residual, gain = (self._apply_linear("outward", hidden) + output_bias).split([dim, 1], 1)
        return self._build_sets(
            (slopes + residual) * (2 * gain.sigmoid() / self.sharpness), hidden, nonlinear_bias
        )

    def shrink_sets(self, sets: Tensor) -> Tensor:
        linear, nonlinear = sets.unflatten(1, (self.config.coefficients, -1)).tensor_split(
            [self.config.dim], 2
        )
        return torch.cat([linear, _NONLINEAR_SHRINKAGE * nonlinear], 2).flatten(1)

    @torch.no_grad()
    def find_members(self, sets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores and ids [sets, members] of each set's highest-scoring entities.

        The scores are eq. 3 up to a constant, with the linear block's polynomials reduced to their slopes.
        """
        dim, coefficients = self.config.dim, polynomials.to_coefficients(sets, self.config.coefficients)
        queries = torch.cat([coefficients[:, 1, :dim], coefficients[:, 1:, dim:].flatten(1)], 1)
        features = self._get_entity_features()
        chunks = [
            (chunk @ features.T).topk(min(_MEMBER_COUNT, len(self.entities)), sorted=False)
            for chunk in (queries / coefficients.shape[2]).split(self.query_chunk_size)
        ]
        return torch.cat([chunk.values for chunk in chunks]), torch.cat([chunk.indices for chunk in chunks])

    def _get_entity_features(self) -> Tensor:
        """Return the linear block and the powers of the nonlinear block, cached until the table changes."""
        entities = self.entities.values
        if not self._cached_features or self._cached_features[0] != entities._version:
            linear, nonlinear = entities.tensor_split([self.config.dim], 1)
            powers = compute_powers(nonlinear, self.config.coefficients - 1)
            self._cached_features = entities._version, torch.cat([linear, *powers], 1)
        return self._cached_features[1]

    def _compute_hidden(self, vectors: Tensor, slopes: Tensor, bias: Tensor) -> Tensor:
        return relu(self._apply_linear("inward", torch.cat([vectors, slopes], 1)) + SHIFT_GAIN * bias)

    def _build_sets(self, slopes: Tensor, hidden: Tensor, bias: Tensor) -> Tensor:
        """The nonlinear block's node values are negative, so "a and not b" keeps those of a."""
        gain = _NONLINEAR_GAIN * self.entities.values.shape[1] / _get_nonlinear_dim(self.config)
        nonlinear = logsigmoid(self._apply_linear("nonlinear", hidden) + bias) * gain
        blocks = self._build_polynomials(slopes), nonlinear
        return torch.cat([block.unflatten(1, (self.config.coefficients, -1)) for block in blocks], 2).flatten(
            1
        )

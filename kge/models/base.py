"""A model is a query transform, (entity, relation) -> query, plus a similarity.

It computes with the library of its weights: torch, or NumPy if it only predicts.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kge import kernels, nn
from kge.models.numpy_embedding import NumPyEmbedding
from kge.nn.similarities import Similarity
from kge.utils.arrays import Array, disable_gradients, get_namespace

if TYPE_CHECKING:
    import torch

    from kge.parallel.process_group import ProcessGroup
    from kge.parallel.sharded_tensor import ShardedTensor

MAX_QUERY_CHUNK_SIZE = 1024
_SCORE_CHUNK_SIZE = 1 << 25


@dataclass(frozen=True)
class ModelConfig:
    """The hyperparameters that determine a model's scores, together with its weights."""

    model: str
    dim: int
    gamma: float
    reciprocal: bool  # each inverse relation has its own row
    coefficients: int = 0  # PolyE: the coefficient count of each polynomial
    operators: str = ""  # PolyE: "nodes" or "networks"
    projection: str = ""  # PolyE: the form of the relation projection
    block_size: int = 0  # PolyE: the polynomials in each diagonal block of a relation's matrix

    @property
    def rho(self) -> float:
        """The embedding range: a stored angle v is v * pi / rho radians."""
        return (self.gamma + 2) / self.dim


class Model(ABC):
    """The base class, in which each direction of a relation has its own row."""

    # A row is the concatenation of these parts, of `dim` elements each. An angle comes first.
    entity_parts: ClassVar[tuple[str, ...]]
    relation_parts: ClassVar[tuple[str, ...]]
    is_distance: ClassVar[bool]  # the score is gamma minus a distance
    supports_numpy: ClassVar[bool] = False  # the weights may be NumPy arrays
    similarity: Similarity

    def __init__(self, config: ModelConfig, weights: dict[str, Array]):
        self.config = config
        table_class: Any = (
            NumPyEmbedding if isinstance(weights["entities"], np.ndarray) else nn.SparseEmbedding
        )
        self.tables: dict[str, nn.SparseEmbedding] = {
            name: table_class(values) for name, values in weights.items()
        }
        self.entities, self.relations = self.tables["entities"], self.tables["relations"]
        self.offset = config.gamma if self.is_distance else 0.0
        self.radians = math.pi / config.rho

    @classmethod
    def initialize_weights(
        cls,
        config: ModelConfig,
        entity_count: int,
        relation_count: int,
        scale: float,
        generator: torch.Generator,
    ) -> dict[str, Array]:
        """Draw each table uniformly from [-scale, scale], on the CPU."""
        shapes = cls.get_table_shapes(config, entity_count, relation_count).items()
        return {
            name: kernels.allocate_table(*shape).uniform_(-scale, scale, generator=generator)
            for name, shape in shapes
        }

    @classmethod
    def get_table_shapes(
        cls, config: ModelConfig, entity_count: int, relation_count: int
    ) -> dict[str, tuple[int, int]]:
        return {
            "entities": (entity_count, config.dim * len(cls.entity_parts)),
            "relations": (relation_count * (1 + config.reciprocal), config.dim * len(cls.relation_parts)),
        }

    def apply_constraints(self) -> None:  # noqa: B027
        """Project the weights onto their domain after an optimizer step."""

    def to_operators(self, relations: Array) -> Array:
        """Do the per-relation computation that all queries with these `relations` rows share."""
        return relations

    @abstractmethod
    def transform_anchors(self, anchors: Array, operators: Array) -> Array:
        """Map entity rows [n, width] and their operators to the queries that `similarity` takes."""

    def build_relation_queries(self, anchors: Array, targets: Array) -> Array | None:
        """Return vectors whose dot product with an operator is the score, or None if it is not linear."""
        return None

    def to_cartesian(self, entities: Array) -> Array:
        """Convert entity rows to coordinates in which cosine similarity and linear maps are meaningful."""
        return entities

    @property
    def query_chunk_size(self) -> int:
        """The number of queries for which `score_all_targets` uses bounded memory."""
        return min(max(1, _SCORE_CHUNK_SIZE // len(self.entities)), MAX_QUERY_CHUNK_SIZE)

    @property
    def relation_count(self) -> int:
        return len(self.relations) // (1 + self.config.reciprocal)

    @property
    def device(self) -> torch.device:
        return self.relations.values.device  # reading the entity table would verify it

    @property
    def namespace(self) -> Any:
        """The library of the weights: the module `numpy` or `torch`."""
        return get_namespace(self.relations.values)

    def get_weights(self) -> dict[str, Array]:
        return {name: table.values for name, table in self.tables.items()}

    def get_sharded_weights(self) -> dict[str, ShardedTensor]:
        return {name: table.to_sharded_tensor(table.values) for name, table in self.tables.items()}

    def shard_entities(self, entity_count: int, group: ProcessGroup) -> None:
        """Treat the entity table, of `count_allocated_rows` rows, as this rank's shard of `entity_count`."""
        if group.size > 1:
            self.entities = nn.ShardedEmbedding(self.entities.values, entity_count, group)
            self.tables["entities"] = self.entities

    def to_torch(self) -> Self:
        """Return this model with torch weights, which share the memory of NumPy ones."""
        if self.namespace is not np:
            return self
        import torch

        weights = {name: torch.from_numpy(values) for name, values in self.get_weights().items()}
        return type(self)(self.config, weights)

    def convert_array(self, array: Array) -> Array:
        """Convert `array` to the library and the device of the weights."""
        return self.namespace.asarray(array, device=self.device)

    def gather_entities(self, ids: Array) -> Array:
        """Copy the rows of the entities `ids` [n], without gradients."""
        with disable_gradients(self.namespace):
            return self.entities.gather_rows(self.convert_array(ids))

    def get_operators(self, relations: Array) -> tuple[Array, Array]:
        """Return the stored rows and the operators of the directed relation ids `relations` [n]."""
        rows = self.relations.gather_rows(relations)
        return rows, self.to_operators(rows)

    def embed_queries(self, anchors: Array, relations: Array) -> Array:
        """Map entity ids [n] and directed relation ids [n] to queries [n, width]."""
        unique_relations, indices = self.namespace.unique(self.convert_array(relations), return_inverse=True)
        with disable_gradients(self.namespace):
            operators = self.get_operators(unique_relations)[1][indices]
            return self.transform_anchors(self.gather_entities(anchors), operators)

    def score(self, anchors: Array, relations: Array, targets: Array) -> Array:
        """Score n examples, given as entity ids and directed relation ids [n]."""
        queries, rows = self.embed_queries(anchors, relations), self.gather_entities(targets)
        return self.similarity.compute_reference_scores(queries, rows) + self.offset

    def score_all_targets(self, anchors: Array, relations: Array) -> Array:
        """Score every entity as the target of n queries, without `offset` -> [n, entities]."""
        return self.similarity.score_all_entities(
            self.embed_queries(anchors, relations), self.entities.values
        )


class InvertibleModel(Model):
    """A model in which, without `reciprocal`, one row serves both directions of a relation."""

    supports_numpy = True

    @abstractmethod
    def invert_operators(self, operators: Array) -> Array:
        """Return the operators that give a triple the same score with its tail as the anchor."""

    def get_operators(self, relations: Array) -> tuple[Array, Array]:
        if self.config.reciprocal:
            return super().get_operators(relations)
        rows, operators = super().get_operators(relations // 2)
        is_inverse = relations % 2 == 1
        # A training batch has one direction, so most calls need no selection.
        if self.namespace is np or not kernels.get_backend(self.device).prefers_static_shapes:
            if not is_inverse.any():
                return rows, operators
            if is_inverse.all():
                return rows, self.invert_operators(operators)
        return rows, self.namespace.where(is_inverse[:, None], self.invert_operators(operators), operators)

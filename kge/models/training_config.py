"""The hyperparameters of a training run, after a recipe has supplied the unset options."""

from dataclasses import dataclass

from kge.models.base import ModelConfig


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """`kge.Options` documents the fields. Their names are stored in run.json."""

    model: str
    loss: str
    dim: int
    gamma: float
    reciprocal: bool
    start_scale: float
    phase_weight: float = 1.0
    modulus_weight: float = 1.0
    shared_rate: float = 1.0  # multiplies `rate` for the tables other than entities and relations
    coefficients: int = 0
    operators: str = ""
    projection: str = ""
    block_size: int = 0
    batch_size: int
    negatives: int
    anchor_negatives: float = 0.0
    temperature: float = 1.0
    n3: float = 0.0
    l3: float = 0.0
    relation_weight: float = 0.0
    optimiser: str
    rate: float
    schedule: str
    steps: int
    warm_up: float = 0.0  # the fraction of `steps` over which the learning rate rises from 0
    patience: int = 0
    subsampling: str = "none"
    counts: str = "cbs"
    alpha: float = 0.5
    mix_ratio: float = 0.5
    seed: int = 0

    @property
    def model_config(self) -> ModelConfig:
        polye_fields = self.coefficients, self.operators, self.projection, self.block_size
        return ModelConfig(self.model, self.dim, self.gamma, self.reciprocal, *polye_fields)

    def count_pairs_per_step(self, entity_count: int) -> int:
        """Estimate the number of (query, entity) scores that a step computes."""
        if self.loss == "softmax":
            return self.batch_size * min(self.negatives + self.batch_size, entity_count)
        return self.batch_size * (1 + self.negatives)

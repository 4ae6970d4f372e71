"""The base class of training tasks, which hold everything that depends on what a model is trained for."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from kge.config import LossName, Options
from kge.errors import InputError
from kge.inference.embeddings import Embeddings
from kge.inference.evaluation import evaluate_split
from kge.models.base import Model
from kge.models.training_config import TrainingConfig
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.sampling.batches import BatchSampler
from kge.sampling.query_batches import QueryBatchSampler
from kge.training.trainer import Trainer, create_model
from kge.training.unused_options import find_unused_options
from kge.training.warm_start import copy_weights
from kge.triples.graph import Graph, remap_triples
from kge.triples.index import TripleIndex, is_row_in, select_incident_triples
from kge.triples.statistics import is_in_train
from kge.utils.console import track_progress
from kge.utils.memory import release_freed_memory

type ConfigValues = dict[str, Any]  # by field of `TrainingConfig`

MIN_STEPS, MAX_UNTIMED_STEPS = 1000, 12_000  # bounds on a fast recipe's default
# Validation during training ranks a fixed sample of triples, which is smaller if there are many entities.
_VALIDATION_TRIPLE_RANGE = (200, 5000)
_VALIDATION_PAIR_COUNT = 200_000_000

log = logging.getLogger(__name__)


def select_entity_width(graph: Graph) -> int:
    """Return the floats per entity: more if that is cheap and there are enough entities to need them."""
    entity_count = len(graph.entities)
    if entity_count < 1000 or entity_count > 500_000:
        return 128
    if entity_count > 100_000:
        return 256
    return 1024 if len(graph.train) < 100_000 else 512


class TrainingTask(ABC):
    """The data that all trainers of a run share. Class methods cover what is decided before it is loaded.

    Args:
        graph: The graph, with its splits.
        validates: Whether to validate during training.
        device: The torch device.
        initial_model: The model to warm-start from.
        group: The processes that train together.
    """

    sub_model_loss: ClassVar[LossName]
    sub_model_dim_divisor: ClassVar[int]
    sub_model_time_fraction: ClassVar[float]
    inherits_sub_model_splits: ClassVar[bool]  # true if the model contains the sub-model's weights
    # A parameter is tuned from its default divided by this factor to its default multiplied by it.
    negative_sampling_tuning_factors: ClassVar[Sequence[tuple[str, float]]]

    def __init__(
        self,
        graph: Graph,
        validates: bool,
        device: str,
        initial_model: Embeddings | None = None,
        group: ProcessGroup = SINGLE_PROCESS_GROUP,
    ):
        self.graph, self.device, self.initial_model, self.group = graph, device, initial_model, group
        sample_size = np.clip(_VALIDATION_PAIR_COUNT // len(graph.entities), *_VALIDATION_TRIPLE_RANGE)
        unseen = graph.valid[~is_row_in(graph.valid, graph.train)]
        self.validation_triples = np.random.default_rng(0).permutation(unseen)[
            : sample_size if validates else 0
        ]
        self.filter_index = TripleIndex(
            select_incident_triples(graph.triples, np.concatenate([graph.valid, graph.test]))
        )

    @classmethod
    def from_options(
        cls,
        data: Any,
        graph: Graph,
        options: Options,
        device: str,
        initial_model: Embeddings | None,
        group: ProcessGroup,
    ) -> Self:
        """Build the task for `graph`, which was read from `data`."""
        return cls(graph, options.eval, device, initial_model, group)

    @staticmethod
    @abstractmethod
    def get_recipe(
        graph: Graph, options: Options, overrides: ConfigValues, sub_model: Embeddings | None
    ) -> ConfigValues:
        """Return the defaults that suit `overrides`, the values fixed by the user or by a warm start."""

    @staticmethod
    def hash_task_files(data: Any) -> list[str]:
        """Return the digests of what the task reads from `data` besides the graph."""
        return []

    @staticmethod
    def get_max_batch_size(graph: Graph) -> float:
        """Return the number of distinct examples, which bounds the memory of a step."""
        return math.inf

    @staticmethod
    def select_entity_group(graph: Graph, config: TrainingConfig, group: ProcessGroup) -> ProcessGroup:
        """Return `group` to shard the entity table among its processes, or a group of one to replicate it."""
        return SINGLE_PROCESS_GROUP

    @classmethod
    def build_sub_model_options(cls, options: Options) -> Options:
        """The default sub-model is ComplEx without subsampling, which the MBS paper selected most often."""
        return Options(
            model="complex",
            loss=cls.sub_model_loss,
            subsampling="none",
            recipe=options.recipe,
            dim=options.dim and options.dim // cls.sub_model_dim_divisor,
            steps=options.steps,
            max_minutes=options.max_minutes and options.max_minutes * cls.sub_model_time_fraction,
            seed=options.seed,
            device=options.device,
            eval=options.eval,
            rerank=False,
            checkpoint_seconds=options.checkpoint_seconds,
        )

    @classmethod
    def get_tuning_ranges(cls, config: TrainingConfig, options: Options) -> dict[str, tuple[float, float]]:
        """Return the bounds of each parameter that training uses and `options` does not set."""
        factors: dict[str, float] = {"rate": 4, "n3": 10, "l3": 10, "relation_weight": 10}
        if config.loss == "negative-sampling":
            factors |= cls.negative_sampling_tuning_factors
        unused_options = find_unused_options(options, config)
        return {
            name: (default / factor, default * factor)
            for name, factor in factors.items()
            if name not in unused_options
            and getattr(options, name) is None
            and (default := getattr(config, name))
        }

    @staticmethod
    @abstractmethod
    def get_tuning_objective(metrics: dict[str, Any]) -> float:
        """Return the validation MRR to maximize, from the metrics of a finished run."""

    @abstractmethod
    def use_sub_model(self, sub_model: Embeddings) -> None:
        """Extract what training needs from the frozen `sub_model`, matching entities by name."""

    @abstractmethod
    def build_batch_sampler(self, config: TrainingConfig) -> BatchSampler | QueryBatchSampler: ...

    @abstractmethod
    def compute_validation_mrr(self, model: Model) -> float: ...

    @abstractmethod
    def estimate_validation_seconds(self, model: Model) -> float: ...

    @abstractmethod
    def compile_kernels(self, config: TrainingConfig) -> None:
        """Trigger just-in-time compilation, so that it is excluded from all timings."""

    def build_trainer(self, config: TrainingConfig) -> Trainer:
        batch_sampler = self.build_batch_sampler(config)
        release_freed_memory()
        graph, entity_group = self.graph, self.select_entity_group(self.graph, config, self.group)
        model = create_model(config, len(graph.entities), len(graph.relations), self.device, entity_group)
        if self.initial_model:
            copy_weights(self.initial_model, model, graph)
        return Trainer(model, batch_sampler, config, self.group)

    def train_temporary_model(self, config: TrainingConfig, title: str) -> Model:
        """Train a model in memory, with no validation or checkpoint."""
        trainer = self.build_trainer(config)
        with track_progress(title, config.steps) as report_progress:
            for step in range(config.steps):
                trainer.step(step)
                report_progress(step + 1, "")
        return trainer.model

    def run_pilot(self, config: TrainingConfig, title: str) -> float:
        """Train a temporary model and return its validation MRR."""
        mrr = self.compute_validation_mrr(self.train_temporary_model(config, title))
        log.info("%s: validation MRR %.4f after %d steps", title, mrr, config.steps)
        return mrr

    def compute_final_metrics(self, embeddings: Embeddings) -> dict[str, Any]:
        """Return the entries of metrics.json for each held-out split with a triple that is not in train."""
        # The ranker is fitted on the validation triples, so it would overstate their metrics.
        models = {"valid": embeddings.without_reranker(), "test": embeddings}
        reports = {
            split: evaluate_split(model, self.graph, triples, self.filter_index, self.group)
            for split, model in models.items()
            if not is_in_train(self.graph, triples := getattr(self.graph, split)).all()
        }
        bare_reports = {split: report.pop("embedding_only", report) for split, report in reports.items()}
        return reports | ({"embedding_only": bare_reports} if reports else {})

    def _run_warm_up_step(self, config: TrainingConfig) -> None:
        trainer = self.build_trainer(config)
        trainer.step(0)
        self.estimate_validation_seconds(trainer.model)

    def _map_to_sub_model_ids(
        self, sub_model: Embeddings, required_triples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sub-model's id for each entity, and for each relation."""
        id_maps = sub_model.graph.map_names_to_ids(self.graph.entities, self.graph.relations)
        if (remap_triples(id_maps, required_triples) < 0).any():
            raise InputError(
                "`sub_model` lacks entities or relations of this graph; train it on the same data"
            )
        return id_maps

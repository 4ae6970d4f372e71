"""The query answering task: training PolyE on logical queries, and its recipes."""

import logging
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from kge.config import COMPLEX_PROJECTIONS, Options
from kge.errors import InputError
from kge.evaluation.queries import compute_query_metrics, sample_query_subset
from kge.inference.embeddings import Embeddings
from kge.models import ComplEx, ComplExPolyE, Model, PolyE
from kge.models.base import ModelConfig
from kge.models.training_config import TrainingConfig
from kge.parallel.process_group import ProcessGroup
from kge.queries.betae import read_query_set
from kge.queries.completion import sample_missing_triples
from kge.queries.datasets import QuerySet, hash_query_files, is_query_set
from kge.queries.polye_executor import PolyEExecutor
from kge.queries.sampler import QuerySampler
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, QueryBatch
from kge.sampling.query_batches import QueryBatchSampler
from kge.training.task import MAX_UNTIMED_STEPS, MIN_STEPS, ConfigValues, TrainingTask, select_entity_width
from kge.training.trainer import Trainer
from kge.triples.graph import Graph, remap_triples
from kge.triples.index import TripleIndex, is_row_in
from kge.triples.statistics import is_in_train

QUERIES_PER_STRUCTURE = 200  # in validation and in the final test
_TRAINING_QUERIES_PER_TRIPLE = 200
_MAX_MEMBER_PROJECTION_STEPS = 2000
# A step copies one relation's weights for each projection, and Adam updates those of all relations.
_MAX_WEIGHTS_PER_RELATION, _MAX_RELATION_WEIGHTS = 2**14, 2**25

log = logging.getLogger(__name__)


class QueryAnsweringTask(TrainingTask):
    """Answer logical queries. A sub-model provides the frozen ComplEx weights of the projection.

    Args:
        query_set: The query set that the graph was read from, if any.
        use_stored_queries: Train on its training queries instead of sampling them online.
    """

    sub_model_loss, sub_model_dim_divisor, sub_model_time_fraction = "softmax", 2, 0.5
    inherits_sub_model_splits = True
    negative_sampling_tuning_factors = (("gamma", 2.5),)

    def __init__(
        self,
        graph: Graph,
        validates: bool,
        device: str,
        initial_model: Embeddings | None,
        group: ProcessGroup,
        query_set: QuerySet | None,
        use_stored_queries: bool,
    ):
        super().__init__(graph, validates, device, initial_model, group)
        self._stored_set, self._sampled_set = query_set, QuerySet(graph)
        self._training_queries = query_set.get_queries("train") if query_set and use_stored_queries else None
        if use_stored_queries and not self._training_queries:
            raise InputError(
                "`stored_queries` requires a query set with training queries, and no `warm_start`"
            )
        self._complex_weights: tuple[Tensor, Tensor] | None = None
        self._held_out: dict[str, tuple[QuerySet, dict[str, QueryBatch]]] = {}
        if len(self.validation_triples) and not self._get_held_out_queries("valid")[1]:
            self.validation_triples = self.validation_triples[:0]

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
        query_set = read_query_set(Path(data)) if is_query_set(data) and not initial_model else None
        return cls(graph, options.eval, device, initial_model, group, query_set, bool(options.stored_queries))

    @staticmethod
    def get_recipe(
        graph: Graph, options: Options, overrides: ConfigValues, sub_model: Embeddings | None
    ) -> ConfigValues:
        values = _get_default_values(graph, options)
        if options.warm_start and overrides.get("projection") in COMPLEX_PROJECTIONS:
            raise InputError("this PolyE is built on a ComplEx; warm-start that, and pass it as `sub_model`")
        if sub_model:
            values["dim"] = width = sub_model.model.entities.values.shape[1]
            if overrides.get("dim", width) != width:
                raise InputError(f"this `sub_model` requires `dim={width}`, not {overrides['dim']}")
        resolved = values | overrides
        if resolved["projection"] == "per-relation":
            values["block_size"] = _select_block_size(graph, resolved)
        elif options.block_size:
            raise InputError('`block_size` requires `projection="per-relation"`')
        return values

    @staticmethod
    def hash_task_files(data: Any) -> list[str]:
        return hash_query_files(data)

    @staticmethod
    def get_tuning_objective(metrics: dict[str, Any]) -> float:
        return max(point["valid_mrr"] for point in metrics["history"])

    def use_sub_model(self, sub_model: Embeddings) -> None:
        if sub_model.model.config.model != "complex":
            raise InputError("PolyE's `sub_model` must be a ComplEx")
        id_maps = self._map_to_sub_model_ids(sub_model, self.graph.triples)
        held_out = np.concatenate([self.graph.valid, self.graph.test])
        held_out = remap_triples(id_maps, held_out[~is_row_in(held_out, self.graph.train)])
        if leak_count := is_row_in(held_out, sub_model.graph.train).sum():
            raise InputError(
                f"`sub_model` was trained on {leak_count} of this graph's valid and test triples"
            )
        sub_model_triples = remap_triples(
            self.graph.map_names_to_ids(sub_model.graph.entities, sub_model.graph.relations),
            sub_model.graph.train,
        )
        if extra_count := (
            (sub_model_triples >= 0).all(1) & ~is_in_train(self.graph, sub_model_triples)
        ).sum():
            log.warning(
                "`sub_model` was trained on %d triples that this graph lacks; do not evaluate on those",
                extra_count,
            )
        entity_ids, relation_ids = (torch.from_numpy(ids).to(self.device) for ids in id_maps)
        directed_ids = torch.stack([2 * relation_ids, 2 * relation_ids + 1], 1).flatten()
        with torch.no_grad():
            self._complex_weights = (
                sub_model.model.entities.gather_rows(entity_ids),
                sub_model.model.get_operators(directed_ids)[1],
            )

    def build_trainer(self, config: TrainingConfig) -> Trainer:
        trainer = super().build_trainer(config)
        if self._complex_weights:
            cast(ComplExPolyE, trainer.model).load_complex_weights(*self._complex_weights)
        return trainer

    def build_batch_sampler(self, config: TrainingConfig) -> QueryBatchSampler:
        if config.projection != "members" or not self._complex_weights:
            return QueryBatchSampler(self._query_sampler, config, self._training_queries)
        known = self._sampled_set.get_executor("train")
        return QueryBatchSampler(self._completed_sampler, config, self._training_queries, known)

    def compute_validation_mrr(self, model: Model) -> float:
        metrics = self._evaluate_queries(model, "valid")
        return float(np.mean([metrics[name] for name in STRUCTURES if name in metrics]))

    def estimate_validation_seconds(self, model: Model) -> float:
        start_time = time.monotonic()
        if len(self.validation_triples):
            self.compute_validation_mrr(model)
        return time.monotonic() - start_time

    def compile_kernels(self, config: TrainingConfig) -> None:
        has_fixed_shape = self._complex_weights or self.initial_model
        small_config = replace(config, dim=2, block_size=1, operators="nodes")
        self._run_warm_up_step(config if has_fixed_shape else small_config)

    def compute_final_metrics(self, embeddings: Embeddings) -> dict[str, Any]:
        metrics = super().compute_final_metrics(embeddings)
        if metrics:
            metrics["queries"] = {
                split: self._evaluate_queries(embeddings.model, split) for split in metrics["embedding_only"]
            }
        return metrics

    @cached_property
    def _query_sampler(self) -> QuerySampler:
        return QuerySampler(self._sampled_set.get_executor("train"))

    @cached_property
    def _completed_sampler(self) -> QuerySampler:
        """Samples from the training triples and predicted ones.

        On the training triples alone, the model would learn to rank the missing answers as negative samples.
        """
        assert self._complex_weights
        entities, relations = self._complex_weights
        config = ModelConfig("complex", entities.shape[1] // 2, gamma=0, reciprocal=True)
        model = ComplEx(config, {"entities": entities, "relations": relations})
        known = self._sampled_set.get_executor("train").edges
        triples = np.concatenate([self.graph.train, sample_missing_triples(model, self.graph, known, seed=0)])
        log.info("training queries also use %d predicted triples", len(triples) - len(self.graph.train))
        return QuerySampler(SymbolicExecutor(TripleIndex(triples), len(self.graph.entities)))

    def _get_held_out_queries(self, split: str) -> tuple[QuerySet, dict[str, QueryBatch]]:
        if split not in self._held_out:
            query_set = self._stored_set
            if not query_set or not query_set.get_queries(split):
                query_set = self._sampled_set
                query_set.sample_split(split, QUERIES_PER_STRUCTURE, seed=0, links=QUERIES_PER_STRUCTURE)
            queries = sample_query_subset(query_set.get_queries(split), QUERIES_PER_STRUCTURE)
            self._held_out[split] = query_set, queries
        return self._held_out[split]

    def _evaluate_queries(self, model: Model, split: str) -> dict[str, Any]:
        query_set, queries = self._get_held_out_queries(split)
        executor = PolyEExecutor(cast(PolyE, model))
        return compute_query_metrics(executor.score_queries, query_set, split, queries, self.group)


def _select_block_size(graph: Graph, values: ConfigValues) -> int:
    """Return `values["block_size"]` if set, or else the largest divisor of `dim` within the weight limits."""
    dim = values["dim"]
    if block_size := values.get("block_size"):
        if dim % block_size:
            raise InputError(f"`block_size={block_size}` must divide `dim={dim}`")
        return int(block_size)
    max_weights = min(_MAX_WEIGHTS_PER_RELATION, _MAX_RELATION_WEIGHTS // (2 * len(graph.relations)))
    max_size = min(dim, max(1, max_weights // (dim * values["coefficients"] ** 2)))
    return max(size for size in range(1, max_size + 1) if dim % size == 0)


def _get_default_values(graph: Graph, options: Options) -> ConfigValues:
    """The paper specifies the sizes, the loss and the operators. Its batch size and steps are BetaE's."""
    values: ConfigValues = {"dim": 160, "coefficients": 5, "gamma": 12.0, "projection": "network"}
    values |= {"optimiser": "adam", "schedule": "linear", "warm_up": 0.02, "rate": 0.01, "shared_rate": 0.1}
    values |= {"reciprocal": True, "start_scale": 0.5}
    if options.recipe == "paper" or options.block_size:
        values["projection"] = "per-relation"
    if (options.projection or values["projection"]) == "per-relation":
        values["rate"] = 0.03
    if options.recipe == "paper":
        values |= {"loss": "negative-sampling", "negatives": 128, "operators": "networks"}
        return values | {"batch_size": 512, "steps": 300_000}
    batch_size = int(np.clip(len(graph.train) // 16, 128, 1024))
    steps = max(MIN_STEPS, _TRAINING_QUERIES_PER_TRIPLE * len(graph.train) // batch_size)
    values |= {"loss": "softmax", "negatives": 1024, "operators": "nodes", "patience": 8}
    values |= {
        "batch_size": batch_size,
        "steps": steps if options.max_minutes else min(steps, MAX_UNTIMED_STEPS),
    }
    if options.builds_on_complex:
        values |= {"projection": "members", "dim": select_entity_width(graph)}
        if options.projection == "complex":
            return values | {"batch_size": batch_size // 2, "shared_rate": 0.15}
        if not options.max_minutes:
            values["steps"] = min(steps, _MAX_MEMBER_PROJECTION_STEPS)
        return values | {"batch_size": max(128, batch_size // 4), "shared_rate": 0.1}
    return values | {"dim": 64} if len(graph.entities) < 1000 else values

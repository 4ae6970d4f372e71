"""The link prediction task: training on triples, and its recipes."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from kge.config import Options
from kge.errors import InputError
from kge.evaluation import ranking
from kge.inference.embeddings import Embeddings
from kge.models import MODELS
from kge.models.base import Model
from kge.models.training_config import TrainingConfig
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.sampling import subsampling
from kge.sampling.batches import BatchSampler
from kge.training.task import MAX_UNTIMED_STEPS, MIN_STEPS, ConfigValues, TrainingTask, select_entity_width
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex

_TIMED_TRIPLE_COUNT = 256
_DENSE_TRIPLES_PER_ENTITY = 6  # FB15k-237 has 19, WN18RR 2
_EPOCHS, _MIN_EPOCHS = 30, 5  # without a time limit, a large graph gets fewer epochs


class LinkPredictionTask(TrainingTask):
    """Predict the head or tail of a triple. A sub-model provides the frequencies for subsampling."""

    sub_model_loss, sub_model_dim_divisor, sub_model_time_fraction = "negative-sampling", 1, 0.25
    inherits_sub_model_splits = False
    negative_sampling_tuning_factors = (("gamma", 2.5), ("temperature", 3))

    def __init__(
        self,
        graph: Graph,
        validates: bool,
        device: str,
        initial_model: Embeddings | None = None,
        group: ProcessGroup = SINGLE_PROCESS_GROUP,
    ):
        self.examples = TripleIndex(graph.train)
        self.sub_model_scores: np.ndarray | None = None  # [examples]
        super().__init__(graph, validates, device, initial_model, group)

    @staticmethod
    def get_recipe(
        graph: Graph, options: Options, overrides: ConfigValues, sub_model: Embeddings | None
    ) -> ConfigValues:
        if options.recipe == "paper":
            return _get_paper_recipe(graph, overrides)
        return _get_fast_recipe(graph, overrides, bool(options.max_minutes))

    @staticmethod
    def get_max_batch_size(graph: Graph) -> float:
        return 2 * len(graph.train)

    @staticmethod
    def select_entity_group(graph: Graph, config: TrainingConfig, group: ProcessGroup) -> ProcessGroup:
        """Shard the table unless a shard could not supply the negatives, which are distinct under softmax."""
        min_row_count = config.negatives if config.loss == "softmax" else 1
        return group if len(graph.entities) // group.size >= min_row_count else SINGLE_PROCESS_GROUP

    @staticmethod
    def get_tuning_objective(metrics: dict[str, Any]) -> float:
        return metrics["valid"]["mrr"]

    def use_sub_model(self, sub_model: Embeddings) -> None:
        if sub_model.loss != "negative-sampling":
            raise InputError(
                '`sub_model` must be trained with `loss="negative-sampling"`: softmax scores have an '
                "arbitrary offset for each query, so they do not estimate frequencies"
            )
        entity_ids, relation_ids = self._map_to_sub_model_ids(sub_model, self.graph.train)
        relations, directions = np.divmod(self.examples.relations, 2)
        columns = (
            entity_ids[self.examples.anchors],
            2 * relation_ids[relations] + directions,
            entity_ids[self.examples.targets],
        )
        self.sub_model_scores = sub_model.without_reranker().score_examples(np.stack(columns, 1))

    def build_batch_sampler(self, config: TrainingConfig) -> BatchSampler:
        weights = self.compute_subsampling_weights(config)
        entity_group = self.select_entity_group(self.graph, config, self.group)
        return BatchSampler(self.examples, len(self.graph.entities), config, weights, entity_group)

    def compute_subsampling_weights(self, config: TrainingConfig) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the weights (A, B) of the positive and negative loss terms, each of shape [examples]."""
        if config.subsampling == "none":
            return None
        weights = subsampling.compute_cbs_weights(self.examples)
        if config.counts != "cbs":
            assert self.sub_model_scores is not None
            mbs_weights = subsampling.compute_mbs_weights(self.examples, self.sub_model_scores, config.alpha)
            weights = (
                mbs_weights
                if config.counts == "mbs"
                else subsampling.compute_mix_weights(mbs_weights, weights, config.mix_ratio)
            )
        return weights.select_loss_weights(config.subsampling)

    def compute_validation_mrr(self, model: Model) -> float:
        ranks = ranking.compute_filtered_ranks(model, self.validation_triples, self.filter_index, self.group)
        return ranking.rank_summary(ranks)["mrr"]

    def estimate_validation_seconds(self, model: Model) -> float:
        if not len(sample := self.validation_triples[:_TIMED_TRIPLE_COUNT]):
            return 0.0
        start_time = time.monotonic()
        ranking.compute_filtered_ranks(model, sample, self.filter_index, self.group)
        return (time.monotonic() - start_time) * len(self.validation_triples) / len(sample)

    def compile_kernels(self, config: TrainingConfig) -> None:
        if torch.device(self.device).type != "cpu":  # GPU kernels are specialized to their shapes
            self._run_warm_up_step(config)
            return
        triples = np.array([[0, 0, 1]], np.int32)
        graph = Graph(["a", "b"], ["r"], triples, triples[:, ::-1].copy())
        toy_task = LinkPredictionTask(graph, len(self.validation_triples) > 0, self.device)
        toy_task._run_warm_up_step(replace(config, dim=2, negatives=1, subsampling="none"))


def _is_dense(graph: Graph) -> bool:
    return len(graph.train) >= _DENSE_TRIPLES_PER_ENTITY * len(graph.entities)


def _get_paper_recipe(graph: Graph, overrides: ConfigValues) -> ConfigValues:
    """Return the published values: FB15k-237's for a dense graph, WN18RR's for a sparse one."""
    is_dense = _is_dense(graph)
    values: ConfigValues = {"loss": "negative-sampling", "reciprocal": False, "subsampling": "base"}
    values |= {"optimiser": "adam", "schedule": "tenth"}
    if is_dense:
        values |= {"batch_size": 1024, "negatives": 256, "dim": 1000, "steps": 100_000}
    else:
        values |= {"batch_size": 512, "negatives": 1024, "dim": 500, "steps": 80_000}
    if overrides["model"] == "distmult":
        values["dim"] *= 2
    if not MODELS[overrides["model"]].is_distance:
        return values | {"gamma": 200.0, "rate": 1e-3 if is_dense else 2e-3, "l3": 1e-5 if is_dense else 5e-6}
    values |= {"rate": 5e-5, "gamma": 9.0 if is_dense else 6.0, "temperature": 1.0 if is_dense else 0.5}
    return values | {"modulus_weight": 3.5 if is_dense else 0.5, "phase_weight": 1.0 if is_dense else 0.5}


def _get_fast_recipe(graph: Graph, overrides: ConfigValues, has_time_limit: bool) -> ConfigValues:
    model_class, is_dense = MODELS[overrides["model"]], _is_dense(graph)
    example_count = 2 * len(graph.train)
    loss = overrides.get("loss", "negative-sampling" if model_class.is_distance else "softmax")
    dim = overrides.get("dim", select_entity_width(graph) // len(model_class.entity_parts))
    batch_size = overrides.get(
        "batch_size", int(np.clip(example_count // 128, 64, 1000 if is_dense or example_count > 1e6 else 500))
    )
    epoch_steps = max(1, example_count // batch_size)
    steps = max(_EPOCHS * epoch_steps, MIN_STEPS)
    if not has_time_limit:
        steps = min(steps, max(MAX_UNTIMED_STEPS, _MIN_EPOCHS * epoch_steps))
    values: ConfigValues = {"loss": loss, "dim": dim, "batch_size": batch_size, "steps": steps}
    values |= {"optimiser": "adagrad", "schedule": "linear", "patience": 8, "reciprocal": True}
    values |= {"gamma": 9.0 if is_dense else 6.0, "negatives": 64}
    if loss == "negative-sampling":
        values |= {"subsampling": "freq", "anchor_negatives": 0.1, "temperature": 1.0 if is_dense else 0.5}
    if model_class.is_distance:
        rho = ((values | overrides)["gamma"] + 2) / dim
        # HAKE's w_p starts at rho, so at the full rate Adagrad's first step would reduce it to 0.
        values |= {"rate": rho, "shared_rate": 0.03}
    elif loss == "softmax":
        values |= {
            "rate": 0.15 if is_dense else 0.2,
            "start_scale": 1e-3,
            "negatives": 500 if is_dense else 1000,
        }
        values |= {"n3": 0.05 if is_dense else 0.1, "relation_weight": 0.2 if is_dense else 0.05}
    else:
        values |= {"rate": 0.2, "start_scale": 0.05, "n3": 0.005}
    if overrides.get("optimiser") == "adam":
        values["rate"] /= 20
    return values

"""The reranking part of a training run: its held-out data, its share of the time, and its metrics."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kge.config import Options
from kge.evaluation.ranking import build_report, compute_filtered_ranks
from kge.models.base import Model
from kge.models.serialization import MODEL_FILE, read_model
from kge.models.training_config import TrainingConfig
from kge.reranking.compilation import compile_kernels
from kge.reranking.cross_validation import StoredLogitScorer, select_covered_triples
from kge.reranking.examples import RankingExamples
from kge.reranking.network import assign_folds
from kge.reranking.serialization import RERANKER_FILE, write_reranker
from kge.training import auxiliary_splits, loop
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.reranker_training import (
    fit_reranker,
    list_checkpoint_paths,
    needs_auxiliary_split,
    prepare_reranker_data,
)
from kge.training.task import TrainingTask
from kge.triples.graph import Graph
from kge.triples.index import is_row_in
from kge.triples.splitting import MIN_HELD_OUT_COUNT, SPLIT_SEED, get_default_split_size, hold_out_triples
from kge.utils.memory import release_freed_memory

INNER_SPLIT_DIRECTORY = "inner-split"
_TIME_FRACTION, _AUXILIARY_TIME_FRACTION = 0.25, 0.15  # of `max_minutes`

log = logging.getLogger(__name__)


class RerankingStage:
    """The ranker needs triples that the embedding has not seen.

    Those are the validation triples. Without them, a second embedding is trained with the same settings on
    an inner split of the training triples, and the ranker that is fitted on it serves the first.
    """

    def __init__(self, task: TrainingTask, options: Options, directory: Path):
        self.task, self.options, self.directory = task, options, directory
        graph = task.graph
        self.held_out = graph.valid[~is_row_in(graph.valid, graph.train)][: None if options.eval else 0]
        self.inner_graph: Graph | None = None
        if len(self.held_out) < MIN_HELD_OUT_COUNT:
            train_graph = Graph(graph.entities, graph.relations, graph.train)
            inner_graph = hold_out_triples(
                train_graph, {"valid": get_default_split_size(len(graph.train))}, SPLIT_SEED
            )
            if len(inner_graph.valid) >= MIN_HELD_OUT_COUNT:
                self.inner_graph, self.held_out = inner_graph, inner_graph.valid
        needs_more = needs_auxiliary_split(len(graph.train), 2 * len(self.held_out))
        self.time_fraction = _TIME_FRACTION + _AUXILIARY_TIME_FRACTION * needs_more

    def get_embedding_seconds(self, max_seconds: float) -> float:
        """Return the share of `max_seconds` for training the run's own embedding."""
        return max_seconds * (1 - self.time_fraction) / (2 if self.inner_graph else 1)

    def run(self, config: TrainingConfig, max_seconds: float, metrics: dict[str, Any]) -> dict[str, Any]:
        """Write the reranker, and return entries to add to `metrics`: "reranking", and possibly "valid"."""
        # A sub-model or a warm start has seen the triples that further embeddings must not see.
        config = replace(config, counts="cbs", warm_up=0.0)
        model_directory, inner_seconds = self.directory, 0.0
        if self.inner_graph:
            model_directory = self.directory / INNER_SPLIT_DIRECTORY
            inner_seconds = self._train_inner_model(self.inner_graph, config, model_directory, max_seconds)
        # The share is granted in full even if the embedding has overrun its own.
        remaining = max(max_seconds - metrics["seconds"] - inner_seconds, self.time_fraction * max_seconds)
        release_freed_memory()
        return self.task.group.broadcast_result(
            lambda: self._fit(model_directory, config, metrics["train_seconds"], remaining, inner_seconds)
        )

    def _train_inner_model(
        self, graph: Graph, config: TrainingConfig, directory: Path, max_seconds: float
    ) -> float:
        log.info(
            "training a second embedding without %d triples, to fit the ranker on those", len(graph.valid)
        )
        task = LinkPredictionTask(graph, False, self.task.device, group=self.task.group)
        return loop.run_training_loop(
            task,
            config,
            directory,
            self.get_embedding_seconds(max_seconds),
            self.options.checkpoint_seconds,
            lambda _: None,
        ).seconds

    def _fit(
        self,
        model_directory: Path,
        config: TrainingConfig,
        train_seconds: float,
        max_seconds: float,
        inner_seconds: float,
    ) -> dict[str, Any]:
        task, seed = self.task, self.options.seed
        model, graph, _ = read_model(model_directory, task.device)
        compile_kernels(model)
        data = prepare_reranker_data(
            model,
            graph.train,
            self.held_out,
            partial(auxiliary_splits.train_auxiliary_model, graph, config, task.device),
            auxiliary_splits.RELATIVE_COST * train_seconds,
            seed,
            max_seconds,
            self.directory,
        )
        start_time = time.monotonic()
        reranker, summary, logits = fit_reranker(data, len(graph.relations), seed, max_seconds - data.seconds)
        write_reranker(self.directory, reranker, read_model(self.directory, "cpu")[0])
        seconds = inner_seconds + data.seconds + time.monotonic() - start_time
        summary |= {"fitted_on": "inner split" if self.inner_graph else "valid", "seconds": seconds}
        metrics = {"reranking": summary}
        if logits is not None and reranker.improves_ranking and data.examples and not self.inner_graph:
            metrics["valid"] = self._cross_validate(model, data.examples, logits)
        return metrics

    def _cross_validate(self, model: Model, examples: RankingExamples, logits: np.ndarray) -> dict[str, Any]:
        triples = select_covered_triples(examples, self.held_out)
        folds, ranks = assign_folds(triples[:, 0], triples[:, 2]), np.empty((2, len(triples)))
        for fold, fold_logits in enumerate(logits):
            if (is_in_fold := folds == fold).any():
                scorer = StoredLogitScorer(model, examples, fold_logits)
                ranks[:, is_in_fold] = compute_filtered_ranks(
                    scorer, triples[is_in_fold], self.task.filter_index
                )
        return build_report(ranks, triples, self.task.graph.relations) | {"cross_validated": True}


def delete_checkpoints(directory: Path) -> None:
    """Delete what only an unfinished stage needs."""
    inner_directory = directory / INNER_SPLIT_DIRECTORY
    for path in (
        *list_checkpoint_paths(directory),
        inner_directory / loop.CHECKPOINT_FILE,
        inner_directory / MODEL_FILE,
    ):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # it does not exist, or holds a user's file
        inner_directory.rmdir()


def delete_reranker(directory: Path) -> None:
    """Delete the reranker of an unfinished run, and the checkpoints too if their model is gone."""
    (directory / RERANKER_FILE).unlink(missing_ok=True)
    if not (directory / MODEL_FILE).exists():
        delete_checkpoints(directory)

"""A small update: a warm start that changes a few facts, and keeps the other weights and the reranker."""

import logging
import time
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from kge.config import Options
from kge.inference.embeddings import Embeddings
from kge.models.saving import write_model
from kge.models.training_config import TrainingConfig
from kge.pipeline import run_files
from kge.pipeline.preparation import PreparedRun
from kge.reranking.serialization import write_reranker
from kge.training import curves, recipes
from kge.training.graph_change import GraphChange, compute_graph_change
from kge.training.local_update import fit_change
from kge.training.loop import HistoryPoint, TrainingState
from kge.training.reranker_update import update_reranker
from kge.training.trainer import create_model
from kge.training.warm_start import copy_weights
from kge.triples.graph import Graph
from kge.utils.resume import RunRecord

# The held-out triples are ranked only if that takes seconds.
_MAX_EVALUATED_TRIPLES, _MAX_EVALUATED_PAIRS = 1000, 10_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SmallUpdate:
    """It takes seconds and is deterministic, so an interrupted one starts again."""

    trained_model: Embeddings
    graph: Graph
    change: GraphChange
    options: Options
    config: TrainingConfig  # for run.json, from which the next warm start inherits it

    @classmethod
    def from_run(cls, run: PreparedRun, stored_config: TrainingConfig | None) -> Self | None:
        """Return the update, or None if the run trains all weights.

        `stored_config` is that of the run being resumed. Only continued training has a warm-up.
        """
        trained_model, graph, options = run.initial_model, run.graph, run.options
        if not trained_model or options.trains_on_queries or (stored_config and stored_config.warm_up):
            return None
        if name := recipes.find_retraining_option(options, trained_model, run.inherited_config):
            log.info("`%s` is set, so all weights continue training", name)
            return None
        change = compute_graph_change(trained_model.graph, graph)
        if not change.is_small or (options.max_minutes and not change.fact_count):
            log.info("%d facts change; all weights continue training", change.fact_count)
            return None
        config = replace(run.inherited_config or run.recipe_config, warm_up=0.0, seed=options.seed)
        return cls(trained_model, graph, change, options, config)

    @property
    def reuses_reranker(self) -> bool:
        return self.trained_model.reranker is not None and self.options.rerank is not False

    @property
    def fits_reranker(self) -> bool:
        """Whether the reranking stage follows. It is slow, so only an explicit `rerank=True` asks for it."""
        return bool(self.options.rerank) and not self.reuses_reranker

    @property
    def evaluates(self) -> bool:
        count = len(self.graph.valid) + len(self.graph.test)
        is_quick = (
            count <= _MAX_EVALUATED_TRIPLES and count * len(self.graph.entities) <= _MAX_EVALUATED_PAIRS
        )
        return self.options.eval and is_quick

    def run(self, record: RunRecord) -> dict[str, Any]:
        """Write the updated model and its reranker, and return the first entries of metrics.json."""
        directory, graph, change, config = record.path.parent, self.graph, self.change, self.config
        log.info("%d facts change; updating only the vectors that they touch", change.fact_count)
        start_time = time.monotonic()
        record.write(settings=asdict(config))
        model = create_model(config, len(graph.entities), len(graph.relations))
        copy_weights(self.trained_model, model, graph)
        losses = fit_change(model, change)
        train_seconds = time.monotonic() - start_time
        write_model(directory, model, graph, config.loss)
        entries: dict[str, Any] = {"update": change.counts}
        if self.reuses_reranker and (reranker := self.trained_model.reranker):
            write_reranker(directory, update_reranker(reranker, graph, change), model)
            entries["reranking"] = {"kept": reranker.improves_ranking, "reused": True}
        history = [HistoryPoint(step=step, loss=loss) for step, loss in enumerate(losses, 1)]
        with curves.open_tensorboard_log(
            directory / "tensorboard" if self.options.tensorboard else None
        ) as on_point:
            for point in history:
                on_point(point)
        state = TrainingState(
            steps=len(losses),
            best_step=len(losses),
            train_seconds=train_seconds,
            seconds=time.monotonic() - start_time,
            stopped="steps",
            history=history,
        )
        return run_files.build_initial_metrics(state, config) | entries

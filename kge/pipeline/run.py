"""A complete training run, from the input data to a self-contained output directory."""

import logging
import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from kge.config import Options
from kge.errors import InputError
from kge.inference.embeddings import Embeddings
from kge.models.saving import distribute_model
from kge.models.training_config import TrainingConfig
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.pipeline import run_files
from kge.pipeline.preparation import SUB_MODEL_DIRECTORY, PreparedRun, prepare_run
from kge.pipeline.reranking import RerankingStage, delete_checkpoints, delete_reranker
from kge.pipeline.update import SmallUpdate
from kge.reranking.serialization import RERANKER_FILE, read_reranker
from kge.training import curves, loop, recipes, time_budget
from kge.training.task import TrainingTask
from kge.utils.memory import release_freed_memory

log = logging.getLogger(__name__)


def fit(
    data: Any,
    out: str | PathLike[str],
    options: Options | None = None,
    team: ProcessGroup = SINGLE_PROCESS_GROUP,
    *,
    remove: Any = None,
) -> dict[str, Any]:
    """Train a model. The same call resumes an interrupted run, and returns immediately for a finished one.

    Args:
        data: Anything that `read_graph` accepts. With `warm_start`, None adds no facts.
        out: The output directory. Only rank 0 accesses it.
        options: The training options.
        team: The process group from `distributed()`. Every process in it must make the same call.
        remove: Facts to remove from the `warm_start` model, in any form that `data` may have.

    Returns:
        The contents of metrics.json.

    Raises:
        InputError: The data or an option is invalid, or `out` holds a different run.
        LockHeldError: Another run is using `out`.
        NonFiniteError: Training diverged.
    """
    run = prepare_run(data, Path(out), options or Options(), team, remove)
    with ExitStack() as stack:
        team.broadcast_result(lambda: stack.enter_context(run.record.lock()))
        return _run_stages(run)


def _run_stages(run: PreparedRun) -> dict[str, Any]:
    """Run the stages that the locked output directory lacks, and return the metrics."""
    task, options, directory, group = run.task, run.options, run.output_directory, run.task.group
    config = group.broadcast_result(lambda: run_files.read_config(run.record))
    metrics = group.broadcast_result(lambda: run_files.read_final_metrics(directory))
    if metrics and not group.broadcast_result(partial(_should_add_reranker, metrics, options, directory)):
        return metrics
    if not metrics and (update := SmallUpdate.from_run(run, config)):
        group.broadcast_result(lambda: delete_reranker(directory))
        config, metrics = update.config, group.broadcast_result(lambda: update.run(run.record))
        if not update.fits_reranker:
            return _finish_run(run, metrics, update.evaluates)
    reranking = RerankingStage(task, options, directory) if options.reranks else None
    max_seconds = 60 * (options.max_minutes or math.inf)
    if not metrics:
        if options.needs_sub_model and not options.sub_model:
            max_seconds -= _train_sub_model(run)
        group.broadcast_result(lambda: delete_reranker(directory))
        seconds = reranking.get_embedding_seconds(max_seconds) if reranking else max_seconds
        config, metrics = _train_embedding(run, config, seconds)
    if reranking:
        reranking_metrics = reranking.run(config or run.recipe_config, max_seconds, metrics)
        metrics["seconds"] += reranking_metrics["reranking"]["seconds"]
        metrics |= reranking_metrics
    return _finish_run(run, metrics, options.eval)


def _should_add_reranker(metrics: dict[str, Any], options: Options, directory: Path) -> bool:
    """Whether the finished run with these `metrics` lacks a reranker that `options` asks for."""
    is_reranked = "reranking" in metrics
    if is_reranked and options.rerank is False:
        raise InputError(
            "this directory holds a reranked run (now `rerank=False`); choose another `out`", directory
        )
    if options.rerank and not is_reranked:
        return True
    if options.reranks and is_reranked and not (directory / RERANKER_FILE).exists():
        return True
    note = "; `rerank=True` adds reranking" if options.reranks and not is_reranked else ""
    log.info("%s is already finished%s", directory, note)
    return False


def _train_sub_model(run: PreparedRun) -> float:
    """Train the sub-model and pass it to `run.task`. Return the seconds that its training took."""
    log.info("training the sub-model")
    task, directory = run.task, run.output_directory / SUB_MODEL_DIRECTORY
    metrics = fit(run.graph, directory, task.build_sub_model_options(run.options), task.group)
    task.use_sub_model(_load_saved_model(directory, task, SINGLE_PROCESS_GROUP))
    return metrics["seconds"]


def _train_embedding(
    run: PreparedRun, config: TrainingConfig | None, max_seconds: float
) -> tuple[TrainingConfig, dict[str, Any]]:
    """Train with the stored `config`, or else calibrate one. Return it, and entries for metrics.json."""
    task, options, directory = run.task, run.options, run.output_directory
    is_main_process = task.group.is_main_process
    task.compile_kernels(run.recipe_config)
    start_time = time.monotonic()
    if config is None:
        config = _calibrate_config(task, run.recipe_config, options, max_seconds)
        if is_main_process:
            run.record.write(settings=asdict(config))
    calibration_seconds = time.monotonic() - start_time
    log.info(
        "%s, dim %d, %s, %d steps on %d triples",
        *(config.model, config.dim, config.loss, config.steps, len(task.graph.train)),
    )
    log_directory = directory / "tensorboard" if options.tensorboard and is_main_process else None
    with curves.open_tensorboard_log(log_directory) as on_point:
        state = loop.run_training_loop(
            task, config, directory, max_seconds - calibration_seconds, options.checkpoint_seconds, on_point
        )
    state.seconds += calibration_seconds
    return config, run_files.build_initial_metrics(state, config)


def _load_saved_model(directory: Path, task: TrainingTask, entity_group: ProcessGroup) -> Embeddings:
    """Return the model in rank 0's `directory` on every rank, sharded in `entity_group` unless reranked."""
    group = task.group
    if group.broadcast_result((directory / RERANKER_FILE).exists):  # its features read any entity's row
        entity_group = SINGLE_PROCESS_GROUP
    model, loss = distribute_model(directory, task.device, group, entity_group)
    return Embeddings(
        model, task.graph, loss, group.broadcast_result(lambda: read_reranker(directory, model))
    )


def _calibrate_config(
    task: TrainingTask, config: TrainingConfig, options: Options, max_seconds: float
) -> TrainingConfig:
    has_pilots = len(task.validation_triples) > 0 and recipes.should_select_n3(options, config)
    if options.max_minutes:
        config = replace(
            config, steps=time_budget.estimate_step_budget(task, config, max_seconds, has_pilots)
        )
    return replace(config, n3=time_budget.select_n3_weight(task, config)) if has_pilots else config


def _finish_run(run: PreparedRun, metrics: dict[str, Any], evaluates: bool) -> dict[str, Any]:
    """Evaluate the saved model, and write metrics.json."""
    task, directory = run.task, run.output_directory
    if evaluates:
        release_freed_memory()
        # The ranker was fitted on the validation triples, so their figures are the cross-validated ones.
        cross_validated = metrics.get("valid", {}) if metrics.get("reranking", {}).get("kept") else {}
        entity_group = task.select_entity_group(task.graph, run.recipe_config, task.group)
        metrics |= task.compute_final_metrics(_load_saved_model(directory, task, entity_group))
        if cross_validated:
            metrics["valid"] = _merge_reports(metrics["valid"], cross_validated)
    if task.group.is_main_process:
        curves.plot_learning_curves(metrics["history"], directory / "learning-curve.png")
        run_files.write_final_metrics(directory, metrics)
        delete_checkpoints(directory)
    return task.group.broadcast_result(lambda: metrics)


def _merge_reports(report: dict[str, Any], update: dict[str, Any]) -> dict[str, Any]:
    """Replace the ranking metrics of `report`, but keep its counts and its baseline."""
    relations = {name: report["relations"][name] | metrics for name, metrics in update["relations"].items()}
    return report | update | {"relations": relations}

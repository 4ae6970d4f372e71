"""The training loop: steps, validation, the best model, early stopping and exact resume."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import numpy as np
import torch

from kge.config import NonNegativeInt
from kge.models.saving import check_weights, write_model
from kge.models.serialization import MODEL_FILE
from kge.models.training_config import TrainingConfig
from kge.parallel.sharded_tensor import broadcast_replicas, load_tensors, send_tensors, write_tensors
from kge.training.task import TrainingTask
from kge.training.trainer import Trainer
from kge.utils.array_streams import ArrayReader
from kge.utils.console import track_progress
from kge.utils.storage import report_corruption
from kge.utils.validation import parse_document

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT = 1
_SAVE_INTERVAL_RATIO = 30  # training time per unit of saving time, so a large model is saved less often
_MAX_VALIDATIONS = 20
_VALIDATION_PAIR_RATIO = 0.2  # pairs ranked per pair trained; a trained pair costs about four times as much

log = logging.getLogger(__name__)


class HistoryPoint(TypedDict):
    step: int
    loss: float
    valid_mrr: NotRequired[float]


@dataclass
class TrainingState:
    """The progress of a run. Checkpoints and metrics.json store these fields by name."""

    steps: NonNegativeInt = 0
    best_step: NonNegativeInt = 0
    train_seconds: float = 0.0
    seconds: float = 0.0  # validation and saving included
    loss_sum: float = 0.0  # since the last point
    stopped: Literal["", "steps", "patience", "time"] = ""  # the stop reason
    history: list[HistoryPoint] = field(default_factory=list)


class _CheckpointHeader(TypedDict):
    format: int
    progress: TrainingState


def count_validations(task: TrainingTask, config: TrainingConfig) -> int:
    """Return the number of validations. It depends on operation counts, not time, for reproducibility."""
    entity_count = len(task.graph.entities)
    trained_pairs = config.steps * config.count_pairs_per_step(entity_count)
    ranked_pairs = 2 * len(task.validation_triples) * entity_count
    if not ranked_pairs:
        return 0
    # A per-example negative costs about ten times as much as a shared negative or a ranked entity.
    trained_pairs *= 1 if config.loss == "softmax" else 10
    return int(
        np.clip(_VALIDATION_PAIR_RATIO * trained_pairs / ranked_pairs, 1, min(_MAX_VALIDATIONS, config.steps))
    )


def run_training_loop(
    task: TrainingTask,
    config: TrainingConfig,
    output_directory: Path,
    max_seconds: float,
    checkpoint_seconds: float,
    on_point: Callable[[HistoryPoint], None],
) -> TrainingState:
    """Train, resuming from any checkpoint in `output_directory`, and save the best model there."""
    trainer, group = task.build_trainer(config), task.group
    state = _restore_checkpoint(trainer, output_directory / CHECKPOINT_FILE)
    validation_count = count_validations(task, config)
    point_steps = {
        -(-config.steps * index // (validation_count or _MAX_VALIDATIONS))
        for index in range(1, _MAX_VALIDATIONS + 1)
    }
    start_time, next_save_seconds, note = (
        time.monotonic() - state.seconds,
        state.seconds + checkpoint_seconds,
        "",
    )
    with track_progress("training", config.steps, state.steps) as report_progress:
        while not state.stopped:
            step_start_time = time.monotonic()
            state.loss_sum += trainer.step(state.steps)
            # All ranks stop and save together, by the clock of rank 0.
            flags = torch.tensor(time.monotonic() - start_time > np.array([max_seconds, next_save_seconds]))
            group.broadcast_tensor(flags)
            is_timed_out, is_save_due = flags.tolist()
            state.train_seconds += time.monotonic() - step_start_time
            state.steps += 1
            if state.steps == config.steps:
                state.stopped = "steps"
            elif is_timed_out:
                state.stopped = "time"
                log.warning(
                    "steps were slower than estimated; `max_minutes` was reached at step %d of %d",
                    state.steps,
                    config.steps,
                )
            if state.stopped or state.steps in point_steps:
                point = _record_history_point(task, config, trainer, state, output_directory)
                on_point(point)
                note = ", ".join(f"{key} {value:.4f}" for key, value in point.items() if key != "step")
            report_progress(state.steps, note)
            state.seconds = time.monotonic() - start_time
            if state.stopped or is_save_due:
                save_checkpoint(trainer, state, output_directory / CHECKPOINT_FILE)
                save_seconds = time.monotonic() - start_time - state.seconds
                next_save_seconds = state.seconds + max(
                    checkpoint_seconds, _SAVE_INTERVAL_RATIO * save_seconds
                )
    return state


def _record_history_point(
    task: TrainingTask, config: TrainingConfig, trainer: Trainer, state: TrainingState, output_directory: Path
) -> HistoryPoint:
    step_count = state.steps - (state.history[-1]["step"] if state.history else 0)
    point: HistoryPoint = {"step": state.steps, "loss": state.loss_sum / step_count}
    state.loss_sum = 0.0
    is_best = bool(state.stopped)
    if len(task.validation_triples):
        point["valid_mrr"] = task.compute_validation_mrr(trainer.model)
        mrrs = [previous["valid_mrr"] for previous in state.history]
        # On a tie the later model wins: ties are common with a small validation set.
        is_best = point["valid_mrr"] >= max(mrrs, default=0)
        stale_count = 1 + sum(previous["step"] > state.best_step for previous in state.history)
        if not is_best and stale_count == config.patience:
            state.stopped = state.stopped or "patience"
    if is_best:
        state.best_step = state.steps
        write_model(output_directory, trainer.model, task.graph, config.loss, task.group)
    state.history.append(point)
    return point


def save_checkpoint(trainer: Trainer, state: TrainingState, path: Path) -> None:
    """Write the checkpoint on rank 0. Every rank must make this call.

    The final checkpoint has only `state`, so that an interrupted evaluation does not retrain.
    """
    tensors = {}
    if not state.stopped:
        check_weights(trainer.model, path.parent, trainer.group)
        tensors = trainer.get_state()
    if trainer.group.is_main_process:
        write_tensors(path, tensors, {}, {"format": FORMAT, "progress": asdict(state)})
    else:
        send_tensors(tensors)


def _restore_checkpoint(trainer: Trainer, path: Path) -> TrainingState:
    """Load the checkpoint on rank 0 into the `trainer` of every rank, whichever number of ranks wrote it."""
    tensors, reader = trainer.get_state(), None

    def read_state() -> TrainingState | None:
        nonlocal reader
        if not path.exists():
            return None
        reader = ArrayReader(path, FORMAT)
        state = parse_document(_CheckpointHeader, reader.header, path)["progress"]
        if state.best_step and not path.with_name(MODEL_FILE).exists():
            log.warning("%s is missing, so training restarts from step 0", MODEL_FILE)
            return None
        with report_corruption(path):
            for name, tensor in ({} if state.stopped else tensors).items():
                if reader.shapes[name] != tensor.shape:
                    raise ValueError(f"tensor {name} has shape {reader.shapes[name]}, not {tensor.shape}")
            reader.verify_arrays()
        log.info("resuming at step %d", state.steps)
        return state

    state = trainer.group.broadcast_result(read_state)
    if state is None:  # initialization may round differently on another host
        broadcast_replicas(trainer.model.get_sharded_weights(), trainer.group)
    elif not state.stopped:
        load_tensors(reader, tensors, trainer.group)
    return state or TrainingState()

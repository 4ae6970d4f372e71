"""Choosing the model size and the number of updates from the hardware, the data and the time limit."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypedDict

import joblib
import numpy as np

from fairseq_kg.config import Size
from fairseq_kg.data import data_bin
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.pipeline.cluster import Cluster
from fairseq_kg.pipeline.stages import FORMAT, StageCache
from fairseq_kg.pipeline.training import LOG_FILE, Model, Plan, Task, run_fairseq_train
from kge.utils.storage import read_json, write_json
from kge.utils.validation import parse_document


class Recipe(NamedTuple):
    """The hyperparameters of a model size."""

    vocab_size: int
    max_tokens: int
    update_frequency: int
    learning_rate: float
    dropout: float


class _SizeDocument(TypedDict):
    format: int
    size: Size


class _PlanDocument(TypedDict):
    format: int
    plan: Plan


RECIPES: dict[Model, Recipe] = {
    "tiny": Recipe(4000, 1024, 1, 3e-3, 0.1),
    "small": Recipe(8000, 2048, 1, 1.5e-3, 0.1),
    "base": Recipe(32000, 8192, 2, 7e-4, 0.1),
    "big": Recipe(32000, 4096, 8, 5e-4, 0.3),
    "pretrained": Recipe(0, 1024, 1, 5e-5, 0.1),
}

_MIN_CORE_MINUTES_FOR_SMALL = 120  # below this, the tiny model's extra updates outweigh a wider model
_MAX_EPOCHS, _MIN_UPDATE_LIMIT = 60, 1500
_MAX_EPOCHS_WITHOUT_DROPOUT = 4
_USABLE_TIME_FRACTION, _TIMING_SECONDS = 0.92, 6
_VALIDATION_TIME_FRACTION = 0.05

log = logging.getLogger(__name__)


def get_model_size(stages: StageCache, cluster: Cluster, pair_count: int) -> Size:
    """Choose a size for `pair_count` training pairs, cached so that a run resumes on other hardware."""
    key = pair_count, cluster.budget.settings
    return _run_json_stage(stages, "size", key, _SizeDocument, lambda: _choose_size(cluster, pair_count))[
        "size"
    ]


def get_plan(
    stages: StageCache, key: Any, cluster: Cluster, size: Model, data_directory: Path, task: Task
) -> Plan:
    """Call `make_plan` and cache the result under `key`, so a resumed run keeps its number of updates."""
    key = key, cluster.budget.settings, size
    return _run_json_stage(
        stages, "plan", key, _PlanDocument, lambda: asdict(make_plan(cluster, size, data_directory, task))
    )["plan"]


def _run_json_stage[T](
    stages: StageCache, name: str, key: Any, schema: type[T], compute_value: Callable[[], Any]
) -> T:
    path = stages.run_stage(
        f"{name}.json", key, lambda path: write_json(path, {"format": FORMAT, name: compute_value()})
    )
    return parse_document(schema, read_json(path, FORMAT), path)


def _choose_size(cluster: Cluster, pair_count: int) -> Size:
    budget = cluster.budget
    if budget.size or pair_count < 50_000:
        return budget.size or "tiny"
    if cluster.device == "cuda":
        return "base" if pair_count >= 1_000_000 else "small"
    core_count = max(joblib.cpu_count(), budget.processes)
    return "tiny" if budget.minutes and budget.minutes * core_count < _MIN_CORE_MINUTES_FOR_SMALL else "small"


def make_plan(cluster: Cluster, size: Model, data_directory: Path, task: Task = "kg_translation") -> Plan:
    """Plan training on the data-bin `data_directory`. A time limit is met by timing a few updates."""
    recipe, budget = RECIPES[size], cluster.budget
    train_lengths, valid_lengths = (
        _read_lengths(data_directory, task, split) for split in ("train", "valid")
    )
    # An update's tokens are divided among the processes, so that the recipe's learning rate still applies.
    update_frequency = -(-recipe.update_frequency // budget.processes)
    batches_per_update = update_frequency * budget.processes
    max_tokens = max(
        recipe.max_tokens * recipe.update_frequency // batches_per_update, int(train_lengths.max())
    )
    tokens_per_update = max_tokens * batches_per_update
    updates_per_epoch = train_lengths.sum() / tokens_per_update
    validation_cost = valid_lengths.sum() / tokens_per_update / 3  # in updates; it has no backward pass

    def build_plan(updates: int) -> Plan:
        max_validations = np.clip(updates // 500, 2, 50)
        return Plan(
            task=task,
            size=size,
            updates=updates,
            max_tokens=max_tokens,
            accumulate=update_frequency,
            rate=recipe.learning_rate,
            dropout=recipe.dropout if updates > _MAX_EPOCHS_WITHOUT_DROPOUT * updates_per_epoch else 0.0,
            validations=int(
                np.clip(_VALIDATION_TIME_FRACTION * updates / validation_cost, 2, max_validations)
            ),
            seed=budget.seed,
            processes=budget.processes,
            gpu=cluster.device == "cuda",
        )

    if budget.minutes is None:
        return build_plan(budget.updates or 1)
    max_updates = max(_MIN_UPDATE_LIMIT, int(_MAX_EPOCHS * updates_per_epoch))
    timing_plan = replace(build_plan(max_updates), validations=1)
    startup_seconds, updates_per_second = _measure_speed(timing_plan, data_directory, cluster)
    update_budget = (_USABLE_TIME_FRACTION * 60 * budget.minutes - startup_seconds) * updates_per_second
    validation_count = build_plan(max(1, int(update_budget))).validations
    updates = int(np.clip(update_budget - validation_cost * validation_count, 1, max_updates))
    log.info(
        "measured %.1f updates/s; the time limit allows %d updates (%.1f epochs)",
        updates_per_second,
        updates,
        updates / updates_per_epoch,
    )
    return build_plan(updates)


def _read_lengths(data_directory: Path, task: Task, split: str) -> np.ndarray:
    if task == "kg_seq2seq":
        return TokenizedGraph(data_directory).get_sizes(split)
    return data_bin.read_batching_sizes(data_directory, split).max(0)


def _measure_speed(plan: Plan, data_directory: Path, cluster: Cluster) -> tuple[float, float]:
    """Return the startup time in seconds, and the number of updates per second."""
    start_time = time.monotonic()
    samples: list[tuple[float, int]] = []  # (time, update count)
    log_file = data_directory.with_name(f"timing-{LOG_FILE}")
    with TemporaryDirectory() as temporary_directory:
        arguments = plan.build_arguments(data_directory, Path(temporary_directory), cluster.device)
        arguments += ["--no-save", "--disable-validation"]
        with closing(run_fairseq_train(arguments, cluster, log_file)) as records:
            for _, record in records:
                samples.append((time.monotonic(), int(record["num_updates"])))
                if samples[-1][0] - samples[0][0] > _TIMING_SECONDS:
                    break
    (first_time, first_update), (last_time, last_update) = samples[0], samples[-1]
    return first_time - start_time, (last_update - first_update) / (last_time - first_time)

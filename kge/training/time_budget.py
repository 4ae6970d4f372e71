"""The values that require measurement: the step count for a time limit, and the N3 weight."""

import time
from dataclasses import replace

from kge.models.training_config import TrainingConfig
from kge.training.loop import count_validations
from kge.training.task import TrainingTask

_USABLE_TIME_FRACTION = 0.95  # the rest is reserved for saving and for variation in speed
_TIMING_FRACTION, _MAX_TIMING_SECONDS = 0.02, 5

_N3_DIVISORS = (1, 5, 25)
_PILOT_STEP_FRACTION, _PILOT_DIM_DIVISOR, _MIN_PILOT_DIM = 0.15, 4, 32
# A pilot run overfits less than the full run, so a lower weight must improve the MRR by this factor.
_MIN_MRR_RATIO = 1.02


def estimate_step_budget(task: TrainingTask, config: TrainingConfig, seconds: float, has_pilots: bool) -> int:
    """Return how many steps fit in `seconds`, at most `config.steps`, by timing temporary models."""
    start_time, timing_seconds = time.monotonic(), min(_TIMING_FRACTION * seconds, _MAX_TIMING_SECONDS)
    step_seconds, validation_seconds = _measure_durations(task, config, timing_seconds)
    remaining = _USABLE_TIME_FRACTION * seconds
    if has_pilots:
        pilot_step, pilot_validation = _measure_durations(
            task, build_pilot_config(config), timing_seconds / 4
        )
        step_seconds += len(_N3_DIVISORS) * _PILOT_STEP_FRACTION * pilot_step
        remaining -= len(_N3_DIVISORS) * pilot_validation
    remaining -= time.monotonic() - start_time

    def count_steps(seconds: float) -> int:
        return max(1, min(config.steps, int(seconds / step_seconds)))

    remaining -= validation_seconds * count_validations(task, replace(config, steps=count_steps(remaining)))
    return task.group.broadcast_result(lambda: count_steps(remaining))


def _measure_durations(task: TrainingTask, config: TrainingConfig, seconds: float) -> tuple[float, float]:
    """Return the seconds per step and per validation."""
    trainer = task.build_trainer(config)
    trainer.step(0)  # not timed, because it page-faults on newly allocated memory
    start_time, step_count = time.monotonic(), 0
    while not step_count or task.group.broadcast_result(lambda: time.monotonic() - start_time < seconds):
        step_count += 1
        trainer.step(step_count % config.steps)
    return (time.monotonic() - start_time) / step_count, task.estimate_validation_seconds(trainer.model)


def build_pilot_config(config: TrainingConfig, step_fraction: float = _PILOT_STEP_FRACTION) -> TrainingConfig:
    dim = min(config.dim, max(config.dim // _PILOT_DIM_DIVISOR, _MIN_PILOT_DIM))
    return replace(config, dim=dim, steps=max(1, round(config.steps * step_fraction)))


def select_n3_weight(task: TrainingTask, config: TrainingConfig) -> float:
    """Lower the recipe's N3 weight while that improves the validation MRR of a short pilot run."""
    best_mrr, best_n3 = 0.0, config.n3
    for divisor in _N3_DIVISORS:
        n3 = round(config.n3 / divisor, 6)
        mrr = task.run_pilot(replace(build_pilot_config(config), n3=n3), f"pilot with n3 {n3}")
        if mrr < _MIN_MRR_RATIO * best_mrr:
            break
        best_mrr, best_n3 = mrr, n3
    return best_n3

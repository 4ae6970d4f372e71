"""The options that a resolved configuration ignores. `Options` itself refuses those of another task."""

from collections.abc import Mapping
from typing import Any

from kge.config import Options
from kge.errors import InputError
from kge.models import MODELS
from kge.models.training_config import TrainingConfig


def find_unused_options(options: Options, config: TrainingConfig) -> dict[str, str]:
    """Map each option that cannot affect training with `config` to the reason, whether or not it is set."""
    reasons: dict[str, str] = {}
    if config.loss == "softmax":
        reason = 'with `loss="softmax"`; remove it, or pass `loss="negative-sampling"`'
        reasons |= dict.fromkeys(("temperature", "anchor_negatives"), reason)
        if options.trains_on_queries:
            reasons["gamma"] = reason
    # A bilinear model has no margin, but the paper's recipe derives the default `start_scale` from `gamma`.
    sets_start_scale = options.recipe == "paper" and options.start_scale is None
    if not (options.trains_on_queries or MODELS[config.model].is_distance or sets_start_scale):
        reasons["gamma"] = f'by `model="{config.model}"`, which has no margin; remove it'
    if not options.eval and options.patience != 0:
        reasons["patience"] = "with `eval=False`, which disables validation; remove it"
    return reasons


def check_unused_options(options: Options, config: TrainingConfig, stored_request: Mapping[str, Any]) -> None:
    """Raise `InputError` for an unused option, unless the run being resumed has it in `stored_request`."""
    for name, reason in find_unused_options(options, config).items():
        if getattr(options, name) not in (None, stored_request.get(name)):
            raise InputError(f"`{name}` is not used {reason}")

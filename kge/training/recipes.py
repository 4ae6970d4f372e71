"""Resolving the user's options into a training task and a complete configuration."""

from dataclasses import asdict, fields

from kge.config import Options
from kge.errors import InputError
from kge.inference.embeddings import Embeddings
from kge.models.training_config import TrainingConfig
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.query_task import QueryAnsweringTask
from kge.training.task import ConfigValues, TrainingTask
from kge.triples.graph import Graph


def get_task_class(options: Options) -> type[TrainingTask]:
    return QueryAnsweringTask if options.trains_on_queries else LinkPredictionTask


def resolve_config(
    graph: Graph,
    options: Options,
    initial_model: Embeddings | None = None,
    sub_model: Embeddings | None = None,
    inherited_config: TrainingConfig | None = None,
) -> TrainingConfig:
    """Complete `options` from `inherited_config`, that of `initial_model`, and then from the task's recipe.

    `initial_model` and `sub_model` fix the model's shape.
    """
    overrides = _get_overrides(options)
    if initial_model:
        for name, value in _get_fixed_values(initial_model).items():
            if overrides.setdefault(name, value) != value:
                raise InputError(f"the `warm_start` model has `{name}={value!r}`, not {overrides[name]}")
        # A new optimizer's first updates are its largest, and would destroy the trained weights.
        overrides["warm_up"] = 0.2
    if inherited_config:
        overrides = _select_inherited_values(inherited_config, options) | overrides
    overrides.setdefault("model", "complex")
    if options.counts != "cbs":
        overrides.setdefault("subsampling", "freq")
    values = get_task_class(options).get_recipe(graph, options, overrides, sub_model)
    if inherited_config:  # a graph that has grown may need more steps
        values["steps"] = max(values["steps"], inherited_config.steps)
    values |= overrides
    values.setdefault("start_scale", (values["gamma"] + 2) / values["dim"])
    return TrainingConfig(**values)


def find_retraining_option(
    options: Options, initial_model: Embeddings, inherited_config: TrainingConfig | None
) -> str | None:
    """Return the name of an option that takes effect only if a warm start trains all weights."""
    if options.steps:
        return "steps"
    if options.recipe == "paper" and not inherited_config:
        return "recipe"
    values = (asdict(inherited_config) if inherited_config else {}) | _get_fixed_values(initial_model)
    values |= {"seed": options.seed, "counts": "cbs"}
    return next((name for name, value in _get_overrides(options).items() if value != values.get(name)), None)


def _get_overrides(options: Options) -> ConfigValues:
    names = {field.name for field in fields(TrainingConfig)}
    return {name: value for name, value in asdict(options).items() if name in names and value is not None}


def _get_fixed_values(initial_model: Embeddings) -> ConfigValues:
    return asdict(initial_model.model.config) | {"loss": initial_model.loss}


def _select_inherited_values(config: TrainingConfig, options: Options) -> ConfigValues:
    values = asdict(config)
    del values["steps"]
    if options.optimiser not in (None, config.optimiser):
        del values["rate"]
    if options.counts != "cbs" and config.subsampling == "none":
        del values["subsampling"]
    return values


def should_select_n3(options: Options, config: TrainingConfig) -> bool:
    """Whether the N3 weight is selected by validation, since no graph statistic predicts it."""
    return options.n3 is None and config.n3 > 0 and config.loss == "softmax" and not options.warm_start

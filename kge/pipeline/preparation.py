"""Reads and validates the inputs of a training run, before anything is written."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from kge.config import ModelName, Options
from kge.datasets.labels import attach_labels, attach_types
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.inference.embeddings import Embeddings, load
from kge.models.training_config import TrainingConfig
from kge.parallel.process_group import ProcessGroup
from kge.pipeline import run_files
from kge.training import curves, recipes
from kge.training.fact_removal import remove_facts
from kge.training.memory_estimate import check_memory
from kge.training.task import TrainingTask
from kge.training.warm_start import extend_graph
from kge.triples.graph import Graph, create_empty_triples
from kge.triples.splitting import with_splits
from kge.utils.devices import select_device
from kge.utils.resume import RunRecord
from kge.utils.table_file import TableFile

SUB_MODEL_DIRECTORY = "sub-model"


@dataclass(frozen=True)
class PreparedRun:
    options: Options
    graph: Graph
    task: TrainingTask
    record: RunRecord
    recipe_config: TrainingConfig  # before calibration
    initial_model: Embeddings | None  # the `warm_start` model
    inherited_config: TrainingConfig | None  # its stored settings

    @property
    def output_directory(self) -> Path:
        return self.record.path.parent


def prepare_run(
    data: Any, output_directory: Path, options: Options, group: ProcessGroup, remove: Any
) -> PreparedRun:
    """The arguments are those of `fit`."""
    if not options.warm_start and (data is None or remove is not None):
        raise InputError(
            "`remove` requires `warm_start`" if remove is not None else "pass a graph to train on"
        )
    data = Graph([], [], create_empty_triples()) if data is None else data
    device = select_device(options.device)
    if options.tensorboard:
        curves.require_tensorboard()
    if options.warm_start and Path(options.warm_start).resolve() == output_directory.resolve():
        raise InputError(
            "`out` must differ from `warm_start`, so that the trained model is kept", output_directory
        )
    initial_model = load(options.warm_start, "cpu") if options.warm_start else None
    if initial_model and not options.model:  # so that the other options are validated against it
        options = replace(options, model=cast(ModelName, initial_model.model.config.model))
    sub_model = load(options.sub_model, device) if options.sub_model else None
    task_class = recipes.get_task_class(options)
    # A run that was interrupted while it trained its sub-model has no record of its own yet.
    record_paths = [output_directory / name / run_files.RUN_FILE for name in ("", SUB_MODEL_DIRECTORY)]
    stored_digest = group.broadcast_result(lambda: run_files.read_data_digest(*record_paths))
    graph = load_training_graph(data, options, initial_model, sub_model, stored_digest)
    if initial_model and remove is not None:
        graph = remove_facts(initial_model, graph, remove)
    inherited_config = group.broadcast_result(lambda: run_files.read_inherited_config(options))
    recipe_config = recipes.resolve_config(graph, options, initial_model, sub_model, inherited_config)
    group.broadcast_result(lambda: run_files.check_options(options, recipe_config, output_directory))
    check_memory(task_class, graph, recipe_config, device, group, options.reranks or options.needs_sub_model)
    task = task_class.from_options(data, graph, options, device, initial_model, group)
    if sub_model:
        task.use_sub_model(sub_model)
    request = run_files.build_request(data, graph, options, stored_digest)
    record = run_files.create_run_record(output_directory, request)
    group.check_consistency(device, lambda: record.request, "data, options")
    return PreparedRun(options, graph, task, record, recipe_config, initial_model, inherited_config)


def load_training_graph(
    data: Any,
    options: Options,
    initial_model: Embeddings | None,
    sub_model: Embeddings | None,
    stored_digest: str | None = None,
) -> Graph:
    """Read `data`, add the labels and types, and split it if `options.eval` is set.

    `stored_digest` is the request's "data" of the run being resumed, which keeps its split.
    """
    graph = read_graph(data, check_layout=initial_model is None)
    encoding = data.encoding if isinstance(data, TableFile) else None
    base_graph = initial_model.graph if initial_model else None
    if options.labels:
        graph = attach_labels(graph, TableFile(options.labels, encoding=encoding), base_graph)
    if options.types:
        graph = attach_types(graph, TableFile(options.types, encoding=encoding), base_graph)
    # Reused weights keep their splits, because a new split would hold out triples they were trained on.
    if initial_model:
        return extend_graph(initial_model, graph, stored_digest)
    needs_split = options.eval and len(graph.train) == len(graph.triples)
    if sub_model and needs_split and recipes.get_task_class(options).inherits_sub_model_splits:
        return extend_graph(sub_model, graph, stored_digest)
    if not options.eval:
        return graph
    if stored_digest is None:
        return with_splits(graph)
    return with_splits(graph, is_stored=lambda split: stored_digest.startswith(split.compute_digest()))

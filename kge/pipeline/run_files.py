"""run.json and metrics.json: the request and configuration of a training run, and its result."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from kge.config import (
    CountsName,
    LossName,
    ModelName,
    OptimizerName,
    Options,
    PositiveInt,
    ScheduleName,
    SubsamplingName,
)
from kge.datasets.formats import is_rdf_file
from kge.errors import InputError
from kge.models.serialization import MODEL_FILE, check_finite, read_model
from kge.models.training_config import TrainingConfig
from kge.reranking.serialization import RERANKER_FILE, read_reranker
from kge.training.loop import CHECKPOINT_FILE, TrainingState
from kge.training.loop import FORMAT as CHECKPOINT_FORMAT
from kge.training.recipes import get_task_class
from kge.training.unused_options import check_unused_options
from kge.triples.graph import Graph
from kge.utils.resume import RunRecord
from kge.utils.storage import hash_file, move_to_backup, read_arrays, read_json, write_json

RUN_FILE, METRICS_FILE, TUNING_FILE = "run.json", "metrics.json", "tuning.json"
TRIALS_DIRECTORY = "trials"
FORMAT = 1
# These may change on resume. The contents of `labels` and `types` are part of the graph's digest.
_UNRECORDED_OPTIONS = ("device", "checkpoint_seconds", "tensorboard", "rerank", "labels", "types")


@dataclass(frozen=True, kw_only=True)
class _StoredConfig(TrainingConfig):
    """Adds the choices and bounds of `Options`, since a stored configuration does not pass through those."""

    model: ModelName
    loss: LossName
    optimiser: OptimizerName
    schedule: ScheduleName
    dim: PositiveInt
    batch_size: PositiveInt
    negatives: PositiveInt
    steps: PositiveInt
    subsampling: SubsamplingName = "none"
    counts: CountsName = "cbs"


class _RunDocument(TypedDict):
    format: int
    request: dict[str, Any]
    settings: _StoredConfig


def build_request(
    data: Any, graph: Graph, options: Options, stored_digest: str | None = None
) -> dict[str, Any]:
    """Return everything that determines the result. Files are identified by digest, so they may be moved.

    `stored_digest` is the request's "data" of the run being resumed.
    """
    request = {name: value for name, value in asdict(options).items() if name not in _UNRECORDED_OPTIONS}
    for name in ("sub_model", "warm_start"):
        if request[name] is not None:
            request[name] = hash_file(Path(request[name], MODEL_FILE))[:16]
    digests = [graph.compute_digest(), *get_task_class(options).hash_task_files(data)]
    # An earlier release ignored the classes in an RDF labels file, so its runs have no digest of them.
    has_new_types = options.types or (options.labels and not is_rdf_file(options.labels))
    if stored_digest != "".join(digests) or has_new_types:
        digests.append(graph.compute_types_digest())
    return request | {"data": "".join(digests)}


def read_data_digest(*paths: Path) -> str | None:
    """Return the request's "data" from the first of `paths`, each a run.json or tuning.json, that has one."""
    for path in filter(Path.is_file, paths):
        with suppress(InputError, KeyError, TypeError):  # `RunRecord.read` reports an invalid file
            return str(read_json(path, FORMAT)["request"]["data"])
    return None


def create_run_record(directory: Path, request: dict[str, Any]) -> RunRecord:
    result_files = MODEL_FILE, CHECKPOINT_FILE, RERANKER_FILE, METRICS_FILE, TUNING_FILE
    return RunRecord(directory / RUN_FILE, request, result_files, version=FORMAT)


def check_options(options: Options, config: TrainingConfig, directory: Path) -> None:
    """Refuse an unused option, unless an earlier release started the run or study in `directory` with it."""
    if directory.parent.name == TRIALS_DIRECTORY and (directory.parent.with_name(TUNING_FILE)).is_file():
        return  # `tune` has checked its options, and an earlier release may have sampled unused ones
    path = next(filter(Path.is_file, (directory / RUN_FILE, directory / TUNING_FILE)), None)
    try:
        stored_request = dict(read_json(path, FORMAT)["request"]) if path else {}
    except InputError, LookupError, TypeError, ValueError:
        return  # `RunRecord.read` reports it, with the invalid key
    check_unused_options(options, config, stored_request)


def read_config(record: RunRecord) -> TrainingConfig | None:
    """Return the configuration to resume with, or None if the run starts from scratch."""
    document = record.read(_RunDocument)
    if document is None and record.has_results():
        raise InputError(
            f"this directory holds results but no {RUN_FILE}; choose another `out`", record.path.parent
        )
    if document is None or (document["request"] != record.request and not record.has_results()):
        return None
    return TrainingConfig(**asdict(document["settings"]))


def read_inherited_config(options: Options) -> TrainingConfig | None:
    """Return the configuration of the `warm_start` model, unless it has none or `recipe` replaces it."""
    if not options.warm_start or not (path := Path(options.warm_start, RUN_FILE)).is_file():
        return None
    document = RunRecord(path, {}, (), version=FORMAT).read(_RunDocument)
    if not document or (options.recipe == "paper" and document["request"].get("recipe") != "paper"):
        return None
    return TrainingConfig(**asdict(document["settings"]))


def build_initial_metrics(state: TrainingState, config: TrainingConfig) -> dict[str, Any]:
    """Return the entries of metrics.json that precede reranking and evaluation."""
    metrics = {"format": FORMAT, **asdict(state), "settings": asdict(config)}
    del metrics["loss_sum"]
    return metrics


def read_final_metrics(directory: Path) -> dict[str, Any] | None:
    """Return the metrics of the run in `directory`, if it has finished and its model still exists."""
    path = directory / METRICS_FILE
    model = read_model(directory, "cpu")[0] if (directory / MODEL_FILE).exists() else None
    if model:
        # A damaged model is not a result, and another program's must not be overwritten by a resumed run.
        check_finite(model.entities.values, path=directory)
    elif path.exists():
        move_to_backup(path)
    if not (model and path.exists()):
        return None
    metrics = read_json(path, FORMAT)
    if not {"settings", "history"} <= metrics.keys():
        raise InputError("`kge train` did not write this file; move it, or choose another `out`", path)
    read_reranker(directory, model)  # raises `InputError` if the file is damaged
    _delete_final_checkpoint(directory / CHECKPOINT_FILE)
    return metrics


def _delete_final_checkpoint(path: Path) -> None:
    """Delete `path` only if it is the checkpoint after the last step, which has no weights."""
    with suppress(InputError, FileNotFoundError):
        arrays, header = read_arrays(path, CHECKPOINT_FORMAT, mapped=True)
        if not arrays and "progress" in header:
            path.unlink()


def write_final_metrics(directory: Path, metrics: dict[str, Any]) -> None:
    write_json(directory / METRICS_FILE, metrics)
    (directory / CHECKPOINT_FILE).unlink(missing_ok=True)

"""The reranker file, which is stored beside the model file and is valid only for that model's weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from kge.errors import InputError
from kge.models.base import Model
from kge.models.serialization import MODEL_FILE
from kge.reranking.calibration import Calibration
from kge.reranking.features import FEATURES
from kge.reranking.neighbors import Neighbors
from kge.reranking.network import RankerNetwork, get_weight_shapes
from kge.reranking.path_rules import PathRules
from kge.reranking.paths import MAX_PATH_LENGTH
from kge.reranking.reranker import AddedEntities, Ranker, Reranker
from kge.utils.arrays import to_numpy
from kge.utils.storage import read_arrays, report_corruption, write_arrays
from kge.utils.validation import parse_document

RERANKER_FILE = "reranker.safetensors"
FORMAT = 1
_NETWORK_BUFFERS = "feature_bounds", "feature_means", "feature_scales", "relation_rows"


@dataclass(frozen=True)
class _RerankerHeader:
    format: int
    model_digest: str
    improves_ranking: bool
    features: list[str]


def _compute_model_digest(model: Model) -> str:
    """The entity table is too large to hash on each load, so its length stands for it."""
    return f"{sha256(to_numpy(model.relations.values).data).hexdigest()}-{len(model.entities)}"


def add_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `add_prefix`, which ignores the other arrays."""
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def write_reranker(directory: Path, reranker: Reranker, model: Model) -> None:
    arrays = add_prefix("rules", reranker.rules.get_arrays()) | add_prefix(
        "neighbors", reranker.neighbors._asdict()
    )
    if len(reranker.added_entities.ids):
        arrays |= add_prefix("added_entities", reranker.added_entities._asdict())
    if ranker := reranker.ranker:
        tensors = {
            **ranker.network.weights,
            **{name: getattr(ranker.network, name) for name in _NETWORK_BUFFERS},
        }
        arrays |= add_prefix("network", {name: to_numpy(tensor) for name, tensor in tensors.items()})
        arrays |= add_prefix("calibration", asdict(ranker.calibration))
    header = _RerankerHeader(FORMAT, _compute_model_digest(model), reranker.improves_ranking, FEATURES)
    write_arrays(directory / RERANKER_FILE, arrays, asdict(header))


def read_reranker(directory: Path, model: Model) -> Reranker | None:
    """Return the reranker of `model`, or None if `directory` has none."""
    if not (path := directory / RERANKER_FILE).exists():
        return None
    arrays, document = read_arrays(path, FORMAT)
    header = parse_document(_RerankerHeader, document, path)
    if header.model_digest != _compute_model_digest(model):
        raise InputError(
            f"this file belongs to another {MODEL_FILE}; restore that model, or delete this file", path
        )

    with report_corruption(path):
        rules, ranker = PathRules(**select_prefix("rules", arrays)), None
        if tensors := {
            name: model.namespace.asarray(array) for name, array in select_prefix("network", arrays).items()
        }:
            buffers = {name: tensors.pop(name) for name in _NETWORK_BUFFERS}
            ranker = Ranker(
                RankerNetwork(tensors, **buffers), Calibration(**select_prefix("calibration", arrays))
            )
            shapes = get_weight_shapes(len(FEATURES), tensors["relation_bias"].shape[1])
            if header.features != FEATURES or shapes != {
                name: tensor.shape for name, tensor in tensors.items()
            }:
                raise ValueError("its features or weights are not those of this format")
        neighbors = Neighbors(**select_prefix("neighbors", arrays))
        _check_indices(rules, neighbors)
        added_entities = AddedEntities(**select_prefix("added_entities", arrays))
    return Reranker(rules, neighbors, ranker, header.improves_ranking and ranker is not None, added_entities)


def _check_indices(rules: PathRules, neighbors: Neighbors) -> None:
    """Kernels do no bounds checking."""
    entities, columns, weights = neighbors
    if not (
        all(
            0 < len(limits) <= MAX_PATH_LENGTH and limits.shape[1] == 2 and (limits > 0).all()
            for limits in (rules.path_limits, rules.half_path_limits)
        )
        and rules.supports.shape == rules.body_counts.shape == (len(rules.relations), 2)
        and columns.shape == weights.shape == (len(entities), columns.shape[1])
        and (not columns.size or 0 <= columns.min() <= columns.max() < len(entities))
    ):
        raise ValueError("its rules or neighbors are inconsistent")

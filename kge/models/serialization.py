"""The model file: weights, names and known triples in one safetensors file. `saving.py` writes it."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kge.errors import InputError, NonFiniteError
from kge.models import get_model_class
from kge.models.base import Model, ModelConfig
from kge.models.numpy_embedding import NumPyEmbedding
from kge.triples.graph import SPLITS, Graph, Label
from kge.utils.array_checksums import ArrayVerifier
from kge.utils.arrays import Array
from kge.utils.devices import NUMPY_DEVICE
from kge.utils.storage import open_arrays, report_corruption
from kge.utils.validation import parse_document

MODEL_FILE = "model.safetensors"
FORMAT = 1


@dataclass(frozen=True)
class ModelHeader:
    format: int
    shape: ModelConfig
    loss: str


def check_finite(*tensors: Array, path: Path | None = None) -> None:
    # A sum is finite only if every term is, and it allocates no temporary of the tensor's size.
    if not all(math.isfinite(tensor.sum()) for tensor in tensors):
        raise NonFiniteError("the weights contain NaN or infinity; train again with a lower `rate`", path)


def read_model(directory: Path, device: str) -> tuple[Model, Graph, str]:
    """Return the model, the graph that it was trained on, and the name of its loss.

    The entity table is memory-mapped and not read here. It verifies its checksums as it is read, and
    callers check their results for NaN. `device` is a torch device or `NUMPY_DEVICE`.
    """
    path = directory / MODEL_FILE
    if not path.is_file():
        raise InputError(f"no {MODEL_FILE} here; expected the output directory of `kge train`", directory)
    arrays, document, verifiers = open_arrays(path, FORMAT, mapped=True)
    entity_verifier = verifiers.pop("entities", None)
    for verifier in verifiers.values():
        verifier.verify_rows()
    header = parse_document(ModelHeader, document, path)
    with report_corruption(path):
        names = json.loads(arrays.pop("names").tobytes())
        train, valid, test = splits = list(map(arrays.pop, SPLITS))
        labels = [Label(*label) for label in names["labels"]]
        graph = Graph(names["entities"], names["relations"], train, valid, test, labels)
        model = _build_model(header.shape, arrays, device, entity_verifier)
        id_limits = len(graph.entities), len(graph.relations), len(graph.entities)
        expected_shapes = model.get_table_shapes(header.shape, *id_limits[:2])
        if not (
            all(arrays[name].shape == shape for name, shape in expected_shapes.items())
            and all(array.dtype == np.float32 for array in arrays.values())
            # Kernels do no bounds checking.
            and all(ids.dtype == np.int32 and ((ids >= 0) & (ids < id_limits)).all() for ids in splits)
        ):
            raise ValueError("its names, triples and weights are inconsistent")
        graph = replace(graph, types=names.get("types") or graph.collect_rdf_types())  # the key is optional
    check_finite(*(array for name, array in arrays.items() if name != "entities"), path=path)
    return model, graph, header.loss


def _build_model(
    config: ModelConfig, arrays: dict[str, np.ndarray], device: str, entity_verifier: ArrayVerifier | None
) -> Model:
    model_class = get_model_class(config)
    if device == NUMPY_DEVICE and model_class.supports_numpy:
        model = model_class(config, arrays)
        entities: Any = NumPyEmbedding(arrays["entities"], entity_verifier)
    else:
        import torch

        from kge.models.verified_embedding import VerifiedEmbedding

        device = "cpu" if device == NUMPY_DEVICE else device
        weights = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        model = model_class(config, weights)
        entities = model.entities
        if entity_verifier and weights["entities"].is_cpu:
            entities = VerifiedEmbedding(weights["entities"], entity_verifier)
        elif entity_verifier:
            entity_verifier.verify_rows()
    model.entities = model.tables["entities"] = entities
    return model

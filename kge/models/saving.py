"""Writing the model file from any number of processes, and loading it back into them."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from kge.models import get_model_class
from kge.models.base import MAX_QUERY_CHUNK_SIZE, Model
from kge.models.serialization import FORMAT, MODEL_FILE, ModelHeader, check_finite, read_model
from kge.nn.sharded_embedding import count_allocated_rows
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.parallel.sharded_tensor import load_tensors, send_tensors, write_tensors
from kge.triples.graph import SPLITS, Graph
from kge.utils.array_streams import ArrayReader
from kge.utils.validation import parse_document


def check_weights(model: Model, directory: Path, group: ProcessGroup) -> None:
    """Raise `NonFiniteError` on every rank of `group` if a weight of any rank is NaN or infinite."""
    sums = np.array([float(values.sum()) for values in model.get_weights().values()])
    check_finite(group.all_reduce_array(sums), path=directory)


def write_model(
    directory: Path, model: Model, graph: Graph, loss: str, group: ProcessGroup = SINGLE_PROCESS_GROUP
) -> None:
    """Write the whole model on rank 0. Every rank of `group` must make this call."""
    check_weights(model, directory, group)
    if not group.is_main_process:
        send_tensors(model.get_sharded_weights())
        return
    # The names are stored as an array because a safetensors header is limited to 100 MB.
    names = {"entities": graph.entities, "relations": graph.relations, "labels": graph.labels}
    names_text = json.dumps(names | ({"types": graph.types} if graph.types else {}))
    arrays = {split: getattr(graph, split) for split in SPLITS}
    arrays["names"] = np.frombuffer(names_text.encode(), np.uint8)
    header = asdict(ModelHeader(FORMAT, model.config, loss))
    write_tensors(directory / MODEL_FILE, model.get_sharded_weights(), arrays, header)


def distribute_model(
    directory: Path, device: str, group: ProcessGroup, entity_group: ProcessGroup
) -> tuple[Model, str]:
    """Return the model that this job saved on rank 0, and the name of its loss, on every rank of `group`.

    The entity table is sharded in `entity_group`, which is `group` or a group of one process.
    """
    if group.size == 1:
        model, _, loss = read_model(directory, device)
        return model, loss
    reader = None

    def read_header() -> tuple[ModelHeader, dict[str, tuple[int, ...]]]:
        nonlocal reader
        reader = ArrayReader(directory / MODEL_FILE, FORMAT)
        reader.verify_arrays()
        return parse_document(ModelHeader, reader.header, reader.path), reader.shapes

    header, shapes = group.broadcast_result(read_header)
    entity_count, width = shapes["entities"]
    local_shape = count_allocated_rows(entity_count, MAX_QUERY_CHUNK_SIZE, entity_group), width
    weights = {
        name: torch.zeros(shape, device=device)
        for name, shape in (shapes | {"entities": local_shape}).items()
    }
    model = get_model_class(header.shape)(header.shape, weights)
    model.shard_entities(entity_count, entity_group)
    load_tensors(reader, model.get_sharded_weights(), group)
    return model, header.loss

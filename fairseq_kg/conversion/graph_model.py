"""Export and loading of a kg_seq2seq model as a self-contained directory without pickles."""

import shutil
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch

from fairseq_kg.config import to_paths
from fairseq_kg.conversion.checkpoints import load_averaged_model
from fairseq_kg.data import token_vectors, tokenized_graph
from fairseq_kg.data.tokenized_graph import FORMAT, WEIGHTS_FILE
from fairseq_kg.models.kg_transformer import KGTransformer, get_architecture
from fairseq_kg.tasks.kg_seq2seq import KGSeq2SeqConfig, KGSeq2SeqTask
from kge.errors import InputError
from kge.utils.storage import read_arrays, write_arrays, write_directory_atomically
from kge.utils.validation import parse_document


class _WeightsHeader(TypedDict):
    format: int
    model: dict[str, Any]
    fingerprints: list[str]


def export_graph_model(data_bin: Path, checkpoints: Sequence[Path], out: Path) -> None:
    """Export a kg_seq2seq model for `LinkPredictor`.

    Args:
        data_bin: The directory that the model was trained on.
        checkpoints: One checkpoint, or several to average.
        out: The model directory to write.
    """
    task = KGSeq2SeqTask.setup_task(KGSeq2SeqConfig(data=str(data_bin)))
    model = load_averaged_model(task, to_paths(checkpoints))
    weights = {name: values.detach().numpy() for name, values in model.named_parameters()}
    with write_directory_atomically(out, "graph model") as temporary_path:
        shutil.copytree(task.graph.directory, temporary_path / tokenized_graph.GRAPH_DIRECTORY)
        fingerprints = list(task.compute_fingerprints().values())
        header = _WeightsHeader(format=FORMAT, model=get_architecture(model.args), fingerprints=fingerprints)
        write_arrays(temporary_path / WEIGHTS_FILE, weights, header)
        if task.graph.tokenizer:
            token_vectors.write_token_vectors(
                temporary_path, task.graph, model.encoder.embed_tokens.weight.detach().numpy()
            )


def load_graph_model(directory: Path) -> tuple[KGSeq2SeqTask, KGTransformer]:
    path = directory / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(
            "this is not a graph model; `fairseq-kg graph train` writes one to OUT/model", directory
        )
    task = KGSeq2SeqTask.setup_task(KGSeq2SeqConfig(data=str(directory), free_generation=True))
    weights, document = read_arrays(path, FORMAT)
    header = parse_document(_WeightsHeader, document, path)
    model = KGTransformer.build_model(Namespace(**header["model"]), task).eval().requires_grad_(False)
    for (file, fingerprint), stored in zip(
        task.compute_fingerprints().items(), header["fingerprints"], strict=True
    ):
        if fingerprint != stored:
            raise InputError("the weights were not trained with this file", file)
    for name, parameter in model.named_parameters():
        if (
            name not in weights
            or weights[name].shape != parameter.shape
            or not np.isfinite(weights[name]).all()
        ):
            raise InputError(f"the tensor {name} is missing, has the wrong shape or contains NaN", path)
        parameter.copy_(torch.from_numpy(weights[name]))
    return task, model

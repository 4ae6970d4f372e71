import shutil

import numpy as np
import pytest

import fairseq_kg
from kge import InputError
from kge.utils.storage import read_arrays, write_arrays

pytestmark = pytest.mark.slow


def test_load_rejects_nan_weights_and_modified_tokenizer(graph_run, tmp_path):
    directory = shutil.copytree(graph_run / "model", tmp_path / "model")
    weights, header = read_arrays(directory / "weights.safetensors", 1)
    weights["decoder.layer_norm.bias"][0] = np.nan
    write_arrays(directory / "weights.safetensors", weights, header)
    with pytest.raises(InputError, match="NaN"):
        fairseq_kg.LinkPredictor(directory)
    tokenizer_path = directory / "graph" / "sentencepiece.model"
    tokenizer_path.write_bytes(tokenizer_path.read_bytes().replace(b"<unk>", b"<UNK>"))
    with pytest.raises(InputError, match=r"sentencepiece\.model"):
        fairseq_kg.LinkPredictor(directory)


def test_export_rejects_other_tokenizer_and_other_task(data, data_bins, graph_run, tmp_path):
    fairseq_kg.prepare_graph(
        fairseq_kg.GraphInputs(graph=data / "graph.tsv", vocab_size=400), tmp_path / "bin"
    )
    checkpoint = graph_run / "checkpoints" / "checkpoint_last.pt"
    with pytest.raises(InputError, match=r"sentencepiece\.model"):
        fairseq_kg.export_graph_model(tmp_path / "bin", checkpoint, tmp_path / "model")
    with pytest.raises(InputError, match="the other task"):
        fairseq_kg.export(data_bins["plain"], checkpoint, tmp_path / "model")

"""The subword token embeddings of a graph model, which the method subword uses as source features."""

from pathlib import Path

import numpy as np

from fairseq_kg.data import tokenized_graph
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.tokenization.tokens import BYTES
from kge.errors import InputError
from kge.utils.listings import verify_file
from kge.utils.storage import hash_file, read_arrays, write_arrays

TOKEN_VECTORS_FILE = "pieces.safetensors"
FORMAT = 1


def _get_tokenizer_path(graph_model: Path) -> Path:
    return tokenized_graph.get_tokenizer_path(graph_model / tokenized_graph.GRAPH_DIRECTORY)


def write_token_vectors(
    graph_model: Path, graph: tokenized_graph.TokenizedGraph, embeddings: np.ndarray
) -> None:
    """Store the centered [tokens, width] `embeddings`. Tokens in no name are untrained, and become zero."""
    token_ids = np.unique(graph.name_tokens)
    token_ids = token_ids[token_ids >= BYTES.start]
    vectors = np.zeros((graph.first_relation, embeddings.shape[1]), np.float32)
    vectors[token_ids] = embeddings[token_ids] - embeddings[token_ids].mean(0)
    header = {
        "format": FORMAT,
        "sentencepiece": hash_file(_get_tokenizer_path(graph_model)),
        "language": graph.language,
    }
    write_arrays(graph_model / TOKEN_VECTORS_FILE, {"vectors": vectors}, header)


def read_token_vectors(graph_model: Path, language: str, spm: Path | None = None) -> np.ndarray:
    """Return [tokens, width] vectors, after checking that they were trained with `language` and `spm`."""
    if not (graph_model / TOKEN_VECTORS_FILE).is_file():
        raise InputError(
            f"{TOKEN_VECTORS_FILE} is missing; pass a model directory from `fairseq-kg graph train`, "
            "trained without `whole_entities`",
            graph_model,
        )
    arrays, header = read_arrays(graph_model / TOKEN_VECTORS_FILE, FORMAT)
    if get_primary_language(header["language"]) != get_primary_language(language):
        raise InputError(
            f"this graph model was trained with `source_lang` {header['language']}, not {language}",
            graph_model,
        )
    spm = spm or _get_tokenizer_path(graph_model)
    verify_file(spm)
    if (fingerprint := hash_file(spm)) != header["sentencepiece"]:
        raise InputError(
            f"this SentencePiece model has the fingerprint {fingerprint[:12]}, but {graph_model} was trained "
            f"with {header['sentencepiece'][:12]}; omit `spm` to use the graph model's",
            spm,
        )
    return arrays["vectors"]

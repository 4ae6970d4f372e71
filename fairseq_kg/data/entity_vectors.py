"""The vector table of a translation model: a row per entity or, for the method subword, per token."""

import logging
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import kge
from fairseq_kg.config import Device
from fairseq_kg.data import tokenized_graph
from fairseq_kg.data.data_bin import FORMAT
from fairseq_kg.tokenization.tokens import EOS, PAD
from kge.errors import InputError
from kge.utils.storage import read_arrays, write_arrays

_DIM = 32  # 64 real values: translation needs an entity's type and neighborhood, not each of its edges
_EPOCHS, _BATCH_SIZE, _MIN_STEPS = 10, 1000, 300

log = logging.getLogger(__name__)


def train_embeddings(
    graph: kge.Graph,
    output_directory: Path,
    device: Device | None,
    max_minutes: float | None = None,
    seed: int = 0,
) -> None:
    """Train entity embeddings on all triples of `graph`, with none held out."""
    steps = max(_MIN_STEPS, _EPOCHS * 2 * len(graph.triples) // _BATCH_SIZE)
    unsplit_graph = kge.Graph(graph.entities, graph.relations, graph.triples, labels=graph.labels)
    options = kge.Options(
        dim=_DIM,
        batch_size=_BATCH_SIZE,
        steps=steps,
        max_minutes=max_minutes,
        seed=seed,
        device=device,
        eval=False,
        rerank=False,
    )
    kge.fit(unsplit_graph, output_directory, options)


def build_entity_table(graph: kge.Graph, embeddings: Path) -> np.ndarray:
    """Return [1 + entities, width]. Row 0 is the null feature, and row n + 1 is entity n of `graph`."""
    names, vectors = read_vectors(embeddings)
    indices = {name: index for index, name in enumerate(names)}
    rows = np.array([indices.get(entity, -1) for entity in graph.entities])
    if (rows < 0).all():
        raise InputError("these embeddings contain none of the graph's entities", embeddings)
    if (rows < 0).any():
        log.warning(
            "%d entities have no vector in %s, and get the null feature", (rows < 0).sum(), embeddings
        )
    table = np.zeros((1 + len(rows), vectors.shape[1]), np.float32)
    table[1:][rows >= 0] = vectors[rows[rows >= 0]]
    return table


def write_table(table: np.ndarray, path: Path, shuffle: bool = False) -> None:
    """L2-normalize the rows, to remove frequency effects. `shuffle` moves each nonzero row to another."""
    table = table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-12)
    if shuffle:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(table.any(1)))
        table[rows] = table[np.roll(rows, 1)]
    write_arrays(path, {"vectors": table}, {"format": FORMAT})


def read_table(path: Path) -> np.ndarray:
    return read_arrays(path, FORMAT)[0]["vectors"]


def read_vectors(embeddings: Path) -> tuple[list[str], np.ndarray]:
    """Return the entity names and [entities, width] vectors of a model directory or .npz file."""
    if (embeddings / tokenized_graph.GRAPH_DIRECTORY / tokenized_graph.GRAPH_FILE).is_file():
        return _read_graph_model_vectors(embeddings)
    if embeddings.is_dir():
        model = kge.load(embeddings, "cpu")
        return model.graph.entities, model.vectors(cartesian=True)
    try:
        with np.load(embeddings) as arrays:
            names, vectors = arrays["names"].tolist(), arrays["vectors"]
        is_valid = vectors.ndim == 2 and len(vectors) == len(names) and np.isfinite(vectors).all()
    except ValueError, KeyError, TypeError, EOFError, BadZipFile:
        is_valid = False
    if not is_valid:
        raise InputError(
            "expected an .npz with the arrays names [n] and finite vectors [n, width]", embeddings
        )
    return names, vectors


def _read_graph_model_vectors(directory: Path) -> tuple[list[str], np.ndarray]:
    """An entity's vector is the mean embedding of its tokens, minus the mean over all entities."""
    graph = tokenized_graph.TokenizedGraph(directory)
    weights = read_arrays(directory / tokenized_graph.WEIGHTS_FILE, tokenized_graph.FORMAT)[0]
    embeddings = weights["encoder.embed_tokens.weight"].copy()
    embeddings[[EOS, PAD]] = 0
    vectors = np.zeros((len(graph.names), embeddings.shape[1]), np.float32)
    for token_ids in graph.name_tokens.T:
        vectors += embeddings[token_ids] / (graph.name_lengths[:, None] - 1)
    return list(graph.entities.names), vectors - vectors.mean(0)

"""Preparation of a data-bin for the task kg_seq2seq."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

import kge
from fairseq_kg.config import GraphInputs
from fairseq_kg.data.tokenized_graph import (
    FORMAT,
    GRAPH_DIRECTORY,
    GRAPH_FILE,
    SPLITS,
    GraphHeader,
    TokenizedGraph,
    encode_name,
    load_tokenizer,
)
from fairseq_kg.linking.graph_names import collect_names
from fairseq_kg.linking.name_tables import read_names
from fairseq_kg.modules.hub_model import HubModel
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer
from fairseq_kg.tokenization.tokens import EOS, PAD, TAGS
from kge.errors import InputError
from kge.utils.storage import write_arrays, write_directory_atomically

type NamedGraph = tuple[kge.Graph, list[str]]


def read_named_graph(inputs: GraphInputs, data_bin: Path) -> NamedGraph:
    """Return the split graph and each entity's primary name, which defaults to its identifier.

    If `data_bin` already holds this graph, its split is kept, since checkpoints may have been trained on it.
    """
    stored_splits: dict[str, np.ndarray] = {}
    with suppress(InputError):  # it is missing or damaged, and will be written again
        stored_splits = TokenizedGraph(data_bin).splits

    def is_stored(graph: kge.Graph) -> bool:
        return all(np.array_equal(getattr(graph, split), stored_splits[split]) for split in SPLITS)

    graph = kge.with_splits(kge.read_graph(*inputs.graph), is_stored=is_stored if stored_splits else None)
    names: dict[str, str] = {}
    labels = dict.fromkeys(graph.labels)
    for name in collect_names(graph, read_names(inputs.names, inputs.source_lang), inputs.source_lang, None):
        names.setdefault(name.entity, name.source)
        labels[kge.Label(name.entity, name.source)] = None
    return replace(graph, labels=list(labels)), [names.get(entity, entity) for entity in graph.entities]


def prepare_graph(inputs: GraphInputs, out: Path, named: NamedGraph | None = None) -> dict[str, int]:
    """Write a data-bin for the task kg_seq2seq, and return its entity, relation, token and triple counts.

    Args:
        inputs: The graph, its names and the tokenization options.
        out: The data-bin directory.
        named: The result of `read_named_graph`, to avoid reading the graph again.
    """
    graph, names = named or read_named_graph(inputs, Path(out))
    with write_directory_atomically(out, "graph data-bin") as temporary_path:
        (directory := temporary_path / GRAPH_DIRECTORY).mkdir()
        sequences, token_count = _tokenize_names(inputs, names, directory)
        _disambiguate_names(sequences, np.bincount(graph.train[:, ::2].ravel(), minlength=len(names)))
        name_tokens = np.full((len(names), 1 + max(map(len, sequences))), PAD, np.int32)
        for row, sequence in zip(name_tokens, sequences, strict=True):
            row[: len(sequence) + 1] = *sequence, EOS
        text = {
            "entities": graph.entities,
            "relations": graph.relations,
            "names": names,
            "labels": graph.labels,
        }
        arrays = {split: getattr(graph, split) for split in SPLITS}
        arrays |= {"spellings": name_tokens, "text": np.frombuffer(json.dumps(text).encode(), np.uint8)}
        header = GraphHeader(
            format=FORMAT,
            first_relation=token_count,
            whole_entities=inputs.whole_entities,
            language=inputs.source_lang,
        )
        write_arrays(directory / GRAPH_FILE, arrays, header)
    counts = {"entities": len(names), "relations": len(graph.relations), "tokens": token_count}
    return counts | {split: len(getattr(graph, split)) for split in SPLITS}


def _tokenize_names(inputs: GraphInputs, names: list[str], directory: Path) -> tuple[list[list[int]], int]:
    """Return each name's token IDs and the vocabulary size. Write any tokenizer to `directory`."""
    if inputs.whole_entities:
        return [[TAGS.stop + index] for index in range(len(names))], TAGS.stop + len(names)
    if inputs.pretrained:
        HubModel(inputs.pretrained).write_tokenizer(directory)
    elif inputs.spm:
        SentencePieceTokenizer.copy_model(inputs.spm, directory)
    else:
        SentencePieceTokenizer.train_model(
            names, inputs.vocab_size, directory / SentencePieceTokenizer.file_name
        )
    tokenizer = load_tokenizer(directory)
    return [encode_name(tokenizer, name) for name in names], len(tokenizer)


def _disambiguate_names(sequences: list[list[int]], degrees: np.ndarray) -> None:
    """Append a numeric suffix to duplicate `sequences`, except for the entity with the highest degree."""
    counts: Counter[tuple[int, ...]] = Counter()
    for entity_id in (-degrees).argsort(kind="stable"):
        name = tuple(sequences[entity_id])
        if counts[name]:
            sequences[entity_id] += [TAGS[int(digit)] for digit in np.base_repr(counts[name], len(TAGS))]
        counts[name] += 1

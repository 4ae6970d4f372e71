"""Atomic creation of a data-bin directory."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import kge
from fairseq_kg.annotation import annotator
from fairseq_kg.annotation.methods import METHODS, TranslationMethod, validate_methods
from fairseq_kg.config import Device, Inputs, Method
from fairseq_kg.data import data_bin, entity_vectors, token_vectors, tokenized_graph
from fairseq_kg.linking import NameIndex, build_index
from fairseq_kg.modules.hub_model import HubModel
from fairseq_kg.preprocessing.binarization import write_split
from fairseq_kg.preprocessing.pairs import count_pairs, is_trainable_pair, iter_pairs
from fairseq_kg.tokenization.pretrained import PretrainedTokenizer
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer, WordTokenizer
from kge.errors import InputError
from kge.utils.listings import verify_directory
from kge.utils.storage import write_directory_atomically, write_json

_SUBWORD_VOCAB_SIZE, _WORD_VOCAB_SIZE = 8000, 50_000


def prepare(
    inputs: Inputs,
    method: Method,
    out: Path,
    index: Path | None = None,
    shuffle: bool = False,
    device: Device | None = None,
) -> dict[str, Any]:
    """Tokenize, link and binarize the corpora, and return the manifest with each split's counts.

    Args:
        inputs: The parallel text, the graph and the names.
        method: The translation method, which determines how sentences are annotated.
        out: The data-bin directory to write.
        index: An existing index of the same names, to copy instead of building one.
        shuffle: Shuffle the vectors, to create a control.
        device: The device for training entity vectors; by default the GPU, if any.
    """
    validate_methods(inputs, [method], [method] * shuffle)
    translation_method = METHODS[method]
    translation_method.validate_prepare_inputs(inputs)
    if device:  # report an unusable device before the text is annotated
        from kge.utils.devices import select_device  # imports torch

        select_device(device)
    inputs, pair_counts = use_graph_model_tokenizer(inputs), count_pairs(inputs)
    config = _build_annotator_config(inputs, translation_method)
    # The graph is needed only to build the index or the entity vectors.
    needs_graph = config.uses_linker and not (index and translation_method.uses_token_vectors)
    graph = kge.read_graph(*inputs.graph, require_triples=False) if inputs.graph and needs_graph else None
    if shuffle and graph and not graph.entities and not translation_method.uses_token_vectors:
        raise InputError(f"{method} has no vectors to shuffle, since `graph` has labels but no triples")
    with write_directory_atomically(out, "translation data-bin") as data_directory:
        annotator_directory = data_directory / annotator.ANNOTATOR_DIRECTORY
        annotator_directory.mkdir()
        if config.uses_linker:
            has_target_names = _write_linker(inputs, graph, index, annotator_directory)
            config = replace(config, hints=config.hints and (has_target_names or config.pretrained))
        config.write_json(annotator_directory)
        _write_tokenizer(inputs, data_directory)
        splits = {
            split: write_split(inputs, split, count, data_directory) for split, count in pair_counts.items()
        }
        if (
            table := _build_vector_table(inputs, translation_method, graph, data_directory, device)
        ) is not None:
            entity_vectors.write_table(table, data_directory / data_bin.ENTITIES_FILE, shuffle)
        manifest = {"format": data_bin.FORMAT, "method": method, "splits": splits}
        write_json(data_directory / data_bin.MANIFEST_FILE, manifest)
    return manifest


def _build_annotator_config(inputs: Inputs, method: TranslationMethod) -> annotator.AnnotatorConfig:
    return annotator.AnnotatorConfig(
        method.name,
        inputs.source_lang,
        inputs.target_lang,
        hints=inputs.hints and method.uses_mentions and not inputs.word_level,
        pretrained=bool(inputs.pretrained),
        word_level=inputs.word_level,
        every_piece=method.uses_token_vectors and inputs.subword_scope == "all",
        ner=inputs.ner,
    )


def _write_linker(inputs: Inputs, graph: kge.Graph | None, index: Path | None, directory: Path) -> bool:
    """Write the name index and the NER pipeline, and return whether the index has any target name."""
    if inputs.ner_directory:
        shutil.copytree(inputs.ner_directory, directory / annotator.NER_DIRECTORY)
    if index:
        verify_directory(index)
        shutil.copytree(index, directory / annotator.INDEX_DIRECTORY)
    else:
        build_name_index(inputs, graph, directory / annotator.INDEX_DIRECTORY)
    return NameIndex(directory / annotator.INDEX_DIRECTORY).has_target_names


def _write_tokenizer(inputs: Inputs, data_directory: Path) -> None:
    directory = data_directory / annotator.ANNOTATOR_DIRECTORY
    if inputs.pretrained:
        hub_model = HubModel(inputs.pretrained)
        hub_model.write_tokenizer(directory, inputs.source_lang, inputs.target_lang)
        hub_model.model.save_pretrained(data_directory / data_bin.PRETRAINED_DIRECTORY)
    elif inputs.spm and not inputs.word_level:
        SentencePieceTokenizer.copy_model(inputs.spm, directory)
    else:
        train_tokenizer(
            inputs, directory / (WordTokenizer if inputs.word_level else SentencePieceTokenizer).file_name
        )


def copy_pretrained_model(name: str, source_lang: str, target_lang: str, output_directory: Path) -> None:
    hub_model = HubModel(name)
    hub_model.get_language_prompts(source_lang, target_lang)  # validated here, so that an error names `name`
    with write_directory_atomically(output_directory, "pretrained model") as temporary_directory:
        hub_model.model.save_pretrained(temporary_directory)
        hub_model.tokenizer.save_pretrained(temporary_directory)


def use_graph_model_tokenizer(inputs: Inputs) -> Inputs:
    """Set `spm` to the graph model's SentencePiece model. A different tokenizer raises `InputError`."""
    if not inputs.graph_model:
        return inputs
    token_vectors.read_token_vectors(inputs.graph_model, inputs.source_lang, inputs.spm)
    tokenizer = tokenized_graph.load_tokenizer(inputs.graph_model / tokenized_graph.GRAPH_DIRECTORY)
    subwords = tokenizer.subwords if isinstance(tokenizer, PretrainedTokenizer) else None
    if subwords != (inputs.pretrained and HubModel(inputs.pretrained).list_subwords()):
        raise InputError(
            "this graph model was trained with another value of `pretrained`", inputs.graph_model
        )
    return inputs if inputs.pretrained else replace(inputs, spm=tokenizer.path)


def _build_vector_table(
    inputs: Inputs,
    method: TranslationMethod,
    graph: kge.Graph | None,
    scratch_directory: Path,
    device: Device | None,
) -> np.ndarray | None:
    if method.uses_token_vectors and inputs.graph_model:
        return token_vectors.read_token_vectors(inputs.graph_model, inputs.source_lang)
    if not graph or not graph.entities:
        return None
    with TemporaryDirectory(dir=scratch_directory) as embedding_directory:
        if not inputs.embeddings:
            entity_vectors.train_embeddings(graph, Path(embedding_directory), device)
        return entity_vectors.build_entity_table(graph, inputs.embeddings or Path(embedding_directory))


def train_tokenizer(inputs: Inputs, output_path: Path) -> None:
    tokenizer_class, default_size = (
        (WordTokenizer, _WORD_VOCAB_SIZE)
        if inputs.word_level
        else (SentencePieceTokenizer, _SUBWORD_VOCAB_SIZE)
    )
    lines = (line for pair in iter_pairs(inputs, "train") if is_trainable_pair(pair) for line in pair)
    tokenizer_class.train_model(lines, inputs.vocab_size or default_size, output_path)


def build_name_index(inputs: Inputs, graph: kge.Graph | None, output_directory: Path) -> None:
    sources = (source for source, _ in iter_pairs(inputs, "train"))
    build_index(output_directory, graph, inputs.names, inputs.source_lang, inputs.target_lang, sources)

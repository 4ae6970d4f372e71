"""The stages of a run that all systems share. Each `key` lists the inputs that determine the output."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import kge
from fairseq_kg.config import GraphInputs, Inputs
from fairseq_kg.data import entity_vectors
from fairseq_kg.linking.name_tables import read_names
from fairseq_kg.linking.ner import load_ner_pipeline
from fairseq_kg.pipeline import planning, training
from fairseq_kg.pipeline.cluster import Cluster
from fairseq_kg.pipeline.graph_run import run_graph_stages
from fairseq_kg.pipeline.results import Outputs, compare_systems
from fairseq_kg.pipeline.stages import FORMAT, StageCache, get_model_key
from fairseq_kg.preprocessing import preparation
from fairseq_kg.preprocessing.pairs import count_pairs, hash_splits
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer
from kge.utils.storage import read_json, write_json

_GRAPH_MODEL_BUDGET_FRACTION = 1 / 3  # token vectors converge long before a translation model does


class LoadedInputs(NamedTuple):
    inputs: Inputs
    training_pair_count: int
    split_digests: dict[str, str]
    graph: kge.Graph | None
    names: Any


def load_inputs(inputs: Inputs) -> LoadedInputs:
    """Read every input, so that an invalid one is reported before any output is written."""
    resolved_inputs = preparation.use_graph_model_tokenizer(inputs)
    pair_count, split_digests = count_pairs(inputs)["train"], hash_splits(inputs)
    graph = kge.read_graph(*inputs.graph, require_triples=False) if inputs.graph else None
    names = read_names(inputs.names, *inputs.languages)
    if inputs.spm:
        SentencePieceTokenizer(inputs.spm)
    if inputs.embeddings:
        entity_vectors.read_vectors(inputs.embeddings)
    if inputs.ner:
        load_ner_pipeline(inputs.ner)
    return LoadedInputs(resolved_inputs, pair_count, split_digests, graph, names)


class SharedStages:
    """A stage that produces a missing input, such as `spm`, records its output path in `inputs`."""

    def __init__(self, loaded_inputs: LoadedInputs, cache: StageCache, cluster: Cluster):
        self.inputs, pair_count, self.split_digests, self._graph, self._names = loaded_inputs
        self.cache, self.cluster = cache, cluster
        self.index_directory: Path | None = None
        self._graph_digest = self._graph.compute_digest() if self._graph else None
        self._model_size = planning.get_model_size(cache, cluster, pair_count)

    @property
    def tokenizer_path(self) -> Path | None:
        return Path(self.inputs.pretrained) if self.inputs.pretrained else self.inputs.spm

    def build_name_index(self) -> None:
        if self._graph or self.inputs.names:
            key = self.split_digests["train"], self.inputs.languages, self._graph_digest, self._names
            build = partial(preparation.build_name_index, self.inputs, self._graph)
            self.index_directory = self.cache.run_stage("names", key, build)

    def copy_pretrained_model(self) -> None:
        """Copy the model, so that later changes on the Hugging Face Hub do not affect the run."""
        name = str(self.inputs.pretrained)
        copy = partial(preparation.copy_pretrained_model, name, *self.inputs.languages)
        directory = self.cache.run_stage("pretrained", get_model_key(name), copy)
        self.inputs = replace(self.inputs, pretrained=str(directory))

    def train_sentencepiece(self) -> None:
        if self.inputs.spm:
            return
        vocab_size = self.inputs.vocab_size or planning.RECIPES[self._model_size].vocab_size
        key = self.split_digests["train"], vocab_size
        train = partial(
            preparation.train_tokenizer, replace(self.inputs, vocab_size=vocab_size, word_level=False)
        )
        self.inputs = replace(
            self.inputs, spm=self.cache.run_stage(SentencePieceTokenizer.file_name, key, train)
        )

    def train_entity_embeddings(self) -> None:
        if not self._graph or not self._graph.entities or self.inputs.embeddings:
            return
        if self.inputs.entity_model == "transformer":
            directory = self._run_graph_stages("entity-graph", whole_entities=True)
            self.inputs = replace(self.inputs, embeddings=directory)
            return
        minutes, seed, device = self.cluster.budget.minutes, self.cluster.budget.seed, self.cluster.device
        train = partial(
            entity_vectors.train_embeddings, self._graph, device=device, max_minutes=minutes, seed=seed
        )
        directory = self.cache.run_stage(
            "embeddings", (self._graph_digest, minutes, seed), train, keep_backup=True
        )
        self.inputs = replace(self.inputs, embeddings=directory)

    def train_graph_model(self) -> None:
        if not self.inputs.graph_model:
            directory = self._run_graph_stages(
                "graph", spm=self.inputs.spm, pretrained=self.inputs.pretrained
            )
            self.inputs = replace(self.inputs, graph_model=directory)

    def _run_graph_stages(self, name: str, **tokenization: Any) -> Path:
        inputs, budget = self.inputs, self.cluster.budget
        graph_budget = replace(
            budget,
            max_minutes=budget.minutes and budget.minutes * _GRAPH_MODEL_BUDGET_FRACTION,
            updates=budget.updates and max(1, round(budget.updates * _GRAPH_MODEL_BUDGET_FRACTION)),
            size=self._model_size,
            jobs=1,
        )
        graph_inputs = GraphInputs(
            graph=inputs.graph, names=inputs.names, source_lang=inputs.source_lang, **tokenization
        )
        cluster = self.cluster.replace_budget(graph_budget)
        return run_graph_stages(graph_inputs, self.cache.directory / name, cluster)

    def get_plan(self, data_directory: Path) -> training.Plan:
        """Return the training plan of all systems, measuring the speed on `data_directory` if necessary."""
        key = self.split_digests["train"], self.tokenizer_path, self.inputs.word_level
        model: training.Model = "pretrained" if self.inputs.pretrained else self._model_size
        return planning.get_plan(self.cache, key, self.cluster, model, data_directory, "kg_translation")

    def score_outputs(self, outputs: Outputs, training_summary: dict[str, Any]) -> dict[str, Any]:
        """Write and return results.json, which holds the scores of `outputs` and `training_summary`."""

        def write_results(path: Path) -> None:
            scores = compare_systems(self.inputs, outputs, self.index_directory)
            write_json(path, {"format": FORMAT, "tests": scores, **training_summary})

        output_files = [(system.name, files) for system, files in outputs.items()]
        ner = self.inputs.ner_directory or self.inputs.ner
        key = output_files, self.split_digests, self.index_directory, ner, training_summary
        return read_json(self.cache.run_stage("results.json", key, write_results), FORMAT)

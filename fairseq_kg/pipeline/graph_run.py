"""The stages of a graph model: tokenize the graph, train the task kg_seq2seq, export."""

import logging
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path

import fairseq_kg
from fairseq_kg.config import Budget, GraphInputs
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.pipeline import planning, training
from fairseq_kg.pipeline.cluster import Cluster, run_on_cluster
from fairseq_kg.pipeline.stages import STAGES_FILE, StageCache, get_model_key
from fairseq_kg.pipeline.unused_inputs import check_unused_graph_inputs
from fairseq_kg.preprocessing.graph_preparation import prepare_graph, read_named_graph
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer
from kge.errors import InputError
from kge.utils.storage import lock_directory

log = logging.getLogger(__name__)


def train_graph_model(inputs: GraphInputs, out: str | PathLike[str], budget: Budget | None = None) -> Path:
    """Train and export a graph model, and return its directory. Repeating the call resumes the run.

    Args:
        inputs: The graph and its entity names.
        out: The output directory.
        budget: The training time and model size.
    """
    if not Path(out, STAGES_FILE).exists():
        check_unused_graph_inputs(inputs)
        if budget and budget.jobs > 1:
            raise InputError("`jobs` is not used by a graph model, which is a single training job; remove it")
    budget = replace(budget or Budget(), jobs=1)
    return Path(run_on_cluster(budget, lambda cluster: str(run_graph_stages(inputs, Path(out), cluster))))


def run_graph_stages(inputs: GraphInputs, output_directory: Path, cluster: Cluster) -> Path:
    graph, names = read_named_graph(inputs, output_directory / "data-bin")
    if inputs.spm:
        SentencePieceTokenizer(inputs.spm)  # report an invalid file before any output is written
    with lock_directory(output_directory):
        log.info("graph model stages in %s:", output_directory)
        cache = StageCache(output_directory, cluster.budget.settings, "graph train")
        cluster.check_shared_directory(output_directory)
        pretrained = inputs.pretrained and get_model_key(inputs.pretrained)
        tokenizer_key = pretrained or inputs.spm or inputs.vocab_size
        key = graph.compute_digest(), names, inputs.source_lang, tokenizer_key, inputs.whole_entities
        data_bin = cache.run_stage("data-bin", key, partial(prepare_graph, inputs, named=(graph, names)))
        size = planning.get_model_size(cache, cluster, len(TokenizedGraph(data_bin).splits["train"]) * 2)
        plan = planning.get_plan(cache, data_bin, cluster, size, data_bin, "kg_seq2seq")
        train = partial(training.train_model, plan, data_bin, title="training on the graph", cluster=cluster)
        checkpoint_directory = cache.run_stage(
            "checkpoints", (data_bin, asdict(plan)), train, keep_backup=True
        )
        checkpoint = checkpoint_directory / training.BEST_FILE
        return cache.run_stage(
            "model",
            checkpoint,
            lambda directory: fairseq_kg.export_graph_model(data_bin, [checkpoint], directory),
            keep_backup=True,
        )

"""`fairseq-kg graph`: commands for the kg_seq2seq task."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import fairseq_kg
from fairseq_kg.config import Budget, Device, GraphInputs
from kge.parallel.environment import is_main_process
from kge.utils.console import print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags

FlatInputs = Annotated[GraphInputs, Parameter(name="*")]


def train_model(
    *,
    inputs: FlatInputs,
    out: Path,
    budget: Annotated[Budget | None, Parameter(name="*")] = None,
    table: TableFlags = NO_TABLE_FLAGS,
) -> None:
    """Prepare, train and export, and print the model directory. Repeat the command to resume.

    Args:
        out: The output directory. The model is written to OUT/model.
    """
    model = fairseq_kg.train_graph_model(_apply_table_flags(inputs, table), out, budget)
    if is_main_process():
        print(model)


def predict_links(
    model: Path,
    head: str,
    relation: str,
    tail: str,
    /,
    *,
    k: Annotated[int, Parameter(name=["-k", "--top"])] = 10,
    free: bool = False,
    device: Device | None = None,
    json: bool = False,
) -> None:
    """Predict the HEAD or TAIL that is given as '?'. The other may be a name that is not in the graph.

    Args:
        model: A model directory written by train or export.
        k: The number of predictions.
        free: Use unconstrained decoding, so a prediction need not be an entity of the graph.
        device: The device to use. The default is the GPU, if one is available.
        json: Print JSON.
    """
    predictions = fairseq_kg.LinkPredictor(model, device).predict(head, relation, tail, k, free)
    rows = [asdict(prediction) for prediction in predictions]
    if json:
        print_json(rows)
    else:
        print_table([("entity", "name", "score", "known"), *(list(row.values()) for row in rows)])


def evaluate_model(
    model: Path,
    /,
    *,
    split: Literal["valid", "test"] = "test",
    sample: int | None = None,
    beam: int = 50,
    exact: Annotated[bool | None, Parameter(negative="--no-exact")] = None,
    free: bool = False,
    device: Device | None = None,
    json: bool = False,
) -> None:
    """Compute filtered Hits@1/3/10 for heads and tails by beam search, and exact ranks on a small graph.

    Args:
        model: A model directory written by train or export.
        split: The split to evaluate.
        sample: Evaluate a deterministic sample of this many triples.
        beam: The beam size.
        exact: Also compute MRR and Hits@k from exact ranks. Enabled by default for up to 5,000 entities.
        free: Use unconstrained decoding. An output that is not an entity still occupies a rank.
        device: The device to use. The default is the GPU, if one is available.
        json: Print JSON.
    """
    metrics = fairseq_kg.LinkPredictor(model, device).evaluate(split, sample, beam, exact, free)
    if json:
        print_json(metrics)
    else:
        exact_metrics = metrics.pop("exact", {})
        print_table([*metrics.items(), *((f"exact {key}", value) for key, value in exact_metrics.items())])


def prepare_data(
    *, inputs: FlatInputs, out: Path, table: TableFlags = NO_TABLE_FLAGS, json: bool = False
) -> None:
    """Tokenize a graph into a data-bin directory for fairseq-train --task kg_seq2seq.

    Args:
        out: The output data-bin directory.
        json: Print the counts as JSON.
    """
    counts = fairseq_kg.prepare_graph(_apply_table_flags(inputs, table), out)
    if json:
        print_json(counts)
    else:
        print_table(list(counts.items()))


def export_model(data_bin: Path, /, *, checkpoint: tuple[Path, ...], out: Path) -> None:
    """Export a self-contained model directory for predict, evaluate and --graph-model.

    Args:
        data_bin: The data-bin directory that the model was trained on.
        checkpoint: One checkpoint, or several to average.
        out: The output model directory.
    """
    fairseq_kg.export_graph_model(data_bin, checkpoint, out)


def _apply_table_flags(inputs: GraphInputs, table: TableFlags) -> GraphInputs:
    graph, names = table.wrap_groups(inputs.graph, inputs.names)
    return replace(inputs, graph=graph, names=names)

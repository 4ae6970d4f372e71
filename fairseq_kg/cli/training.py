"""Commands that prepare data, and train and export models."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import fairseq_kg
from fairseq_kg.cli.printing import print_results
from fairseq_kg.config import Budget, Device, Inputs, Method
from kge.parallel.environment import is_main_process
from kge.utils.console import print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags
lazy from fairseq_kg.demo import run as demo

FlatInputs = Annotated[Inputs, Parameter(name="*")]


def run_demo(*, out: Path = Path("runs/demo"), device: Device | None = None, json: bool = False) -> None:
    """Train every method on a small built-in graph and corpus, and compare their translations.

    Args:
        out: The output directory for the data and the models.
        device: The device to use. The default is the GPU, if one is available.
        json: Print JSON.
    """
    results = demo.run_demo(out, device)
    if json:
        print_json(results)
        return
    for example in results["examples"]:
        print_table(list(example.items()))
        print()
    print_results(results, out)
    print(f'Try: echo "I live in Munich." | fairseq-kg translate {out / "tag" / "model"}')


def run_pipeline(
    *,
    inputs: FlatInputs,
    method: tuple[Method, ...] = (),
    control: tuple[Method, ...] = (),
    out: Path,
    budget: Annotated[Budget | None, Parameter(name="*")] = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Run every stage, from raw files to evaluated models. Repeat the command to resume.

    Args:
        method: The methods to train and compare. The default is tag, or kg with --pretrained.
        control: Methods to also train with shuffled embeddings, as a control for the effect of the graph.
        out: The output directory. Each model is written to OUT/METHOD/model.
        json: Print the results as JSON.
    """
    inputs = _apply_table_flags(inputs, table)
    results = fairseq_kg.run(inputs, method or [inputs.default_method], out, budget, control)
    if not is_main_process():
        return
    if json:
        print_json(results)
    else:
        print_results(results, out)


def prepare_data(
    *,
    inputs: FlatInputs,
    method: Method | None = None,
    shuffle_vectors: bool = False,
    device: Device | None = None,
    out: Path,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Tokenize, link and binarize text into a data-bin directory for fairseq-train.

    Args:
        method: The annotation method. The default is tag, or kg with --pretrained.
        shuffle_vectors: Shuffle the entity or subword token embeddings, as a control.
        device: The device that trains entity embeddings. The default is the GPU, if one is available.
        out: The output data-bin directory.
        json: Print the counts as JSON.
    """
    inputs = _apply_table_flags(inputs, table)
    manifest = fairseq_kg.prepare(
        inputs, method or inputs.default_method, out, shuffle=shuffle_vectors, device=device
    )
    if json:
        print_json(manifest)
    else:
        splits = manifest["splits"]
        print_table(
            [("split", *splits["train"]), *((split, *counts.values()) for split, counts in splits.items())]
        )


def export_model(data_bin: Path, /, *, checkpoint: tuple[Path, ...], out: Path) -> None:
    """Export a self-contained model directory for translate.

    Args:
        data_bin: The data-bin directory that the model was trained on.
        checkpoint: One checkpoint, or several to average.
        out: The output model directory.
    """
    fairseq_kg.export(data_bin, checkpoint, out)


def print_user_dir() -> None:
    """Print the absolute path of the installed plugin, for fairseq's --user-dir."""
    print(fairseq_kg.USER_DIR)


def _apply_table_flags(inputs: Inputs, table: TableFlags) -> Inputs:
    corpora = inputs.valid, *inputs.train, *inputs.test
    graph, names, (valid, *others) = table.wrap_groups(inputs.graph, inputs.names, corpora)
    train, test = tuple(others[: len(inputs.train)]), tuple(others[len(inputs.train) :])
    return replace(inputs, graph=graph, names=names, train=train, valid=valid, test=test)

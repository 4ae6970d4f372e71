"""Commands that take a graph."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import kge
from kge.cli.metrics import print_split_metrics
from kge.config import Options
from kge.parallel.environment import is_main_process
from kge.utils.console import format_flag, print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags

FlatOptions = Annotated[Options | None, Parameter(name="*", negative=None)]


def train_model(
    data: str | None = None,
    /,
    *,
    out: Path,
    remove: Path | None = None,
    options: FlatOptions = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Train a model. Repeat the command to resume an interrupted run. Use torchrun for several processes.

    Args:
        data: A triples file, a directory of train, valid and test files, or a public benchmark's name.
            It is optional with --warm-start.
        out: The output directory.
        remove: A file of facts to remove from the --warm-start model.
        json: Print the metrics as JSON.
    """
    with kge.distributed() as process_group:
        metrics = kge.fit(table.wrap_path(data), out, options, process_group, remove=table.wrap_path(remove))
    if not process_group.is_main_process:
        return
    if json:
        print_json(metrics)
        return
    print(f"{out}: {metrics['steps']} steps in {metrics['train_seconds']:.1f} s")
    if "update" in metrics:
        print_table([(key.replace("_", " "), count) for key, count in metrics["update"].items()])
    print_split_metrics(metrics)


def tune_hyperparameters(
    data: str,
    /,
    *,
    out: Path,
    trials: int = 20,
    options: FlatOptions = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Tune the unset hyperparameters on validation MRR. Repeat the command to resume or to add a worker.

    With --counts mbs or mix it runs the paper's search over sub-model, alpha and lambda.
    --steps and --max-minutes apply to each trial.

    Args:
        data: A graph, as for kge train.
        out: The study's output directory; the best model is saved in its subdirectory best.
        trials: The total number of trials. Not for --counts mbs or mix, whose search is a fixed grid.
        json: Print the result as JSON.
    """
    result = kge.tune(table.wrap_path(data), out, options, trials)
    if not is_main_process():
        return
    if json:
        print_json(result)
        return
    print(f"{out / 'best'}:", *(f"{format_flag(name)} {value}" for name, value in result["best"].items()))
    print_split_metrics(result)


def print_statistics(data: str, /, *, table: TableFlags = NO_TABLE_FLAGS, json: bool = False) -> None:
    """Count a graph's entities, relations and triples, and the leakage in its splits.

    Args:
        data: A graph, as for kge train.
        json: Print JSON.
    """
    counts = kge.stats(kge.read_graph(table.wrap_path(data)))
    if json:
        print_json(counts)
        return
    skipped = {f"skipped: {cause}": count for cause, count in counts.pop("skipped").items()}
    print_table(list((counts | skipped).items()))

"""Commands that measure a trained model."""

from pathlib import Path
from typing import Literal

import kge
from kge.cli.inference import Device
from kge.cli.metrics import print_link_metrics
from kge.cli.queries import FlatQueryOptions, print_query_metrics
from kge.config import QueryOptions
from kge.utils.console import format_flag, print_json
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags


def evaluate_model(
    model: Path,
    data: str,
    /,
    *,
    split: Literal["valid", "test"] = "test",
    by_relation: bool = False,
    relation: tuple[str, ...] = (),
    type: str | None = None,
    candidates: Path | None = None,
    negatives: Path | None = None,
    triples: bool = False,
    sample: int | None = None,
    options: FlatQueryOptions = None,
    device: Device = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Rank held-out triples in both directions, or a query set's answers: filtered, with mean ranks for ties.

    Args:
        model: The output directory of kge train.
        data: A graph, as for kge train. Triples that the model was trained on are counted, not ranked.
        split: The split to rank.
        by_relation: Also print a row for each relation. JSON always includes them.
        relation: Rank only the triples of these relations.
        type: Rank only the heads and tails of this entity type, among the entities of that type.
        candidates: A table of entities. Rank only the heads and tails that it lists, among its entities.
        negatives: A table of false triples, against which to compute the AUC.
        triples: Rank a query set's triples, not its queries.
        sample: The maximum number of queries per structure, selected deterministically.
        json: Print JSON.
    """
    is_query_evaluation = kge.is_query_set(data) and not triples
    encoding_flags = TableFlags(encoding=table.encoding)
    link_options = {
        "relation": relation or None,
        "type": type,
        "candidates": encoding_flags.wrap_path(candidates),
        "negatives": encoding_flags.wrap_path(negatives),
    }
    for name, value in (link_options | {"by_relation": by_relation}).items():
        if is_query_evaluation and value:
            raise kge.InputError(f"{format_flag(name)} applies only to triples; add --triples")
    if not is_query_evaluation and (sample is not None or options not in (None, QueryOptions())):
        raise kge.InputError("--sample, --engine, --beam and --negation-scale apply only to a query set")
    with kge.distributed() as process_group:
        embeddings = kge.load(model, device)
        if is_query_evaluation:
            metrics = kge.evaluate_queries(embeddings, data, split, sample, options, process_group)
        else:
            metrics = kge.evaluate(embeddings, table.wrap_path(data), split, process_group, **link_options)
    if not process_group.is_main_process:
        return
    if json:
        print_json(metrics)
    elif is_query_evaluation:
        print_query_metrics([(split, metrics)])
    else:
        print_link_metrics(split, metrics, by_relation)


def plot_model(model: Path, /, *, out: Path) -> None:
    """Draw a model's entity map by type, metrics by relation, calibration curve and top rules.

    Args:
        model: The output directory of kge train.
        out: A file ending in .html, for an interactive page that needs no other file, or in .png.
    """
    kge.plot(model, out)

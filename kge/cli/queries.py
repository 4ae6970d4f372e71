"""Commands for logical queries."""

from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import kge
from kge.cli.inference import CandidateFile, Device, EntityType, TopK
from kge.config import QueryOptions
from kge.utils.console import print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags
lazy from kge.queries.tree import STRUCTURES

FlatQueryOptions = Annotated[QueryOptions | None, Parameter(name="*")]


def answer_query(
    model: Path,
    text: str,
    /,
    *,
    k: TopK = 10,
    new_only: bool = False,
    type: EntityType = None,
    candidates: CandidateFile = None,
    options: FlatQueryOptions = None,
    device: Device = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Answer a logical query, such as '?y : in(?x, Europe) and not in(?x, NATO) and leader(?x, ?y)'.

    Args:
        model: The output directory of kge train.
        text: The query: its answer variables, a colon, and conditions joined by and, or, not and parentheses.
        k: The maximum number of answers.
        new_only: Omit the answers that the graph proves.
        json: Print JSON.
    """
    embeddings = kge.load(model, device)
    answers = embeddings.query(text, k, new_only, options, type=type, candidates=table.wrap_path(candidates))
    if json:
        print_json([asdict(answer) for answer in answers])
        return

    def format_fact(fact: Any) -> str:
        (triple,) = embeddings.encode_triples([(fact.head, fact.relation, fact.tail)])
        return embeddings.formatter.format_atom(*triple) + (
            "" if fact.known else f" p={fact.probability:.2f}"
        )

    variables = list(answers[0].bindings) if answers else []
    header = ["entity", "label"]
    if len(variables) > 1:
        header = [column for variable in variables for column in (variable, f"{variable} label")]

    def list_entity_cells(answer: Any) -> list[str | None]:
        ids = embeddings.entities.get_ids(list(answer.bindings.values()))
        return list(chain(*zip(*embeddings.entities.get_names_and_labels(ids), strict=True)))

    rows = [
        (
            *list_entity_cells(answer),
            answer.score,
            "proved" if answer.proved else "predicted",
            "; ".join(map(format_fact, answer.because)),
            answer.split,
        )
        for answer in answers
    ]
    print_table([(*header, "score", "status", "because", "split"), *rows])


def sample_queries(
    data: str,
    /,
    *,
    out: Path,
    seed: int = 0,
    train: int | None = None,
    held_out: int = 5000,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Sample a query set with the 14 structures of Ren and Leskovec's protocol.

    Args:
        data: A graph, as for kge train.
        out: The output directory, which also stores the graph.
        seed: The random seed.
        train: Training queries per structure (a tenth as many with negation); by default the 1p count.
        held_out: Validation and test queries per structure. 1p always gets all possible queries.
        json: Print the counts as JSON.
    """
    counts = kge.sample_queries(table.wrap_path(data), out, seed, train, held_out)
    if json:
        print_json(counts)
        return
    names = list(dict.fromkeys(name for row in reversed(counts.values()) for name in row))
    print_table([("", *names), *((split, *map(row.get, names)) for split, row in counts.items())])


def print_query_metrics(rows: list[tuple[str, dict[str, Any]]]) -> None:
    """Print MRR in percent, as in table 1 of the PolyE paper."""
    names = "avg_epfo", "avg_neg", *STRUCTURES
    cells = [
        (
            title,
            *(f"{100 * metrics[name]:.1f}" if name in metrics else "-" for name in names),
            sum(metrics["queries"].values()),
        )
        for title, metrics in rows
    ]
    print_table([("MRR %", *names, "queries"), *cells])

"""The command that writes a graph's splits."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import kge
from kge.utils.console import print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags


def split_graph(
    data: str,
    /,
    *,
    out: Path,
    relation: Annotated[tuple[str, ...], Parameter(consume_multiple=True, negative=())] = (),
    valid_fraction: float | None = None,
    test_fraction: float | None = None,
    seed: int = 0,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Write train, valid and test files. Reversed and inverse duplicates stay in the same split.

    Args:
        data: A graph, as for kge train. Existing splits are merged first.
        out: The output directory, which every command accepts as a graph.
        relation: The relations to hold out triples of; by default all.
        valid_fraction: The fraction of those triples for valid; by default 0.05, but at most 10,000 triples.
        test_fraction: The same for test.
        seed: The seed of the random selection.
        json: Print the number of triples in each split as JSON.
    """
    counts = kge.write_splits(table.wrap_path(data), out, relation, valid_fraction, test_fraction, seed)
    if json:
        print_json(counts)
    else:
        print_table(list(counts.items()))

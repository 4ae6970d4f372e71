"""Reader for tables of triples and edge lists. It checks an assumed layout against the data."""

import logging
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
import polars as pl

from kge.datasets.edge_columns import EdgeSchema, are_measurements
from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import SPLITS
from kge.utils.table_file import TableFile
from kge.utils.tables import Table, TableSource

DEFAULT_RELATION = "related_to"
MIN_CHECKED_ROWS = 20
_MAX_SAMPLED_ROWS = 100_000
_MAX_INCOMPLETE_FRACTION = 0.01
# A first row that shares no cell is a header if this fraction of the other rows do share one.
_MIN_RECURRING_RELATIONS, _MIN_RECURRING_ENDPOINTS = 0.9, 0.99
_ID_SPACE = re.compile(r".*:(?:START|END)_ID\((.+)\)")

logger = logging.getLogger(__name__)


def add_edge_table(
    builder: GraphBuilder,
    split: str,
    source: TableSource,
    check_layout: bool = True,
    *,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
) -> None:
    """Add the triples in a table to `split`. An edge without a relation gets `DEFAULT_RELATION`.

    Args:
        builder: Its triples also serve as evidence, so add the training split first.
        split: "train", "valid" or "test".
        source: A path, a `TableFile`, a data frame or a list of tuples.
        check_layout: Refuse a file or data frame of `MIN_CHECKED_ROWS` or more rows that appears to have an
            unknown header or another column order. Disable it for additions to an existing graph.
        columns: As for `TableFile`, for an in-memory `source`.
        header: As for `TableFile`, for an in-memory `source`.
    """
    schema = EdgeSchema()
    schema.max_incomplete_fraction = _MAX_INCOMPLETE_FRACTION
    table = Table(source, schema, TableFile("triples", columns, header))
    fields = pl.col("head"), pl.col("relation").fill_null(DEFAULT_RELATION), pl.col("tail")
    encoded_fields = [field.cast(pl.Categorical) for field in fields]
    futures: list[Future[pl.DataFrame]] = []
    first_line = 0
    with ThreadPoolExecutor(1) as executor:  # encodes one batch while the next is parsed
        for batch in table.iter_batches():
            if len(batch):
                first_line = first_line or batch["line"][0]
                wait(futures[-1:])  # bounds the memory of unencoded batches
                futures.append(executor.submit(batch.select, encoded_fields))
    batches = [future.result() for future in futures]
    builder.skipped["incomplete rows"] += table.skipped_count
    if check_layout and not table.is_list and sum(map(len, batches)) >= MIN_CHECKED_ROWS:
        _check_layout(table, batches, builder, first_line)
    for batch in _separate_id_spaces(table, batches):
        builder.add_triples(split, batch)


def read_triple_rows(source: TableSource, keep_incomplete: bool = False) -> pl.DataFrame:
    """Return the columns head, relation, tail and line of a list of triples or patterns, in its order.

    With `keep_incomplete`, an empty cell is "" instead of an error.
    """
    schema = EdgeSchema()
    schema.keeps_incomplete_rows = keep_incomplete
    rows = pl.concat(Table(source, schema, "triples").iter_batches())
    return rows.with_columns(pl.col("relation").fill_null(DEFAULT_RELATION))


def _check_layout(table: Table, batches: list[pl.DataFrame], builder: GraphBuilder, first_line: int) -> None:
    layout = table.layout
    checks_header = layout.header is None and table.file.header is None
    checks_order = layout.is_positional and "relation" in layout.indices
    if not checks_header and not checks_order:
        return
    known_batches = [batch for split in SPLITS for batch in builder.triples[split]]
    stride = 1 + sum(map(len, batches)) // _MAX_SAMPLED_ROWS
    counts = _count_names([pl.concat(batches).gather_every(stride)])
    first_row = batches[0].head(1)
    has_header = (
        checks_header
        and not _has_recurring_cell(first_row, counts, table)  # usually spares counting every row
        and _is_first_row_isolated(first_row, batches, _count_names(batches + known_batches), table)
    )
    relation_index = _find_relation_index(counts) if checks_order else 1
    if checks_order and relation_index == 1 and _has_weight_column(batches[0]):
        relation_index = 2
    if known_batches and relation_index != 1:  # a small split can be atypical
        known_relations = pl.concat(batch["relation"].unique() for batch in known_batches)
        if (
            pl.concat(batches)["relation"].is_in(known_relations.implode()).sum()
            > counts[1].sum() * stride / 2
        ):
            relation_index = 1
    positions = [index + 1 for index in layout.indices.values()]
    if checks_order and not known_batches and _has_row_numbers(batches[0], counts):
        raise InputError(
            f"the first column appears to be a row index; pass `columns={positions[1:]}` to read the others "
            f"as an edge list, or `columns={positions}` if it holds the heads",
            table.file,
        )
    if relation_index != 1:
        relation = positions.pop(relation_index)
        raise InputError(
            "the middle column appears to hold entities, not relations; "
            f"pass `columns={[positions[0], relation, positions[1]]}` if column {relation} is the relation, "
            f"`columns={positions}` if there is none, or `columns={sorted([*positions, relation])}` to keep "
            f"the order; add `header=True` if the first row is a header{' (it seems to be)' * has_header}, "
            "or `header=False` if it is not",
            table.file,
        )
    if has_header:
        cells = ", ".join(first_row.select(*layout.indices).row(0))
        raise InputError(
            f"the first row ({cells}) appears to be a header, since none of its cells recurs; "
            "pass `header=True` to skip it or `header=False` to read it as a triple, "
            f"and `columns` if the order is not {', '.join(layout.indices)}",
            table.file,
            first_line,
        )


def _has_weight_column(batch: pl.DataFrame) -> bool:
    """Whether the tails are measurements and the heads are not, as in a weighted edge list."""
    heads, _, tails = batch.head(1000).cast(pl.String)
    return are_measurements(tails.to_list()) and not are_measurements(heads.to_list())


def _has_row_numbers(batch: pl.DataFrame, counts: np.ndarray) -> bool:
    """Whether the heads are consecutive integers, except in a tree or a list of one relation's values."""
    numbers = batch["head"].slice(1, 1000).cast(pl.String).str.to_integer(strict=False)  # skips a header
    if len(numbers) < MIN_CHECKED_ROWS - 1 or numbers.has_nulls() or not (numbers.diff() == 1).all():
        return False
    heads, relations, tails = counts > 0
    return bool(counts[0].max() == 1 and relations.sum() > 1 and (heads & tails).sum() < heads.sum() / 4)


def _get_codes(batch: pl.DataFrame, name: str) -> np.ndarray:
    return batch[name].to_physical().to_numpy()


def _count_names(batches: list[pl.DataFrame]) -> np.ndarray:
    """Return the number of occurrences of each category code in each column, with shape (3, codes)."""
    code_count = 1 + max(_get_codes(batch, name).max() for batch in batches for name in TRIPLE_FIELDS)
    counts = np.zeros((3, code_count), np.int32)
    for batch in batches:
        for column_counts, name in zip(counts, TRIPLE_FIELDS, strict=True):
            np.add.at(column_counts, _get_codes(batch, name), np.int32(1))
    return counts


def _has_recurring_cell(row: pl.DataFrame, counts: np.ndarray, table: Table) -> bool:
    """Whether a cell of `row` occurs in another row. `person,relation,person` repeats one of its own."""
    codes = [_get_codes(row, name)[0] for name in table.layout.indices]
    return any(counts[:, code].sum() > codes.count(code) for code in codes)


def _is_first_row_isolated(
    first_row: pl.DataFrame, batches: list[pl.DataFrame], counts: np.ndarray, table: Table
) -> bool:
    """Whether no cell of `first_row` recurs, although the relations of the other rows do."""
    names = list(table.layout.indices)
    if _has_recurring_cell(first_row, counts, table):
        return False
    recurs = counts.sum(axis=0) > 1
    has_relation = "relation" in names
    keys = ["relation"] if has_relation else names
    recurring_count = sum(
        np.any([recurs[_get_codes(batch, name)] for name in keys], axis=0).sum() for batch in batches
    )
    min_fraction = _MIN_RECURRING_RELATIONS if has_relation else _MIN_RECURRING_ENDPOINTS
    return int(recurring_count) >= min_fraction * (sum(map(len, batches)) - 1)


def _find_relation_index(counts: np.ndarray) -> int:
    """Return 0 or 2 if that column plainly holds the relations and the middle one entities; otherwise 1."""
    occurs = counts > 0
    sizes = occurs.sum(axis=1)

    def compute_overlap(left: int, right: int) -> float:
        """The Jaccard index of the names in two columns. Heads and tails share names; relations do not."""
        return (occurs[left] & occurs[right]).sum() / (occurs[left] | occurs[right]).sum()

    outer_overlap = compute_overlap(0, 2)
    for candidate, other in ((2, 0), (0, 2)):
        overlap = compute_overlap(1, other)
        if overlap > 2 * outer_overlap and (overlap >= 0.5 or sizes[candidate] < sizes[1]):
            return candidate
    # In a bipartite graph no columns overlap, but there are fewer relations than entities.
    if outer_overlap:
        return 1
    if sizes[1] > 4 * sizes[0] and sizes[0] < sizes[2]:  # a few heads may have several attributes each
        return 0
    return 2 if sizes[1] > 2 * sizes[2] else 1


def _separate_id_spaces(table: Table, batches: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Under Neo4j's `:START_ID(Person)` and `:END_ID(Movie)`, equal IDs denote different nodes."""
    header, indices = table.layout.header, table.layout.indices
    matches = {
        name: header and _ID_SPACE.fullmatch(header.get_cell(indices[name])) for name in ("head", "tail")
    }
    spaces = {name: match[1] for name, match in matches.items() if match}
    if len(set(spaces.values())) < 2 or not batches or not _count_names(batches)[::2].all(axis=0).any():
        return batches
    message = "%s: the ID spaces %s and %s share IDs, so each ID is prefixed with its space and a colon"
    logger.warning(message, table.file, *spaces.values())
    columns = {name: f"{space}:" + pl.col(name).cast(pl.String) for name, space in spaces.items()}
    return [batch.with_columns(**columns) for batch in batches]

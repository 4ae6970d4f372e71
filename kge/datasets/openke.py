"""Reader for OpenKE's layout: a row count on the first line, then the IDs of head, tail, relation."""

import polars as pl

from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.utils.table_file import TableFile
from kge.utils.tables import iter_line_batches, normalize_cells

_TRIPLE_ROW = r"^(?<head>[0-9]+)\s+(?<tail>[0-9]+)\s+(?<relation>[0-9]+)$"
_NAME_ROW = r"^(?<name>.*\S)\s+(?<id>[0-9]+)$"


def add_openke(
    builder: GraphBuilder,
    split_paths: dict[str, TableFile],
    entities_path: TableFile | None,
    relations_path: TableFile | None,
) -> None:
    """Add each split to `builder`. If `entities_path` or `relations_path` is None, IDs are used as names."""
    tables = {path: _read_name_file(path) for path in (entities_path, relations_path) if path}
    for split, path in split_paths.items():
        rows = _read_counted_rows(path, _TRIPLE_ROW, "three IDs: head, tail, relation")
        for column, table_path in zip(
            TRIPLE_FIELDS, (entities_path, relations_path, entities_path), strict=True
        ):
            if table_path is None:
                continue
            table = tables[table_path]
            names = rows[column].replace_strict(table["id"], table["name"], default=None)
            if names.has_nulls():
                row = rows.filter(names.is_null()).row(0, named=True)
                raise InputError(
                    f"{column} {row[column]} is not in {table_path.path.name}; add it there",
                    path,
                    row["line"],
                )
            rows = rows.with_columns(names)
        builder.add_triples(split, rows)


def _read_name_file(path: TableFile) -> pl.DataFrame:
    table = _read_counted_rows(path, _NAME_ROW, "a name followed by its ID")
    duplicates = table.filter(~pl.col("id").is_first_distinct())
    if not duplicates.is_empty():
        raise InputError("duplicate ID; each name must have a unique ID", path, duplicates["line"][0])
    return table


def _read_counted_rows(path: TableFile, pattern: str, expected_format: str) -> pl.DataFrame:
    batches = (
        batch.with_columns(normalize_cells(batch["text"])).drop_nulls() for batch in iter_line_batches(path)
    )
    lines = pl.concat([pl.DataFrame(schema={"line": pl.get_index_type(), "text": pl.String}), *batches])
    declared_count = lines["text"][0] if len(lines) else ""
    if declared_count.isdecimal():
        lines = lines[1:]
    rows = lines.select("line", pl.col("text").str.extract_groups(pattern)).unnest("text")
    invalid_rows = rows.filter(pl.any_horizontal(pl.all().is_null()))
    if not invalid_rows.is_empty():
        raise InputError(
            f"expected {expected_format}; correct or remove the line", path, invalid_rows["line"][0]
        )
    if declared_count.isdecimal() and int(declared_count) != len(rows):
        raise InputError(f"the declared count is {declared_count} but {len(rows)} rows follow", path, 1)
    return rows

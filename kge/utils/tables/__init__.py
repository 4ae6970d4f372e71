"""The table reader, for graphs, labels, names and parallel text.

A format reader (`delimited`, `structured`, `workbook`) turns a source into a `RawTable` of rows of cells.
`layout` finds its header and maps its columns to a `TableSchema`. `reader` streams and validates the rows.
"""

# Lazy, so that a schema can be defined without importing polars.
lazy from kge.utils.tables.cells import BATCH_ROWS, TableSource, normalize_cells
lazy from kge.utils.tables.lines import iter_line_batches
lazy from kge.utils.tables.reader import TABLE_SUFFIXES, Table, read_table
lazy from kge.utils.tables.schema import Row, TableSchema, normalize_header

__all__ = [
    "BATCH_ROWS",
    "TABLE_SUFFIXES",
    "Row",
    "Table",
    "TableSchema",
    "TableSource",
    "iter_line_batches",
    "normalize_cells",
    "normalize_header",
    "read_table",
]

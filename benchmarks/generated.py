"""Generated graphs of any size."""

from pathlib import Path

import numpy as np
import polars as pl

RELATIONS, _CHUNK_SIZE = 100, 500_000
TSV_LINE = "Q{}\tP{}\tQ{}"


def write_graph(path: Path, entities: int, triples: int, line: str = TSV_LINE) -> None:
    """Seeded random triples, whose heads cycle through all entities. `line` is a template for three ids."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, triples, _CHUNK_SIZE):
            heads = np.arange(start, min(start + _CHUNK_SIZE, triples)) * 1_000_003 % entities
            columns = (
                heads,
                random.integers(RELATIONS, size=len(heads)),
                random.integers(entities, size=len(heads)),
            )
            rows = pl.DataFrame(list(columns))
            rows.select(pl.format(line, *rows.columns)).write_csv(
                file, include_header=False, quote_style="never"
            )

"""Reader for BetaE's layout: triples of integer IDs, each with its inverse, and pickled name tables."""

from pathlib import Path

import polars as pl

from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import SPLITS
from kge.utils.pickles import read_pickled_dict
from kge.utils.tables import normalize_cells, read_table

_NAME_FILES = ("id2ent.pkl", "id2rel.pkl")


def is_betae(directory: Path) -> bool:
    return (directory / _NAME_FILES[0]).is_file()


def read_names(directory: Path) -> tuple[list[str], list[str]]:
    """Return the entity and undirected relation names. As in `TripleIndex`, 2r + 1 is the inverse of 2r."""
    entities, relations = (_read_name_file(directory / file) for file in _NAME_FILES)
    if len(relations) % 2:
        raise InputError("every relation must be followed by its inverse", directory / _NAME_FILES[1])
    has_sign_prefix = all(name.startswith("+") for name in relations[::2])
    return entities, [name[has_sign_prefix:] for name in relations[::2]]


def _read_name_file(path: Path) -> list[str]:
    name_by_id = read_pickled_dict(path)
    names = normalize_cells(
        pl.Series([str(name_by_id.get(index, "")) for index in range(len(name_by_id))], dtype=pl.String)
    )
    if names.has_nulls() or names.is_duplicated().any():
        raise InputError("expected consecutive IDs from 0, each with a unique name", path)
    return names.to_list()


def add_betae(builder: GraphBuilder, directory: Path) -> None:
    entities, relations = (pl.Series(names, dtype=pl.String) for names in read_names(directory))
    for split in SPLITS:
        if not (path := directory / f"{split}.txt").exists() and split != "train":
            continue
        rows = read_table(path, [(field,) for field in TRIPLE_FIELDS]).with_columns(
            pl.col(TRIPLE_FIELDS).cast(pl.UInt32, strict=False)
        )
        head, relation, tail = map(pl.col, TRIPLE_FIELDS)
        is_valid = (head < len(entities)) & (relation < 2 * len(relations)) & (tail < len(entities))
        if len(invalid_rows := rows.filter(~is_valid.fill_null(False))):
            raise InputError(
                f"expected three IDs from {' and '.join(_NAME_FILES)}", path, invalid_rows["line"][0]
            )
        is_inverse = relation % 2 == 1
        rows = rows.select(
            head=pl.when(is_inverse).then(tail).otherwise(head),
            relation=relation // 2,
            tail=pl.when(is_inverse).then(head).otherwise(tail),
        ).unique()
        vocabularies = zip(TRIPLE_FIELDS, (entities, relations, entities), strict=True)
        builder.add_triples(
            split, pl.DataFrame({column: names.gather(rows[column]) for column, names in vocabularies})
        )
    builder.presplit = True

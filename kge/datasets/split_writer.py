"""Splits a graph and writes it, by name, as a directory that `read_graph` reads."""

import io
import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kge.datasets.annotations import write_annotations
from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS
from kge.triples.graph import SPLITS, Graph, create_empty_triples
from kge.triples.splitting import HELD_OUT_FRACTION, SPLIT_SEED, get_default_split_size, hold_out_triples
from kge.triples.vocabulary import Vocabulary
from kge.utils.storage import write_directory_atomically

_UNSAFE_IN_TSV = r'[\x00-\x1f"]|^#'
_MIN_SIZE_RATIO = 0.9  # of the requested size; a split may fall short of it by part of a group of duplicates

logger = logging.getLogger(__name__)


def write_splits(
    data: Any,
    out: str | PathLike[str],
    relation: str | Sequence[str] = (),
    valid_fraction: float | None = None,
    test_fraction: float | None = None,
    seed: int = SPLIT_SEED,
) -> dict[str, int]:
    """Split a graph into train, valid and test files. The defaults give the split that `fit` would use.

    Args:
        data: Anything that `read_graph` accepts. Existing splits are merged first.
        out: The output directory.
        relation: The relation or relations, by identifier or label, to hold out triples of; by default all.
        valid_fraction: The fraction of those triples for valid; by default 0.05, but at most 10,000 triples.
        test_fraction: The same for test.
        seed: The seed of the random selection.

    Returns:
        The number of triples in each split.
    """
    fractions = {"valid": valid_fraction, "test": test_fraction}
    for split, fraction in fractions.items():
        if fraction is not None and not 0 <= fraction < 1:
            raise InputError(f"`{split}_fraction` must be at least 0 and less than 1, not {fraction}")
    if not 0 < sum(HELD_OUT_FRACTION if value is None else value for value in fractions.values()) < 1:
        raise InputError("`valid_fraction` and `test_fraction` must add up to more than 0 and less than 1")
    if seed < 0:
        raise InputError(f"`seed` must be 0 or more, not {seed}")
    with write_directory_atomically(Path(out), "graph split") as directory:
        graph = _merge_splits(read_graph(data))
        vocabulary = Vocabulary("relation", graph.relations, graph.labels)
        relation_ids = vocabulary.get_ids([relation] if isinstance(relation, str) else relation)
        graph = _hold_out_fractions(graph, fractions, relation_ids, seed)
        _write_triples(graph, directory)
        write_annotations(graph, directory)
    return {split: len(getattr(graph, split)) for split in SPLITS}


def _merge_splits(graph: Graph) -> Graph:
    if not len(graph.valid) and not len(graph.test):
        return graph
    logger.info("Merging the existing splits before splitting again")
    _, indices = np.unique(graph.encode_triples(triples := graph.triples), return_index=True)
    return replace(graph, train=triples[indices], valid=create_empty_triples(), test=create_empty_triples())


def _hold_out_fractions(
    graph: Graph, fractions: dict[str, float | None], relation_ids: list[int], seed: int
) -> Graph:
    def count_selected(triples: np.ndarray) -> int:
        return int(np.isin(triples[:, 1], relation_ids).sum()) if relation_ids else len(triples)

    total = count_selected(graph.train)
    sizes = {
        split: get_default_split_size(total) if fraction is None else round(fraction * total)
        for split, fraction in fractions.items()
        if fraction != 0
    }
    split_graph = hold_out_triples(graph, sizes, seed, relation_ids)
    cause = "every entity and relation keeps a triple in train, and duplicates stay together"
    for split, size in sizes.items():
        if not size:
            raise InputError(f"{total} triples are too few for a {split} split; raise `{split}_fraction`")
        if not (count := count_selected(getattr(split_graph, split))):
            raise InputError(f"none of the {total} triples can be held out for {split}, since {cause}")
        if count < _MIN_SIZE_RATIO * size:
            logger.warning("%s has %d triples instead of %d, since %s", split, count, size, cause)
    return split_graph


def _write_triples(graph: Graph, directory: Path) -> None:
    """Write TSV, or Parquet if a name would need quoting, on which readers of TSV disagree."""
    entities, relations = pl.Series(graph.entities), pl.Series(graph.relations)
    uses_parquet = any(names.str.contains(_UNSAFE_IN_TSV).any() for names in (entities, relations))
    for split in SPLITS:
        if not len(triples := getattr(graph, split)):
            continue
        columns = zip(TRIPLE_FIELDS, (entities, relations, entities), triples.T, strict=True)
        table = pl.DataFrame({field: names.gather(ids) for field, names, ids in columns})
        buffer = io.BytesIO()  # polars would not raise OSError on a full disk
        if uses_parquet:
            table.write_parquet(buffer)
        else:
            table.write_csv(buffer, separator="\t", quote_style="never")
        (directory / f"{split}.{'parquet' if uses_parquet else 'tsv'}").write_bytes(buffer.getbuffer())

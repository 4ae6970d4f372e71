"""Reading the false triples against which `evaluate` computes an AUC."""

import logging
from os import PathLike

import numpy as np

from kge.datasets.edge_table import read_triple_rows
from kge.errors import InputError
from kge.evaluation.link_prediction import find_ranked_sides
from kge.inference.embeddings import Embeddings
from kge.triples.index import is_row_in
from kge.triples.vocabulary import Vocabulary
from kge.utils.tables import TableSource

log = logging.getLogger(__name__)


def read_negatives(
    embeddings: Embeddings,
    source: TableSource,
    positives: np.ndarray,
    known: np.ndarray,
    allowed: np.ndarray | None,
) -> np.ndarray:
    """Return the distinct triples [n, 3] of `source` that can be compared with `positives`, as model ids.

    Args:
        embeddings: The loaded model, which resolves identifiers and labels.
        source: A table of head, relation and tail.
        positives: The held-out triples. Negatives of other relations are omitted.
        known: The true triples, which are skipped with a warning.
        allowed: A mask [entities]. Negatives that have neither a head nor a tail in it are omitted.
    """
    rows, file = read_triple_rows(source), source if isinstance(source, str | PathLike) else None
    vocabularies = {
        "head": embeddings.entities,
        "relation": embeddings.relations,
        "tail": embeddings.entities,
    }
    triples = np.stack(
        [_encode_names(table, rows[name].to_list()) for name, table in vocabularies.items()], 1
    )
    is_unknown = (triples < 0).any(1)
    is_true = ~is_unknown & is_row_in(triples, known)
    for mask, reason in (
        (is_unknown, "have an unknown or ambiguous name"),
        (is_true, "are known to be true"),
    ):
        if mask.any():
            example = rows.row(int(mask.argmax()))[:3]
            log.warning("skipped %d row(s) of `negatives` that %s, such as %s", mask.sum(), reason, example)
    triples = triples[~is_unknown & ~is_true]
    triples = triples[np.isin(triples[:, 1], positives[:, 1]) & find_ranked_sides(triples, allowed).any(0)]
    if not len(triples):
        raise InputError(
            "`negatives` has no false triple with the model's entities and a relation that is evaluated", file
        )
    return np.unique(triples, axis=0)


def _encode_names(vocabulary: Vocabulary, names: list[str]) -> np.ndarray:
    """Return the id of each of `names`, or -1 if it is unknown or ambiguous."""
    matches = {name: vocabulary.find_ids(name) for name in set(names)}
    return np.array([matches[name][0] if len(matches[name]) == 1 else -1 for name in names], np.int32)

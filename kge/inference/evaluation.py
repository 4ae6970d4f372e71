"""Evaluate a loaded model on a graph, matching entities and relations by name."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, Literal

import numpy as np

from kge.datasets.loading import read_graph
from kge.errors import InputError
from kge.evaluation.link_prediction import LinkPredictionEvaluation, find_ranked_sides
from kge.inference.candidates import Candidates, select_candidates
from kge.inference.embeddings import Embeddings
from kge.inference.negatives import read_negatives
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.triples.graph import Graph, remap_triples
from kge.triples.index import TripleIndex, is_row_in, select_incident_triples
from kge.triples.splitting import MIN_HELD_OUT_COUNT
from kge.triples.statistics import count_leaked_duplicates, count_unseen, is_in_train

log = logging.getLogger(__name__)


def evaluate(
    embeddings: Embeddings,
    data: Any,
    split: Literal["valid", "test"] = "test",
    team: ProcessGroup = SINGLE_PROCESS_GROUP,
    *,
    relation: str | Sequence[str] | None = None,
    type: str | None = None,
    candidates: Candidates | None = None,
    negatives: Any = None,
) -> dict[str, Any]:
    """Compute filtered link prediction metrics in both directions, omitting the model's training triples.

    The result also has a degree baseline and, for a reranked model, the calibration of its probabilities and
    the embedding's own metrics. Rules use only training triples, whatever `facts` the model was loaded with.

    Args:
        embeddings: A loaded model.
        data: Anything that `read_graph` accepts. For the graph that the model was trained from, a split
            that `data` lacks is the one stored in the model. Any other unsplit file is all test data.
        split: The split to rank.
        team: The process group from `distributed`.
        relation: Rank only the triples of this relation, or of these relations.
        type: Rank only the heads and tails of this entity type, among the entities of that type.
        candidates: Rank only the heads and tails in this list or table of entities, among those entities.
        negatives: False triples, as a file, a data frame or a list, against which to compute the AUC.

    Raises:
        InputError: `data` has no such split, or the model was trained on all of it.
    """
    if split not in ("valid", "test"):
        raise InputError(f"`split` must be valid or test, not {split!r}")
    graph = read_graph(data)
    relation_ids = embeddings.relations.get_ids([relation] if isinstance(relation, str) else relation or ())
    allowed = select_candidates(embeddings, type, candidates)
    check_process_group(team, embeddings, graph, lambda: (split, relation_ids, _hash_array(allowed)))
    known = _to_model_ids(embeddings, graph, graph.triples)
    if not len(getattr(graph, split)) and not len(graph.valid) and _is_same_graph(embeddings.graph, known):
        graph = embeddings.graph
        if not len(getattr(graph, split)):
            raise InputError(
                f"the model was trained from this graph with no {split} triples held out; "
                "evaluate it on new triples, or train it with a held-out split"
            )
    triples = _select_triples(graph, split)
    remapped = _to_model_ids(embeddings, graph, triples)
    is_selected = find_ranked_sides(remapped, allowed).any(0)
    if relation_ids:
        is_selected &= np.isin(remapped[:, 1], relation_ids)
    if not is_selected.any():
        filters = {"relation": relation or None, "type": type, "candidates": candidates}
        names = " and ".join(f"`{name}`" for name, value in filters.items() if value is not None)
        raise InputError(f"none of the {len(triples)} {split} triples matches {names}")
    triples, remapped = triples[is_selected], remapped[is_selected]
    known = np.concatenate([known[(known >= 0).all(1)], embeddings.graph.triples])
    is_trained_on = is_in_train(embeddings.graph, remapped)
    if is_trained_on.all():
        raise InputError(f"the model was trained on all {len(triples)} of these triples; pass held-out ones")
    remapped = remapped[~is_trained_on]
    rankable = remapped[(remapped >= 0).all(1)]
    if negatives is not None:
        negatives = read_negatives(embeddings, negatives, rankable, known, allowed)
    team.check_consistency(embeddings.model.device.type, lambda: _hash_array(negatives), "negatives")
    known_index = TripleIndex(select_incident_triples(known, remapped))
    metrics = evaluate_split(
        embeddings, graph, triples, known_index, team, allowed=allowed, negatives=negatives
    )
    _warn_about_optimism(embeddings, rankable, split)
    return metrics


def evaluate_split(
    embeddings: Embeddings,
    graph: Graph,
    triples: np.ndarray,
    known: TripleIndex,
    process_group: ProcessGroup,
    *,
    allowed: np.ndarray | None = None,
    negatives: np.ndarray | None = None,
) -> dict[str, Any]:
    """Compute the metrics of the `triples` that the model was not trained on; there must be at least one.

    `triples` is in the ids of `graph`; the other arrays, which `LinkPredictionEvaluation` describes, are in
    those of the model. Rules use only training triples, whatever `facts` the model was loaded with.
    """
    model_graph, remapped = embeddings.graph, _to_model_ids(embeddings, graph, triples)
    is_trained_on = is_in_train(model_graph, remapped)
    triples, remapped = triples[~is_trained_on], remapped[~is_trained_on]
    is_rankable = (remapped >= 0).all(1)
    if not is_rankable.any():
        head, relation, tail = triples[0]
        example = graph.entities[head], graph.relations[relation], graph.entities[tail]
        raise InputError(
            f"every new triple has an entity or relation that is not in the model, such as {example}"
        )
    if leaked_count := int(is_trained_on.sum()):
        log.warning(
            "the model was trained on %d of these triples; only the other %d are ranked",
            *(leaked_count, len(triples)),
        )
    is_in_both_splits = is_row_in(triples, graph.valid) & is_row_in(triples, graph.test)
    metrics = LinkPredictionEvaluation(
        graph=model_graph,
        triples=remapped,
        relation_ids=triples[:, 1],
        relation_names=graph.relations,
        known=known,
        calibration_answers=remapped[is_rankable & ~is_in_both_splits],
        allowed=allowed,
        negatives=negatives,
        process_group=process_group,
    ).compute_metrics(embeddings.model, embeddings.reranker)
    train_counts = np.bincount(model_graph.train[:, 1], minlength=len(model_graph.relations))
    train_count_by_name = dict(zip(model_graph.relations, train_counts.tolist(), strict=True))
    unseen_count = count_unseen(model_graph, remapped[is_rankable]) + int((~is_rankable).sum())
    for report in filter(None, (metrics, metrics.get("embedding_only"))):
        report["triples_trained_on"], report["triples_with_unseen_entity"] = leaked_count, unseen_count
        report["triples_in_validation"] = int(is_row_in(remapped, model_graph.valid).sum())
        for name, relation_metrics in report["relations"].items():
            relation_metrics["train_triples"] = train_count_by_name.get(name, 0)
    return metrics


def check_process_group(
    process_group: ProcessGroup, embeddings: Embeddings, graph: Graph, get_request: Callable[[], object]
) -> None:
    """`fit` writes only on the host of rank 0, so the model on another host may be stale."""

    def compute_fingerprint() -> object:
        weights = embeddings.model.get_weights().values()
        digests: list[object] = [_hash_array(tensor.cpu().numpy()) for tensor in weights]
        if (reranker := embeddings.reranker) and reranker.ranker:
            digests += reranker.improves_ranking, _hash_array(reranker.ranker.calibration.logits)
        return digests, embeddings.graph.compute_digest(), graph.compute_digest(), get_request()

    process_group.check_consistency(
        embeddings.model.device.type, compute_fingerprint, "models, data, options"
    )


def _hash_array(array: np.ndarray | None) -> bytes | None:
    return None if array is None else sha256(np.ascontiguousarray(array).data).digest()


def _is_same_graph(model_graph: Graph, triples: np.ndarray) -> bool:
    """Whether `triples`, in the model's ids, are exactly those of all splits of `model_graph`."""
    return bool((triples >= 0).all()) and np.array_equal(
        model_graph.encode_unique_triples(triples), model_graph.encode_unique_triples(model_graph.triples)
    )


def _select_triples(graph: Graph, split: str) -> np.ndarray:
    if len(triples := getattr(graph, split)):
        return triples
    if len(graph.valid) or len(graph.test):
        raise InputError(f"the data has no {split} triples")
    if split == "valid":
        raise InputError(
            '`split="valid"` requires a directory of splits or the file that the model was trained from; '
            "omit it to rank this file as test data"
        )
    return graph.train


def _warn_about_optimism(embeddings: Embeddings, triples: np.ndarray, split: str) -> None:
    """Warn about ranked `triples`, in the model's ids, that influenced training indirectly."""
    model_graph, reranker = embeddings.graph, embeddings.reranker
    count = is_row_in(triples, model_graph.valid).sum()
    if count and reranker and reranker.has_probabilities and len(model_graph.valid) >= MIN_HELD_OUT_COUNT:
        log.warning(
            "%d of the ranked triples were the model's validation triples, on which its ranker was fitted "
            "unless it was trained with `eval=False`; metrics.json has the cross-validated metrics",
            count,
        )
    elif count and split == "test":
        log.warning("%d of the ranked triples were the model's validation triples", count)
    graph = replace(model_graph, test=np.concatenate([model_graph.test, triples]))
    if count := count_leaked_duplicates(graph, triples):
        log.warning(
            "the model was trained on %d of the ranked triples reversed or under an equivalent relation, "
            "which inflates its metrics",
            count,
        )


def _to_model_ids(embeddings: Embeddings, graph: Graph, triples: np.ndarray) -> np.ndarray:
    """Map `triples` from the ids of `graph` to the model's, with -1 for a name that is not in the model."""
    return remap_triples(embeddings.graph.map_names_to_ids(graph.entities, graph.relations), triples)

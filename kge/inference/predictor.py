"""Turns patterns of ids into predictions that have names, probabilities and evidence."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from kge.errors import InputError
from kge.inference.candidates import find_type_members
from kge.inference.new_links import NewLinkFilter
from kge.inference.reasons import RuleFormatter
from kge.inference.results import (
    Evidence,
    Explainable,
    LinkPrediction,
    Prediction,
    Predictions,
    RelationPrediction,
)
from kge.inference.search import LinkSearch, ScoredLinks, score_triples
from kge.models import Model
from kge.queries.scorer import Scorer
from kge.reranking.reranker import Reranker
from kge.reranking.scorer import RerankedScorer
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex
from kge.triples.vocabulary import Vocabulary

_REASON_COUNT = 3


class Predictor:
    """Predicts the links of `graph` from `facts` [n, 3].

    Attributes:
        reranked: `model` with its reranker, which gives probabilities and evidence, or None.
        scorer: `reranked` if reranking improved the held-out ranking, and otherwise `model`.
    """

    def __init__(self, model: Model, graph: Graph, reranker: Reranker | None, facts: np.ndarray):
        self.model, self.graph, self.facts = model, graph, facts
        self.reranked = RerankedScorer(model, reranker, facts) if reranker else None
        self.scorer: Scorer = (
            self.reranked if self.reranked and self.reranked.reranker.improves_ranking else model
        )
        self.entities = Vocabulary("entity", graph.entities, graph.labels)
        self.relations = Vocabulary("relation", graph.relations, graph.labels)
        self.formatter = RuleFormatter(self.entities, self.relations)

    @cached_property
    def known(self) -> TripleIndex:
        return TripleIndex(self.facts)

    @cached_property
    def new_link_filter(self) -> NewLinkFilter:
        type_members = find_type_members(self.graph, self.entities).values()
        return NewLinkFilter(self.known, len(self.graph.entities), type_members)

    def predict_patterns(
        self,
        ids: np.ndarray,
        k: int,
        new_only: bool,
        allowed: np.ndarray | None,
        min_probability: float | None,
    ) -> Iterator[Predictions]:
        """Yield the predictions for each pattern in `ids` [n, 3], in which -1 is an element to predict.

        `allowed` is a mask [entities] of the permitted answers.
        """
        if allowed is not None and (ids[:, 1] < 0).any():
            raise InputError("`type` and `candidates` select entities; omit them to predict a relation")
        if min_probability is not None:
            self.get_calibrated_scorer(ids[ids[:, 1] >= 0, 1])
            if not 0 <= min_probability <= 1:
                raise InputError(f"`min_probability` must be between 0 and 1, not {min_probability}")
        search = LinkSearch(
            self.model, self.scorer, self.known, lambda: self.new_link_filter, k, new_only, allowed
        )
        for start in range(0, len(ids), chunk_size := self.scorer.query_chunk_size):
            for predictions in self._predict_chunk(search, ids[start : start + chunk_size]):
                if min_probability is not None:
                    predictions = [row for row in predictions if (row.probability or 0) >= min_probability]
                yield predictions

    def get_reranked_scorer(self) -> RerankedScorer:
        """Raise `InputError` if the model has no reranker."""
        if not self.reranked:
            raise InputError(
                "this model has no reranker, which probabilities and rules require; repeat its training "
                "command, with `rerank=True` if that run has finished"
            )
        return self.reranked

    def get_calibrated_scorer(self, relations: np.ndarray) -> RerankedScorer:
        """Raise `InputError` unless each of the undirected `relations` has probabilities."""
        if not (reranked := self.get_reranked_scorer()).reranker.has_probabilities:
            raise InputError("this model has no probabilities, because training held out too few triples")
        if len(added := relations[~reranked.reranker.is_calibrated(relations)]):
            raise InputError(
                f"the relation {self.relations.names[added[0]]!r} has no probabilities, because a small "
                "update added it; warm-start with `steps` to fit a new ranker"
            )
        return reranked

    def compute_probabilities(self, triples: np.ndarray, scores: np.ndarray) -> list[float | None]:
        """`scores` are those of `self.scorer`. The probabilities are None if the model has none."""
        if not self.reranked or not self.reranked.reranker.has_probabilities:
            return [None] * len(triples)
        if self.scorer is not self.reranked:
            scores = score_triples(self.reranked, triples)
        is_calibrated = self.reranked.reranker.is_calibrated(triples[:, 1]) | self.known.has_triples(triples)
        probabilities = self.reranked.to_probabilities(scores).tolist()
        return [
            value if has_value else None
            for value, has_value in zip(probabilities, is_calibrated, strict=True)
        ]

    def find_evidence(self, triple: np.ndarray, max_count: int) -> list[Evidence]:
        (evidence,) = self.get_reranked_scorer().explain(triple[None], max_count)
        return list(map(self.formatter.decode_evidence, evidence))

    def _predict_chunk(self, search: LinkSearch, ids: np.ndarray) -> Iterator[list[Any]]:
        """Yield the predictions for each pattern in `ids` [n, 3]. Entity queries are scored as one batch."""
        is_entity_query = (ids[:, 0] < 0) != (ids[:, 2] < 0)
        if is_entity_query.any():
            heads, relations, tails = ids[is_entity_query].T
            links = search.find_targets(np.maximum(heads, tails), 2 * relations + (heads < 0))
            targets = np.where(heads[links.query_indices] < 0, links.triples[:, 0], links.triples[:, 2])
            columns = self.entities.get_names_and_labels(targets.tolist())
            predictions = self._build_results(Prediction, links, *columns)
            bounds = pairwise(links.query_indices.searchsorted(np.arange(len(heads) + 1)).tolist())
        for head, relation, tail in ids.tolist():
            if relation < 0:
                links = search.find_relations(head, tail)
                columns = self.relations.get_names_and_labels(links.triples[:, 1].tolist())
                yield self._build_results(RelationPrediction, links, *columns)
            elif head < 0 and tail < 0:
                yield self._predict_pairs(search, relation)
            else:
                yield predictions[slice(*next(bounds))]

    def _predict_pairs(self, search: LinkSearch, relation: int) -> list[LinkPrediction]:
        if self.reranked and self.reranked.reranker.has_probabilities:
            # The ranker's scores are comparable between queries, even if it is no better within one.
            search = replace(search, scorer=self.reranked)
        links = search.find_pairs(relation)
        if search.scorer is not self.scorer:
            links = links._replace(scores=score_triples(self.scorer, links.triples))
        heads, tails = map(self.entities.get_names_and_labels, links.triples[:, ::2].T.tolist())
        return self._build_results(LinkPrediction, links, *heads, *tails)

    def _build_results[T: Explainable](
        self, result_class: Callable[..., T], links: ScoredLinks, *name_columns: Iterable[str | None]
    ) -> list[T]:
        _, triples, scores = links
        is_known, probabilities = self.known.has_triples(triples), self.compute_probabilities(triples, scores)
        columns = *name_columns, scores.tolist(), is_known.tolist(), probabilities
        results = list(map(result_class, *columns, strict=True))
        if self.reranked:
            for result, triple in zip(results, triples, strict=True):
                result.defer_evidence(partial(self.find_evidence, triple, _REASON_COUNT))
        return results

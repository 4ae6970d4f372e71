"""The indexes and caches that all logical queries on one loaded model share."""

from functools import cached_property

import numpy as np
import torch

from kge.config import QueryOptions
from kge.errors import InputError
from kge.inference.predictor import Predictor
from kge.models import PolyE
from kge.queries.fuzzy_executor import FuzzyExecutor
from kge.queries.link_probabilities import LinkProbabilities, RerankedLinks
from kge.queries.polye_executor import PolyEExecutor
from kge.queries.relation_statistics import Edges, RelationStatistics
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.reranking.scorer import RerankedScorer
from kge.triples.graph import SPLITS
from kge.triples.index import TripleIndex


class QueryEngine:
    """Creates executors that know the facts of `predictor`."""

    def __init__(self, predictor: Predictor):
        self.predictor, graph = predictor, predictor.graph
        self.symbolic = SymbolicExecutor(predictor.known, len(graph.entities))
        # The facts are a concatenation of splits. This maps each of those to the fact count at its end.
        ends = np.cumsum([len(getattr(graph, split)) for split in SPLITS]).tolist()
        self._split_ends = {
            split: end
            for split, end in zip(SPLITS, ends, strict=True)
            if len(getattr(graph, split)) and end <= len(predictor.facts)
        }
        self._split_executors = {self.splits[-1]: self.symbolic}

    @property
    def splits(self) -> list[str]:
        """The splits that have facts, in order."""
        return list(self._split_ends)

    def get_split_executor(self, split: str) -> SymbolicExecutor:
        """Return an executor over the facts of `split` and of the splits before it."""
        if split not in self._split_executors:
            index = TripleIndex(self.predictor.facts[: self._split_ends[split]])
            self._split_executors[split] = SymbolicExecutor(index, self.symbolic.entity_count)
        return self._split_executors[split]

    def create_executor(self, options: QueryOptions) -> FuzzyExecutor | PolyEExecutor:
        model = self.predictor.model
        if isinstance(model, PolyE) and options.engine != "fuzzy":
            if options != QueryOptions(engine=options.engine):
                raise InputError(
                    'PolyE has no `beam` or `negation_scale`; omit them, or set `engine="fuzzy"`'
                )
            return PolyEExecutor(model)
        if options.engine == "polye":
            raise InputError('`engine="polye"` needs a model trained with `model="polye"`')
        return FuzzyExecutor(self._links, self.symbolic, options.beam, options.negation_scale)

    @cached_property
    def _links(self) -> LinkProbabilities:
        predictor, scorer = self.predictor, self.predictor.scorer
        reranker = _LinkReranker(scorer) if isinstance(scorer, RerankedScorer) else None
        return LinkProbabilities(
            predictor.model, RelationStatistics(predictor.known, predictor.graph), reranker
        )


class _LinkReranker:
    """Adapts a `RerankedScorer` to the protocol `LinkReranker`."""

    def __init__(self, scorer: RerankedScorer):
        self._scorer = scorer

    def score_edges(self, edges: Edges, relations: np.ndarray) -> np.ndarray:
        scorer, probabilities = self._scorer, np.full(len(relations), np.nan)
        if len(indices := np.flatnonzero(scorer.reranker.is_calibrated(relations >> 1))):
            ids = (torch.from_numpy(ids[indices]) for ids in (edges.sources, relations, edges.targets))
            probabilities[indices] = scorer.to_probabilities(scorer.score(*ids).numpy())
        return probabilities

    def find_best_links(self, sources: np.ndarray, relations: np.ndarray) -> list[RerankedLinks]:
        scorer = self._scorer
        links = [RerankedLinks(np.empty(0, np.int32), np.empty(0, np.float32))] * len(sources)
        indices = np.flatnonzero(scorer.reranker.is_calibrated(relations >> 1))
        indices = indices[relations[indices].argsort(kind="stable")]  # the reranker batches by relation
        for start in range(0, len(indices), scorer.query_chunk_size):
            chunk = indices[start : start + scorer.query_chunk_size]
            scores = scorer.score_all_targets(
                torch.from_numpy(sources[chunk]), torch.from_numpy(relations[chunk])
            )
            for index, row in zip(chunk.tolist(), scores.numpy(), strict=True):
                targets = np.flatnonzero(scorer.is_logit(row)).astype(np.int32)
                links[index] = RerankedLinks(
                    targets, scorer.to_probabilities(row[targets]).astype(np.float32)
                )
        return links

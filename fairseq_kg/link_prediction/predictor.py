"""A kg_seq2seq model as a link predictor: predictions by name, and filtered metrics."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

import kge
from fairseq_kg.config import Device
from fairseq_kg.conversion.graph_model import load_graph_model
from fairseq_kg.data.datasets import pad_sequences
from fairseq_kg.data.tokenized_graph import MAX_NAME_TOKENS
from fairseq_kg.decoding.trie_search import QueryEntityPairs
from fairseq_kg.tokenization.tokens import PAD
from kge.errors import InputError
from kge.utils.console import track_progress
from kge.utils.devices import select_device

DEFAULT_BEAM_SIZE, MAX_BEAM_SIZE = 50, 1000
MAX_ENTITIES_FOR_EXACT_RANKS = 5000  # the default limit
_QUERY_CHUNK_SIZE = 128


@dataclass(frozen=True)
class Answer:
    entity: str | None  # None for a generated name that is not in the graph
    name: str
    score: float  # log probability
    known: bool  # whether the graph contains this triple


class LinkPredictor:
    """Predicts the missing head or tail of a triple.

    Args:
        model: A model directory from `fairseq-kg graph train` or `fairseq-kg graph export`.
        device: Defaults to the GPU if one is available.
    """

    def __init__(self, model: str | PathLike[str], device: Device | None = None):
        self.device = select_device(device)
        self._task, self._model = load_graph_model(Path(model))
        self._model.to(self.device)
        self._graph = self._task.graph

    def predict(
        self, head: str | None, relation: str, tail: str | None, k: int = 10, free: bool = False
    ) -> list[Answer]:
        """Return the most probable entities for the missing side, best first.

        Args:
            head: An entity, a name that is not in the graph, or None or "?" to predict the head.
            relation: A relation of the graph.
            tail: Like `head`. Exactly one of the two must be missing.
            k: The maximum number of answers.
            free: Decode without constraints, so that an answer need not be an entity of the graph.
        """
        graph, beam_size = self._graph, max(_validate_beam_size("k", k), DEFAULT_BEAM_SIZE)
        anchor, relation_id = graph.parse_query(head, relation, tail)
        known_ids: set[int] = set()
        if not isinstance(anchor, str):
            known_ids = set(
                graph.known_triples.find_answers(np.array([anchor]), np.array([relation_id]))[1].tolist()
            )
        sources = pad_sequences([graph.encode_query(anchor, relation_id)]).to(self.device)
        if free:
            candidates = self._generate_names(sources, beam_size)[0]
        else:
            beam = self._task.trie_search.find_best_entities([self._model], sources, beam_size)[0]
            candidates = [(entity_id, graph.names[entity_id], score) for entity_id, score in beam]
        return [
            Answer(
                None if entity_id is None else graph.entities.names[entity_id],
                name,
                score,
                entity_id in known_ids,
            )
            for entity_id, name, score in candidates[:k]
        ]

    def get_evaluation_triples(self, split: str = "test", sample: int | None = None) -> np.ndarray:
        """Return the [triple_count, 3] IDs of the triples that `evaluate(split, sample)` ranks."""
        triples = self._graph.get_triples(split)[~self._find_trained_on(split)]
        if not len(triples):
            raise InputError(f"the model was trained on every {split} triple, so none can be evaluated")
        if sample is not None and sample < 1:
            raise InputError(f"`sample` must be positive, not {sample}")
        return triples if sample is None else np.random.default_rng(0).permutation(triples)[:sample]

    def _find_trained_on(self, split: str) -> np.ndarray:
        """Return a mask of the triples of `split` that leak from train. It is all false for train itself."""
        heads, relations, tails = self._graph.get_triples(split).T
        is_trained_on = np.zeros(len(heads), bool)
        if split != "train":
            rows, answers = kge.TripleIndex(self._graph.splits["train"]).find_answers(heads, 2 * relations)
            is_trained_on[rows[answers == tails[rows]]] = True
        return is_trained_on

    def evaluate(
        self,
        split: str = "test",
        sample: int | None = None,
        beam: int = DEFAULT_BEAM_SIZE,
        exact: bool | None = None,
        free: bool = False,
    ) -> dict[str, Any]:
        """Compute filtered Hits@1/3/10 by beam search, over head and tail queries.

        Valid or test triples that are also in train are not ranked; "triples_trained_on" counts them.

        Args:
            split: "train", "valid" or "test".
            sample: Evaluate only this many triples, sampled with a fixed seed.
            beam: The beam size.
            exact: Add the metrics of exact ranks under the key "exact". The default for a small graph.
            free: Decode without constraints. An output that is not an entity still occupies a rank.
        """
        _validate_beam_size("beam", beam)
        if free and exact:
            raise InputError("`exact` ranks only the graph's entities, so it cannot be combined with `free`")
        graph, trie_search = self._graph, self._task.trie_search
        if exact is None:
            exact = not free and len(graph.names) <= MAX_ENTITIES_FOR_EXACT_RANKS
        triples = self.get_evaluation_triples(split, sample)
        examples = kge.TripleIndex(triples)
        beam_ranks, exact_ranks = [], []
        with track_progress("ranking", len(examples)) as report_progress:
            for start in range(0, len(examples), _QUERY_CHUNK_SIZE):
                anchors, relations, targets = (
                    column[start : start + _QUERY_CHUNK_SIZE]
                    for column in (examples.anchors, examples.relations, examples.targets)
                )
                queries = map(graph.encode_query, anchors, relations.tolist(), strict=True)
                sources = pad_sequences(queries).to(self.device)
                known = graph.known_triples.find_answers(anchors, relations)
                beam_ranks += self._compute_beam_ranks(sources, targets, known, beam, free)
                if exact:
                    exact_ranks += trie_search.rank_entities([self._model], sources, targets, known).tolist()
                report_progress(len(beam_ranks), "")
        summary = kge.rank_summary(np.array(beam_ranks))
        metrics: dict[str, Any] = {key: value for key, value in summary.items() if key.startswith("hits")}
        trained_on_count = int(self._find_trained_on(split).sum())
        metrics |= {"triples": len(triples), "triples_trained_on": trained_on_count, "beam": beam}
        return metrics | {"exact": kge.rank_summary(np.array(exact_ranks))} if exact else metrics

    def _compute_beam_ranks(
        self, sources: Tensor, targets: np.ndarray, known: QueryEntityPairs, beam_size: int, free: bool
    ) -> list[float]:
        """Return each target's rank in its beam, after filtering out the query's other `known` answers."""
        is_other_answer = known[1] != targets[known[0]]
        excluded = known[0][is_other_answer], known[1][is_other_answer]
        beams: Sequence[Sequence[tuple[int | None, float]]]
        if free:
            pairs = set(zip(excluded[0].tolist(), excluded[1].tolist(), strict=True))
            beams = [
                [(entity_id, score) for entity_id, _, score in beam if (query, entity_id) not in pairs]
                for query, beam in enumerate(self._generate_names(sources, beam_size))
            ]
        else:
            beams = self._task.trie_search.find_best_entities([self._model], sources, beam_size, excluded)
        return list(map(_compute_rank, beams, targets.tolist(), strict=True))

    def _generate_names(self, sources: Tensor, beam_size: int) -> list[list[tuple[int | None, str, float]]]:
        """Run fairseq's beam search. Return each source's distinct outputs as (entity ID, name, score)."""
        options = Namespace(beam=beam_size, max_len_b=MAX_NAME_TOKENS, unnormalized=True)
        generator = self._task.build_generator([self._model], options)
        sample = {"net_input": {"src_tokens": sources, "src_lengths": (sources != PAD).sum(1)}}
        beams = []
        for hypotheses in self._task.inference_step(generator, [self._model], sample):
            scores: dict[tuple[int | None, str], float] = {}
            for hypothesis in hypotheses:
                entity_id = self._graph.find_entity(tokens := hypothesis["tokens"].tolist())
                name = self._graph.decode(tokens) if entity_id is None else self._graph.names[entity_id]
                scores.setdefault((entity_id, name), float(hypothesis["score"]))
            beams.append([(entity_id, name, score) for (entity_id, name), score in scores.items() if name])
        return beams


def _compute_rank(beam: Sequence[tuple[int | None, float]], target: int) -> float:
    """Return the rank of `target`, averaged over ties, or infinity if it is not in `beam`."""
    target_score = dict(beam).get(target)
    ranks = [rank for rank, (_, score) in enumerate(beam, 1) if score == target_score]
    return float(np.mean(ranks)) if ranks else np.inf


def _validate_beam_size(parameter: str, size: int) -> int:
    if not 1 <= size <= MAX_BEAM_SIZE:
        raise InputError(f"`{parameter}` must be from 1 to {MAX_BEAM_SIZE}, not {size}")
    return size

"""A loaded model, addressed by entity and relation names."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kge import inference
from kge.config import QueryOptions
from kge.errors import InputError
from kge.inference.batches import PREDICTION_COLUMNS, SCORE_COLUMNS, Batch, flatten_answers
from kge.inference.candidates import Candidates, select_candidates
from kge.inference.frames import Pattern, Rows, build_frame, read_rows
from kge.inference.name_encoder import NameEncoder
from kge.inference.predictor import Predictor
from kge.inference.results import Explanation, Neighbor, Predictions, Rule
from kge.inference.search import score_examples, score_triples, select_top_k
from kge.models import Model
from kge.models.serialization import check_finite, read_model
from kge.reranking.reranker import Reranker
from kge.reranking.serialization import read_reranker
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex
from kge.utils.arrays import Array, compute_inverse_norms, to_numpy
from kge.utils.devices import NUMPY_DEVICE, select_device


def load(
    folder: str | PathLike[str], device: str | None = None, facts: Literal["all", "train"] = "all"
) -> Embeddings:
    """Load a trained model.

    Args:
        folder: The output directory of `fit` or `kge train`.
        device: A torch device; by default the GPU if there is one. "numpy" is the CPU without importing
            torch, which is fastest for a few predictions. On the CPU the model file is memory-mapped, so it
            may be replaced or deleted while in use, but not modified in place.
        facts: The triples that predictions draw on: those of all splits, or of train alone, as in `evaluate`.
    """
    if facts not in ("all", "train"):
        raise InputError(f"`facts` must be all or train, not {facts!r}")
    device = NUMPY_DEVICE if device == NUMPY_DEVICE else select_device(device)
    model, graph, loss = read_model(Path(folder), device)
    return Embeddings(model, graph, loss, read_reranker(Path(folder), model), facts)


class Embeddings:
    """A trained model. Names are identifiers or labels, and higher scores are likelier."""

    def __init__(
        self,
        model: Model,
        graph: Graph,
        loss: str,
        reranker: Reranker | None = None,
        facts: Literal["all", "train"] = "all",
    ):
        self._model, self.graph, self.loss, self.reranker = model, graph, loss, reranker
        self.facts = graph.train if facts == "train" else graph.triples
        self.predictor = predictor = Predictor(model, graph, reranker, self.facts)
        self.reranked, self.scorer, self.formatter = predictor.reranked, predictor.scorer, predictor.formatter
        self.entities, self.relations = predictor.entities, predictor.relations
        self._encoder = NameEncoder(self.entities, self.relations, lambda: predictor.new_link_filter)

    @cached_property
    def model(self) -> Model:
        """The embedding with torch weights, which training, evaluation and logical queries need."""
        return self._model.to_torch()

    def without_reranker(self) -> Embeddings:
        """Return the bare embedding, which shares this model's weights."""
        return Embeddings(self._model, self.graph, self.loss) if self.reranker else self

    def __repr__(self) -> str:
        return (
            f"Embeddings(model={self._model.config.model!r}, dim={self._model.config.dim}, "
            f"entities={len(self.graph.entities)}, relations={len(self.graph.relations)})"
        )

    @property
    def known(self) -> TripleIndex:
        return self.predictor.known

    def query(
        self,
        text: str,
        k: int = 10,
        new_only: bool = False,
        options: QueryOptions | None = None,
        *,
        type: str | None = None,
        candidates: Candidates | None = None,
    ) -> list[inference.QueryAnswer]:
        """Answer a logical query.

        Args:
            text: The query, such as "?x : located_in(Munich, ?x)" or "?x, ?y : borders(?x, ?y)".
            k: The maximum number of answers.
            new_only: Omit the answers that the graph proves.
            options: The executor and its settings.
            type: Keep the answers of this type, as in `predict`.
            candidates: Keep the answers in this list, data frame or table.
        """
        return inference.answer_query(
            text,
            self._query_engine,
            k=_validate_k(k),
            new_only=new_only,
            options=options or QueryOptions(),
            allowed=select_candidates(self, type, candidates),
        )

    def vector(self, entity: str) -> np.ndarray:
        """Return the vector of `entity`; docs/embeddings.md gives each model's layout."""
        return self.vectors([entity])[0]

    def vectors(self, entities: Sequence[str] | None = None, cartesian: bool = False) -> np.ndarray:
        """Return entity vectors [entities, width].

        Args:
            entities: The entity names; by default all entities.
            cartesian: Convert polar coordinates to (real, imaginary).
        """
        ids = np.arange(len(self.graph.entities)) if entities is None else self.entities.get_ids(entities)
        rows = self._model.gather_entities(np.asarray(ids, np.int64))
        check_finite(rows)
        return to_numpy(self._model.to_cartesian(rows) if cartesian else rows)

    def score(self, triples: Rows) -> np.ndarray:
        """Score each (head, relation, tail) in `triples`: a list, a data frame or the path of a table."""
        return score_triples(self.scorer, self.encode_triples(triples))

    def predict_probabilities(self, triples: Rows) -> np.ndarray:
        """Return the calibrated probability of each (head, relation, tail) in `triples`; 1 for a fact."""
        ids = self.encode_triples(triples)
        reranked = self.predictor.get_calibrated_scorer(ids[:, 1])
        return reranked.to_probabilities(score_triples(reranked, ids))

    def predict(
        self,
        head: str | None,
        relation: str | None,
        tail: str | None,
        k: int = 10,
        new_only: bool = False,
        *,
        type: str | None = None,
        candidates: Candidates | None = None,
        min_probability: float | None = None,
    ) -> Predictions:
        """Predict whichever one of `head`, `relation` and `tail` is None, or both `head` and `tail`.

        Args:
            k: The maximum number of predictions.
            new_only: Omit known triples, their implied reverses, self-loops and entities of the wrong type.
            type: Keep the entities of this type, or those seen at "RELATION:head" or "RELATION:tail".
            candidates: Keep the entities in this list, data frame or table.
            min_probability: Omit the predictions that have a lower probability.
        """
        options: dict[str, Any] = {"type": type, "candidates": candidates, "min_probability": min_probability}
        return next(self.predict_many([(head, relation, tail)], k, new_only, **options))

    def predict_many(
        self,
        patterns: Rows,
        k: int = 10,
        new_only: bool = False,
        *,
        type: str | None = None,
        candidates: Candidates | None = None,
        min_probability: float | None = None,
    ) -> Iterator[Predictions]:
        """Yield the result of `predict` for each of `patterns`, after validating all their names."""
        rows, _ = read_rows(patterns, wildcards=True)
        ids = np.array(list(map(self.encode_pattern, rows)), np.int64).reshape(-1, 3)
        allowed = select_candidates(self, type, candidates)
        yield from self.predictor.predict_patterns(ids, _validate_k(k), new_only, allowed, min_probability)

    def predict_records(self, patterns: Rows, *arguments: Any, **options: Any) -> list[dict[str, Any]]:
        """Like `predict_many`, but return each pattern with its "answers". An invalid one has an "error"."""
        batch = Batch(patterns, self.encode_pattern, wildcards=True)
        results = self.predict_many(batch.valid_rows, *arguments, **options)
        for record, answers in zip(batch.valid_records, results, strict=True):
            record["answers"] = answers
        return [record | {"answers": record.get("answers", [])} for record in batch.records]

    def predict_frame(self, patterns: Rows, *arguments: Any, reasons: bool = True, **options: Any) -> Any:
        """Return `predict_records` as a data frame with one row for each answer or invalid pattern.

        The frame is a pandas one if `patterns` is, and otherwise a polars one. `reasons=False` leaves the
        column "because" empty, which is faster.
        """
        records = flatten_answers(self.predict_records(patterns, *arguments, **options), reasons)
        return build_frame(records, PREDICTION_COLUMNS, patterns)

    def score_records(self, triples: Rows) -> list[dict[str, Any]]:
        """Return each of `triples` with its "score" and "probability". An invalid one has an "error"."""
        batch = Batch(triples, self._encoder.validate_triple, wildcards=False)
        ids = self.encode_triples(batch.valid_rows)
        scores = score_triples(self.scorer, ids)
        probabilities = self.predictor.compute_probabilities(ids, scores)
        for record in batch.records:
            record.update(score=None, probability=None)
        for record, score, probability in zip(
            batch.valid_records, scores.tolist(), probabilities, strict=True
        ):
            record.update(score=score, probability=probability)
        return batch.records

    def score_frame(self, triples: Rows) -> Any:
        """Return `score_records` as a data frame: a pandas one if `triples` is, otherwise a polars one."""
        return build_frame(self.score_records(triples), SCORE_COLUMNS, triples)

    def explain(self, head: str, relation: str, tail: str, k: int = 10) -> Explanation:
        """Return a triple's probability, and the `k` most confident rules that predict it, with paths."""
        triples = self.encode_triples([(head, relation, tail)])
        evidence = self.predictor.find_evidence(triples[0], _validate_k(k))
        scores, is_known = score_triples(self.scorer, triples), self.known.has_triples(triples)
        (probability,) = self.predictor.compute_probabilities(triples, scores)
        head, tail = (self.entities.names[index] for index in triples[0, ::2])
        relation = self.relations.names[triples[0, 1]]
        return Explanation(head, relation, tail, scores.item(), is_known.item(), probability, evidence)

    def rules(self, relation: str | None = None, k: int = 20) -> list[Rule]:
        """Return the `k` most confident rules. Those that name an entity need a `relation`."""
        relation_id = None if relation is None else self.relations.get_id(relation)
        rules = self.predictor.get_reranked_scorer().list_rules(relation_id, _validate_k(k))
        return list(map(self.formatter.decode_rule, rules))

    def nearest(
        self, entity: str, k: int = 10, *, type: str | None = None, candidates: Candidates | None = None
    ) -> list[Neighbor]:
        """Return the `k` other entities with the highest cosine similarity. See `predict` for the filters."""
        entity_id, (rows, inverse_norms) = self.entities.get_id(entity), self._rows_and_inverse_norms
        if (allowed := select_candidates(self, type, candidates)) is None:
            allowed = np.ones(len(rows), bool)
        allowed[entity_id] = False
        cosines = rows @ (rows[entity_id] * inverse_norms[entity_id]) * inverse_norms
        _, ids, scores = select_top_k(cosines[None], allowed, _validate_k(k))
        names, labels = self.entities.get_names_and_labels(ids.tolist())
        return list(map(Neighbor, names, labels, scores.tolist(), strict=True))

    def encode_triples(self, triples: Rows) -> np.ndarray:
        """Convert named `triples` to ids [n, 3]."""
        return self._encoder.encode_triples(triples)

    def encode_pattern(self, pattern: Pattern, suggest: bool = True) -> list[int]:
        """Convert `pattern` to ids, with -1 for each element to predict."""
        return self._encoder.encode_pattern(pattern, suggest)

    def score_examples(self, examples: np.ndarray) -> np.ndarray:
        """Score `examples` [n, 3] of ids: anchor, directed relation, target."""
        return score_examples(self.scorer, examples)

    @cached_property
    def _query_engine(self) -> inference.QueryEngine:
        if self.model is self._model:
            return inference.QueryEngine(self.predictor)
        return inference.QueryEngine(Predictor(self.model, self.graph, self.reranker, self.facts))

    @cached_property
    def _rows_and_inverse_norms(self) -> tuple[Array, Array]:
        rows = self._model.to_cartesian(self._model.entities.values)
        return rows, compute_inverse_norms(rows)


def _validate_k(k: int) -> int:
    if k < 1:
        raise InputError(f"`k` must be 1 or more, not {k}")
    return k

"""The records that a loaded model returns. Entities and relations are given by identifier."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self


@dataclass(frozen=True)
class Rule:
    rule: str  # written with labels, as in "lives_in(X, Y) if works_at(X, A) and located_in(A, Y)"
    confidence: float
    support: int  # the number of facts that the rule predicts


@dataclass(frozen=True)
class Evidence(Rule):
    path: list[tuple[str, str, str]]  # the facts that satisfy the rule's body, in their stored direction
    text: str  # `path`, written with labels

    def __str__(self) -> str:
        return f"{self.text} [confidence {self.confidence:.2f}, support {self.support}]"


@dataclass(frozen=True)
class Explanation:
    head: str
    relation: str
    tail: str
    score: float
    known: bool
    probability: float | None
    evidence: list[Evidence]  # most confident first


class Explainable:
    """A result whose evidence is computed on first access, since most callers read it for few results."""

    __slots__ = ("_find_evidence",)  # a slot, so that `vars` returns only data

    def defer_evidence(self, find_evidence: Callable[[], list[Evidence]]) -> Self:
        self._find_evidence = find_evidence
        return self

    @cached_property
    def because(self) -> list[Evidence]:
        """The most confident rules that predict this link, each with a path. Empty without a reranker."""
        return getattr(self, "_find_evidence", list)()

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles hold the evidence instead of a reference to the model."""
        return vars(self) | {"because": self.because}


@dataclass
class Neighbor:
    entity: str
    label: str | None
    score: float


@dataclass
class Prediction(Neighbor, Explainable):
    known: bool  # the triple is one of the model's facts
    probability: float | None = None  # None if the model has no calibrated ranker


@dataclass
class RelationPrediction(Explainable):
    relation: str
    label: str | None
    score: float
    known: bool
    probability: float | None = None


@dataclass
class LinkPrediction(Explainable):
    head: str
    head_label: str | None
    tail: str
    tail_label: str | None
    score: float
    known: bool
    probability: float | None = None


type Predictions = list[Prediction] | list[RelationPrediction] | list[LinkPrediction]


def to_json_record(result: Any, reasons: bool = True) -> dict[str, Any]:
    """Return the fields of a prediction, and its evidence as "because" if `reasons` is set."""
    record = {name: getattr(result, name) for name in result.__dataclass_fields__}
    return record | {"because": list(map(asdict, result.because))} if reasons else record


def to_flat_record(result: Any, reasons: bool = True) -> dict[str, Any]:
    """Return the fields of a prediction, and its strongest evidence as the text "because"."""
    record = to_json_record(result, reasons=False)
    if reasons:
        record["because"] = str(result.because[0]) if result.because else None
    return record

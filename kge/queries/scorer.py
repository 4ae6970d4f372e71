"""The interface that ranking and prediction need from a link predictor."""

from typing import Protocol

from kge.utils.arrays import Array


class Scorer(Protocol):
    """Scores (anchor, directed relation, target) examples; higher is likelier. Every `Model` is a scorer.

    Ids are given on the CPU. Scores are in the library of the model's weights, on any device, and the caller
    may modify them in place.
    """

    @property
    def offset(self) -> float:
        """The constant that `score` includes and `score_all_targets` omits."""

    @property
    def query_chunk_size(self) -> int:
        """The largest batch for `score_all_targets` that keeps memory bounded."""

    def score(self, anchors: Array, relations: Array, targets: Array, /) -> Array:
        """Score examples: ids [n] -> [n]."""

    def score_all_targets(self, anchors: Array, relations: Array, /) -> Array:
        """Score every entity as the target: ids [n] -> [n, entities]."""

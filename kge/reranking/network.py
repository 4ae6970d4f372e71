"""The ranker: one small network for each cross-validation fold, mapping a triple's features to a logit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kge.utils.arrays import Array, apply_relu, get_namespace

FOLD_COUNT = 4
HIDDEN_SIZES = 64, 32


@dataclass(frozen=True)
class RankerNetwork:
    weights: Mapping[str, Array]  # each with the folds as its first axis
    feature_bounds: Array  # [2, features]; inputs are clamped, so that the networks do not extrapolate
    feature_means: Array
    feature_scales: Array
    # [relations], into the per-relation weights: 0 if a relation had no examples, -1 if it was added later.
    relation_rows: Array

    def compute_logits(
        self, features: Array, relations: Array, extra_bias: Array = 0, mask: Array | None = None
    ) -> Array:
        """Map `features` [queries, k, features] and undirected `relations` to [folds, queries, k].

        `extra_bias` and the dropout `mask`, each [folds, queries, size], apply to the first hidden layer.
        """
        weights, rows, shape = self.weights, self.relation_rows[relations], (FOLD_COUNT, *features.shape[:2])
        xp = get_namespace(features)
        inputs = xp.asarray(features, dtype=xp.float32).clip(*self.feature_bounds)
        inputs = (inputs - self.feature_means) * self.feature_scales
        bias = weights["input_bias"] + weights["relation_bias"][:, rows] + extra_bias
        hidden = inputs.reshape(1, -1, inputs.shape[2]) @ weights["input"]
        hidden = apply_relu(hidden.reshape(*shape, -1) + bias[:, :, None])
        if mask is not None:
            hidden = hidden * mask[:, :, None]
        hidden = hidden.reshape(FOLD_COUNT, -1, hidden.shape[3]) @ weights["hidden"]
        logits = apply_relu(hidden + weights["hidden_bias"]) @ weights["output"] + weights["output_bias"]
        linear = weights["linear"] + 0.1 * weights["relation_linear"][:, rows]
        return logits.reshape(shape) + xp.moveaxis(inputs @ xp.moveaxis(linear, 0, 2), 2, 0)


def get_weight_shapes(feature_count: int, row_count: int) -> dict[str, tuple[int, int, int]]:
    first_size, second_size = HIDDEN_SIZES
    shapes = {
        "input": (feature_count, first_size),
        "input_bias": (1, first_size),
        "hidden": (first_size, second_size),
        "hidden_bias": (1, second_size),
        "output": (second_size, 1),
        "output_bias": (1, 1),
        "linear": (1, feature_count),
        "relation_bias": (row_count, first_size),
        "relation_linear": (row_count, feature_count),
    }
    return {name: (FOLD_COUNT, *shape) for name, shape in shapes.items()}


def assign_folds(anchors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the fold of each pair of entities, which is the same in either order and for every relation."""
    low, high = (bound(anchors, targets).astype(np.uint64) for bound in (np.minimum, np.maximum))
    hashes = (low * np.uint64(0x9E3779B97F4A7C15) + high) * np.uint64(0xD6E8FEB86659FD93)
    return (hashes >> np.uint64(40)).astype(np.int64) % FOLD_COUNT

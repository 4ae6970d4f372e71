"""More examples for the ranker, from training triples that a small auxiliary embedding has not seen."""

import numpy as np

from kge.models.base import Model
from kge.models.training_config import TrainingConfig
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.time_budget import build_pilot_config
from kge.triples.graph import Graph

_HELD_OUT_FRACTION, _MAX_HELD_OUT_COUNT = 0.15, 25_000
_STEP_FRACTION = 0.35
RELATIVE_COST = 0.15  # of the auxiliary embedding, in training times of the main one


def split_like(facts: np.ndarray, valid: np.ndarray, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Split `facts` at random into (train, held out), which links no more held-out pairs than `valid` has.

    A split that holds out a triple together with its reverse has few pairs that are linked in train, and
    such a link is the strongest of all features.
    """
    facts = np.random.default_rng(seed).permutation(facts)
    count = min(int(_HELD_OUT_FRACTION * len(facts)), _MAX_HELD_OUT_COUNT)
    pairs = _encode_pairs(facts)
    is_linked, linked_fraction = (
        np.isin(pairs[:count], pairs[count:]),
        np.isin(_encode_pairs(valid), pairs).mean(),
    )
    is_surplus = is_linked & (
        is_linked.cumsum() * (1 - linked_fraction) > (~is_linked).sum() * linked_fraction
    )
    return np.concatenate([facts[count:], facts[:count][is_surplus]]), facts[:count][~is_surplus]


def _encode_pairs(triples: np.ndarray) -> np.ndarray:
    entities = triples[:, ::2].astype(np.int64)
    return entities.min(1) << 32 | entities.max(1)


def train_auxiliary_model(graph: Graph, config: TrainingConfig, device: str, facts: np.ndarray) -> Model:
    """Train a narrow and brief version of the embedding on `facts`, which have the ids of `graph`."""
    task = LinkPredictionTask(Graph(graph.entities, graph.relations, facts), False, device)
    return task.train_temporary_model(
        build_pilot_config(config, _STEP_FRACTION), "training an auxiliary embedding"
    )

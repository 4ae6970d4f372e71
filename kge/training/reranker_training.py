"""The stages that turn a trained embedding into a reranker. None of them is given a test triple."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np

from kge.models.base import Model
from kge.reranking.adjacency import build_adjacency
from kge.reranking.calibration import fit_calibration
from kge.reranking.examples import RankingExamples, collect_examples
from kge.reranking.features import FeatureExtractor
from kge.reranking.fitting import compute_gains, fit_network, predict_logits
from kge.reranking.neighbors import Neighbors, fit_neighbors
from kge.reranking.network import assign_folds
from kge.reranking.path_rules import PathRules, mine_path_rules
from kge.reranking.reranker import Ranker, Reranker
from kge.reranking.serialization import add_prefix, select_prefix
from kge.training.auxiliary_splits import split_like
from kge.utils.memory import release_freed_memory
from kge.utils.storage import read_arrays, report_corruption, write_arrays

_FORMAT = 1
_MIN_ANSWER_COUNT = 10  # among the candidates; a probability from fewer would be noise
# Fractions of the time that remains when a stage starts.
_MINING_TIME_FRACTION, _NEIGHBOR_TIME_FRACTION, _FEATURE_TIME_FRACTION = 0.15, 0.15, 0.6
_AUXILIARY_TIME_FRACTION, _FITTING_TIME_FRACTION = 0.75, 0.85
_MAX_AUXILIARY_SPLIT_COUNT, _SUFFICIENT_QUERY_COUNT, _MIN_AUXILIARY_FACT_COUNT = 4, 15_000, 10_000

log = logging.getLogger(__name__)


def needs_auxiliary_split(fact_count: int, query_count: int) -> bool:
    """Whether the ranker has few queries, and the graph is large enough to give many more."""
    return fact_count >= _MIN_AUXILIARY_FACT_COUNT and query_count < _SUFFICIENT_QUERY_COUNT


def list_checkpoint_paths(directory: Path) -> list[Path]:
    """There is one file for each split."""
    return [
        directory / f"reranker-checkpoint-{index}.safetensors"
        for index in range(1 + _MAX_AUXILIARY_SPLIT_COUNT)
    ]


@dataclass
class RerankerData:
    """What the ranker is fitted on, and what the checkpoint stores."""

    rules: PathRules
    neighbors: Neighbors
    examples: RankingExamples | None
    seconds: float
    auxiliary_examples: list[RankingExamples] = field(default_factory=list)

    @classmethod
    def compute(
        cls, model: Model, facts: np.ndarray, held_out: np.ndarray, seed: int, max_seconds: float
    ) -> Self:
        """Learn from `facts`, on which `model` was trained, and compute the features of `held_out`."""
        start_time = time.monotonic()

        def get_remaining_seconds() -> float:
            return max_seconds - (time.monotonic() - start_time)

        graph, examples = build_adjacency(facts, len(model.entities), model.relation_count), None
        rules = mine_path_rules(graph, seed, _MINING_TIME_FRACTION * get_remaining_seconds())
        neighbors = fit_neighbors(graph, _NEIGHBOR_TIME_FRACTION * get_remaining_seconds())
        release_freed_memory()
        if len(held_out):
            extractor = FeatureExtractor(model, graph, rules, neighbors)
            examples = collect_examples(
                extractor, held_out, seed, _FEATURE_TIME_FRACTION * get_remaining_seconds()
            )
        return cls(rules, neighbors, examples, time.monotonic() - start_time)

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        """Return the checkpoint in `directory`, if there is one."""
        data = None
        for path in takewhile(Path.exists, list_checkpoint_paths(directory)):
            arrays, header = read_arrays(path, _FORMAT)
            with report_corruption(path):
                examples = RankingExamples(**select_prefix("examples", arrays))
                if data:
                    data.auxiliary_examples.append(examples)
                else:
                    rules = PathRules(**select_prefix("rules", arrays))
                    data = cls(rules, Neighbors(**select_prefix("neighbors", arrays)), examples, 0)
                data.seconds = float(header["seconds"])
        return data

    def write_last_split(self, directory: Path) -> None:
        arrays = add_prefix("examples", self.all_examples[-1]._asdict())
        if not self.auxiliary_examples:
            arrays |= add_prefix("rules", self.rules.get_arrays()) | add_prefix(
                "neighbors", self.neighbors._asdict()
            )
        path = list_checkpoint_paths(directory)[len(self.auxiliary_examples)]
        write_arrays(path, arrays, {"format": _FORMAT, "seconds": self.seconds})

    @property
    def all_examples(self) -> list[RankingExamples]:
        return [self.examples, *self.auxiliary_examples] if self.examples else []

    @property
    def query_count(self) -> int:
        return sum(len(examples.anchors) for examples in self.all_examples)


def prepare_reranker_data(
    model: Model,
    facts: np.ndarray,
    held_out: np.ndarray,
    train_auxiliary_model: Callable[[np.ndarray], Model],
    auxiliary_seconds: float,
    seed: int,
    max_seconds: float,
    directory: Path,
) -> RerankerData:
    """Compute the data of `held_out` and of the auxiliary splits, or resume that from its checkpoint.

    Args:
        model: The embedding, trained on `facts`.
        facts: [n, 3], the triples that rules are mined from.
        held_out: [m, 3], the triples that calibrate and validate the ranker.
        train_auxiliary_model: Trains an embedding on a subset of `facts`.
        auxiliary_seconds: An estimate of the time that this takes.
        seed: The seed of every sample.
        max_seconds: The time limit, which also has to cover `fit_reranker`.
        directory: Where the checkpoint is written after each split.
    """
    if not (data := RerankerData.read(directory)):
        data = RerankerData.compute(model, facts, held_out, seed, max_seconds)
        if data.examples:
            data.write_last_split(directory)
    log.info("mined %d path rules", len(data.rules.relations))
    while data.examples and needs_auxiliary_split(len(facts), data.query_count):
        if (split_count := len(data.all_examples)) > _MAX_AUXILIARY_SPLIT_COUNT:
            break
        start_time, seconds = time.monotonic(), _AUXILIARY_TIME_FRACTION * (max_seconds - data.seconds)
        # The stages shrink to fit their limits, so half the time of the earlier splits is enough.
        if auxiliary_seconds + data.seconds / split_count / 2 > seconds:
            break
        release_freed_memory()
        train, auxiliary_triples = split_like(facts, held_out, (seed, split_count))
        auxiliary_model = train_auxiliary_model(train)
        seconds -= time.monotonic() - start_time
        # Stages take fractions of their limit, and this one need not leave time for fitting.
        examples = RerankerData.compute(
            auxiliary_model, train, auxiliary_triples, seed, 1.3 * seconds
        ).examples
        if not examples:
            break
        data.auxiliary_examples.append(examples)
        data.seconds += time.monotonic() - start_time
        data.write_last_split(directory)
    return data


def fit_reranker(
    data: RerankerData, relation_count: int, seed: int, max_seconds: float
) -> tuple[Reranker, dict[str, Any], np.ndarray | None]:
    """Return the reranker, its summary for metrics.json, and the logits of `data.examples`.

    The logits are [folds, queries, candidates], or None if no ranker could be fitted.
    """
    examples = data.examples
    summary: dict[str, Any] = {"kept": False, "path_rules": len(data.rules.relations), "queries": 0}
    if examples is None or examples.is_answer.sum() < _MIN_ANSWER_COUNT:
        log.warning(
            "too few triples are held out to fit a ranker, so predictions have reasons but no probabilities"
        )
        return Reranker(data.rules, data.neighbors), summary, None
    network = fit_network(data.all_examples, relation_count, seed, _FITTING_TIME_FRACTION * max_seconds)
    logits = predict_logits(network, examples).numpy()
    folds = assign_folds(examples.anchors[:, None], examples.candidates)
    out_of_fold = np.where(examples.candidates >= 0, np.take_along_axis(logits, folds[None], 0)[0], -np.inf)
    calibration = fit_calibration(out_of_fold, examples.is_answer, examples.answer_counts)
    gains = compute_gains(examples, logits)
    is_kept = bool(gains.mean() > gains.std() / np.sqrt(len(gains)))  # by one standard error
    gain = float(gains.sum() / examples.answer_counts.sum())
    outcome = "so it is kept" if is_kept else "which is no significant gain; the embedding's order is kept"
    log.info("reranking changes the cross-validated MRR by %+.4f, %s", gain, outcome)
    summary |= {
        "kept": is_kept,
        "queries": len(examples.anchors),
        "auxiliary_queries": data.query_count - len(examples.anchors),
        "cross_validated_gain": gain,
    }
    return Reranker(data.rules, data.neighbors, Ranker(network, calibration), is_kept), summary, logits

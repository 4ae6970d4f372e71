"""Batches of logical queries for PolyE, and their loss."""

from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from kge.kernels.cpu.jit import kernel
from kge.kernels.reference import evaluate_polynomials
from kge.models import Model, PolyE
from kge.models.training_config import TrainingConfig
from kge.nn import losses, polynomials
from kge.queries.polye_executor import embed_queries
from kge.queries.sampler import QuerySampler
from kge.queries.symbolic_executor import SymbolicExecutor, iter_query_chunks
from kge.queries.tree import STRUCTURES, TRAINING_STRUCTURES, WITH_NEGATION, QueryBatch
from kge.sampling.base import Sampler

_STRUCTURE_NAMES = {structure: name for name, structure in STRUCTURES.items()}
_STRUCTURE_WEIGHTS = {name: 1 if name in WITH_NEGATION else 3 for name in TRAINING_STRUCTURES} | {"1p": 6}
# A frozen ComplEx already projects anchors, so these train mostly on structures that project a set.
_STRUCTURE_WEIGHTS_BY_PROJECTION = {
    "complex": {"2p": 8, "3p": 6, "inp": 2, "pin": 2, "pni": 2},
    "members": {"2p": 7, "3p": 3, "2i": 4, "3i": 1, "2in": 1, "inp": 1, "pin": 3, "pni": 1},
}


class QueryTrainingBatch(NamedTuple):
    queries: list[QueryBatch]
    targets: Tensor  # [batch]: one answer of each query
    candidates: Tensor  # [k]: a uniform sample of the entities
    is_answer: Tensor  # [batch, k]


class QueryBatchSampler(Sampler[QueryTrainingBatch]):
    """Draws queries, and for each a target among its answers on the graph of `sampler`.

    Args:
        sampler: The source of the queries and their answers.
        config: The batch size, the number of negative samples and the seed.
        stored_queries: If given, the only queries to draw, by structure name.
        known: If given, a target is an answer that this executor does not find, if the query has one.
    """

    def __init__(
        self,
        sampler: QuerySampler,
        config: TrainingConfig,
        stored_queries: dict[str, QueryBatch] | None = None,
        known: SymbolicExecutor | None = None,
    ):
        self._sampler, self._config, self._known = sampler, config, known
        self._pools = {"1p": sampler.list_link_queries()} | (stored_queries or {})
        weights = _STRUCTURE_WEIGHTS_BY_PROJECTION.get(config.projection, _STRUCTURE_WEIGHTS)
        if stored_queries:
            weights = {name: weight for name, weight in weights.items() if name in stored_queries}
        scale = config.batch_size / max(1, sum(weights.values()))
        # A 1p query always has an answer, so no batch is empty.
        self._counts = {"1p": 1} | {name: max(1, round(weight * scale)) for name, weight in weights.items()}

    def get_batch(self, step: int, shard: slice = slice(None)) -> QueryTrainingBatch:
        """Queries without an answer are dropped, so a batch can be smaller than `batch_size`."""
        generator, executor = np.random.default_rng([self._config.seed, step]), self._sampler.executor
        entity_count = executor.entity_count
        candidates = generator.choice(entity_count, min(self._config.negatives, entity_count), replace=False)
        batches, targets, is_answer = [], [np.empty(0, np.int64)], [np.empty((0, len(candidates)), bool)]
        for name, count in self._counts.items():
            if pool := self._pools.get(name):
                queries = pool[generator.integers(len(pool), size=count)]
            else:
                queries = self._sampler.draw_queries(STRUCTURES[name], count, generator)[0]
            queries, quantiles = queries[shard], generator.random(len(queries))[shard].copy()
            has_answer = np.empty(len(queries), bool)
            for chunk in iter_query_chunks(len(queries), entity_count):
                answers = executor.compute_answers(queries[chunk])
                selected = _select_members(answers.view(np.uint8), quantiles[chunk])
                if self._known:
                    hard_answers = answers & ~self._known.compute_answers(queries[chunk])
                    hard_targets = _select_members(hard_answers.view(np.uint8), quantiles[chunk])
                    selected = np.where(hard_targets >= 0, hard_targets, selected)
                has_answer[chunk] = selected >= 0
                targets.append(selected[has_answer[chunk]])
                is_answer.append(answers.take(candidates, 1)[has_answer[chunk]])
            if has_answer.any():
                batches.append(queries[has_answer])
        arrays = np.concatenate(targets), candidates, np.concatenate(is_answer)
        return QueryTrainingBatch(batches, *map(torch.from_numpy, arrays))

    def compute_loss(self, model: Model, batch: QueryTrainingBatch) -> tuple[Tensor, int]:
        if not batch.queries:
            return torch.zeros(()), 0
        model = cast(PolyE, model)
        targets, candidates, is_answer = (tensor.to(model.device) for tensor in batch[1:])
        factors = [model.get_sharpness(_STRUCTURE_NAMES[queries.structure]) for queries in batch.queries]
        sets = torch.cat(list(map(torch.mul, embed_queries(model, batch.queries), factors, strict=True)))
        coefficients = polynomials.to_coefficients(sets, model.config.coefficients)
        positive = polynomials.evaluate_pairs(coefficients, model.gather_points(targets))
        scores = evaluate_polynomials(coefficients, model.gather_points(candidates))
        if self._config.loss == "softmax":
            loss = losses.compute_filtered_softmax_loss(positive, scores, is_answer, len(model.entities))
        else:
            # A minimum can lower all of a query's scores by more than `gamma` without affecting its ranking.
            # Without centering, eq. 6 mostly measures that offset.
            offsets = scores.mean(1)
            positive, scores = positive - offsets, scores - offsets[:, None]
            loss = losses.compute_margin_loss(positive, scores, is_answer, self._config.gamma)
        return loss, len(targets)


@kernel
def _select_members(masks: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return the member at `quantiles[i]` of each set in `masks` [n, entities], or -1 if it is empty."""
    selected = np.full(len(masks), -1)
    for i, mask in enumerate(masks):
        remaining = int(quantiles[i] * mask.sum())
        for entity in range(len(mask)):
            remaining -= mask[entity]
            if remaining < 0:
                selected[i] = entity
                break
    return selected

"""Link-prediction batches, built on the host or, with static shapes, on an accelerator."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kge.kernels.backend import get_backend
from kge.models.base import Model
from kge.models.training_config import TrainingConfig
from kge.nn.sharded_embedding import ShardedEmbedding
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.sampling import negatives
from kge.sampling.base import Sampler
from kge.sampling.device_negatives import DeviceNegativeSampler
from kge.sampling.objective import Batch, compute_batch_loss
from kge.triples.index import TripleIndex

_SHUFFLE_STREAM, _NEGATIVES_STREAM = range(2)


class Draw(NamedTuple):
    """One process's random choices for a step. Their size does not depend on the per-query negatives."""

    indices: np.ndarray  # [shard], sorted: the examples of this process
    batch_indices: np.ndarray  # [batch], sorted: those of all processes
    candidate_indices: np.ndarray  # sampled softmax: the examples whose targets are candidates
    shared_negatives: np.ndarray  # sampled softmax: [negatives], without replacement; otherwise empty
    seed: np.uint64  # negative sampling: for the per-query negatives
    uses_anchor: np.ndarray  # negative sampling: [shard], whether the anchor is the first negative


class BatchSampler(Sampler[Batch]):
    """Builds batches on the host.

    With a sharded entity table, each process draws negatives from its own shard. Examples are assigned to
    processes at random, so every entity is still equally likely to be a negative of a given example.

    Args:
        examples: The training examples.
        entity_count: The number of entities in the graph.
        config: Supplies the batch size, the loss, the negative count and the seed.
        weights: The positive and negative subsampling weights of each example; 1 by default.
        entity_group: The processes among which the entity table is sharded.
    """

    def __init__(
        self,
        examples: TripleIndex,
        entity_count: int,
        config: TrainingConfig,
        weights: tuple[np.ndarray, np.ndarray] | None = None,
        entity_group: ProcessGroup = SINGLE_PROCESS_GROUP,
    ):
        self.examples, self.entity_count, self.config = examples, entity_count, config
        self.entity_group = entity_group
        ones = np.broadcast_to(np.float32(1), len(examples))
        self.weights = [array.astype(np.float32, copy=False) for array in weights or (ones, ones)]
        # Without reciprocal relations, tail and head batches alternate, as in the papers.
        self._side_count = 1 if config.reciprocal else 2
        self.batch_size = min(config.batch_size, len(examples) // self._side_count)
        self.is_sampled_softmax = config.loss == "softmax" and config.negatives < entity_count
        self._permutations: dict[int, tuple[int, np.ndarray]] = {}  # side -> (epoch, example indices)

    def to(self, device: torch.device) -> Sampler[Any]:
        return DeviceBatchSampler(self, device) if get_backend(device).prefers_static_shapes else self

    def fetch_entities(self, model: Model, step: int) -> None:
        if isinstance(model.entities, ShardedEmbedding):
            indices, examples, size = self._select_examples(step), self.examples, self.entity_group.size
            ids = np.stack([examples.anchors[indices], examples.targets[indices]], 1)
            model.entities.fetch_rows([ids[rank::size].ravel() for rank in range(size)])

    def count_examples(self, local_count: int, group: ProcessGroup) -> int:
        return self.batch_size

    def compute_loss(self, model: Model, batch: Batch) -> tuple[Tensor, int]:
        return _compute_loss(model, batch, self.config)

    def get_batch(self, step: int, shard: slice = slice(None)) -> Batch:
        draw, examples = self.draw_step(step, shard), self.examples
        anchors, relations, targets = (
            column[draw.indices].astype(np.int64)
            for column in (examples.anchors, examples.relations, examples.targets)
        )
        positive_weights, negative_weights = (array[draw.indices] for array in self.weights)
        log_inclusion = None
        if self.is_sampled_softmax:
            # The batch's targets cover the frequent entities.
            candidates = np.union1d(examples.targets[draw.candidate_indices], draw.shared_negatives)
            log_inclusion = self.log_inclusion[candidates]
        elif self.config.loss == "softmax":
            candidates = np.arange(self.entity_count)
        else:
            starts, ends = negatives.find_answer_ranges(draw.indices, examples.keys)
            candidates = np.empty((len(anchors), 1 + self.config.negatives), np.int64)
            candidates[:, 0] = targets
            hard_negatives = np.where(draw.uses_anchor, anchors, -1)
            entity_shard = self.entity_group.rank, self.entity_group.size
            answers = starts, ends, examples.targets, self._last_query
            has_negatives = negatives.draw_negatives(
                *answers, entity_shard, draw.seed, hard_negatives, candidates
            )
            negative_weights = negative_weights * has_negatives
        columns = anchors, relations, targets, positive_weights, negative_weights
        unique_relations = np.unique(examples.relations[draw.batch_indices]).astype(np.int64)
        return Batch._make(
            None if array is None else torch.from_numpy(np.ascontiguousarray(array))
            for array in (*columns, candidates, log_inclusion, unique_relations, None)
        )

    def draw_step(self, step: int, shard: slice) -> Draw:
        """Make the random choices of `step` for the examples `shard`, which are the same for every device."""
        config, group, batch_indices = self.config, self.entity_group, self._select_examples(step)
        generator = np.random.default_rng([config.seed, _NEGATIVES_STREAM, step, group.rank])
        indices = np.sort(batch_indices[shard])
        shared_negatives, seed, uses_anchor = np.empty(0, np.int64), np.uint64(0), np.empty(0, bool)
        if self.is_sampled_softmax:
            local_indices = generator.choice(
                group.count_local(self.entity_count), config.negatives, replace=False
            )
            shared_negatives = local_indices * group.size + group.rank
        elif config.loss != "softmax":
            seed = generator.integers(1 << 64, dtype=np.uint64)
            uses_anchor = generator.random(len(indices)) < config.anchor_negatives
        # A process can read the targets of the whole batch only if the entity table is replicated.
        candidate_indices = batch_indices[group.shard]
        return Draw(indices, np.sort(batch_indices), candidate_indices, shared_negatives, seed, uses_anchor)

    @cached_property
    def log_inclusion(self) -> np.ndarray:
        """[entities]: the log probability of being a candidate, on a process that is chosen at random."""
        frequencies = np.bincount(self.examples.targets, minlength=self.entity_count) / len(self.examples)
        target_count = self.batch_size / self.entity_group.size
        exclusion = (1 - frequencies) ** target_count * (1 - self.config.negatives / self.entity_count)
        return np.log1p(-exclusion).astype(np.float32)

    @cached_property
    def _last_query(self) -> np.ndarray:
        return np.full(self.entity_count, -1, np.int32)

    def _select_examples(self, step: int) -> np.ndarray:
        """Return the indices of the examples of `step`, in random order."""
        side_step, side = divmod(step, self._side_count)
        epoch, batch_index = divmod(side_step, len(self.examples) // self._side_count // self.batch_size)
        if side not in self._permutations or self._permutations[side][0] != epoch:
            order = np.arange(len(self.examples), dtype=np.int32)
            if self._side_count == 2:
                order = order[self.examples.relations % 2 == side]
            np.random.default_rng([self.config.seed, _SHUFFLE_STREAM, side, epoch]).shuffle(order)
            self._permutations[side] = epoch, order
        start = batch_index * self.batch_size
        return self._permutations[side][1][start : start + self.batch_size]


class BatchIndices(NamedTuple):
    """A `Draw` as tensors, from which `DeviceBatchSampler` builds one shard of a batch."""

    indices: Tensor
    batch_indices: Tensor
    candidate_indices: Tensor
    shared_negatives: Tensor
    seed: Tensor  # [1]
    uses_anchor: Tensor


class DeviceBatchSampler(Sampler[BatchIndices]):
    """Builds the batches of `host_sampler` on `device`, with static shapes and no host synchronization.

    The examples and the shared negatives equal the host's. Per-query negatives have the same distribution,
    but come from a counter-based generator.
    """

    has_static_shapes = True

    def __init__(self, host_sampler: BatchSampler, device: torch.device):
        self._host, self._device, examples = host_sampler, device, host_sampler.examples
        self._keys, self._targets = self._upload(examples.keys), self._upload(examples.targets)
        self._weights = self._upload(np.stack(host_sampler.weights))
        self._max_relation_count = min(host_sampler.batch_size, int(examples.relations[-1]) + 1)
        if host_sampler.is_sampled_softmax:
            self._log_inclusion = self._upload(host_sampler.log_inclusion)
        elif host_sampler.config.loss != "softmax":
            self._negative_sampler = DeviceNegativeSampler(
                examples, host_sampler.entity_count, host_sampler.entity_group, device
            )
            # The queries that their own anchor answers, and a sentinel.
            loop_keys = examples.keys[examples.anchors == examples.targets]
            self._loop_keys = self._upload(np.append(loop_keys, np.iinfo(np.int64).max))

    def _upload(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def fetch_entities(self, model: Model, step: int) -> None:
        self._host.fetch_entities(model, step)

    def count_examples(self, local_count: int, group: ProcessGroup) -> int:
        return self._host.count_examples(local_count, group)

    def get_batch(self, step: int, shard: slice = slice(None)) -> BatchIndices:
        *id_arrays, seed, uses_anchor = self._host.draw_step(step, shard)
        seeds = np.array([seed]).view(np.int64)
        arrays = *(np.array(ids, np.int64) for ids in id_arrays), seeds, uses_anchor
        return BatchIndices._make(map(torch.from_numpy, arrays))

    def compute_loss(self, model: Model, batch: BatchIndices) -> tuple[Tensor, int]:
        return _compute_loss(model, self.build_batch(batch), self._host.config)

    def build_batch(self, inputs: BatchIndices) -> Batch:
        """Expand the result of `get_batch`."""
        inputs = BatchIndices._make(tensor.to(self._device) for tensor in inputs)
        host, indices = self._host, inputs.indices
        keys, targets = self._keys[indices], self._targets[indices].long()
        anchors, (positive_weights, negative_weights) = keys & 0xFFFFFFFF, self._weights[:, indices]
        log_inclusion = None
        if host.is_sampled_softmax:
            candidates = torch.cat([self._targets[inputs.candidate_indices], inputs.shared_negatives])
            candidates = candidates.sort().values
            log_inclusion = self._log_inclusion[candidates]
            log_inclusion[1:].masked_fill_(candidates[1:] == candidates[:-1], torch.inf)
        elif host.config.loss == "softmax":
            candidates = torch.arange(host.entity_count, device=self._device)
        else:
            negative_ids, has_negatives = self._draw_negatives(inputs, keys, anchors)
            candidates = torch.cat([targets[:, None], negative_ids], 1)
            negative_weights = negative_weights * has_negatives
        # The examples are sorted by relation, so a cumulative sum numbers the unique relations.
        relations = self._keys[inputs.batch_indices] >> 32
        ranks = (relations.diff(prepend=relations[:1]) > 0).cumsum(0)
        unique_relations = relations[-1].repeat(self._max_relation_count).scatter_(0, ranks, relations)
        columns = anchors, keys >> 32, targets, positive_weights, negative_weights
        return Batch(*columns, candidates, log_inclusion, unique_relations, ranks[-1] + 1)

    def _draw_negatives(self, inputs: BatchIndices, keys: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """Return uniform non-answers [shard, negatives], and whether each query has any [shard]."""
        negative_ids, has_negatives = self._negative_sampler.draw_negatives(
            torch.searchsorted(self._keys, keys), inputs.seed, self._host.config.negatives
        )
        if self._host.config.anchor_negatives:
            is_loop = self._loop_keys[torch.searchsorted(self._loop_keys, keys)] == keys
            negative_ids[:, 0] = torch.where(inputs.uses_anchor & ~is_loop, anchors, negative_ids[:, 0])
        return negative_ids, has_negatives


def _compute_loss(model: Model, batch: Batch, config: TrainingConfig) -> tuple[Tensor, int]:
    example_count = len(batch.targets)
    loss = compute_batch_loss(model, batch, config) if example_count else torch.zeros(())
    return loss, example_count

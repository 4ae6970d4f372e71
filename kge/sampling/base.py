"""The interface between the trainer and a source of batches."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kge.models.base import Model
from kge.parallel.process_group import ProcessGroup


class Sampler[BatchT](ABC):
    """Supplies batches and their loss.

    A batch is a pure function of the seed and the step, so resuming needs no generator state.
    """

    # Whether every batch is a tuple of tensors of the same shapes, and `compute_loss` reads no value on the
    # host. A backend can then record one step and replay it.
    has_static_shapes = False

    def to(self, device: torch.device) -> Sampler[Any]:
        """Return the sampler to use for a model on `device`."""
        return self

    def fetch_entities(self, model: Model, step: int) -> None:  # noqa: B027
        """If the entity table of `model` is sharded, fetch the rows that this rank reads in `step`."""

    def count_examples(self, local_count: int, group: ProcessGroup) -> int:
        """Return the size of the whole batch, of which this rank has `local_count` examples."""
        return int(group.all_reduce_array(np.array([local_count]))[0])

    @abstractmethod
    def get_batch(self, step: int, shard: slice = slice(None)) -> BatchT:
        """Return the examples `shard` of the batch of `step` (from 0), on the CPU."""

    @abstractmethod
    def compute_loss(self, model: Model, batch: BatchT) -> tuple[Tensor, int]:
        """Return the mean loss of `batch`, or 0 if it is empty, and its number of examples."""

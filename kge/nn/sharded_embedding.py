"""An embedding table whose rows are divided among processes."""

from collections.abc import Sequence
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor

from kge.kernels.interface import RowGradient
from kge.nn.embedding import SparseEmbedding
from kge.parallel.process_group import ProcessGroup
from kge.parallel.sharded_tensor import ShardedTensor


def count_allocated_rows(row_count: int, cache_size: int, group: ProcessGroup) -> int:
    """Return the length, which is the same on every rank, of the `values` of a `ShardedEmbedding`."""
    return row_count if group.size == 1 else -(-row_count // group.size) + min(cache_size, row_count)


class _Transfer(NamedTuple):
    """The rows that one call of `fetch_rows` moved. Their gradients move in the opposite direction."""

    sent_indices: Tensor  # into `values`
    sent_counts: list[int]  # by rank
    received_counts: list[int]


class ShardedEmbedding(SparseEmbedding):
    """A table of `row_count` rows, in which row i belongs to rank `i % group.size`.

    `values` starts with the rows of this rank. The rest is a cache for the rows of other ranks, so that a
    kernel reads both from one tensor. Only local rows and those of the last `fetch_rows` may be read. An
    optimizer also updates the cache, which has no effect, because each step fetches its rows again.
    """

    def __init__(self, values: Tensor, row_count: int, group: ProcessGroup):
        super().__init__(values)
        self.row_count, self.group = row_count, group
        self._local_count = group.count_local(row_count)
        self._row_indices = torch.arange(row_count, device=values.device) // group.size
        self._transfer = _Transfer(self._row_indices[:0], [0] * group.size, [0] * group.size)

    @property
    def local_rows(self) -> Tensor:
        return self.values[: self._local_count]

    @override
    def get_row_indices(self, ids: Tensor) -> Tensor:
        return self._row_indices.index_select(0, ids.flatten()).view(ids.shape)

    @override
    def to_sharded_tensor(self, tensor: Tensor) -> ShardedTensor:
        return ShardedTensor(tensor[..., : self._local_count, :], self.row_count, self.group)

    def fetch_rows(self, ids_by_rank: Sequence[np.ndarray]) -> None:
        """Make the rows `ids_by_rank[r]` readable on each rank r. All ranks pass the same ids."""
        rank, size, device = self.group.rank, self.group.size, self.values.device
        sent_ids = [np.unique(ids[ids % size == rank]) for ids in ids_by_rank]
        sent_ids[rank] = sent_ids[rank][:0]
        received_ids = np.unique(ids_by_rank[rank][ids_by_rank[rank] % size != rank])
        order, received_counts = self.group.sort_by_owner(received_ids)
        start, end = self._local_count, self._local_count + len(received_ids)
        self._row_indices[torch.from_numpy(received_ids[order])] = torch.arange(start, end, device=device)
        sent_indices = torch.from_numpy(np.concatenate(sent_ids) // size).to(device, torch.long)
        self._transfer = _Transfer(sent_indices, list(map(len, sent_ids)), received_counts)
        sent_rows = self.values.index_select(0, sent_indices)
        self.group.exchange_rows(
            sent_rows, self._transfer.sent_counts, self.values[start:end], received_counts
        )

    @override
    def take_gradients(self) -> list[RowGradient]:
        """Return the gradients of the local rows from all ranks. Every rank must make this call."""
        gradients, (sent_indices, sent_counts, received_counts) = super().take_gradients(), self._transfer
        cache_gradient = self.values.new_zeros(sum(received_counts), self.values.shape[1])
        for ids, rows, _ in gradients:
            cache_indices = ids - self._local_count
            positions = ((cache_indices >= 0) & (cache_indices < len(cache_gradient))).nonzero()[:, 0]
            cache_gradient.index_add_(0, cache_indices[positions], rows.index_select(0, positions))
        remote_gradient = self.values.new_empty(len(sent_indices), self.values.shape[1])
        self.group.exchange_rows(cache_gradient, received_counts, remote_gradient, sent_counts)
        if gradients:  # a CPU kernel is compiled for each number of terms; the last is a small, gathered one
            ids, rows, _ = gradients.pop()
            sent_indices, remote_gradient = torch.cat([ids, sent_indices]), torch.cat([rows, remote_gradient])
        return [*gradients, RowGradient(sent_indices, remote_gradient)]

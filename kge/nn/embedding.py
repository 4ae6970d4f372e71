"""An embedding table whose gradient is stored as the rows that a step read."""

import torch
from torch import Tensor

from kge.kernels.interface import RowGradient
from kge.parallel.process_group import SINGLE_PROCESS_GROUP
from kge.parallel.sharded_tensor import ShardedTensor


class SparseEmbedding:
    """Wraps `values` [rows, width]. `gather_rows` records no gradient while `frozen` is set."""

    group = SINGLE_PROCESS_GROUP  # the processes among which the rows are divided

    def __init__(self, values: Tensor):
        self.values, self.frozen = values, False
        self._leaves: list[tuple[Tensor, Tensor, bool]] = []  # ids, an autograd leaf, is_dense
        self._gradients: list[RowGradient] = []
        self._gradient_buffer = values[:0]

    def __len__(self) -> int:
        return len(self.values)

    def get_row_indices(self, ids: Tensor) -> Tensor:
        """Return the indices of the rows `ids` in `values`. Gradients refer to these."""
        return ids

    def to_sharded_tensor(self, tensor: Tensor) -> ShardedTensor:
        """Return a view of the rows to store, of `values` or of optimizer state [..., len(values), width]."""
        return ShardedTensor(tensor, len(self), self.group)

    def gather_rows(self, ids: Tensor) -> Tensor:
        """Copy the rows `ids` [n]. If autograd is enabled, `take_gradients` will include their gradient."""
        indices = self.get_row_indices(ids)
        rows = self.values.index_select(0, indices)
        if torch.is_grad_enabled() and not self.frozen:
            self._leaves.append((indices, rows.requires_grad_(), False))
        return rows

    def get_all_rows(self) -> Tensor:
        """Like `gather_rows` for every id, without a copy."""
        values = self.values.detach()
        if torch.is_grad_enabled():
            self._leaves.append(
                (torch.arange(len(self), device=values.device), values.requires_grad_(), True)
            )
        return values

    def get_gradient_buffer(self, row_count: int) -> Tensor:
        """Return storage [row_count, width] for a kernel. It can be table-sized, so each step reuses it."""
        if self._gradients or row_count > len(self._gradient_buffer):
            capacity = min(row_count + row_count // 8, len(self))
            self._gradient_buffer = self.values.new_empty(capacity, self.values.shape[1])
        return self._gradient_buffer[:row_count]

    def add_gradient(self, gradient: RowGradient) -> None:
        """Record the gradient from a kernel that read `values` directly."""
        self._gradients.append(gradient)

    def take_gradients(self) -> list[RowGradient]:
        """Return and clear the gradients of the last backward pass."""
        gradients = self._gradients + [
            RowGradient(ids, leaf.grad, is_dense)
            for ids, leaf, is_dense in self._leaves
            if leaf.grad is not None
        ]
        self._gradients, self._leaves = [], []
        return gradients

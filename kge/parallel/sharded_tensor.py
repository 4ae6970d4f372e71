"""Tensors whose rows are divided among processes, and their transfer to and from a file on rank 0."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kge.parallel.process_group import ProcessGroup
from kge.utils.array_streams import ArrayReader, ArrayStream, Chunk, split_into_chunks, write_array_streams
from kge.utils.storage import write_arrays


@dataclass(frozen=True)
class ShardedTensor:
    """A float32 tensor [..., row_count, width], of which this rank holds the rows `group.shard` in `local`.

    With a `group` of one process, `local` is the whole tensor. In a larger job, such a tensor is replicated.
    """

    local: Tensor
    row_count: int
    group: ProcessGroup

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.local.shape[:-2], self.row_count, self.local.shape[-1]

    def gather_chunks(self) -> Iterator[np.ndarray]:
        """Yield the whole tensor in chunks on rank 0. The other ranks must iterate too, and get no chunks."""
        for chunk in split_into_chunks(self.shape):
            rows, order, root_counts, local_counts = self._plan_transfer(chunk)
            received = rows.new_empty(sum(root_counts), rows.shape[1])
            self.group.exchange_rows(rows, local_counts, received, root_counts)
            if self.group.is_main_process:
                yield received.cpu().numpy()[order.argsort()]

    def scatter_chunks(self, reader: ArrayReader | None, name: str) -> None:
        """Overwrite the tensor with the array `name` of `reader`, which is None except on rank 0."""
        for chunk in split_into_chunks(self.shape):
            rows, order, root_counts, local_counts = self._plan_transfer(chunk)
            sent = torch.from_numpy(reader.read_chunk(name, chunk)[order]) if reader else rows[:0].clone()
            self.group.exchange_rows(sent.to(rows.device), root_counts, rows, local_counts)

    def _plan_transfer(self, chunk: Chunk) -> tuple[Tensor, np.ndarray, list[int], list[int]]:
        """Return the local rows of `chunk`, the order that sorts all its rows by owner, and two lists.

        Those hold the row counts, by peer rank, of rank 0's side of the transfer and of the owner's side.
        """
        group, start, stop = self.group, chunk.rows.start, chunk.rows.stop
        rows = self.local[chunk.leading_indices][group.count_local(start) : group.count_local(stop)]
        order, counts = group.sort_by_owner(np.arange(start, stop))
        zeros = [0] * group.size
        return rows, order, counts if group.is_main_process else zeros, [len(rows), *zeros[1:]]


def write_tensors(
    path: Path,
    tensors: Mapping[str, ShardedTensor],
    arrays: Mapping[str, np.ndarray],
    header: Mapping[str, Any],
) -> None:
    """Write the whole `tensors` and `arrays` as `write_arrays` does. The other ranks call `send_tensors`."""
    if all(tensor.group.size == 1 for tensor in tensors.values()):
        local_arrays = {name: tensor.local.cpu().numpy() for name, tensor in tensors.items()}
        write_arrays(path, {**local_arrays, **arrays}, header)
        return
    streams = {
        name: ArrayStream(tensor.shape, np.dtype(np.float32), tensor.gather_chunks())
        for name, tensor in tensors.items()
    }
    for name, array in arrays.items():
        streams[name] = ArrayStream(array.shape, array.dtype, [np.ascontiguousarray(array)])
    write_array_streams(path, streams, header)


def send_tensors(tensors: Mapping[str, ShardedTensor]) -> None:
    """Send this rank's rows to the call of `write_tensors` on rank 0."""
    for name in sorted(tensors):
        if tensors[name].group.size > 1:
            list(tensors[name].gather_chunks())


def load_tensors(
    reader: ArrayReader | None, tensors: Mapping[str, ShardedTensor], group: ProcessGroup
) -> None:
    """Overwrite `tensors` on every rank of `group` with the arrays of `reader`, which only rank 0 has."""
    for name, tensor in tensors.items():
        if reader or tensor.group.size > 1:
            tensor.scatter_chunks(reader, name)
    broadcast_replicas(tensors, group)


def broadcast_replicas(tensors: Mapping[str, ShardedTensor], group: ProcessGroup) -> None:
    """Overwrite those `tensors` that are replicated in `group` with their values on rank 0."""
    for tensor in tensors.values():
        if tensor.group.size == 1:
            group.broadcast_tensor(tensor.local)

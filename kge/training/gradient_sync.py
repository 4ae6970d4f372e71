"""Sums the gradients of replicated tables across processes. Only rows that some process used are sent."""

import torch
from torch import Tensor

from kge.kernels.interface import RowGradient
from kge.nn.embedding import SparseEmbedding
from kge.parallel.process_group import ProcessGroup

type Gradients = dict[str, list[RowGradient]]


def synchronize_gradients(
    group: ProcessGroup, tables: dict[str, SparseEmbedding], gradients: Gradients, loss: Tensor
) -> tuple[Gradients, Tensor]:
    """Return the sums over all ranks of `loss`, and of the `gradients` of those `tables` that are replicated.

    A sharded table has already received its gradients from the other ranks.
    """
    values = {name: table.values for name, table in tables.items() if table.group.size == 1}
    row_counts = list(map(len, values.values()))
    use_counts = values["relations"].new_zeros(sum(row_counts))
    table_counts = dict(zip(values, use_counts.split(row_counts), strict=True))
    for name, counts in table_counts.items():
        for term in gradients[name]:
            counts.index_fill_(0, term.ids, 1)
    group.all_reduce_sum(use_counts)

    row_ids = {name: counts.nonzero()[:, 0] for name, counts in table_counts.items()}
    sizes = [len(ids) * values[name].shape[1] for name, ids in row_ids.items()]
    message = use_counts.new_zeros(sum(sizes) + 1)
    message[-1] = loss
    summed = {}
    for (name, ids), buffer in zip(row_ids.items(), message[:-1].split(sizes), strict=True):
        rows = buffer.view(len(ids), values[name].shape[1])
        for term in gradients[name]:
            rows.index_add_(0, torch.searchsorted(ids, term.ids), term.rows)
        summed[name] = [RowGradient(ids, rows)] if len(ids) else []
    group.all_reduce_sum(message)
    return gradients | summed, message[-1]

"""A memory-mapped embedding table that verifies its checksums as it is read."""

import torch
from torch import Tensor

from kge.nn.embedding import SparseEmbedding
from kge.utils.array_checksums import ArrayVerifier


class VerifiedEmbedding(SparseEmbedding):
    """`gather_rows` verifies the blocks of its rows, and the first access to `values` verifies the rest."""

    def __init__(self, values: Tensor, verifier: ArrayVerifier):
        super().__init__(values)
        self._verifier = verifier

    @property
    def values(self) -> Tensor:
        self._verifier.verify_rows()
        return self._values

    @values.setter
    def values(self, values: Tensor) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def gather_rows(self, ids: Tensor) -> Tensor:
        if torch.is_grad_enabled() and not self.frozen:
            return super().gather_rows(ids)
        self._verifier.verify_rows(ids.numpy())
        return self._values.index_select(0, ids)

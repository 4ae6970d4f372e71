"""The embedding table of a model that predicts without torch."""

import numpy as np

from kge.utils.array_checksums import ArrayVerifier


class NumPyEmbedding:
    """The read-only part of `SparseEmbedding`. A `verifier` checks rows as they are read."""

    def __init__(self, values: np.ndarray, verifier: ArrayVerifier | None = None):
        self._values, self._verifier = values, verifier

    @property
    def values(self) -> np.ndarray:
        if self._verifier:
            self._verifier.verify_rows()
        return self._values

    def __len__(self) -> int:
        return len(self._values)

    def gather_rows(self, ids: np.ndarray) -> np.ndarray:
        if self._verifier:
            self._verifier.verify_rows(ids)
        return self._values[ids]

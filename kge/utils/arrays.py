"""Operations on either NumPy arrays or torch tensors, so that one formula serves both libraries.

torch takes seconds to import, so it is imported only for a tensor. array-api-compat would do the same job,
but it imports every submodule of NumPy.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

type Array = Any  # np.ndarray or torch.Tensor


def get_namespace(array: Array) -> Any:
    """Return the module `numpy` or `torch`. Callers name it `xp`, and use the functions that both have."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def to_numpy(array: Array) -> np.ndarray:
    """Return `array` as a NumPy array, which shares its memory if it is on the CPU."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def disable_gradients(xp: Any) -> AbstractContextManager[None]:
    return nullcontext() if xp is np else xp.no_grad()


def split_last_axis(array: Array, part_count: int) -> list[Array]:
    """Return `part_count` views of equal width."""
    return np.split(array, part_count, -1) if isinstance(array, np.ndarray) else array.chunk(part_count, -1)


def apply_relu(array: Array) -> Array:
    """Set the negative elements of `array` to 0, in place."""
    return np.maximum(array, 0, out=array) if isinstance(array, np.ndarray) else array.relu_()


def compute_inverse_norms(rows: Array) -> Array:
    """Return the reciprocal L2 norms of `rows` [n, width], without a temporary of that size."""
    norms = np.sqrt(np.vecdot(rows, rows)) if isinstance(rows, np.ndarray) else rows.norm(dim=1)
    return 1 / norms.clip(min=1e-15)


def find_top_k(scores: Array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the columns of the at most `k` highest entries of each row, highest first."""
    k = min(k, scores.shape[1])
    if not isinstance(scores, np.ndarray):
        values, columns = scores.topk(k)
        return to_numpy(values), to_numpy(columns)
    columns = np.argpartition(scores, -k)[:, -k:]
    columns = np.take_along_axis(columns, np.lexsort((columns, -np.take_along_axis(scores, columns, 1))), 1)
    return np.take_along_axis(scores, columns, 1), columns

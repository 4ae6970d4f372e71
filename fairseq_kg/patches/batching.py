"""Batch construction in NumPy, in place of fairseq's Cython extension."""

from collections.abc import Callable, Iterable

import numpy as np
from fairseq.data import data_utils

from kge.errors import InputError

_fairseq_batch_by_size = data_utils.batch_by_size


def patch_batch_by_size() -> None:
    """fairseq's version needs a compiled build, and drops a last batch whose size is not a multiple of 8."""
    data_utils.batch_by_size = batch_by_size


def batch_by_size(
    indices: Iterable[int],
    num_tokens_fn: Callable[[int], int],
    num_tokens_vec: Iterable[int] | None = None,
    max_tokens: int | None = None,
    max_sentences: int | None = None,
    required_batch_size_multiple: int = 1,
    fixed_shapes: list[tuple[int, int]] | None = None,
) -> list[np.ndarray]:
    """Split `indices`, in order, into the largest batches that fit. The signature is fairseq's.

    A batch's size times its longest sentence is at most `max_tokens`. Its size is at most `max_sentences`,
    and is either less than `required_batch_size_multiple` or a multiple of it.
    """
    if fixed_shapes is not None:  # TPU bucketing, which the plugin's tasks do not use
        return _fairseq_batch_by_size(indices, num_tokens_fn, fixed_shapes=fixed_shapes)
    indices = np.asarray(indices if isinstance(indices, np.ndarray) else list(indices), np.int64)
    if num_tokens_vec is None:
        num_tokens_vec = map(num_tokens_fn, indices)
    lengths = np.fromiter(num_tokens_vec, np.int64, len(indices))
    if max_tokens and (longest := lengths.max(initial=0)) > max_tokens:
        raise InputError(f"a sentence has {longest} tokens, which exceeds --max-tokens {max_tokens}")
    batches, start = [], 0
    while start < len(indices):
        size = min(max_sentences or len(indices), len(indices) - start)
        if max_tokens:
            window = lengths[start : start + min(size, int(max_tokens) // max(1, lengths[start]))]
            padded_sizes = np.maximum.accumulate(window) * np.arange(1, len(window) + 1)
            size = int(padded_sizes.searchsorted(max_tokens, "right"))
        if size > required_batch_size_multiple:
            size -= size % required_batch_size_multiple
        batches.append(indices[start : start + size])
        start += size
    return batches

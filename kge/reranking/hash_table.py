"""An open-addressing index from 64-bit hashes to their positions in an array, for use inside kernels."""

import numpy as np

from kge.reranking.adjacency import inner_kernel, kernel

_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


def allocate_slots(max_key_count: int) -> np.ndarray:
    """Return an empty index. A slot holds 1 + the position of its key, or 0."""
    return np.zeros(2 << int(max_key_count).bit_length(), np.int32)


@inner_kernel
def find_slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> int:
    """Return the slot of `key`, or else the empty slot in which to insert it."""
    mask = len(slots) - 1
    slot = np.int64(((key ^ (key >> np.uint64(32))) * _MULTIPLIER) >> np.uint64(32)) & mask
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@inner_kernel
def find_key(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> int:
    """Return the position of `key` in `keys`, or -1."""
    return slots[find_slot(slots, keys, key)] - 1


def index_keys(keys: np.ndarray) -> np.ndarray:
    """Return the slots for `keys` [n]. A repeated key is found at its first position."""
    slots = allocate_slots(len(keys))
    _insert_keys(slots, keys)
    return slots


@kernel
def _insert_keys(slots: np.ndarray, keys: np.ndarray) -> None:
    for position in range(len(keys) - 1, -1, -1):
        slots[find_slot(slots, keys, keys[position])] = position + 1

"""Sampling of per-query negatives on the CPU, by rejection."""

import numpy as np

from kge.kernels.cpu.jit import kernel


@kernel
def find_answer_ranges(indices: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `TripleIndex.find_answer_ranges`, for the examples at the sorted `indices`.

    It scans outward from each example, because a binary search would miss the cache at every probe.
    """
    starts, ends = np.empty(len(indices), np.int64), np.empty(len(indices), np.int64)
    start = end = 0
    for i, index in enumerate(indices):
        if index >= end:
            start, end = index, index + 1
            while start > 0 and keys[start - 1] == keys[index]:
                start -= 1
            while end < len(keys) and keys[end] == keys[index]:
                end += 1
        starts[i], ends[i] = start, end
    return starts, ends


@kernel
def draw_negatives(
    starts: np.ndarray,
    ends: np.ndarray,
    answers: np.ndarray,
    last_query: np.ndarray,
    shard: tuple[int, int],
    state: np.uint64,
    hard_negatives: np.ndarray,
    candidates: np.ndarray,
) -> np.ndarray:
    """Fill `candidates[i, 1:]` uniformly with entities that are not in `answers[starts[i]:ends[i]]`.

    They are drawn from the ids `shard[0]::shard[1]`. `last_query` [entities] is scratch storage that holds,
    for each entity, the start of a query that it answers. `hard_negatives[i]` replaces the first negative,
    unless it is -1 or an answer. Return whether each query has a non-answer in the shard.
    """
    first, stride = shard
    local_count = (len(last_query) - first + stride - 1) // stride
    has_negatives = np.ones(len(starts), np.bool_)
    for i in range(len(starts)):
        query = starts[i]
        if i == 0 or query != starts[i - 1]:
            for index in range(query, ends[i]):
                last_query[np.uintp(answers[np.uintp(index)])] = query
        has_no_negatives = ends[i] - query >= local_count
        if has_no_negatives:
            for index in range(first, len(last_query), stride):
                has_no_negatives &= last_query[index] == query
        has_negatives[i] = not has_no_negatives
        for column in range(1, candidates.shape[1]):
            while True:
                # Knuth's 64-bit linear congruential generator. It inlines, and its high 32 bits are uniform.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                local_index = ((state >> np.uint64(32)) * np.uint64(local_count)) >> np.uint64(32)
                entity = np.uint64(first) + local_index * np.uint64(stride)
                if last_query[entity] != query or has_no_negatives:
                    break
            candidates[i, column] = entity
        if hard_negatives[i] >= 0 and last_query[hard_negatives[i]] != query:
            candidates[i, 1] = hard_negatives[i]
    return has_negatives

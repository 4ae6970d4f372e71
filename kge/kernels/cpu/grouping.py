"""Groups the positions of an id array by id, so that a kernel visits each table row once."""

from typing import NamedTuple

import numpy as np

from kge.kernels.cpu.jit import kernel

# With more table rows per id, a comparison sort is cheaper than a counting sort, which scans the table.
_MAX_COUNTING_SORT_RATIO = 4


class IdGroups(NamedTuple):
    """`order[starts[group]:starts[group + 1]]` are the positions that hold `ids[group]`."""

    ids: np.ndarray
    starts: np.ndarray
    order: np.ndarray

    def split_work(self, thread_count: int) -> np.ndarray:
        """Return [thread_count + 1] bounds of group ranges that hold about equal numbers of positions."""
        bounds = self.starts.searchsorted(np.linspace(0, len(self.order), thread_count + 1).astype(np.int64))
        bounds[-1] = len(self.ids)
        return bounds


def group_by_id(ids: np.ndarray, row_count: int, keep_empty: bool = False) -> IdGroups:
    """Stably group `ids` (int64, below `row_count`). With `keep_empty`, every row has a group."""
    if row_count > _MAX_COUNTING_SORT_RATIO * len(ids) and not keep_empty:
        keys = np.sort(ids << 32 | np.arange(len(ids)))  # many times faster than an argsort
        ids = keys >> 32
        starts = np.flatnonzero(np.diff(ids, prepend=-1, append=-1))
        return IdGroups(ids[starts[:-1]], starts, keys.astype(np.int32))
    starts, order = _sort_by_counting(ids, row_count)
    if keep_empty:
        return IdGroups(np.arange(row_count), starts, order)
    unique_ids = np.flatnonzero(starts[1:] != starts[:-1])
    return IdGroups(unique_ids, np.append(starts[unique_ids], len(ids)), order)


@kernel
def _sort_by_counting(ids: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    # Unsigned indices avoid the check for negative indices.
    starts = np.zeros(row_count + 2, np.uint32)
    counts, cursors = starts[2:], starts[1:]
    for position in range(len(ids)):
        counts[np.uintp(ids[position])] += np.uint32(1)
    for row in range(row_count):
        counts[row] += cursors[row]
    order = np.empty(len(ids), np.int32)
    for position in range(len(ids)):
        key = np.uintp(ids[position])
        order[cursors[key]] = position
        cursors[key] += np.uint32(1)
    return starts[:-1].astype(np.int64), order

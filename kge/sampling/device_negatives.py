"""Sampling of per-query negatives on an accelerator, with static shapes and no host synchronization."""

import numpy as np
import torch
from torch import Tensor

from kge.parallel.process_group import ProcessGroup
from kge.triples.index import TripleIndex

# The multipliers of SplitMix64, as signed integers.
_HASH_MULTIPLIERS = -0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15


class DeviceNegativeSampler:
    """Draws uniform non-answers from this rank's shard, in `group`, of `entity_count` entities.

    Rejection sampling would need a data-dependent loop. This draws a rank among the non-answers instead, and
    adds the number of answers that precede that non-answer.
    """

    def __init__(self, examples: TripleIndex, entity_count: int, group: ProcessGroup, device: torch.device):
        self._group, self._local_count = group, group.count_local(entity_count)
        is_local = examples.targets % group.size == group.rank
        starts = examples.find_query_starts()
        starts = starts.repeat(np.diff(starts, append=len(examples)))[is_local]
        ranks = np.arange(len(starts)) - starts.searchsorted(starts)
        # For each local answer: (the start of its query, the number of lower local non-answers), sorted.
        gap_keys = (starts << 32) + examples.targets[is_local] // group.size - ranks
        self._gap_keys = torch.from_numpy(gap_keys).to(device)

    def draw_negatives(self, query_starts: Tensor, seed: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return entity ids [n, count], and whether each query has any local non-answer [n].

        `query_starts` [n] holds the index of the first example of each query, and `seed` is [1].
        """
        prefixes = query_starts[:, None] << 32
        starts = torch.searchsorted(self._gap_keys, prefixes)
        ends = torch.searchsorted(self._gap_keys, prefixes + (1 << 32))
        non_answer_counts = self._local_count - (ends - starts)
        counters = torch.arange(len(prefixes) * count, device=seed.device).view(-1, count) + seed
        ranks = _hash_integers(counters) % non_answer_counts.clamp(min=1)
        answer_counts = torch.searchsorted(self._gap_keys, prefixes + ranks, right=True) - starts
        local_indices = (ranks + answer_counts).clamp_(max=self._local_count - 1)
        return local_indices * self._group.size + self._group.rank, non_answer_counts[:, 0] > 0


def _hash_integers(values: Tensor) -> Tensor:
    """Map int64 counters to pseudorandom non-negative integers, equally on every device."""
    for multiplier in _HASH_MULTIPLIERS:
        values = values * multiplier
        values ^= values >> 31
    return values

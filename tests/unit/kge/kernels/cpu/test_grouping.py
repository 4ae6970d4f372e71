import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kge.kernels.cpu.grouping import group_by_id


@given(st.lists(st.integers(0, 20), min_size=1), st.sampled_from([21, 100_000]), st.integers(1, 5))
def test_groups_partition_positions_and_thread_bounds_cover_groups(ids, row_count, thread_count):
    groups = group_by_id(np.array(ids), row_count)
    positions = dict(zip(groups.ids, map(list, np.split(groups.order, groups.starts[1:-1])), strict=True))
    assert positions == {row: np.flatnonzero(np.equal(ids, row)).tolist() for row in ids}
    bounds = groups.split_work(thread_count)
    assert bounds[0] == 0 and bounds[-1] == len(groups.ids) and (np.diff(bounds) >= 0).all()

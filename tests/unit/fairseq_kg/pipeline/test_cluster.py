import pytest

from fairseq_kg import Budget
from fairseq_kg.pipeline.cluster import Cluster
from kge import InputError


@pytest.mark.parametrize(("gpu_count", "expected"), [(0, "cpu"), (1, "cuda")])
def test_default_device_is_gpu_if_available(gpu_count, expected, monkeypatch):
    monkeypatch.setattr("fairseq_kg.pipeline.cluster.count_gpus", lambda: gpu_count)
    assert Cluster(Budget()).device == expected


def test_more_processes_than_gpus_are_rejected(monkeypatch):
    monkeypatch.setattr("fairseq_kg.pipeline.cluster.count_gpus", lambda: 1)
    with pytest.raises(InputError, match="has 2 processes but 1 GPU"):
        Cluster(Budget(processes=2))

import shutil

import pytest
import torch
from torch.profiler import profile

from fixtures.devices import CUDA
from fixtures.training import to_dense
from kge.kernels import reference
from kge.kernels.formulas import PART_COUNTS
from kge.kernels.gpu.backend import CompiledBackend
from kge.kernels.interface import Formula

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(("name", "entity_count"), [("l1", 13_001), ("moduli", 30), ("polar", 30)])
def test_compiled_pairs_match_the_reference_without_a_tensor_of_all_pairs(device, name, entity_count, caplog):
    torch.manual_seed(0)
    batch_size, candidate_count, dim = 200, 65, 96
    query_parts, entity_parts = PART_COUNTS[name]
    queries = torch.randn(batch_size, dim * query_parts, device=device)
    table = torch.randn(entity_count, dim * entity_parts, device=device)
    candidates = torch.randint(entity_count, (batch_size, candidate_count), device=device)
    d_scores = torch.randn(batch_size, candidate_count, device=device)

    def run_backend(backend):
        scores, compute_gradients = backend.score_pairs(Formula(name, 3.7), queries, table, candidates)
        d_queries, d_table = compute_gradients(d_scores, lambda count: table.new_empty(count, table.shape[1]))
        return scores, d_queries, to_dense([d_table], table)

    def measure_largest_allocation(backend):
        with profile(profile_memory=True) as profiler:
            run_backend(backend)
        return max(
            max(event.self_cpu_memory_usage, event.self_device_memory_usage) for event in profiler.events()
        )

    backends = CompiledBackend(), reference.Backend()
    for result, expected in zip(*map(run_backend, backends), strict=True):
        # Within rounding error of x = 0, the two can disagree on the sign of |x|'s derivative.
        assert (~torch.isclose(result, expected, rtol=1e-3, atol=1e-3)).float().mean() < 1e-3
    assert "torch.compile failed" not in caplog.text
    if entity_count < candidates.numel():  # otherwise the gradient has one row per pair
        compiled_bytes, eager_bytes = map(measure_largest_allocation, backends)
        assert 2 * compiled_bytes < 4 * batch_size * candidate_count * dim <= eager_bytes


def test_missing_compiler_gives_one_warning_and_the_same_scores(monkeypatch, caplog):
    def fail_compilation(graph, inputs):
        raise FileNotFoundError("no compiler")

    monkeypatch.setattr(
        "kge.kernels.gpu.backend._compile_function",
        lambda function: torch.compile(function, backend=fail_compilation),
    )
    monkeypatch.setattr(reference, "MAX_CHUNK_ELEMENTS", 100)
    backend, queries, entities = CompiledBackend(), torch.randn(7, 8), torch.randn(5, 8)
    for _ in range(2):
        torch.testing.assert_close(
            backend.score_all(Formula("l1"), queries, entities), -torch.cdist(queries, entities, p=1)
        )
    assert caplog.text.count("torch.compile failed") == 1

"""The contract of the kernel backends. Each backend's test class inherits it."""

import pytest
import torch
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

from fixtures.devices import requires_gpu
from fixtures.training import to_dense
from kge.kernels import reference
from kge.kernels.backend import get_backend
from kge.kernels.formulas import PART_COUNTS
from kge.kernels.interface import Formula, RowGradient, UpdateRule
from kge.nn.optimizers import OPTIMIZERS


@pytest.fixture(params=PART_COUNTS)
def formula(request):
    return Formula(request.param, angle_scale=3.7)


class BackendContract:
    device = torch.device("cpu")

    @pytest.fixture
    def backend(self):
        return get_backend(self.device)

    @pytest.fixture(autouse=True)
    def seed_generator(self):
        torch.manual_seed(0)

    def draw_normal(self, *shape):
        return torch.randn(shape).to(self.device)

    def draw_ids(self, row_count, *shape):
        return torch.randint(row_count, shape).to(self.device)

    def draw_rows(self, formula, query_count, entity_count, dim):
        query_parts, entity_parts = PART_COUNTS[formula.name]
        return self.draw_normal(query_count, dim * query_parts), self.draw_normal(
            entity_count, dim * entity_parts
        )

    def check_pairs(self, backend, formula, queries, table, candidates):
        d_scores = self.draw_normal(*candidates.shape)
        scores, compute_gradients = backend.score_pairs(formula, queries, table, candidates)
        d_queries, d_table = compute_gradients(
            d_scores, lambda count: table.new_full((count, table.shape[1]), torch.nan)
        )

        queries64, table64 = queries.double().requires_grad_(), table.double().requires_grad_()
        expected = reference.compute_scores(formula, queries64[:, None], table64[candidates])
        expected.backward(d_scores.double())
        assert_close(scores, expected.float(), rtol=1e-4, atol=1e-4)
        for gradient, leaf in ((d_queries, queries64), (to_dense([d_table], table), table64)):
            # Within rounding error of x = 0, the two can disagree on the sign of |x|'s derivative.
            assert (~torch.isclose(gradient, leaf.grad.float(), rtol=1e-3, atol=1e-3)).float().mean() < 1e-4

    @pytest.mark.parametrize(
        ("batch_size", "candidate_count", "entity_count", "dim"),
        [(1, 1, 1, 1), (7, 5, 11, 3), (33, 19, 20, 150), (3, 2, 5000, 8), (9, 4, 40, 8)],
    )
    def test_pair_scores_and_gradients_match_float64(
        self, backend, formula, batch_size, candidate_count, entity_count, dim
    ):
        queries, table = self.draw_rows(formula, batch_size, entity_count, dim)
        self.check_pairs(
            backend, formula, queries, table, self.draw_ids(entity_count, batch_size, candidate_count)
        )

    def test_pairs_accept_broadcast_candidates(self, backend, formula):
        self.check_pairs(
            backend, formula, *self.draw_rows(formula, 7, 11, 3), self.draw_ids(11, 5).expand(7, -1)
        )

    def test_pairs_with_more_queries_than_one_cache_block(self, backend, formula):
        self.check_pairs(backend, formula, *self.draw_rows(formula, 600, 30, 1000), self.draw_ids(30, 600, 2))

    def test_gradient_at_distance_zero_is_zero(self, backend, formula):
        queries, table = (rows.zero_() for rows in self.draw_rows(formula, 1, 1, 8))
        scores, compute_gradients = backend.score_pairs(formula, queries, table, self.draw_ids(1, 1, 1))
        d_queries, d_table = compute_gradients(torch.ones_like(scores), lambda _: torch.ones_like(table))
        assert not d_queries.any() and not d_table.rows.any()

    @pytest.mark.parametrize(("query_count", "dim"), [(37, 9), (2, 150)])
    def test_all_scores_match_float64(self, backend, formula, query_count, dim):
        queries, entities = self.draw_rows(formula, query_count, 23, dim)
        expected = reference.compute_scores(formula, queries.double()[:, None], entities.double())
        assert_close(backend.score_all(formula, queries, entities), expected.float(), rtol=1e-4, atol=1e-4)

    def test_polynomial_scores_match_the_power_sum(self, backend):
        coefficients, points = self.draw_normal(6, 5, 8), self.draw_normal(70, 8).tanh()
        expected = sum(coefficients[:, None, power] * points**power for power in range(5)).mean(-1)
        assert_close(backend.score_polynomials(coefficients, points), expected, rtol=1e-4, atol=1e-4)

    @pytest.mark.parametrize("scale", [0.1, 3, 40])
    def test_negative_sampling_loss_is_equation_1_with_detached_weights(self, backend, scale):
        scores, weights = (scale * self.draw_normal(4, 70)).requires_grad_(), self.draw_normal(2, 4).sigmoid()
        adversarial_weights = (0.5 * scores[:, 1:].detach()).exp()
        adversarial_weights /= adversarial_weights.sum(1, keepdim=True)
        negative_terms = (adversarial_weights * logsigmoid(-scores[:, 1:])).sum(1)
        expected = -(weights[0] @ logsigmoid(scores[:, 0]) + weights[1] @ negative_terms) / 8
        loss = backend.compute_negative_sampling_loss(scores, *weights, 0.5)
        assert_close(loss, expected)
        assert_close(torch.autograd.grad(loss, scores), torch.autograd.grad(expected, scores))

    def test_negative_sampling_loss_propagates_nan(self, backend):
        scores = self.draw_normal(4, 70)
        scores[:, 9] = torch.nan
        assert backend.compute_negative_sampling_loss(scores, *self.draw_normal(2, 4).sigmoid(), 0.5).isnan()

    @pytest.mark.parametrize("l3", [0.0, 0.01])
    @pytest.mark.parametrize("torch_class", [torch.optim.Adam, torch.optim.Adagrad])
    def test_updates_match_torch_optimizers(self, backend, torch_class, l3):
        rule, values = UpdateRule(torch_class.__name__.lower(), l3), self.draw_normal(40, 19)
        expected = values.clone().requires_grad_()
        optimizer, torch_optimizer = OPTIMIZERS[rule.name](values), torch_class([expected], lr=0.05)
        for step_count, sizes in enumerate([(9,), (9, 4), (9, 4, 6), (50,), (3,), (4, 6)], 1):
            gradients = [RowGradient(self.draw_ids(30, size), self.draw_normal(size, 19)) for size in sizes]
            if step_count == 5:
                gradients.append(
                    RowGradient(torch.arange(40).to(self.device), self.draw_normal(40, 19), True)
                )
            expected.grad = to_dense(gradients, values) + 3 * l3 * (expected * expected.abs()).detach()
            torch_optimizer.step()
            scalars = torch.tensor(optimizer.compute_scalars(0.05, step_count), device=self.device)
            backend.update_rows(rule, values, optimizer.state, gradients, scalars)
        assert_close(values, expected.detach(), rtol=1e-4, atol=1e-4)


class TestReferenceBackend(BackendContract):
    @pytest.fixture
    def backend(self, monkeypatch):
        monkeypatch.setattr(reference, "MAX_CHUNK_ELEMENTS", 20_000)
        return reference.Backend()


@pytest.mark.slow
class TestCpuBackend(BackendContract):
    pass


@requires_gpu
class TestCudaBackend(BackendContract):
    device = torch.device("cuda")

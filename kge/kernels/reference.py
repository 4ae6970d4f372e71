"""The backend interface, implemented in plain torch. It defines the results of every other backend.

No tensor shape here depends on tensor values, and no value is read on the host, so an accelerator never
has to synchronize.
"""

from functools import partial
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kge.kernels.formulas import compute_scores
from kge.kernels.interface import (
    ADAM_BETA1,
    ADAM_BETA2,
    BufferAllocator,
    Formula,
    PairBackward,
    RowGradient,
    UpdateRule,
)
from kge.utils.devices import apply_mixed_precision_linear

MAX_CHUNK_ELEMENTS = 1 << 26  # of a [queries, candidates, width] temporary


def compute_powers(points: Tensor, degree: int) -> list[Tensor]:
    """Return `points` raised to the powers 1 to `degree`."""
    return list(accumulate([points] * degree, torch.mul))


def evaluate_polynomials(coefficients: Tensor, points: Tensor) -> Tensor:
    """[queries, powers, dim] and [n, dim] -> [queries, n]: the mean over dim of each polynomial's value."""
    dim = points.shape[1]
    constants, others = coefficients.flatten(1).tensor_split([dim], 1)
    powers = torch.cat(compute_powers(points, coefficients.shape[1] - 1), 1)
    return (apply_mixed_precision_linear(others, powers) + constants.sum(1, keepdim=True)) / dim


def sum_gradients(values: Tensor, gradients: list[RowGradient], is_dense: bool) -> RowGradient:
    """Sum the `gradients` of the table `values` by id. A dense one is reused as the output buffer.

    Unless the result is dense, its ids are sorted, and the sum for a repeated id is at its first position.
    """
    total = next((gradient for gradient in gradients if gradient.is_dense), None)
    if total is None:
        if is_dense or sum(len(gradient.ids) for gradient in gradients) >= len(values):
            ids = torch.arange(len(values), device=values.device)
            total = RowGradient(ids, torch.zeros_like(values), is_dense=True)
        else:
            ids = torch.cat([gradient.ids for gradient in gradients]).sort().values
            total = RowGradient(ids, values.new_zeros(len(ids), values.shape[1]))
    for gradient in gradients:
        if gradient is not total:
            positions = gradient.ids if total.is_dense else torch.searchsorted(total.ids, gradient.ids)
            total.rows.index_add_(0, positions, gradient.rows)
    return total


def select_gradient_ids(table: Tensor, candidates: Tensor) -> tuple[Tensor, bool]:
    """Return the shorter of all row ids and the sorted `candidates`, and whether it is the former."""
    if len(table) <= candidates.numel():
        return torch.arange(len(table), device=table.device), True
    return candidates.flatten().sort().values, False


def _split_queries(queries: Tensor, candidate_count: int) -> list[slice]:
    size = max(1, MAX_CHUNK_ELEMENTS // max(1, candidate_count * queries.shape[1]))
    return [slice(start, start + size) for start in range(0, max(1, len(queries)), size)]


class Backend:
    """The operations that have device-specific kernels. A subclass overrides those that it accelerates."""

    # Whether callers should avoid value-dependent shapes and branches, which make the host wait.
    prefers_static_shapes = True

    def allocate_zeros(self, shape: tuple[int, ...], device: torch.device) -> Tensor:
        """Allocate float32 storage whose rows will be accessed at random."""
        return torch.zeros(shape, device=device)

    def score_pairs(
        self, formula: Formula, queries: Tensor, table: Tensor, candidates: Tensor
    ) -> tuple[Tensor, PairBackward]:
        """Score each of `queries` [batch, width] against its `candidates` [batch, k], which index `table`.

        Returns:
            The scores [batch, k], and a function that computes the gradients of `queries` and `table`.
        """
        score = partial(compute_scores, formula)
        chunks = _split_queries(queries, candidates.shape[1])

        # The pairs are recomputed, so that no more than one chunk of them is in memory.
        def compute_gradients(d_scores: Tensor, allocate: BufferAllocator) -> tuple[Tensor, RowGradient]:
            ids, is_dense = select_gradient_ids(table, candidates)
            d_queries, d_rows = torch.empty_like(queries), allocate(len(ids)).zero_()
            for chunk in chunks:
                inputs = queries[chunk, None].requires_grad_(), table[candidates[chunk]].requires_grad_()
                with torch.enable_grad():
                    d_chunk, d_pairs = torch.autograd.grad(score(*inputs), inputs, d_scores[chunk])
                d_queries[chunk] = d_chunk[:, 0]
                d_rows.index_add_(
                    0, torch.searchsorted(ids, candidates[chunk].flatten()), d_pairs.flatten(0, 1)
                )
            return d_queries, RowGradient(ids, d_rows, is_dense)

        scores = [score(queries[chunk, None], table[candidates[chunk]]) for chunk in chunks]
        return torch.cat(scores), compute_gradients

    def score_all(self, formula: Formula, queries: Tensor, entities: Tensor) -> Tensor:
        """Score every query against every entity, without gradients -> [len(queries), len(entities)]."""
        chunks = _split_queries(queries, len(entities))
        return torch.cat([compute_scores(formula, queries[chunk, None], entities) for chunk in chunks])

    def score_polynomials(self, coefficients: Tensor, points: Tensor) -> Tensor:
        """Compute `evaluate_polynomials` without gradients."""
        return evaluate_polynomials(coefficients, points)

    def compute_negative_sampling_loss(
        self, scores: Tensor, positive_weights: Tensor, negative_weights: Tensor, temperature: float
    ) -> Tensor:
        """Eq. 1 of Feng et al., with self-adversarial weights, through which no gradient flows.

        `scores` is [batch, 1 + negatives], with the positive in column 0. The weights are [batch].
        """
        positive, negative = scores[:, 0], scores[:, 1:]
        adversarial_weights = (temperature * negative.detach()).softmax(1)
        negative_terms = (adversarial_weights * logsigmoid(-negative)).sum(1)
        return -(positive_weights * logsigmoid(positive) + negative_weights * negative_terms).mean() / 2

    def update_rows(
        self, rule: UpdateRule, values: Tensor, state: Tensor, gradients: list[RowGradient], scalars: Tensor
    ) -> None:
        """Apply one optimizer step in place.

        Args:
            rule: The optimizer and its L3 weight.
            values: The table [rows, width].
            state: Its moments [moments, rows, width].
            gradients: The terms of its gradient, which may be overwritten.
            scalars: The step size and epsilon [2].
        """
        ids, gradient, is_dense = sum_gradients(values, gradients, rule.is_dense)
        rows, moments = values, state
        if not is_dense:  # repeated ids get equal results, so the order of the writes does not matter
            rows, moments, gradient = values[ids], state[:, ids], gradient[torch.searchsorted(ids, ids)]
        if rule.l3:
            gradient.addcmul_(rows, rows.abs(), value=3 * rule.l3)
        if rule.name == "adam":
            moments[1].mul_(ADAM_BETA2).addcmul_(gradient, gradient, value=1 - ADAM_BETA2)
            numerator, denominator = moments[0].lerp_(gradient, 1 - ADAM_BETA1), gradient.copy_(moments[1])
        else:
            numerator, denominator = gradient, moments[0].addcmul_(gradient, gradient).clone()
        step_size, epsilon = scalars
        rows.addcdiv_(numerator, denominator.sqrt_().add_(epsilon).div_(step_size), value=-1)
        if not is_dense:
            values[ids], state[:, ids] = rows, moments

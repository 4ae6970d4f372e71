"""PolyE's sets: one polynomial on [-1, 1] per dimension, stored as its values at the Chebyshev nodes.

A row is [nodes, dim], flattened. `to_coefficients` changes the basis to the paper's monomial form.
"""

import math
from dataclasses import dataclass
from functools import cache, reduce

import torch
from torch import Tensor

from kge.kernels.backend import get_backend
from kge.kernels.reference import compute_powers, evaluate_polynomials
from kge.nn.embedding import SparseEmbedding
from kge.nn.similarities import Similarity

_HIDDEN_SIZE, _GRID_SIZE, _TRAINING_STEPS, _TRAINING_BATCH_SIZE = 32, 65, 400, 512


def compute_chebyshev_nodes(node_count: int) -> Tensor:
    return torch.cos((torch.arange(node_count, dtype=torch.float64) + 0.5) * math.pi / node_count)


@cache
def _get_inverse_vandermonde(node_count: int, device: torch.device) -> Tensor:
    """Return the matrix [powers, nodes] that maps node values to coefficients."""
    vandermonde = torch.vander(compute_chebyshev_nodes(node_count), node_count, increasing=True)
    return vandermonde.inverse().float().to(device)


def to_coefficients(sets: Tensor, node_count: int) -> Tensor:
    """Eq. 2: [..., nodes * dim] -> [..., powers, dim], with the constant term first."""
    return _get_inverse_vandermonde(node_count, sets.device) @ sets.unflatten(-1, (node_count, -1))


def compute_slopes(sets: Tensor, node_count: int) -> Tensor:
    """[..., nodes * dim] -> [..., dim]: each polynomial's derivative at 0."""
    linear_row = _get_inverse_vandermonde(node_count, sets.device)[1:2]
    return (linear_row @ sets.unflatten(-1, (node_count, -1))).squeeze(-2)


def evaluate_basis(entities: Tensor, node_count: int) -> Tensor:
    """[..., dim] -> [..., nodes * dim]: the Lagrange basis polynomials at the entities' coordinates."""
    powers = torch.stack([torch.ones_like(entities), *compute_powers(entities, node_count - 1)], -2)
    return (_get_inverse_vandermonde(node_count, entities.device).T @ powers).flatten(-2)


def evaluate_pairs(coefficients: Tensor, entities: Tensor) -> Tensor:
    """Eq. 3 by Horner's rule: [..., powers, dim] and [..., dim] -> [...], with broadcasting."""
    terms = coefficients.unbind(-2)[::-1]
    return reduce(lambda value, term: torch.addcmul(term, value, entities), terms).mean(-1)


@dataclass(frozen=True)
class Polynomial(Similarity):
    """Eq. 3: the mean of f_i(e_i), which is a dot product of the coefficients with the entity's powers."""

    node_count: int

    def compute_reference_scores(self, queries: Tensor, entities: Tensor) -> Tensor:
        return evaluate_pairs(to_coefficients(queries, self.node_count), entities)

    def score_shared_candidates(self, queries: Tensor, table: SparseEmbedding, candidates: Tensor) -> Tensor:
        return evaluate_polynomials(to_coefficients(queries, self.node_count), table.gather_rows(candidates))

    def score_all_entities(self, queries: Tensor, entities: Tensor) -> Tensor:
        coefficients = to_coefficients(queries.detach(), self.node_count)
        return get_backend(queries.device).score_polynomials(coefficients, entities)


def compute_network_minimum(network: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Eq. 4. min(f, g) is (f + g - |f - g|) / 2, so the network only approximates |f - g|.

    `network` is one hidden layer over the coefficients. It has no bias, so it is scale-equivariant.
    """
    input_weights, output_weights = network.chunk(2)
    distance = (to_coefficients(first - second, network.shape[1]).mT @ input_weights.T).abs() @ output_weights
    return (first + second - distance.mT.flatten(-2)) / 2


def train_minimum_network(node_count: int, generator: torch.Generator) -> Tensor:
    """Fit `compute_network_minimum`'s weights [2 * hidden, nodes] to the minimum of random polynomials."""
    network = torch.randn(2 * _HIDDEN_SIZE, node_count, generator=generator) / _HIDDEN_SIZE**0.5
    grid_basis = evaluate_basis(torch.linspace(-1, 1, _GRID_SIZE)[:, None], node_count).T
    optimizer = torch.optim.Adam([network.requires_grad_()])
    with torch.enable_grad():
        for step in range(_TRAINING_STEPS):
            optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / _TRAINING_STEPS)
            first, second = torch.randn(2, _TRAINING_BATCH_SIZE, node_count, generator=generator)
            expected = torch.minimum(first @ grid_basis, second @ grid_basis)
            error = compute_network_minimum(network, first, second) @ grid_basis - expected
            optimizer.zero_grad()
            error.square().mean().backward()
            optimizer.step()
    return network.detach()

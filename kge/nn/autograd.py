"""The autograd functions of the complex product and of the kernel similarities."""

from typing import Any

import torch
from torch import Tensor

from kge.kernels.backend import get_backend
from kge.kernels.interface import Formula
from kge.nn.embedding import SparseEmbedding


def _compute_product(a: Tensor, b: Tensor, sign: int = 1) -> Tensor:
    """Return a * b, or a * conj(b) if `sign` is -1."""
    product = torch.empty_like(a)
    (a_re, a_im), (b_re, b_im), (re, im) = a.chunk(2, -1), b.chunk(2, -1), product.chunk(2, -1)
    torch.mul(a_re, b_re, out=re).addcmul_(a_im, b_im, value=-sign)
    torch.mul(a_im, b_re, out=im).addcmul_(a_re, b_im, value=sign)
    return product


class ComplexProduct(torch.autograd.Function):
    """The explicit backward makes half as many passes over the batch as autograd's."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _compute_product(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        a, b = ctx.saved_tensors
        return _compute_product(gradient, b, -1), _compute_product(gradient, a, -1)


class PairScores(torch.autograd.Function):
    """Autograd receives the gradient of the queries. That of the entities is added directly to `table`."""

    @staticmethod
    def forward(
        ctx: Any, formula: Formula, queries: Tensor, table: SparseEmbedding, candidates: Tensor
    ) -> Tensor:
        backend, ctx.table = get_backend(queries.device), table
        scores, ctx.compute_gradients = backend.score_pairs(
            formula, queries.detach(), table.values, candidates
        )
        return scores

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor) -> tuple[None, Tensor, None, None]:
        d_queries, table_gradient = ctx.compute_gradients(d_scores, ctx.table.get_gradient_buffer)
        ctx.table.add_gradient(table_gradient)
        return None, d_queries, None, None

"""The reference similarities under `torch.compile`, which builds no [batch, candidates, width] tensor."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, override

import torch
from torch import Tensor

from kge.kernels import reference
from kge.kernels.formulas import Parts, compare_parts, split_parts
from kge.kernels.interface import BufferAllocator, Formula, PairBackward, RowGradient
from kge.kernels.reference import Backend, select_gradient_ids

# Above these thresholds, the compiler stores a frequently read intermediate instead of recomputing it.
_COMPILER_OPTIONS = {f"realize_{name}_threshold": 1000 for name in ("reads", "opcount", "acc_reads")}
_MAX_RECOMPILATIONS = 64  # each formula needs one, and so does each size of 1

log = logging.getLogger(__name__)


def _score_pairs(formula: Formula, queries: Parts, entities: Parts, indices: Tensor) -> Tensor:
    # Each part is gathered separately: the gradient of a split would concatenate the parts of every pair.
    return compare_parts(formula, [part[:, None] for part in queries], [part[indices] for part in entities])


def _compute_gradients(
    formula: Formula, queries: Parts, entities: Parts, indices: Tensor, d_scores: Tensor
) -> Any:
    return torch.func.vjp(
        lambda *parts: _score_pairs(formula, parts[0], parts[1], indices), queries, entities
    )[1](d_scores)


def _score_all(formula: Formula, queries: Parts, entities: Parts) -> Tensor:
    return compare_parts(formula, [part[:, None] for part in queries], entities)


@cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=True, fullgraph=True, options=dict(_COMPILER_OPTIONS))


class CompiledBackend(Backend):
    """A GPU is the default device, so this falls back to the reference if there is no working compiler."""

    _has_failed = False

    @override
    def score_pairs(
        self, formula: Formula, queries: Tensor, table: Tensor, candidates: Tensor
    ) -> tuple[Tensor, PairBackward]:
        score_eagerly = super().score_pairs
        scores = self._run_compiled(_score_pairs, formula, queries, table, candidates)
        if scores is None:
            return score_eagerly(formula, queries, table, candidates)

        def compute_gradients(d_scores: Tensor, allocate: BufferAllocator) -> tuple[Tensor, RowGradient]:
            ids, is_dense = select_gradient_ids(table, candidates)
            rows, indices = (
                table if is_dense else table[ids],
                torch.searchsorted(ids, candidates.contiguous()),
            )
            gradients = self._run_compiled(
                _compute_gradients, formula, queries, rows, indices, d_scores.contiguous()
            )
            if gradients is None:
                return score_eagerly(formula, queries, table, candidates)[1](d_scores, allocate)
            d_rows = torch.cat(gradients[1], 1, out=allocate(len(ids)))
            return torch.cat(gradients[0], 1), RowGradient(ids, d_rows, is_dense)

        return scores, compute_gradients

    @override
    def score_all(self, formula: Formula, queries: Tensor, entities: Tensor) -> Tensor:
        scores = None
        # A single prediction should not wait for the compiler.
        if queries.numel() * len(entities) >= reference.MAX_CHUNK_ELEMENTS:
            scores = self._run_compiled(_score_all, formula, queries, entities)
        return super().score_all(formula, queries, entities) if scores is None else scores

    def _run_compiled(
        self,
        function: Callable[..., Any],
        formula: Formula,
        queries: Tensor,
        entities: Tensor,
        *arguments: Tensor,
    ) -> Any:
        """Return None if compilation fails, or has failed before."""
        if self._has_failed:
            return None
        compiled = _compile_function(function)
        parts = ([part.contiguous() for part in side] for side in split_parts(formula, queries, entities))
        try:
            with torch._dynamo.config.patch(recompile_limit=_MAX_RECOMPILATIONS):
                return compiled(formula, *parts, *arguments)
        except torch._dynamo.exc.TorchDynamoException as error:
            self._has_failed = True
            reason = str(error).splitlines()[0]
            log.warning(
                "using slower eager operations: torch.compile failed; it needs Triton and a C compiler (%s)",
                reason,
            )
            return None

"""Execute queries with PolyE: evaluate the tree on polynomials, then score every entity in one pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, product

import numpy as np
import torch
from torch import Tensor

from kge.errors import InputError
from kge.models import PolyE
from kge.queries.tree import STRUCTURES, Operator, QueryBatch, build_node

MAX_DISJUNCTS = 64


def embed_queries(model: PolyE, batches: Sequence[QueryBatch]) -> list[Tensor]:
    """Return the polynomials [queries, width] of each batch. Projections at one depth run together."""
    if not batches:
        return []
    operands = [[] if batch.structure == STRUCTURES["1p"] else batch.operands for batch in batches]
    embedded = iter(embed_queries(model, list(chain(*operands))))
    operand_sets = [[next(embedded) for _ in batch_operands] for batch_operands in operands]

    def gather_ids(indices: list[int], slot: int) -> Tensor:
        ids = np.concatenate([batches[index].ids[:, slot] for index in indices])
        return torch.from_numpy(ids).to(model.device)

    results: dict[int, Tensor] = {}
    projections = [index for index, batch in enumerate(batches) if batch.op == Operator.PROJECT]
    for has_set_operand in (False, True):
        if indices := [index for index in projections if bool(operand_sets[index]) == has_set_operand]:
            relations = model.relations.gather_rows(gather_ids(indices, -1))
            if has_set_operand:
                sets = model.project_sets(torch.cat([operand_sets[index][0] for index in indices]), relations)
            else:
                sets = model.transform_anchors(model.gather_points(gather_ids(indices, 0)), relations)
            results.update(zip(indices, sets.split([len(batches[index]) for index in indices]), strict=True))
    return [
        results[index] if index in results else _apply_operator(model, batch.op, operand_sets[index])
        for index, batch in enumerate(batches)
    ]


def _apply_operator(model: PolyE, op: Operator, sets: list[Tensor]) -> Tensor:
    if op == Operator.UNIVERSE:
        raise InputError('PolyE needs every branch of a query to start at an entity; use `engine="fuzzy"`')
    if op == Operator.NOT:
        return model.negate_sets(sets[0])
    return reduce(model.intersect_sets if op == Operator.AND else model.compute_union, sets)


@dataclass(frozen=True)
class PolyEExecutor:
    model: PolyE

    @torch.no_grad()
    def score_queries(self, queries: QueryBatch) -> np.ndarray:
        if not self.model.uses_disjunctive_normal_form:
            return self._score_batches([queries])[0].cpu().numpy()
        return self._score_batches(to_disjunctive_normal_form(queries)).log_softmax(2).amax(0).cpu().numpy()

    def _score_batches(self, batches: Sequence[QueryBatch]) -> Tensor:
        """[batches, queries, entities], for batches of equal length."""
        polynomials = self.model.shrink_sets(torch.cat(embed_queries(self.model, batches)))
        scores = self.model.similarity.score_all_entities(polynomials, self.model.entities.values)
        return scores.unflatten(0, (len(batches), -1))


def to_disjunctive_normal_form(queries: QueryBatch) -> list[QueryBatch]:
    """Return disjuncts whose union is `queries`. They contain unions only under a negation."""
    if queries.op in (Operator.NOT, Operator.ANCHOR, Operator.UNIVERSE):
        return [queries]
    disjuncts = list(map(to_disjunctive_normal_form, queries.operands))
    if (sum if queries.op == Operator.OR else math.prod)(map(len, disjuncts)) > MAX_DISJUNCTS:
        raise InputError(
            f"PolyE supports at most {MAX_DISJUNCTS} disjuncts in a query's disjunctive normal form; "
            'use `engine="fuzzy"`'
        )
    if queries.op == Operator.OR:
        return list(chain(*disjuncts))
    root_ids = queries.root_ids if queries.op == Operator.PROJECT else None
    return [build_node(queries.op, *operands, root_ids=root_ids) for operands in product(*disjuncts)]

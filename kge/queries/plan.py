"""The execution plan of one query: a query tree, extended by types and by a search over variables."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np

from kge.queries.tree import Operator, QueryBatch, build_node


class SearchOperator(Enum):
    TYPE = auto()  # the entities in a mask
    BOUND = auto()  # the entity that a variable is bound to
    EXISTS = auto()  # all entities, if the operand is not empty
    BIND = auto()  # the union of the second operand, over the variable's candidates in the first


@dataclass(frozen=True, eq=False)
class Plan:
    op: Operator | SearchOperator
    operands: tuple[Plan, ...] = ()
    id: int = -1  # an anchor's entity, or a projection's directed relation
    variable: str = ""  # of BOUND and BIND
    masks: np.ndarray = field(default_factory=lambda: np.empty((0, 0), bool))  # of TYPE: [splits, entities]

    @property
    def search_depth(self) -> int:
        """The largest number of variables that are bound at once."""
        depth = max((operand.search_depth for operand in self.operands), default=0)
        return depth + (self.op == SearchOperator.BIND)

    def to_query_batch(self) -> QueryBatch | None:
        """Return a batch of one query, or None if this plan has a comparison, a type or a search."""
        is_projection = self.op == Operator.PROJECT
        if not isinstance(self.op, Operator) or (
            not is_projection and any(operand.op == Operator.ANCHOR for operand in self.operands)
        ):
            return None
        operands = [batch for operand in self.operands if (batch := operand.to_query_batch()) is not None]
        if len(operands) < len(self.operands):
            return None
        return build_node(self.op, *operands, root_ids=self.id if self.id >= 0 else None)


class QueryPlan(NamedTuple):
    variables: list[str]  # the answer variables
    root: Plan  # a BIND for each answer variable but the last, in order, around the set of the last

    @property
    def last_set(self) -> Plan:
        """The set of the last answer variable, given bindings of the others."""
        return reduce(lambda plan, _: plan.operands[1], self.variables[:-1], self.root)

    def to_query_batch(self) -> QueryBatch | None:
        return None if self.root.op == Operator.ANCHOR else self.root.to_query_batch()

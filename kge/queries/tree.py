"""The query tree. A `Structure` holds no ids, so a batch of queries shares one."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np


class Operator(Enum):
    ANCHOR = "e"  # one entity
    UNIVERSE = "*"  # all entities
    PROJECT = "P"  # the targets of a relation's edges from a set
    AND = "&"
    OR = "|"
    NOT = "!"


@dataclass(frozen=True)
class Structure:
    op: Operator
    operands: tuple[Structure, ...] = ()

    @cached_property
    def slots(self) -> str:
        """An "e" for each anchor and an "r" for each relation, in post-order."""
        root_slot = {Operator.ANCHOR: "e", Operator.PROJECT: "r"}.get(self.op, "")
        return "".join(operand.slots for operand in self.operands) + root_slot

    def has_operator(self, op: Operator) -> bool:
        return self.op == op or any(operand.has_operator(op) for operand in self.operands)

    def __and__(self, other: Structure) -> Structure:
        return Structure(Operator.AND, (*(self.operands if self.op == Operator.AND else (self,)), other))

    def __or__(self, other: Structure) -> Structure:
        return Structure(Operator.OR, (self, other))

    def __invert__(self) -> Structure:
        return Structure(Operator.NOT, (self,))


@dataclass(frozen=True)
class QueryBatch:
    structure: Structure
    ids: np.ndarray  # [queries, slots]: entity ids and directed relation ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> QueryBatch:
        return QueryBatch(self.structure, self.ids[rows])

    @property
    def op(self) -> Operator:
        return self.structure.op

    @property
    def root_ids(self) -> np.ndarray:
        """[queries]: the entities of an anchor, or the relations of a projection."""
        return self.ids[:, -1]

    @property
    def operands(self) -> list[QueryBatch]:
        ends = np.cumsum([len(operand.slots) for operand in self.structure.operands])
        pairs = zip(self.structure.operands, ends, strict=True)
        return [QueryBatch(operand, self.ids[:, end - len(operand.slots) : end]) for operand, end in pairs]

    def remap_ids(self, entity_map: np.ndarray, relation_map: np.ndarray) -> QueryBatch:
        """Replace ids through lookup tables; `relation_map` is indexed by undirected relation id."""
        columns = [
            entity_map[ids] if slot == "e" else 2 * relation_map[ids // 2] + ids % 2
            for slot, ids in zip(self.structure.slots, self.ids.T, strict=True)
        ]
        return QueryBatch(self.structure, np.stack(columns, 1))


def build_node(op: Operator, *operands: QueryBatch, root_ids: Any = None) -> QueryBatch:
    """Combine `operands` under `op`. An anchor or a projection also takes `root_ids`, one per query."""
    columns = [operand.ids for operand in operands]
    if root_ids is not None:
        columns.append(np.reshape(root_ids, (-1, 1)))
    ids = np.concatenate(columns, 1, dtype=np.int64) if columns else np.empty((1, 0), np.int64)
    return QueryBatch(Structure(op, tuple(operand.structure for operand in operands)), ids)


def _build_projection(source: Structure) -> Structure:
    return Structure(Operator.PROJECT, (source,))


_1P = _build_projection(Structure(Operator.ANCHOR))
_2P = _build_projection(_1P)

# The 14 structures of Ren and Leskovec (2020), in the order of table 1 of the PolyE paper.
STRUCTURES = {
    "1p": _1P,
    "2p": _2P,
    "3p": _build_projection(_2P),
    "2i": _1P & _1P,
    "3i": _1P & _1P & _1P,
    "pi": _2P & _1P,
    "ip": _build_projection(_1P & _1P),
    "2u": _1P | _1P,
    "up": _build_projection(_1P | _1P),
    "2in": _1P & ~_1P,
    "3in": _1P & _1P & ~_1P,
    "inp": _build_projection(_1P & ~_1P),
    "pin": _2P & ~_1P,
    "pni": ~_2P & _1P,
}
WITH_NEGATION = tuple(name for name, structure in STRUCTURES.items() if structure.has_operator(Operator.NOT))
WITHOUT_NEGATION = tuple(name for name in STRUCTURES if name not in WITH_NEGATION)
TRAINING_STRUCTURES = tuple(name for name in STRUCTURES if name not in ("pi", "ip", "2u", "up"))

"""Decides which links can be new facts: not known, not implied by symmetry, and of the right type."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kge.triples.index import TripleIndex

# Reciprocity is the fraction of a relation's facts whose reverse is a fact too. If it is near 0, the relation
# is antisymmetric, or symmetric with each edge stored once; in both cases a reverse is not a new fact.
_MIN_SYMMETRIC_RECIPROCITY, _MAX_ONE_WAY_RECIPROCITY = 0.75, 0.01
# An empty intersection of two sets is significant if independent sets would share this many entities.
_MIN_EXPECTED_OVERLAP = 3
_CACHED_RELATION_COUNT = 32


class RelationProperties(NamedTuple):
    has_self_loops: bool
    excludes_reverse: bool


class Memberships:
    """Pairs of an entity and a class that it belongs to, such as its type."""

    def __init__(self, entities: np.ndarray, classes: np.ndarray, entity_count: int):
        self.entities, self.classes, self.entity_count = entities, classes, entity_count
        self.class_sizes = np.bincount(classes)
        self.is_classified = self.select_members(self.class_sizes > 0)

    def select_members(self, class_mask: np.ndarray) -> np.ndarray:
        """Return a mask [entities] of the members of any class in `class_mask` [classes]."""
        mask = np.zeros(self.entity_count, bool)
        mask[self.entities[class_mask[self.classes]]] = True
        return mask

    def compare_classes(self, is_seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return masks [entities] of those that share no class with `is_seen`, and those in a disjoint class.

        A class is disjoint if it is so large that its empty intersection with `is_seen` is significant.
        """
        overlaps = np.bincount(self.classes[is_seen[self.entities]], minlength=len(self.class_sizes))
        seen_fraction = (is_seen & self.is_classified).sum() / max(self.is_classified.sum(), 1)
        is_disjoint = (overlaps == 0) & (self.class_sizes * seen_fraction >= _MIN_EXPECTED_OVERLAP)
        return ~self.select_members(overlaps > 0), self.select_members(is_disjoint)


class NewLinkFilter:
    """The filter behind `new_only`.

    Args:
        known: The facts.
        entity_count: The number of entities.
        type_members: The entity ids of each stated type.
    """

    def __init__(self, known: TripleIndex, entity_count: int, type_members: Collection[np.ndarray]):
        self.known, self.entity_count = known, entity_count
        starts = known.find_query_starts()
        # An entity's roles are the directed relations under which it has an answer.
        self._roles = Memberships(known.anchors[starts], known.relations[starts], entity_count)
        type_ids = np.arange(len(type_members)).repeat(list(map(len, type_members)))
        self._types = Memberships(np.concatenate([type_ids[:0], *type_members]), type_ids, entity_count)
        self.select_range = lru_cache(_CACHED_RELATION_COUNT)(self._compute_range)
        self.get_properties = lru_cache(None)(self._compute_properties)

    def select_new_targets(self, anchors: np.ndarray, relations: np.ndarray, check_types: bool) -> np.ndarray:
        """Return a mask [n, entities] of the targets that would be new answers to each query."""
        mask = np.ones((len(anchors), self.entity_count), bool)
        for relation in np.unique(relations).tolist():
            rows, properties = np.flatnonzero(relations == relation), self.get_properties(relation >> 1)
            if check_types:
                mask[rows] = self.select_range(relation)
            if not properties.has_self_loops:
                mask[rows, anchors[rows]] = False
            if properties.excludes_reverse:
                indices, targets = self.known.find_answers(anchors[rows], relations[rows] ^ 1)
                mask[rows[indices], targets] = False
        mask[self.known.find_answers(anchors, relations)] = False
        return mask

    def _compute_range(self, relation: int) -> np.ndarray:
        """Return a mask [entities] of those whose type fits the targets of the directed `relation`.

        An entity is compared with the known targets by its stated types, or by its roles if it has none.
        """
        is_seen = np.zeros(self.entity_count, bool)
        is_seen[self.known.get_pairs(relation)[1]] = True
        is_unrelated, is_disjoint = self._roles.compare_classes(is_seen)
        is_unrelated &= self._roles.is_classified
        is_significant = is_unrelated.sum() * is_seen.mean() >= _MIN_EXPECTED_OVERLAP
        is_wrong = is_disjoint | (is_unrelated & is_significant)
        if (is_typed := self._types.is_classified)[is_seen].any():
            is_wrong = np.where(is_typed, np.logical_or(*self._types.compare_classes(is_seen)), is_wrong)
        return ~is_wrong

    def _compute_properties(self, relation: int) -> RelationProperties:
        heads, tails = self.known.get_pairs(2 * relation)
        is_loop = heads == tails
        heads, tails = heads[~is_loop].astype(np.int64), tails[~is_loop].astype(np.int64)
        is_reciprocal = np.isin(heads * self.entity_count + tails, tails * self.entity_count + heads)
        reciprocity = is_reciprocal.sum() / max(len(heads), 1)
        is_mixed = _MAX_ONE_WAY_RECIPROCITY < reciprocity < _MIN_SYMMETRIC_RECIPROCITY
        return RelationProperties(bool(is_loop.any()), not is_mixed)

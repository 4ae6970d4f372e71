"""Everything that reranking learns for one model."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from kge.reranking.calibration import Calibration
from kge.reranking.neighbors import Neighbors, remap_neighbors
from kge.reranking.network import RankerNetwork
from kge.reranking.path_rules import PathRules
from kge.utils.arrays import get_namespace, to_numpy


@dataclass(frozen=True)
class Ranker:
    network: RankerNetwork
    calibration: Calibration


class AddedEntities(NamedTuple):
    """The entities that small updates have added since the ranker was fitted."""

    ids: np.ndarray = np.empty(0, np.int64)  # [n]
    logit_offsets: np.ndarray = np.empty(0, np.float32)  # [n], added to the logit of each of their links


@dataclass(frozen=True)
class Reranker:
    rules: PathRules
    neighbors: Neighbors
    ranker: Ranker | None = None  # None if too few triples could be held out to fit it
    improves_ranking: bool = False  # on held-out data; otherwise the ranker gives only probabilities
    added_entities: AddedEntities = field(default_factory=AddedEntities)

    @property
    def has_probabilities(self) -> bool:
        return self.ranker is not None

    def is_calibrated(self, relations: np.ndarray) -> np.ndarray:
        """Return a mask of the undirected `relations` that the ranker knows, which have probabilities."""
        if not self.ranker:
            return np.zeros(len(relations), bool)
        return to_numpy(self.ranker.network.relation_rows)[relations] >= 0

    def remap_ids(self, entity_ids: np.ndarray, relation_ids: np.ndarray, relation_count: int) -> Self:
        """Return the reranker for a changed graph, given the new id of each entity and relation, or -1."""
        rules, ranker, bodies = self.rules, self.ranker, self.rules.bodies
        new_bodies = np.where(bodies >= 0, 2 * relation_ids[bodies >> 1] + (bodies & 1), -1).astype(np.int32)
        is_kept = (relation_ids[rules.relations] >= 0) & ((new_bodies >= 0) == (bodies >= 0)).all(1)
        rules = replace(
            rules,
            relations=relation_ids[rules.relations[is_kept]].astype(np.int32),
            bodies=new_bodies[is_kept],
            supports=rules.supports[is_kept],
            body_counts=rules.body_counts[is_kept],
        )
        if ranker:
            old_rows, rows = ranker.network.relation_rows, np.full(relation_count, -1)
            rows[relation_ids[relation_ids >= 0]] = to_numpy(old_rows)[relation_ids >= 0]
            network = replace(ranker.network, relation_rows=get_namespace(old_rows).asarray(rows))
            ranker = replace(ranker, network=network)
        ids, offsets = entity_ids[self.added_entities.ids], self.added_entities.logit_offsets
        return replace(
            self,
            rules=rules,
            neighbors=remap_neighbors(self.neighbors, entity_ids),
            ranker=ranker,
            added_entities=AddedEntities(ids[ids >= 0], offsets[ids >= 0]),
        )

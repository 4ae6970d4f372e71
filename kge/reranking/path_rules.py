"""Mining path rules such as r(X, Y) <- s(X, A), t(A, Y) from a sample of the entities."""

import math
import time
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kge.reranking.adjacency import Adjacency, inner_kernel, kernel
from kge.reranking.hash_table import allocate_slots, find_key, find_slot, index_keys
from kge.reranking.paths import (
    allocate_tree,
    expand_tree,
    hash_bodies,
    hash_rule,
    hash_rules,
    link_nodes,
    unlink_nodes,
)

SMOOTHING = 5  # added to the denominator of a confidence, so that a rule with few cases is discounted
MIN_SUPPORT = 2
_MAX_CANDIDATE_RULE_COUNT, _MAX_RULE_COUNT = 2_000_000, 500_000
_MAX_ANCHOR_COUNT, _ANCHOR_CHUNK_SIZE = 200_000, 256
_DENSE_EDGES_PER_ENTITY = 12
# Each level's maximum fanout and node count: for the whole paths from an anchor, and for the half paths.
_DENSE_LIMITS = [(4096, 4096), (500, 8000), (24, 6000)], [(2000, 8192), (24, 500)]
_SPARSE_LIMITS = (
    [(4096, 4096), (500, 3000), (500, 3000), (500, 3000), (200, 3000), (100, 2000)],
    [(2000, 8192), (300, 500), (150, 500)],
)


class RuleIndex(NamedTuple):
    """`PathRules` in the form that kernels take."""

    keys: np.ndarray
    slots: np.ndarray
    confidences: np.ndarray  # [rules, 2]
    path_limits: np.ndarray
    half_path_limits: np.ndarray


@dataclass(frozen=True)
class PathRules:
    """Rules with their counts on each side: over the X that have the relation (0), and over the Y (1)."""

    relations: np.ndarray  # [rules], undirected
    bodies: np.ndarray  # [rules, max length], directed relations from X to Y, padded with -1
    supports: np.ndarray  # [rules, 2], the (X, Y) pairs for which body and head hold
    body_counts: np.ndarray  # [rules, 2], those for which the body holds
    path_limits: np.ndarray  # [max length, 2], for `expand_tree`
    half_path_limits: np.ndarray

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def index(self) -> RuleIndex:
        keys = hash_rules(self.relations, self.bodies)
        confidences = (self.supports / (self.body_counts + SMOOTHING)).astype(np.float32)
        return RuleIndex(keys, index_keys(keys), confidences, self.path_limits, self.half_path_limits)


class _RuleTable(NamedTuple):
    keys: np.ndarray
    slots: np.ndarray
    relations: np.ndarray
    bodies: np.ndarray
    supports: np.ndarray


def mine_path_rules(graph: Adjacency, seed: int, max_seconds: float = math.inf) -> PathRules:
    """Count rules over the paths from as many entities, in a seeded order, as `max_seconds` allows."""
    entity_count = len(graph.entity_starts) - 1
    is_dense = len(graph.targets) >= _DENSE_EDGES_PER_ENTITY * entity_count
    path_limits, half_path_limits = map(np.array, _DENSE_LIMITS if is_dense else _SPARSE_LIMITS)
    capacity = min(_MAX_CANDIDATE_RULE_COUNT, 1000 + 64 * len(graph.targets))
    table = _RuleTable(
        np.zeros(capacity, np.uint64),
        allocate_slots(capacity),
        np.zeros(capacity, np.int32),
        np.full((capacity, len(path_limits)), -1, np.int32),
        np.zeros((capacity, 2), np.int32),
    )
    anchors = np.random.default_rng(seed).permutation(entity_count)[:_MAX_ANCHOR_COUNT]
    deadline, rule_count = (
        time.monotonic() + 0.4 * max_seconds,
        0,
    )  # counting the bodies takes a little longer
    for end in range(_ANCHOR_CHUNK_SIZE, len(anchors) + _ANCHOR_CHUNK_SIZE, _ANCHOR_CHUNK_SIZE):
        rule_count = _count_supports(
            graph, anchors[end - _ANCHOR_CHUNK_SIZE : end], path_limits, table, rule_count
        )
        if time.monotonic() > deadline:
            break
    supports = table.supports[:rule_count].max(1)
    kept = np.argsort(-supports, kind="stable")[
        : min(_MAX_RULE_COUNT, np.count_nonzero(supports >= MIN_SUPPORT))
    ]
    relations, bodies = table.relations[kept], table.bodies[kept]
    hashes = np.stack(hash_bodies(bodies), 1).ravel()
    order = hashes.argsort(kind="stable")
    directed_relations = (2 * relations[:, None] + np.arange(2)).ravel()[order]
    sorted_hashes, counts = hashes[order], np.zeros(len(order), np.int32)
    slots = index_keys(sorted_hashes)
    for start in range(0, end, _ANCHOR_CHUNK_SIZE):  # in chunks, so that Ctrl-C is handled
        chunk = anchors[start : start + _ANCHOR_CHUNK_SIZE]
        _count_bodies(graph, chunk, path_limits, sorted_hashes, slots, directed_relations, counts)
    body_counts = np.empty_like(counts)
    body_counts[order] = counts
    return PathRules(
        relations, bodies, table.supports[kept], body_counts.reshape(-1, 2), path_limits, half_path_limits
    )


@inner_kernel
def _is_first_of_type(tree: np.ndarray, index: int, first_nodes: np.ndarray) -> bool:
    """Whether no earlier node has the same type and entity; a pair counts once, however many paths it has."""
    other = first_nodes[tree[index].entity] - 1
    while tree[other].hash != tree[index].hash:
        other = tree[other].next_node - 1
    return other == index


@kernel
def _count_supports(
    graph: Adjacency, anchors: np.ndarray, limits: np.ndarray, table: _RuleTable, rule_count: int
) -> int:
    tree, first_nodes = allocate_tree(limits), np.zeros(len(graph.entity_starts), np.int32)
    last_edges = np.zeros(len(table.keys), np.int64)
    for anchor in anchors:
        count = expand_tree(graph, anchor, limits, tree)
        link_nodes(tree, count, first_nodes)
        for group in range(graph.entity_starts[anchor], graph.entity_starts[anchor + 1]):
            relation, side = divmod(graph.group_relations[group], 2)
            for edge in range(graph.group_starts[group], graph.group_starts[group + 1]):
                index = first_nodes[graph.targets[edge]] - 1
                while index > 0:
                    node = tree[index]
                    key = hash_rule(relation, np.uint64(0), node.reverse_hash if side else node.hash, 0)
                    slot = find_slot(table.slots, table.keys, key)
                    is_tautology = node.length == 1 and node.relation == graph.group_relations[group]
                    if not table.slots[slot] and rule_count < len(table.keys) and not is_tautology:
                        table.keys[rule_count], table.relations[rule_count] = key, relation
                        step = index
                        for level in range(node.length):
                            column = level if side else node.length - 1 - level
                            table.bodies[rule_count, column] = tree[step].relation ^ side
                            step = tree[step].parent
                        rule_count += 1
                        table.slots[slot] = rule_count
                    rule = table.slots[slot] - 1
                    if rule >= 0 and last_edges[rule] != edge + 1:
                        last_edges[rule] = edge + 1
                        table.supports[rule, side] += 1
                    index = node.next_node - 1
        unlink_nodes(tree, count, first_nodes)
    return rule_count


@kernel
def _count_bodies(
    graph: Adjacency,
    anchors: np.ndarray,
    limits: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    relations: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to `counts`, for the directed rules given by the sorted body `hashes` and their `relations`."""
    tree, first_nodes = allocate_tree(limits), np.zeros(len(graph.entity_starts), np.int32)
    has_relation = np.zeros(len(graph.relation_starts), np.bool_)
    pair_counts, body_starts = np.zeros(len(hashes), np.int32), np.empty(len(tree), np.int32)
    for anchor in anchors:
        count, body_count = expand_tree(graph, anchor, limits, tree), 0
        link_nodes(tree, count, first_nodes)
        start = -1
        for index in range(1, count):
            if tree[index].hash != tree[index - 1].hash:
                start = find_key(slots, hashes, tree[index].hash)
            if start >= 0 and _is_first_of_type(tree, index, first_nodes):
                if not pair_counts[start]:
                    body_starts[body_count] = start
                    body_count += 1
                pair_counts[start] += 1
        unlink_nodes(tree, count, first_nodes)
        for group in range(graph.entity_starts[anchor], graph.entity_starts[anchor + 1]):
            has_relation[graph.group_relations[group]] = True
        for start in body_starts[:body_count]:
            rule = start
            while rule < len(hashes) and hashes[rule] == hashes[start]:
                counts[rule] += pair_counts[start] * has_relation[relations[rule]]
                rule += 1
            pair_counts[start] = 0
        for group in range(graph.entity_starts[anchor], graph.entity_starts[anchor + 1]):
            has_relation[graph.group_relations[group]] = False

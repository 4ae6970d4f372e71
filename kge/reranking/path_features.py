"""Applying path rules: the features of a pair of entities, the paths behind them, and rule candidates."""

import math

import numpy as np

from kge.reranking.adjacency import Adjacency, inner_kernel, kernel
from kge.reranking.hash_table import find_key
from kge.reranking.path_rules import RuleIndex
from kge.reranking.paths import (
    MAX_PATH_LENGTH,
    allocate_tree,
    expand_tree,
    hash_rule,
    is_joinable,
    link_nodes,
    unlink_nodes,
)

RULE_FEATURES = (
    *("best_rule", "second_rule", "third_rule", "noisy_or", "rule_walk"),
    *("best_rule_1", "best_rule_2", "best_rule_3"),
)
PATH_FEATURES = ("paths_1", "paths_2", "paths_3", "paths_4", "walk_2", "walk_3", "walk_4", "rule_count")
_MAX_MATCHED_RULE_COUNT = 30_000
_RULE_FEATURE_COUNT, _PATH_FEATURE_COUNT = len(RULE_FEATURES), len(PATH_FEATURES)


@inner_kernel
def _find_rule(rules: RuleIndex, relation: int, anchor_node: np.void, target_node: np.void) -> int:
    """Return the rule of the directed `relation` whose body joins the paths of two nodes, or -1."""
    head, tail = (target_node, anchor_node) if relation & 1 else (anchor_node, target_node)
    key = hash_rule(relation >> 1, head["hash"], tail["reverse_hash"], tail["length"])
    return find_key(rules.slots, rules.keys, key)


@kernel
def compute_path_features(
    graph: Adjacency, rules: RuleIndex, relation: int, anchors: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `RULE_FEATURES` [n, 2, features] for the head and tail side, and `PATH_FEATURES` [n, features].

    It is fastest when equal `anchors` are adjacent.
    """
    limits, max_length = rules.half_path_limits, len(rules.path_limits)
    anchor_tree, target_tree = allocate_tree(limits), allocate_tree(limits)
    first_nodes = np.zeros(len(graph.entity_starts), np.int32)
    last_pairs = np.zeros(len(rules.keys), np.int32)
    rule_features = np.zeros((len(anchors), 2, _RULE_FEATURE_COUNT), np.float32)
    path_features = np.zeros((len(anchors), _PATH_FEATURE_COUNT), np.float32)
    anchor_count = 0
    for pair in range(len(anchors)):
        if not pair or anchors[pair] != anchors[pair - 1]:
            unlink_nodes(anchor_tree, anchor_count, first_nodes)
            anchor_count = expand_tree(graph, anchors[pair], limits, anchor_tree)
            link_nodes(anchor_tree, anchor_count, first_nodes)
        if anchors[pair] == targets[pair]:
            continue
        for target_index in range(expand_tree(graph, targets[pair], limits, target_tree)):
            target_node = target_tree[target_index]
            index = first_nodes[target_node.entity] - 1
            while index >= 0 and anchor_tree[index].length + target_node.length <= max_length:
                node = anchor_tree[index]
                length = node.length + target_node.length
                if is_joinable(anchor_tree, index, target_tree, target_index, max_length):
                    weight, column = 1 / (node.fanout * target_node.fanout), min(length, 4) - 1
                    path_features[pair, column] += 1
                    if column:
                        path_features[pair, 3 + column] += weight
                    rule = _find_rule(rules, relation, node, target_node)
                    if rule >= 0:
                        is_new = last_pairs[rule] != pair + 1
                        last_pairs[rule] = pair + 1
                        path_features[pair, 7] += is_new
                        for side in range(2):
                            _add_rule(
                                rule_features,
                                pair,
                                side,
                                rules.confidences[rule, side],
                                weight,
                                length,
                                is_new,
                            )
                index = node.next_node - 1
    return rule_features, path_features


@inner_kernel
def _add_rule(
    features: np.ndarray, pair: int, side: int, confidence: float, weight: float, length: int, is_new: bool
) -> None:
    features[pair, side, 4] += confidence * weight
    if is_new:
        features[pair, side, 3] -= math.log1p(-confidence)
        column = 4 + min(length, 3)
        features[pair, side, column] = max(features[pair, side, column], confidence)
        for column in range(3):
            previous = features[pair, side, column]
            features[pair, side, column], confidence = max(previous, confidence), min(previous, confidence)


@kernel
def find_rule_paths(graph: Adjacency, rules: RuleIndex, head: int, relation: int, tail: int) -> np.ndarray:
    """Return a row for each rule of the undirected `relation` that a path from `head` to `tail` matches.

    A row holds the rule, the fanout of its most specific path, and that path's entities.
    """
    limits, max_length = rules.half_path_limits, len(rules.path_limits)
    head_tree, tail_tree = allocate_tree(limits), allocate_tree(limits)
    first_nodes, rule_rows = np.zeros(len(graph.entity_starts), np.int32), np.zeros(len(rules.keys), np.int16)
    link_nodes(head_tree, expand_tree(graph, head, limits, head_tree), first_nodes)
    rows, count = np.empty((1 + _MAX_MATCHED_RULE_COUNT, 3 + MAX_PATH_LENGTH), np.int64), 0
    for tail_index in range(expand_tree(graph, tail, limits, tail_tree)):
        tail_node = tail_tree[tail_index]
        index = first_nodes[tail_node.entity] - 1
        while index >= 0:
            node, rule = head_tree[index], -1
            if is_joinable(head_tree, index, tail_tree, tail_index, max_length):
                rule = _find_rule(rules, 2 * relation, node, tail_node)
            if rule >= 0 and not rule_rows[rule] and count < _MAX_MATCHED_RULE_COUNT:
                count += 1
                rule_rows[rule], rows[count, 0], rows[count, 1] = count, rule, 1 << 62
            if rule >= 0 and rule_rows[rule] and node.fanout * tail_node.fanout < rows[rule_rows[rule], 1]:
                row = rows[rule_rows[rule]]
                row[1] = node.fanout * tail_node.fanout
                _copy_entities(head_tree, index, row, 2 + node.length, -1)
                _copy_entities(tail_tree, tail_index, row, 2 + node.length, 1)
            index = node.next_node - 1
    return rows[1 : count + 1]


@inner_kernel
def _copy_entities(tree: np.ndarray, index: int, row: np.ndarray, column: int, step: int) -> None:
    while index >= 0:
        row[column] = tree[index].entity
        index, column = tree[index].parent, column + step


@inner_kernel
def add_path_priorities(
    graph: Adjacency, rules: RuleIndex, relation: int, anchor: int, tree: np.ndarray, priorities: np.ndarray
) -> None:
    """Add to `priorities` [entities] the confidences of the rules that lead from `anchor` to each entity."""
    priority = 0.0
    for index in range(1, expand_tree(graph, anchor, rules.path_limits, tree)):
        node = tree[index]
        if node.hash != tree[index - 1].hash:
            rule = _find_rule(rules, relation, node, tree[0])
            confidence = rules.confidences[rule, relation & 1] if rule >= 0 else 0.0
            priority = confidence * (confidence + 0.1) + 1e-3 / (node.fanout * 4.0**node.length)
        priorities[node.entity] += priority

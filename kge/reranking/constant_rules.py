"""Rules with constants, r(X, c) <- s(X, d): entities that share an attribute tend to share an answer.

An attribute (s, d) is identified by the group that lists its holders. There are too many such rules to store,
so each is counted when it is needed, over a fixed sample of those holders.
"""

import math

import numpy as np

from kge.reranking.adjacency import Adjacency, has_target, inner_kernel, kernel
from kge.reranking.path_rules import SMOOTHING

CONSTANT_FEATURES = (
    *("best_constant_rule", "second_constant_rule", "constant_rule_sum", "best_standard_confidence"),
    *("constant_rule_walk", "best_same_relation", "same_relation_sum", "log_lift", "worst_log_lift"),
)
_FEATURE_COUNT = len(CONSTANT_FEATURES)
MAX_ATTRIBUTE_COUNT = 96  # per entity
_MAX_HOLDER_COUNT = 128  # per attribute
_MAX_MINED_ATTRIBUTE_COUNT = 100_000
_MAX_SCANNED_ANSWER_COUNT = 512  # per holder; a longer list is searched instead


@inner_kernel
def list_attributes(graph: Adjacency, entity: int, attributes: np.ndarray) -> int:
    """Fill `attributes` with those of `entity`, sampled evenly by relation, and return their count."""
    first, last = graph.entity_starts[entity], graph.entity_starts[entity + 1]
    count, edge_count = 0, graph.group_starts[last] - graph.group_starts[first]
    for group in range(first, last, 1 + (last - first) // (MAX_ATTRIBUTE_COUNT + 1)):
        start, end = graph.group_starts[group], graph.group_starts[group + 1]
        quota = end - start
        if edge_count > MAX_ATTRIBUTE_COUNT:
            quota = min(quota, max(1, (MAX_ATTRIBUTE_COUNT - count) // (last - group)))
        for index in range(min(quota, MAX_ATTRIBUTE_COUNT - count)):
            attributes[count] = graph.inverse_groups[start + index * (end - start) // quota]
            count += 1
    return count


@inner_kernel
def _get_holder_range(graph: Adjacency, attribute: int) -> tuple[int, int, int]:
    start, end = graph.group_starts[attribute], graph.group_starts[attribute + 1]
    return start, end, 1 + (end - start - 1) // _MAX_HOLDER_COUNT


@inner_kernel
def _add_rule(
    graph: Adjacency, features: np.ndarray, pair: int, side: int, attribute: int, relation: int,
    support: int, body_count: int, prior: float,
) -> None:  # fmt: skip
    """Add the rule from `attribute` to an answer that a fraction `prior` of the relation's sources have."""
    if not body_count:
        return
    log_lift = math.log(np.float32((SMOOTHING + support / prior) / (SMOOTHING + body_count)))
    features[pair, side, 7] += log_lift
    features[pair, side, 8] = min(features[pair, side, 8], log_lift)
    if not support:
        return
    start, end, step = _get_holder_range(graph, attribute)
    holder_count, confidence = (end - start + step - 1) // step, support / (body_count + SMOOTHING)
    features[pair, side, 1] = max(features[pair, side, 1], min(features[pair, side, 0], confidence))
    features[pair, side, 0] = max(features[pair, side, 0], confidence)
    features[pair, side, 2] += confidence * confidence
    features[pair, side, 3] = max(features[pair, side, 3], support / (holder_count + SMOOTHING))
    features[pair, side, 4] += support / holder_count
    if graph.group_relations[attribute] == relation ^ 1:
        features[pair, side, 5] = max(features[pair, side, 5], confidence)
        features[pair, side, 6] += confidence


@inner_kernel
def _get_prior(graph: Adjacency, relation: int, inverse_group: int) -> float:
    source_count = graph.relation_starts[relation + 1] - graph.relation_starts[relation]
    size = (
        graph.group_starts[inverse_group + 1] - graph.group_starts[inverse_group] if inverse_group >= 0 else 0
    )
    return (size + 1) / (source_count + 1)


@kernel
def compute_constant_features(
    graph: Adjacency, relation: int, groups: np.ndarray, anchors: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return `CONSTANT_FEATURES` [n, 2, features], from the attributes of the head and of the tail.

    `groups` [2, entities] is `map_sources_to_groups` of the directed `relation` and of its inverse. The
    targets of adjacent equal `anchors` must be distinct.
    """
    features = np.zeros((len(anchors), 2, _FEATURE_COUNT), np.float32)
    attributes, supports = np.empty(MAX_ATTRIBUTE_COUNT, np.int32), np.zeros(len(anchors) + 1, np.int32)
    pairs, is_answer = np.zeros(groups.shape[1], np.int32), np.zeros(groups.shape[1], np.bool_)
    cache = np.zeros(
        (len(graph.group_sources), 3), np.int32
    )  # the query that was counted, and its two counts
    anchor_groups, target_groups, side = groups[0], groups[1], relation & 1
    first = 0
    while first < len(anchors):
        anchor, last = anchors[first], first
        while last < len(anchors) and anchors[last] == anchor:
            pairs[targets[last]] = last + 1
            last += 1
        # One pass over the holders of an attribute of the anchor counts its rules for all targets.
        attribute_count = list_attributes(graph, anchor, attributes)
        for attribute in attributes[:attribute_count]:
            start, end, step = _get_holder_range(graph, attribute)
            body_count = 0
            for edge in range(start, end, step):
                group = anchor_groups[graph.targets[edge]]
                if group < 0:
                    continue
                body_count += 1
                if graph.group_starts[group + 1] - graph.group_starts[group] > min(
                    _MAX_SCANNED_ANSWER_COUNT, 16 * (last - first)
                ):
                    for pair in range(first, last):
                        supports[pair + 1] += has_target(graph, group, targets[pair])
                else:
                    for answer_edge in range(graph.group_starts[group], graph.group_starts[group + 1]):
                        position = pairs[graph.targets[answer_edge]]
                        if position:
                            supports[position] += 1
            for pair in range(first, last if body_count else first):
                prior = _get_prior(graph, relation, target_groups[targets[pair]])
                _add_rule(
                    graph, features, pair, side, attribute, relation, supports[pair + 1], body_count, prior
                )
                supports[pair + 1] = 0
        # The targets often share attributes, whose rules are counted once.
        _mark_targets(graph, anchor_groups[anchor], is_answer, True)
        prior = _get_prior(graph, relation ^ 1, anchor_groups[anchor])
        for pair in range(first, last):
            _average_features(features, pair, side, attribute_count)
            pairs[targets[pair]] = 0
            count = list_attributes(graph, targets[pair], attributes)
            for index in range(count):
                attribute = attributes[index]
                if cache[attribute, 0] != last:
                    start, end, step = _get_holder_range(graph, attribute)
                    support = body_count = 0
                    for edge in range(start, end, step):
                        support += is_answer[graph.targets[edge]]
                        body_count += target_groups[graph.targets[edge]] >= 0
                    cache[attribute, 0], cache[attribute, 1], cache[attribute, 2] = last, support, body_count
                _add_rule(
                    graph,
                    features,
                    pair,
                    1 - side,
                    attribute,
                    relation ^ 1,
                    cache[attribute, 1],
                    cache[attribute, 2],
                    prior,
                )
            _average_features(features, pair, 1 - side, count)
        _mark_targets(graph, anchor_groups[anchor], is_answer, False)
        first = last
    return features


@inner_kernel
def _average_features(features: np.ndarray, pair: int, side: int, attribute_count: int) -> None:
    features[pair, side, 4] /= attribute_count + 1
    features[pair, side, 7] /= attribute_count + 1


@inner_kernel
def _mark_targets(graph: Adjacency, group: int, mask: np.ndarray, value: bool) -> None:
    if group >= 0:
        for edge in range(graph.group_starts[group], graph.group_starts[group + 1]):
            mask[graph.targets[edge]] = value


@inner_kernel
def add_constant_priorities(
    graph: Adjacency, anchor: int, answer_groups: np.ndarray, attributes: np.ndarray, priorities: np.ndarray
) -> None:
    """Add to `priorities` [entities] the mean confidence, roughly, of the rules from `anchor` to each."""
    count = list_attributes(graph, anchor, attributes)
    for index in range(count):
        start, end, step = _get_holder_range(graph, attributes[index])
        weight = 1 / ((min(end - start, _MAX_HOLDER_COUNT) + SMOOTHING) * math.sqrt(count))
        for edge in range(start, end, step):
            group = answer_groups[graph.targets[edge]]
            if group >= 0:
                first = graph.group_starts[group]
                for answer_edge in range(
                    first, min(graph.group_starts[group + 1], first + _MAX_HOLDER_COUNT)
                ):
                    priorities[graph.targets[answer_edge]] += weight


@kernel
def find_constant_rules(
    graph: Adjacency, entity: int, relation: int, answer_groups: np.ndarray, answer: int
) -> np.ndarray:
    """Return rows of (attribute, support, body count) for the rules from `entity` to `answer`.

    The fact itself, if it is one, is neither an attribute nor a case. `answer_groups` [entities] is
    `map_sources_to_groups` of the directed `relation`.
    """
    attributes = np.empty(MAX_ATTRIBUTE_COUNT, np.int32)
    counts = np.zeros((list_attributes(graph, entity, attributes), 3), np.int64)
    for row in range(len(counts)):
        counts[row, 0] = attribute = attributes[row]
        if graph.group_sources[attribute] == answer and graph.group_relations[attribute] == relation ^ 1:
            continue
        start, end, step = _get_holder_range(graph, attribute)
        for edge in range(start, end, step):
            if graph.targets[edge] != entity:
                group = answer_groups[graph.targets[edge]]
                counts[row, 1] += has_target(graph, group, answer)
                counts[row, 2] += group >= 0
    return counts


def mine_constant_rules(graph: Adjacency, relation: int, answer_groups: np.ndarray) -> np.ndarray:
    """Return rows of (attribute, answer, support, body count): the best rule of a sample of the attributes.

    `answer_groups` [entities] is `map_sources_to_groups` of the directed `relation`.
    """
    attributes = np.flatnonzero(np.diff(graph.group_starts) > SMOOTHING)
    attributes = attributes[:: 1 + len(attributes) // _MAX_MINED_ATTRIBUTE_COUNT]
    return _count_best_rules(graph, relation, answer_groups, np.ascontiguousarray(attributes))


@kernel
def _count_best_rules(
    graph: Adjacency, relation: int, answer_groups: np.ndarray, attributes: np.ndarray
) -> np.ndarray:
    counts, supports = np.zeros((len(attributes), 4), np.int64), np.zeros(len(answer_groups), np.int32)
    for row, attribute in enumerate(attributes):
        counts[row, 0] = attribute
        own_answer = (
            graph.group_sources[attribute] if graph.group_relations[attribute] == relation ^ 1 else -1
        )
        start, end, step = _get_holder_range(graph, attribute)
        for increment in (1, -1):  # the second pass resets `supports`
            for edge in range(start, end, step):
                group = answer_groups[graph.targets[edge]]
                if group < 0:
                    continue
                counts[row, 3] += increment > 0
                first = graph.group_starts[group]
                for answer_edge in range(
                    first, min(graph.group_starts[group + 1], first + _MAX_HOLDER_COUNT)
                ):
                    answer = graph.targets[answer_edge]
                    supports[answer] += increment
                    if supports[answer] > counts[row, 2] and answer != own_answer:
                        counts[row, 1], counts[row, 2] = answer, supports[answer]
    return counts

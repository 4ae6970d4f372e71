"""Bounded enumeration of the simple paths from one entity, and of those between two.

A path's type is its sequence of directed relations, and is identified by a polynomial hash.
"""

import numpy as np

from kge.reranking.adjacency import Adjacency, inner_kernel, kernel

MAX_PATH_LENGTH = 6
HASH_BASE = 0x9E3779B97F4A7C15
_HASH_POWERS = np.array(
    [pow(HASH_BASE, exponent, 1 << 64) for exponent in range(MAX_PATH_LENGTH + 2)], np.uint64
)

# A node of the tree of paths from a root entity. The root itself is node 0.
PATH_NODE = np.dtype(
    [
        ("hash", np.uint64),
        ("reverse_hash", np.uint64),  # of the path from `entity` back to the root
        ("entity", np.int32),
        ("parent", np.int32),
        ("relation", np.int32),
        ("length", np.int32),
        ("fanout", np.float32),  # the product of the group sizes, so a random walk's inverse probability
        ("next_node", np.int32),  # the next node with the same entity, or 0; see `link_nodes`
    ]
)


@kernel
def allocate_tree(limits: np.ndarray) -> np.ndarray:
    """`limits` [depth, 2] has each level's maximum fanout and maximum node count."""
    node_count = 1
    for level in range(len(limits)):  # loading a cached kernel that calls `sum` would import `scipy.linalg`
        node_count += limits[level, 1]
    return np.empty(node_count, PATH_NODE)


@inner_kernel
def expand_tree(graph: Adjacency, root: int, limits: np.ndarray, tree: np.ndarray) -> int:
    """Fill `tree` with the simple paths from `root`, breadth first, and return the node count."""
    node = tree[0]
    node.hash = node.reverse_hash = node.length = 0
    node.entity, node.parent, node.fanout = root, -1, 1
    level_start, count = 0, 1
    for level in range(len(limits)):
        level_end, max_fanout = count, limits[level, 0]
        max_count = count + limits[level, 1]
        for index in range(level_start, level_end):
            parent = tree[index]
            if parent.fanout > max_fanout or count == max_count:
                continue
            for group in range(graph.entity_starts[parent.entity], graph.entity_starts[parent.entity + 1]):
                start, end = graph.group_starts[group], graph.group_starts[group + 1]
                fanout, relation = parent.fanout * (end - start), graph.group_relations[group]
                if fanout > max_fanout:
                    continue
                path_hash = parent.hash * _HASH_POWERS[1] + np.uint64(relation + 1)
                reverse_hash = parent.reverse_hash + np.uint64((relation ^ 1) + 1) * _HASH_POWERS[level]
                for edge in range(start, min(end, start + max_count - count)):
                    if not _is_on_path(tree, index, graph.targets[edge]):
                        node = tree[count]
                        node.hash, node.reverse_hash, node.fanout = path_hash, reverse_hash, fanout
                        node.entity, node.relation = graph.targets[edge], relation
                        node.parent, node.length = index, level + 1
                        count += 1
                if count == max_count:
                    break
        level_start = level_end
    return count


@inner_kernel
def _is_on_path(tree: np.ndarray, index: int, entity: int) -> bool:
    while index >= 0 and tree[index].entity != entity:
        index = tree[index].parent
    return index >= 0


@inner_kernel
def link_nodes(tree: np.ndarray, count: int, first_nodes: np.ndarray) -> None:
    """Chain the nodes of each entity. `first_nodes` [entities] and `next_node` hold 1 + an index, or 0."""
    for index in range(count - 1, -1, -1):
        node = tree[index]
        node.next_node, first_nodes[node.entity] = first_nodes[node.entity], index + 1


@inner_kernel
def unlink_nodes(tree: np.ndarray, count: int, first_nodes: np.ndarray) -> None:
    for index in range(count):
        first_nodes[tree[index].entity] = 0


@inner_kernel
def is_joinable(
    tree: np.ndarray, index: int, other_tree: np.ndarray, other_index: int, max_length: int
) -> bool:
    """Whether two paths that end at one entity form a simple path, and meet near enough to its middle.

    The test is symmetric, so a pair of entities has the same paths whichever of them is the anchor. A path
    of two edges may also lie in one tree, because a hub's tree omits its largest groups.
    """
    length, other_length = tree[index].length, other_tree[other_index].length
    if not 0 < length + other_length <= max_length or (
        abs(length - other_length) > 1 and length + other_length > 2
    ):
        return False
    index = tree[index].parent
    while index >= 0:
        if _is_on_path(other_tree, other_index, tree[index].entity):
            return False
        index = tree[index].parent
    return True


@inner_kernel
def hash_rule(relation: int, prefix_hash: np.uint64, suffix_hash: np.uint64, suffix_length: int) -> np.uint64:
    """Hash the rule that predicts the undirected `relation` from a path, given as two parts."""
    path_hash = prefix_hash * _HASH_POWERS[suffix_length] + suffix_hash
    return path_hash + np.uint64(relation + 1) * _HASH_POWERS[MAX_PATH_LENGTH + 1]


def hash_bodies(bodies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes and the reverse hashes of `bodies` [n, length], which are padded with -1."""
    hashes, reverse_hashes = np.zeros((2, len(bodies)), np.uint64)
    for level, relations in enumerate(bodies.T):
        digits, reverse_digits = ((column + 1).astype(np.uint64) for column in (relations, relations ^ 1))
        hashes = np.where(relations >= 0, hashes * _HASH_POWERS[1] + digits, hashes)
        reverse_hashes += np.where(relations >= 0, reverse_digits * _HASH_POWERS[level], np.uint64(0))
    return hashes, reverse_hashes


def hash_rules(relations: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """The same as `hash_rule`, for `relations` [n] and `bodies` [n, length]."""
    return hash_bodies(bodies)[0] + (relations + 1).astype(np.uint64) * _HASH_POWERS[MAX_PATH_LENGTH + 1]

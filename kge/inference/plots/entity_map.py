"""A two-dimensional map of a bounded sample of a model's entities, grouped by type."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.manifold import TSNE

from kge.inference.candidates import find_type_members
from kge.inference.embeddings import Embeddings
from kge.models.base import Model
from kge.models.serialization import check_finite
from kge.triples.index import encode_query_keys, to_directed_examples

MAX_ENTITY_COUNT = 30_000
COLORS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#bcbd22", "#17becf", "#393b79", "#f2c200", "#005f46"),
)
_OTHER_COLOR = "#b0b0b0"
_MIN_LANDMARK_COUNT, _MAX_LANDMARK_COUNT = 10, 2_500  # t-SNE runs on these entities only
_COMPONENT_COUNT, _NEIGHBOR_COUNT, _ENTITY_CHUNK_SIZE = 64, 8, 2048
_NEIGHBOR_TEMPERATURE, _NEIGHBOR_RADIUS = 0.05, 0.03  # in cosine similarity; in map widths


@dataclass(frozen=True)
class EntityGroup:
    name: str
    color: str
    size: int  # the number of its entities on the map


@dataclass(frozen=True)
class EntityMap:
    """The entities are in order of decreasing degree."""

    names: list[str]
    labels: list[str | None]
    points: np.ndarray  # [n, 2] in the unit square
    group_indices: np.ndarray  # [n]
    groups: list[EntityGroup]
    has_types: bool  # otherwise a group is the side of a relation that its entities take most often


def build_entity_map(embeddings: Embeddings, max_count: int = MAX_ENTITY_COUNT) -> EntityMap:
    """Lay out up to `max_count` entities: those of highest degree, with an equal quota for each type."""
    graph, members = embeddings.graph, find_type_members(embeddings.graph, embeddings.entities)
    degrees = np.bincount(graph.train[:, ::2].ravel(), minlength=len(graph.entities))
    group_names, group_indices = _assign_groups(members, len(degrees))
    ids = _sample_entities(degrees, group_indices, max_count)
    if has_types := bool(group_names):
        labels = {label.id: label.text for label in reversed(graph.labels) if label.id in members}
        group_names, group_indices = [labels.get(name, name) for name in group_names], group_indices[ids]
    else:
        group_names, group_indices = _assign_groups(_group_by_relation_side(embeddings, ids), len(ids))
    group_names, colors = [*group_names, "other"], [*COLORS[: len(group_names)], _OTHER_COLOR]
    used_groups, group_indices, sizes = np.unique(group_indices, return_inverse=True, return_counts=True)
    groups = [
        EntityGroup(group_names[index], colors[index], size)
        for index, size in zip(used_groups, sizes.tolist(), strict=True)
    ]
    names, entity_labels = embeddings.entities.get_names_and_labels(ids.tolist())
    points = _compute_layout(embeddings.model, ids, sizes[group_indices] ** -0.5)
    return EntityMap(names, list(entity_labels), points, group_indices, groups, has_types)


def _assign_groups(members: dict[str, np.ndarray], entity_count: int) -> tuple[list[str], np.ndarray]:
    """Return the largest groups, and each entity's index among them; that is their count if it is in none.

    An entity in several groups gets the smallest, which is the most specific.
    """
    names = sorted((name for name in members if len(members[name])), key=lambda name: -len(members[name]))
    names = names[: len(COLORS)]
    indices = np.full(entity_count, len(names))
    for index, name in enumerate(names):
        indices[members[name]] = index
    return names, indices


def _sample_entities(degrees: np.ndarray, group_indices: np.ndarray, max_count: int) -> np.ndarray:
    order = np.lexsort((-degrees, group_indices))
    ranks_in_group = np.arange(len(order)) - group_indices[order].searchsorted(group_indices[order])
    ids = order[ranks_in_group.argsort(kind="stable")[:max_count]]
    return ids[(-degrees[ids]).argsort(kind="stable")]


def _group_by_relation_side(embeddings: Embeddings, ids: np.ndarray) -> dict[str, np.ndarray]:
    """Map "R:head" and "R:tail" to the indices of the `ids` that occur there more often than elsewhere."""
    train, indices = embeddings.graph.train, np.full(len(embeddings.graph.entities), -1)
    indices[ids] = np.arange(len(ids))
    examples = to_directed_examples(train[(indices[train[:, ::2]] >= 0).any(1)])
    anchors, relations, _ = examples[indices[examples[:, 0]] >= 0].T
    keys, counts = np.unique(encode_query_keys(indices[anchors], relations), return_counts=True)
    keys = keys[(-counts).argsort(kind="stable")]
    members, first_indices = np.unique(keys & 0xFFFFFFFF, return_index=True)
    relations = keys[first_indices] >> 32
    return {
        f"{embeddings.relations.get_display_name(relation >> 1)}:{'tail' if relation & 1 else 'head'}": (
            members[relations == relation]
        )
        for relation in np.unique(relations).tolist()
    }


def _compute_layout(model: Model, ids: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Run t-SNE on landmarks that are sampled by `weights`, and interpolate the other `ids` between them."""
    count = min(len(ids), _MAX_LANDMARK_COUNT)
    landmarks = np.random.default_rng(0).choice(len(ids), count, replace=False, p=weights / weights.sum())
    landmark_vectors = _gather_unit_vectors(model, ids[landmarks])
    mean = landmark_vectors.mean(0)
    axes = torch.linalg.svd(landmark_vectors - mean, full_matrices=False).Vh[:_COMPONENT_COUNT].T
    chunks = np.split(ids, range(_ENTITY_CHUNK_SIZE, len(ids), _ENTITY_CHUNK_SIZE))
    vectors = torch.cat([(_gather_unit_vectors(model, chunk) - mean) @ axes for chunk in chunks])
    vectors = torch.nn.functional.pad(vectors, (0, 1))  # there may be only one component
    if len(vectors[landmarks].unique(dim=0)) < _MIN_LANDMARK_COUNT:
        return _scale_to_unit_square(vectors[:, :2].numpy())
    vectors = torch.nn.functional.normalize(vectors)
    tsne = TSNE(perplexity=min(30, count / 4), max_iter=500, angle=0.7, random_state=0)
    landmark_points = torch.from_numpy(_scale_to_unit_square(tsne.fit_transform(vectors[landmarks].numpy())))
    points = torch.cat(
        [
            _interpolate_points(chunk @ vectors[landmarks].T, landmark_points)
            for chunk in vectors.split(_ENTITY_CHUNK_SIZE)
        ]
    )
    points[landmarks] = landmark_points
    return points.numpy()


def _gather_unit_vectors(model: Model, ids: np.ndarray) -> torch.Tensor:
    with torch.no_grad():
        rows = model.to_cartesian(model.entities.gather_rows(torch.from_numpy(ids).to(model.device))).cpu()
    check_finite(rows)
    return torch.nn.functional.normalize(rows)


def _interpolate_points(cosines: torch.Tensor, landmark_points: torch.Tensor) -> torch.Tensor:
    """Average the nearest landmarks by `cosines` [n, landmarks], discounting those in another cluster."""
    cosines, neighbors = cosines.topk(_NEIGHBOR_COUNT)
    points = landmark_points[neighbors]
    distances = (points - points[:, :1]).norm(dim=2) / _NEIGHBOR_RADIUS
    return ((cosines / _NEIGHBOR_TEMPERATURE - distances).softmax(1)[..., None] * points).sum(1)


def _scale_to_unit_square(points: np.ndarray) -> np.ndarray:
    low, high = points.min(0), points.max(0)
    return (points - (low + high) / 2) / np.maximum(high - low, 1e-9) + 0.5

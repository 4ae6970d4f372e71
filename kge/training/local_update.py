"""Fitting a small change of the graph by moving only the rows that it touches.

An example contributes to the loss only until it reaches its goal score, so a row moves no further than its
facts require. Steps have a fixed length, which bounds the distance that a row can move.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from kge.models.base import Model
from kge.nn.embedding import SparseEmbedding
from kge.training.graph_change import GraphChange
from kge.triples.index import TripleIndex, encode_query_keys, to_directed_examples

_ROUND_COUNT, _STEPS_PER_ROUND = 3, 8  # each round selects new negatives
_NEGATIVE_COUNT, _SIBLING_COUNT, _NORM_SAMPLE_SIZE = 16, 16, 4096
_MARGIN = 0.5


def fit_change(model: Model, change: GraphChange) -> list[float]:
    """Update `model`, which has the trained weights and is on the CPU, in place. Return each step's loss."""
    entity_count, added, removed = len(model.entities), change.added, change.removed
    degrees = np.bincount(change.kept[:, ::2].ravel(), minlength=entity_count)
    is_new_entity = degrees == 0
    is_new_relation = np.bincount(change.kept[:, 1], minlength=model.relation_count) == 0
    is_new_relation_row = is_new_relation.repeat(1 + model.config.reciprocal)
    kept = change.kept[np.isin(change.kept[:, 1], np.concatenate([added, removed])[:, 1])]
    kept_answers, answers = TripleIndex(kept), TripleIndex(np.concatenate([kept, added]))
    entity_norm = _compute_mean_norm(model.entities, ~is_new_entity)

    # A triple with a new entity or relation is fitted by the new rows alone.
    has_new_row = is_new_entity[added[:, ::2]].any(1) | is_new_relation[added[:, 1]]
    _initialize_from_siblings(model, to_directed_examples(added), is_new_entity, kept_answers)
    max_distances = {
        "entities": entity_norm * is_new_entity,
        "relations": _compute_mean_norm(model.relations, ~is_new_relation_row) * is_new_relation_row,
    }
    objective = _ChangeObjective(model, kept_answers, answers, added[has_new_row], removed[:0])
    losses = _minimize_objective(objective, max_distances)

    # If d triples contribute orthogonal parts to a vector, k of them have sqrt(k / d) of its norm.
    added = added[~has_new_row]
    change_counts = np.bincount(np.concatenate([added, removed])[:, ::2].ravel(), minlength=entity_count)
    fractions = np.sqrt(change_counts / np.maximum(degrees + change_counts, 1))
    objective = _ChangeObjective(model, kept_answers, answers, added, removed)
    return losses + _minimize_objective(objective, {"entities": entity_norm * fractions})


def _compute_mean_norm(table: SparseEmbedding, is_selected: np.ndarray) -> float:
    ids = np.flatnonzero(is_selected)
    sample = torch.from_numpy(ids[:: 1 + len(ids) // _NORM_SAMPLE_SIZE])
    return table.values[sample].norm(dim=1).mean().item()


def _sample_siblings(index: TripleIndex, starts: np.ndarray, ends: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return evenly spaced targets of each range of `index` [n, k], and whether the range has any [n]."""
    siblings, is_filled = np.zeros((len(starts), _SIBLING_COUNT), np.int64), ends > starts
    indices = starts[:, None] + np.arange(_SIBLING_COUNT) * (ends - starts)[:, None] // _SIBLING_COUNT
    siblings[is_filled] = index.targets[indices[is_filled]]
    return torch.from_numpy(siblings), torch.from_numpy(is_filled)


def find_siblings(answers: TripleIndex, anchors: np.ndarray, relations: np.ndarray) -> tuple[Tensor, Tensor]:
    """Sample the answers of each query, or else of its relation -> [n, k], and whether it has any [n]."""
    ranges = np.stack(answers.find_answer_ranges(anchors, relations))
    relation_bounds = encode_query_keys(np.zeros_like(anchors), np.stack([relations, relations + 1]))
    ranges = np.where(ranges[1] > ranges[0], ranges, answers.keys.searchsorted(relation_bounds))
    return _sample_siblings(answers, *ranges)


def _initialize_from_siblings(
    model: Model, examples: np.ndarray, is_new_entity: np.ndarray, kept_answers: TripleIndex
) -> None:
    """Set each new target of `examples` to the mean of its siblings, the other answers of its queries."""
    anchors, relations, targets = examples[is_new_entity[examples[:, 2]]].T
    siblings, has_siblings = find_siblings(kept_answers, anchors, relations)
    values = model.entities.values
    means = embedding_bag(siblings[has_siblings], values, mode="mean")
    ids, sums, counts = _sum_by_id(torch.from_numpy(targets).long()[has_siblings], means)
    values[ids] = sums / counts[:, None]


def _sum_by_id(ids: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the unique `ids`, with the sum and the number of the `rows` of each."""
    ids, indices, counts = ids.unique(return_inverse=True, return_counts=True)
    return ids, rows.new_zeros(len(ids), rows.shape[1]).index_add_(0, indices, rows), counts


class _ChangeObjective:
    """The loss of the added and removed triples, in both directions.

    An added triple's goal is a margin above its query's best non-answer, or the mean score of its siblings if
    that is lower. Without the second bound, a new entity would displace the top predictions of every similar
    query. A removed triple's goal is a margin below the best non-answer.

    Args:
        model: The model.
        kept_answers: The training triples that the model has already learned, which give the siblings.
        answers: The training triples of the new graph, which are never negatives.
        added: [n, 3].
        removed: [m, 3].
    """

    def __init__(
        self,
        model: Model,
        kept_answers: TripleIndex,
        answers: TripleIndex,
        added: np.ndarray,
        removed: np.ndarray,
    ):
        self.model, self.answers = model, answers
        examples = np.concatenate([to_directed_examples(added), to_directed_examples(removed)])
        self.anchors, self.relations, self.targets = torch.from_numpy(examples).long().T
        self.is_removed = torch.arange(len(examples)) >= 2 * len(added)
        ranges = kept_answers.find_answer_ranges(examples[:, 0], examples[:, 1])
        self.siblings, self.has_siblings = _sample_siblings(kept_answers, *ranges)

    def select_negatives(self) -> tuple[Tensor, Tensor]:
        """Return the best non-answers of each query [examples, k], and a mask that is false for padding."""
        results = []
        for indices in torch.arange(len(self.targets)).split(self.model.query_chunk_size):
            anchors, relations = self.anchors[indices], self.relations[indices]
            scores = self.model.score_all_targets(anchors, relations)
            rows, columns = self.answers.find_answers(anchors.numpy(), relations.numpy())
            scores[torch.from_numpy(rows), torch.from_numpy(columns).long()] = -torch.inf
            scores[torch.arange(len(indices)), self.targets[indices]] = -torch.inf
            results.append(scores.topk(min(_NEGATIVE_COUNT, scores.shape[1])))
        values, ids = map(torch.cat, zip(*results, strict=True))
        return ids, values > -torch.inf

    def compute_loss(self, negatives: Tensor, is_negative: Tensor) -> Tensor:
        model, similarity = self.model, self.model.similarity
        relations, indices = self.relations.unique(return_inverse=True)
        operators = model.get_operators(relations)[1].index_select(0, indices)
        queries = model.transform_anchors(model.entities.gather_rows(self.anchors), operators)
        scores = similarity.compute_reference_scores(queries, model.entities.gather_rows(self.targets))
        # A second wrapper of the table receives the gradient of the negatives, so that they do not move.
        table = SparseEmbedding(model.entities.values)
        negative_scores = similarity.score_per_query_candidates(queries, table, negatives)
        negative_scores = negative_scores.masked_fill(~is_negative, torch.finfo(scores.dtype).min)
        with torch.no_grad():
            best_scores = negative_scores.amax(1)
            sibling_scores = similarity.score_per_query_candidates(queries, table, self.siblings).mean(1)
            goals = (best_scores + _MARGIN).minimum(sibling_scores.masked_fill(~self.has_siblings, torch.inf))
        removal_losses = (scores - best_scores + _MARGIN).relu()
        addition_losses = torch.nn.functional.softplus(negative_scores.logsumexp(1) - scores)
        losses = torch.where(self.is_removed, removal_losses, addition_losses.masked_fill(scores >= goals, 0))
        return losses.masked_fill(~is_negative[:, 0], 0).mean()


def _minimize_objective(objective: _ChangeObjective, max_distances: dict[str, np.ndarray]) -> list[float]:
    """Run normalized gradient descent. `max_distances` bounds the movement of each row, by table name."""
    losses: list[float] = []
    step_lengths = {
        name: torch.from_numpy(distances / (_ROUND_COUNT * _STEPS_PER_ROUND)).float()
        for name, distances in max_distances.items()
    }
    for _ in range(_ROUND_COUNT if len(objective.targets) else 0):
        negatives, is_negative = objective.select_negatives()
        for _ in range(_STEPS_PER_ROUND):
            loss = objective.compute_loss(negatives, is_negative)
            loss.backward()
            losses.append(loss.item())
            for name, table in objective.model.tables.items():
                gradients = table.take_gradients()
                if name in step_lengths:
                    ids, sums, _ = _sum_by_id(
                        torch.cat([gradient.ids for gradient in gradients]),
                        torch.cat([gradient.rows for gradient in gradients]),
                    )
                    table.values[ids] -= step_lengths[name][ids, None] * normalize(sums)
    return losses

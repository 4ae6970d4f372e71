"""Decoding that is constrained to the names of a graph's entities.

The sorted token sequences form an implicit trie: the names that share a prefix are one index range. Each
step's probabilities are renormalized over the tokens that can follow, so they sum to 1 over the entities, and
a name is complete as soon as its prefix is unique. Scores never increase along a path, which makes exact
ranks cheap: any prefix that scores below the target is pruned.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_kg.tokenization.tokens import EOS
from kge.errors import NonFiniteError

_PREFIX_CHUNK_SIZE = 1 << 21  # queries times entities
_LOGIT_CHUNK_SIZE = 1 << 23


class Prefixes(NamedTuple):
    """Trie nodes, as columns of shape [prefix_count]."""

    query: np.ndarray
    low: np.ndarray  # the sorted names in [low, high) start with this prefix
    high: np.ndarray
    score: np.ndarray  # log probability

    def select_rows(self, selection: np.ndarray) -> Prefixes:
        return Prefixes._make(column[selection] for column in self)


type PrefixFilter = Callable[[Prefixes], np.ndarray]  # returns a mask or indices
type QueryEntityPairs = tuple[np.ndarray, np.ndarray]  # (query indices, entity IDs), without duplicate pairs


class TrieSearch:
    """Searches `name_tokens` [entity_count, max_length] with an ensemble of `models`.

    In every method, `sources` is [query_count, source_length] and `entity_ids` is [query_count].
    """

    def __init__(self, name_tokens: np.ndarray):
        self._sorted_entity_ids = np.lexsort(name_tokens.T[::-1])
        self._sorted_indices = self._sorted_entity_ids.argsort()  # by entity ID
        self._sorted_tokens = name_tokens[self._sorted_entity_ids]
        common_lengths = np.append(-1, (self._sorted_tokens[1:] != self._sorted_tokens[:-1]).argmax(1))
        # The sorted indices at which a new prefix of depth + 1 tokens starts.
        self._get_boundaries = cache(
            lambda depth: np.append(np.flatnonzero(common_lengths <= depth), len(common_lengths))
        )

    def find_best_entities(
        self, models: Sequence[Any], sources: Tensor, beam_size: int, excluded: QueryEntityPairs | None = None
    ) -> list[list[tuple[int, float]]]:
        """Return up to `beam_size` (entity ID, log probability) pairs for each source, best first."""
        is_allowed = self._build_exclusion_filter(excluded)

        def select_beam(prefixes: Prefixes) -> np.ndarray:
            return _select_top_k(prefixes, np.flatnonzero(is_allowed(prefixes)), beam_size)

        beams: list[list[tuple[int, float]]] = [[] for _ in sources]
        for leaves in self._search_trie(models, sources, select_beam):
            for query, index, _, score in zip(*leaves.select_rows(select_beam(leaves)), strict=True):
                beams[query].append((int(self._sorted_entity_ids[index]), float(score)))
        return beams

    def score_entities(self, models: Sequence[Any], sources: Tensor, entity_ids: np.ndarray) -> np.ndarray:
        """Return the log probability of `entity_ids[i]` given `sources[i]`."""
        indices, scores = self._sorted_indices[entity_ids], np.empty(len(entity_ids))

        def contains_target(prefixes: Prefixes) -> np.ndarray:
            return (prefixes.low <= indices[prefixes.query]) & (indices[prefixes.query] < prefixes.high)

        for leaves in self._search_trie(models, sources, contains_target):
            scores[leaves.query] = leaves.score
        return scores

    def rank_entities(
        self, models: Sequence[Any], sources: Tensor, entity_ids: np.ndarray, known: QueryEntityPairs
    ) -> np.ndarray:
        """Return the exact filtered rank of each of `entity_ids`, which `known` must include."""
        target_scores = self.score_entities(models, sources, entity_ids)
        is_allowed, ranks = self._build_exclusion_filter(known), np.ones(len(entity_ids))

        def can_outrank_target(prefixes: Prefixes) -> np.ndarray:
            return (prefixes.score >= target_scores[prefixes.query]) & is_allowed(prefixes)

        for leaves in self._search_trie(models, sources, can_outrank_target):
            np.add.at(ranks, leaves.query, np.where(leaves.score > target_scores[leaves.query], 1, 0.5))
        return ranks

    def _build_exclusion_filter(self, excluded: QueryEntityPairs | None) -> PrefixFilter:
        """The filter keeps a prefix if any name under it is not `excluded` for its query."""
        name_count, keys = len(self._sorted_tokens), np.empty(0, int)
        if excluded:
            keys = np.sort(excluded[0] * name_count + self._sorted_indices[excluded[1]])

        def is_allowed(prefixes: Prefixes) -> np.ndarray:
            offsets = prefixes.query * name_count
            excluded_counts = keys.searchsorted(offsets + prefixes.high) - keys.searchsorted(
                offsets + prefixes.low
            )
            return excluded_counts < prefixes.high - prefixes.low

        return is_allowed

    @torch.no_grad()
    def _search_trie(
        self, models: Sequence[Any], sources: Tensor, prefix_filter: PrefixFilter
    ) -> Iterator[Prefixes]:
        """Yield the complete names of each chunk of queries. `prefix_filter` prunes every step."""
        name_count = len(self._sorted_tokens)
        chunk_size = min(max(1, _PREFIX_CHUNK_SIZE // name_count), 1024)
        for offset in range(0, len(sources), chunk_size):
            queries = np.arange(offset, min(offset + chunk_size, len(sources)))
            encoder_outputs = [model.encoder(sources[offset : offset + chunk_size]) for model in models]
            active = Prefixes(queries, 0 * queries, 0 * queries + name_count, np.zeros(len(queries)))
            leaves, depth = [], 0
            while len(active.query):
                children = self._expand_prefixes(models, encoder_outputs, offset, active, depth)
                children = children.select_rows(prefix_filter(children))
                is_leaf = children.high - children.low == 1
                leaves.append(children.select_rows(is_leaf))
                active, depth = children.select_rows(~is_leaf), depth + 1
            yield Prefixes._make(map(np.concatenate, zip(*leaves, strict=True)))

    def _expand_prefixes(
        self, models: Sequence[Any], encoder_outputs: Sequence[Any], offset: int, active: Prefixes, depth: int
    ) -> Prefixes:
        """Return the scored children of `active`. Row 0 of `encoder_outputs` belongs to query `offset`."""
        boundaries = self._get_boundaries(depth)
        first_children = boundaries.searchsorted(active.low)
        child_counts = boundaries.searchsorted(active.high) - first_children
        parents, starts = (
            np.arange(len(child_counts)).repeat(child_counts),
            child_counts.cumsum() - child_counts,
        )
        children = first_children[parents] + np.arange(len(parents)) - starts[parents]
        low, logits = boundaries[children], np.zeros(len(parents))
        chunk_size = max(1, min(_LOGIT_CHUNK_SIZE // len(models[0].decoder.dictionary), 2048))
        branching = np.flatnonzero(child_counts > 1)  # a single child has probability 1
        for start in range(0, len(branching), chunk_size):
            chunk = branching[start : start + chunk_size]
            prefix_tokens = np.insert(self._sorted_tokens[active.low[chunk], :depth], 0, EOS, 1)
            next_logits = _compute_next_logits(
                models, encoder_outputs, active.query[chunk] - offset, prefix_tokens
            )
            if not np.isfinite(next_logits).all():
                raise NonFiniteError(
                    "the model's scores contain NaN or infinity; retrain it with a lower learning rate"
                )
            rows = np.flatnonzero(np.isin(parents, chunk, kind="table"))
            logits[rows] = next_logits[
                chunk.searchsorted(parents[rows]), self._sorted_tokens[low[rows], depth]
            ]
        logits -= np.maximum.reduceat(logits, starts)[parents]
        logits -= np.log(np.add.reduceat(np.exp(logits), starts))[parents]
        return Prefixes(active.query[parents], low, boundaries[children + 1], active.score[parents] + logits)


def _compute_next_logits(
    models: Sequence[Any], encoder_outputs: Sequence[Any], queries: np.ndarray, prefix_tokens: np.ndarray
) -> np.ndarray:
    """Return [prefix_count, vocabulary_size] logits, averaged over `models`."""
    logits = []
    for model, encoder_output in zip(models, encoder_outputs, strict=True):
        device = encoder_output["encoder_out"][0].device
        reordered = model.encoder.reorder_encoder_out(encoder_output, torch.from_numpy(queries).to(device))
        features, _ = model.decoder(
            torch.from_numpy(prefix_tokens).long().to(device), reordered, features_only=True
        )
        logits.append(model.decoder.output_layer(features[:, -1]))
    return (sum(logits[1:], logits[0]) / len(logits)).float().cpu().numpy()


def _select_top_k(prefixes: Prefixes, candidates: np.ndarray, k: int) -> np.ndarray:
    """Return the `k` best of the row indices `candidates` for each query."""
    order = candidates[np.lexsort((-prefixes.score[candidates], prefixes.query[candidates]))]
    queries = prefixes.query[order]
    return order[np.arange(len(order)) - queries.searchsorted(queries) < k]

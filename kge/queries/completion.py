"""Sample the triples that a graph is likely to lack, so that training queries can have hard answers."""

import numpy as np

from kge.models.base import Model
from kge.queries.link_probabilities import LinkProbabilities
from kge.queries.relation_statistics import RelationStatistics
from kge.triples.graph import Graph
from kge.triples.index import TripleIndex

_MAX_SCORE_COUNT = 1 << 29  # queries times entities


def sample_missing_triples(model: Model, graph: Graph, known: TripleIndex, seed: int) -> np.ndarray:
    """Return distinct triples [n, 3] that are not `known`, drawn with fuzzy execution's link probabilities.

    There is one draw for each triple that a one-step rule implies, and for each possible answer to a sample
    of the known triples' queries.
    """
    generator, statistics = np.random.default_rng(seed), RelationStatistics(known, graph)

    def draw_mask(probabilities: np.ndarray) -> np.ndarray:
        return (generator.random(probabilities.shape, np.float32) < probabilities) & (probabilities < 1)

    parts = []
    for relation in range(0, 2 * len(graph.relations), 2):
        sources, targets, probabilities = statistics.get_summary(relation).edges
        examples = np.stack([sources, np.full_like(sources, relation), targets], 1)
        parts.append(examples[draw_mask(probabilities)])
    starts = generator.permutation(known.find_query_starts())[: _MAX_SCORE_COUNT // len(graph.entities)]
    starts.sort()
    links = LinkProbabilities(model, statistics)
    for first in range(0, len(starts), model.query_chunk_size):
        chunk = starts[first : first + model.query_chunk_size]
        anchors, relations = known.anchors[chunk], known.relations[chunk]
        rows, targets = np.nonzero(draw_mask(np.stack(links.get_full_rows(anchors, relations))))
        parts.append(np.stack([anchors[rows], relations[rows], targets], 1))
    examples = np.concatenate(parts)
    triples = np.where(examples[:, 1:2] & 1, examples[:, ::-1], examples)
    triples[:, 1] >>= 1
    return np.unique(triples.astype(np.int32), axis=0)

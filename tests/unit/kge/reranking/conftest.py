import numpy as np
import pytest


@pytest.fixture(params=range(4))
def random_graph(request):
    """(triples, entity count, relation count), small enough that no sampling limit applies. It has loops."""
    entity_count, relation_count = 12, 3
    limits = entity_count, relation_count, entity_count
    triples = np.random.default_rng(request.param).integers(limits, size=(26, 3))
    return np.unique(triples, axis=0).astype(np.int32), entity_count, relation_count

from itertools import product

import numpy as np

from kge import TripleIndex


def test_has_triples_matches_set_membership():
    triples = np.random.default_rng(0).integers(6, size=(150, 3), dtype=np.int32)
    queries, facts = list(product(range(7), repeat=3)), set(map(tuple, triples.tolist()))
    assert TripleIndex(triples).has_triples(np.array(queries)).tolist() == [row in facts for row in queries]

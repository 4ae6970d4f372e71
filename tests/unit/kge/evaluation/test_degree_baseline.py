from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kge.evaluation.degree_baseline import DegreeBaseline
from kge.triples.index import TripleIndex, to_directed_examples

triple_arrays = st.lists(
    st.tuples(st.integers(0, 7), st.integers(0, 2), st.integers(0, 7)), min_size=1, max_size=25
).map(lambda triples: np.array(triples, np.int32))


@given(triple_arrays, triple_arrays, triple_arrays, st.sets(st.integers(0, 7)))
def test_ranks_match_reference(facts, triples, known_triples, excluded_entities):
    allowed = ~np.isin(range(8), list(excluded_entities))
    examples = to_directed_examples(triples)
    examples = examples[allowed[examples[:, 2]]]
    degrees = Counter((relation, target) for _, relation, target in to_directed_examples(facts).tolist())
    known = to_directed_examples(known_triples).tolist()

    def compute_rank(anchor, relation, target):
        others = [e for e in range(8) if allowed[e] and e != target and [anchor, relation, e] not in known]
        margins = np.array([degrees[relation, entity] - degrees[relation, target] for entity in others])
        return 1 + (margins > 0).sum() + (margins == 0).sum() / 2

    ranks = DegreeBaseline(facts).rank_examples(examples, TripleIndex(known_triples), allowed)
    assert ranks.tolist() == [compute_rank(*example) for example in examples.tolist()]


def test_triple_score_multiplies_both_degrees():
    baseline = DegreeBaseline(np.array([[0, 0, 1], [0, 0, 2], [3, 0, 2], [0, 1, 2]], np.int32))
    assert baseline.score_triples(np.array([[0, 0, 2], [3, 0, 1], [1, 0, 0]], np.int32)).tolist() == [9, 4, 1]

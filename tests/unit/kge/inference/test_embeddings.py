from typing import get_type_hints

import numpy as np
import pytest

import kge
from kge import InputError
from kge.inference.querying import QueryAnswer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained)


def test_predict_accepts_labels_and_marks_known_triples(model):
    best, second = model.predict("Zoë", "member of", None, k=2)
    assert (best.entity, best.known, second.known) == ("team0", True, False)
    assert best.score == pytest.approx(model.score([("person0.0", "member of", "team0")])[0], rel=1e-5)
    members = model.predict(None, "member of", "team0", k=6)
    assert {member.entity for member in members} == {f"person0.{n}" for n in range(6)}
    assert "Zoë" in {member.label for member in members}
    relation = model.predict("Zoë", None, "city0")[0]
    assert (relation.relation, relation.known) == ("lives in", True)
    new_members = model.predict(None, "member of", "team0", k=1000, new_only=True)
    assert {member.entity for member in new_members} == {
        f"person{t}.{n}" for t in range(1, 12) for n in range(6)
    }


def test_predict_many_preserves_order(model):
    patterns = [("Zoë", "lives in", None), ("Zoë", None, "team0"), (None, "member of", "team4")]
    actual = [[answer.score for answer in answers] for answers in model.predict_many(patterns, k=2)]
    expected = [[answer.score for answer in model.predict(*pattern, k=2)] for pattern in patterns]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_nearest_returns_entities_of_same_cluster(model):
    assert {neighbor.entity for neighbor in model.nearest("person4.2", k=5)} == {
        f"person4.{n}" for n in (0, 1, 3, 4, 5)
    }


def test_unknown_or_ambiguous_name_error_lists_candidates(model):
    with pytest.raises(InputError, match="nearest: 'member of'"):
        model.predict("Zoë", "membr of", None)
    with pytest.raises(InputError, match=r"person0\.1, person1\.1"):
        model.vector("Sam")
    with pytest.raises(InputError, match="nobody"):
        model.score(
            [("Zoë", "lives in", "city0"), ("nobody", "lives in", "city0"), ("Zoë", "lives in", "city1")]
        )
    with pytest.raises(InputError, match=r"expected \(head, relation, tail\)"):
        model.score([("Zoë", "lives in")])
    assert np.array_equal(model.vector("Zoe\u0308"), model.vector("person0.0"))


def test_repr_summarizes_model(model):
    assert repr(model) == "Embeddings(model='complex', dim=16, entities=88, relations=3)"


def test_public_signatures_are_evaluable(model):
    assert get_type_hints(model.query)["return"] == list[QueryAnswer]
    assert get_type_hints(kge.load)["return"] is kge.Embeddings

import pytest

from kge import InputError, Label, Vocabulary


def test_get_id_ignores_case_only_if_unambiguous():
    vocabulary = Vocabulary("entity", ["Q1", "US", "us"], [Label("Q1", "Straße"), Label("Q1", "q1")])
    assert vocabulary.get_ids(["STRASSE", "q1", "US", "us"]) == [0, 0, 1, 2]
    with pytest.raises(InputError, match="'Us' is ambiguous; use one of US, us"):
        vocabulary.get_id("Us")

from kge.datasets.loading import read_graph


def test_no_break_space_is_normalized_and_confusables_are_logged(caplog):
    assert read_graph([("San José", "r", "San\u00a0José")]).entities == ["San José"]
    assert read_graph([("O'Hare", "r", "O’Hare")]).entities == ["O'Hare", "O’Hare"]
    assert "differ from another only in the kind of space, quote or dash" in caplog.text

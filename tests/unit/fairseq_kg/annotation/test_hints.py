import pytest

from fairseq_kg.annotation.hints import count_name_occurrences


@pytest.mark.parametrize(
    ("text", "name", "mention", "expected"),
    [
        ("in den Vereinigten Staaten", "Vereinigte Staaten", "United States", True),
        ("Syriens Grenze", "Syrien", "Syria", True),
        ("в Москве", "Москва", "Moscow", True),
        ("in Hesse", "Hessen", "Hesse", False),
        ("Dmitry Medwedew", "Dmitri Medwedew", "Dmitry Medvedev", False),
        ("Romantik", "Rom", "Rome", False),
        ("Neu Delhi", "Neu-Delhi", "New Delhi", False),
    ],
)
def test_count_accepts_inflections_but_not_the_mention(text, name, mention, expected):
    assert (
        count_name_occurrences(text, name, mention)
        == count_name_occurrences(text, name, mention, is_hard_constraint=True)
        == expected
    )


@pytest.mark.parametrize(
    ("text", "name"), [("der Kunde", "Kundin"), ("in Italien", "Italia"), ("Nordböhmen", "Böhmen")]
)
def test_count_rejects_distant_variants_of_hard_constraint(text, name):
    assert (
        count_name_occurrences(text, name, "x"),
        count_name_occurrences(text, name, "x", is_hard_constraint=True),
    ) == (
        1,
        0,
    )

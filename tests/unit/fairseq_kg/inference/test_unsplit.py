import pytest

from fairseq_kg.inference.unsplit import contains_each_part


@pytest.mark.parametrize(
    ("translation", "parts", "expected"),
    [
        ("Es regnet, wir bleiben hier.", ["Es regnet.", " ", "Wir bleiben hier."], True),
        ("Wir bleiben hier.", ["Es regnet.", " ", "Wir bleiben hier."], False),
        ("Danke.", ["Danke.", "Danke."], False),
        ("Danke, danke.", ["Danke.", "Danke."], True),
    ],
)
def test_omitted_sentence_is_detected(translation, parts, expected):
    assert contains_each_part(translation, parts) == expected

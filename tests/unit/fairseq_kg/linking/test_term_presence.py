import pytest

from fairseq_kg.linking.term_presence import contains_term, find_term_spans


@pytest.mark.parametrize(
    ("language", "target", "text", "expected"),
    [
        ("de", "Tropfschale", "Beide TROPFSCHALEN", True),
        ("de", "Tropfschale", "Die Tropfschalenpflege", True),
        ("de", "Tropfschale", "Die Schale", False),
        ("de", "Filtereinsatz", "Zwei Wasserfiltereinsätze", True),
        ("de", "Art", "Die Auftragsart", True),
        ("de", "Art", "Der Start der Karte", False),
        ("de", "Bereich", "Der Space-Bereich", True),
        ("de", "grafischer Editor", "Im grafischen Editor", True),
        ("de", "zurücksetzen", "Es wurde zurückgesetzt.", True),
        ("de", "zurücksetzen", "Setzen Sie das Mahlwerk zurück.", True),
        ("de", "zurücksetzen", "Setzen Sie das Mahlwerk ein.", False),
        ("en", "order", "Two orders", True),
        ("en", "order", "The border", False),
        ("fr", "journal", "Les journaux", True),
        ("zh", "滴水盘", "请清洗滴水盘。", True),
        ("de", "C++", "In C", False),
    ],
)
def test_term_is_found_in_any_case_ending_or_compound(language, target, text, expected):
    assert contains_term(text, target, language) == expected


def test_spans_cover_whole_words():
    assert find_term_spans("Bereiche im Suchbereich", "Bereich", "de") == [(0, 8), (12, 23)]

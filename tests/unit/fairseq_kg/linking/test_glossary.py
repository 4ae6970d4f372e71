from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.linking.glossary import TermMatch, read_glossary

TERMS = {
    "drip tray": "Tropfschale",
    "tray": "Schale",
    "space": "Bereich",
    "Dashboard": "Übersicht",
    "Quick Start": "Schnellstart",
    "reset": "zurücksetzen",
    "log in": "anmelden",
    "order": "Auftrag",
    "split criterion": "Splitkriterium",
    "area of responsibility": "Zuständigkeitsbereich",
    "new": "neu",
    "IT": "EDV",
    "API": "Schnittstelle",
    "C++": None,
    "Voltrix": None,
    "Smart Lock™": None,
    "check (noun)": "Prüfung (f)",
}


@pytest.fixture(scope="module")
def glossary():
    return read_glossary(TERMS, "en", "de")


def find_texts(glossary, text, excluded_spans=()):
    return [text[match.start : match.end] for match in glossary.find_terms(text, excluded_spans)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rinse both drip trays.", ["drip trays"]),
        ("Drip Tray Care", ["Drip Tray"]),
        ("THE DRIP-TRAY’S LID", ["DRIP-TRAY"]),
        ("drip\xa0 tray, drip\ttray, drip - tray", ["drip\xa0 tray", "tray", "tray"]),
        ("Delete the space.", ["space"]),
        ("Open the dashboard.", ["dashboard"]),
        ("Read the Quick Start Guide.", ["Quick Start"]),
        ("Resetting it logged in a user.", ["Resetting", "logged in"]),
        ("We ordered two orders.", ["orders"]),
        ("Split criteria and areas of responsibility", ["Split criteria", "areas of responsibility"]),
        ("Ask IT if it has APIs or an api.", ["IT", "APIs", "api"]),
        ("Voltrix's C++ for the Smart Lock™.", ["Voltrix", "C++", "Smart Lock™"]),
        ("news, workspace, space_id, space.txt, #space, https://example.com/space", []),
    ],
)
def test_english_terms_match_in_any_case_and_inflection(glossary, text, expected):
    assert find_texts(glossary, text) == expected


@pytest.mark.parametrize(
    ("language", "term", "text", "expected"),
    [
        ("de", "Tropfschale", "Beide Tropfschalen spülen.", ["Tropfschalen"]),
        ("de", "Filtereinsatz", "NEUE FILTEREINSÄTZE", ["FILTEREINSÄTZE"]),
        ("de", "Vertrag", "Mit allen Verträgen", ["Verträgen"]),
        ("de", "grafischer Editor", "In den grafischen Editoren", ["grafischen Editoren"]),
        ("de", "zurücksetzen", "Es wurde zurückgesetzt. Setzen Sie es zurück.", ["zurückgesetzt", "Setzen"]),
        ("de", "seit", "Die Seite", []),
        ("fr", "carte virtuelle", "Vos cartes virtuelles", ["cartes virtuelles"]),
        ("fr", "écran", "L’écran et les Écrans", ["écran", "Écrans"]),
        ("fr-CA", "réinitialiser", "Réinitialisez les journaux.", ["Réinitialisez"]),
        ("ru", "кофемолка", "Очистите кофемолку.", ["кофемолку"]),
        ("zh", "滴水盘", "请清洗滴水盘。", ["滴水盘"]),
    ],
)
def test_other_source_languages_are_lemmatized(language, term, text, expected):
    assert find_texts(read_glossary({term: "x"}, language, "en"), text) == expected


def test_match_describes_its_row(glossary):
    assert glossary.find_terms("voltrix checks") == [
        TermMatch(0, 7, "Voltrix", "Voltrix", is_inflected=False, is_verbatim=True),
        TermMatch(8, 14, "check", "Prüfung", is_inflected=True, is_verbatim=False),
    ]


def test_excluded_span_leaves_a_shorter_term(glossary):
    assert find_texts(glossary, "{drip tray} drip tray", [(0, 11), (12, 16)]) == ["tray"]


def test_exact_row_and_earlier_glossary_take_precedence():
    rows = [("setting", "Lage"), ("Settings", "Menü"), ("settings", "Optionen"), ("settings", "Werte")]
    glossary = read_glossary(rows, "en", "de")
    matches = glossary.find_terms("setting, Settings, settings")
    assert [(match.target, match.alternatives) for match in matches] == [
        ("Lage", ()),
        ("Menü", ()),
        ("Optionen", ("Werte",)),
    ]
    overridden = read_glossary([{"setting": "Einstellung"}, glossary], "en", "de")
    assert overridden.find_terms("settings")[0].target == "Einstellung"


def test_verb_form_selects_the_verb_row():
    glossary = read_glossary([("update", "Aktualisierung"), ("update", "aktualisieren")], "en", "de")
    assert glossary.find_terms("It updated itself.")[0].target == "aktualisieren"


@given(
    st.lists(st.sampled_from([*TERMS, "İ", "ß", "\u0301", " ", "-", "s", "\t", "😀"])).map("".join),
    st.integers(0, 30),
)
def test_matches_are_ordered_disjoint_and_outside_excluded_spans(glossary, text, offset):
    matches = glossary.find_terms(text, [(offset, offset + 1)])
    assert all(left.end <= right.start for left, right in pairwise(matches))
    assert all(0 <= start < end <= len(text) and not start <= offset < end for start, end, *_ in matches)


@pytest.mark.slow
def test_lemmatizer_is_not_imported_without_terms(command):
    code = "import sys, fairseq_kg as f; f.read_glossary((), 'en', 'de').find_terms('a'); print(*sys.modules)"
    assert not {"simplemma", "polars", "babel"} & set(command("python", "-c", code).stdout.split())


def test_target_keeps_its_parentheses_if_the_term_has_no_qualifier():
    [match] = read_glossary({"VAT": "Mehrwertsteuer (MwSt.)"}, "en", "de").find_terms("Add VAT.")
    assert match.target == "Mehrwertsteuer (MwSt.)"

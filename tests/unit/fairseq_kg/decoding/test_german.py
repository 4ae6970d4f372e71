import pytest

from fairseq_kg.annotation.term_forms import get_german_participle, get_plural
from fairseq_kg.decoding import german
from fairseq_kg.decoding.agreement import FEMININE, MASCULINE, NEUTER, find_noun_phrase, iter_agreeing_phrases
from fairseq_kg.decoding.spelling import find_similar_phrase


@pytest.mark.parametrize(
    ("singular", "plural"),
    [
        ("Filtereinsatz", "Filtereinsätze"),
        ("Tropfschale", "Tropfschalen"),
        ("Auslöser", "Auslöser"),
        ("Feld", "Felder"),
        ("Job", "Jobs"),
        ("neuer Bereich", "neue Bereiche"),
    ],
)
def test_get_plural(singular, plural):
    assert get_plural(singular, "de") == plural


@pytest.mark.parametrize(
    ("text", "gender", "language", "expected"),
    [
        ("Wir sind im neuen X", FEMININE, "de", {"in der neuen"}),
        ("Einen neuen X", NEUTER, "de", {"Ein neues"}),
        ("Der X", FEMININE, "de", {"Die", "Der"}),
        ("la fin du X", FEMININE, "fr", {"de la"}),
    ],
)
def test_determiner_and_adjective_agree_with_gender(text, gender, language, expected):
    phrase = find_noun_phrase(text, len(text) - 1, language)
    assert set(iter_agreeing_phrases(phrase, gender, language)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zurücksetzen das Gerät, wenn es piept.", "Setzen Sie das Gerät zurück, wenn es piept."),
        ("zurücksetzen Gerät", "Gerät zurücksetzen"),
        ("Zurücksetzen des Geräts", "Zurücksetzen des Geräts"),
    ],
)
def test_conjugate_imperative(text, expected):
    assert german.conjugate_imperative(text, "zurücksetzen") == expected


def test_find_similar_phrase():
    assert find_similar_phrase("Das Split-Kriterium gilt.", "Splitkriterium") == "Split-Kriterium"
    assert find_similar_phrase("Das Kriterium gilt.", "Splitkriterium") is None


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("Lösche den ", "Lösche die Belege"),
        ("mit dem neuen ", "mit den neuen Belegen"),
        ("von ", "von Belegen"),
    ],
)
def test_inflect_plural_phrase(before, expected):
    assert german.inflect_plural_phrase(before + "Belege", len(before), len(before) + 6) == expected


@pytest.mark.parametrize(
    ("text", "gender", "expected"),
    [
        ("X, das ausgewählt wurde", MASCULINE, "X, der ausgewählt wurde"),
        ("X, die Sie sehen", MASCULINE, "X, den Sie sehen"),
        ("X, in dem Sie arbeiten", FEMININE, "X, in der Sie arbeiten"),
        ("X, die Tür und die neue Wand", NEUTER, "X, die Tür und die neue Wand"),
        ("X, die neue Wand", NEUTER, "X, die neue Wand"),
    ],
)
def test_relative_pronoun_agrees_with_gender(text, gender, expected):
    assert german.correct_relative_pronoun(text, 1, gender) == expected


def test_compound_gets_its_linking_element():
    assert german.insert_linking_elements("die Tabellegröße", "Tabelle") == "die Tabellengröße"
    assert german.join_next_noun("Auftrag Elemente", 0, 7) == "Auftragselemente"


def test_get_german_participle():
    expected = {"teilen": "geteilt", "erstellen": "erstellt", "zurücksetzen": "zurückgesetzt"}
    expected |= {"übertragen": "übertragen", "öffnen": "geöffnet", "freigeben": "freigegeben"}
    assert {verb: get_german_participle(verb) for verb in expected} == expected

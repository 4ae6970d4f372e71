import pytest

from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment
from fairseq_kg.inference.checks import Checker


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("Pay 25,000.50 by 5 p.m. in 2 steps", "Zahle 25.000,50 bis 17 Uhr in 2 Schritten", []),
        ("Take 2 pills", "Nimm zwei Pillen", []),
        ("Take 2 pills", "Nimm 3 Pillen", ["changed_number"]),
        ("Take 1.5 pills", "Nimm 15 Pillen", ["changed_number"]),
        ("Add 1,250.5 kg", "Plus 1.250.5 kg", ["changed_number"]),
        ("Add 1,000,250.5 kg", "Plus 1.000.250,5 kg", []),
        ("Copy %s to %d", "Nach %d kopiere %s", ["changed_placeholder"]),
        ("Copy {a} to {b}", "Nach {b} kopiere {a}", []),
        ("Hello {user}", "Hallo {Benutzer}", ["changed_placeholder"]),
        ("Now <b>save</b> it", "Jetzt <b></b> speichern", ["changed_placeholder"]),
        ("Add 10\xa0kg", "Plus 10 kg", ["changed_whitespace"]),
        ("Changes", "\ufffdnderungen", ["unknown_character"]),
        ("Open the lid and never touch the hot boiler.", "Öffne den Deckel.", ["truncated"]),
        (
            "We sell apples, pears, plums, cherries, and grapes.",
            "Wir verkaufen Äpfel, Birnen, Pflaumen, Kirschen und Wein.",
            [],
        ),
        ("could not read file", "could not read file", ["untranslated"]),
        ("Angela Merkel", "Angela Merkel", []),
    ],
)
def test_check_translation(source, translation, expected):
    segment = Segment(source, tuple(find_syntax_spans(source)))
    assert [
        failure.kind for failure in Checker("en", "de").check_translation(segment, translation)
    ] == expected

import pytest

from fairseq_kg.annotation.icu import PluralCount
from fairseq_kg.annotation.plural_counts import mark_count, substitute_count
from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment


def create_substitution(text, name=""):
    segment = Segment(text, tuple(find_syntax_spans(text, is_icu_message=bool(name))))
    return substitute_count(mark_count(segment, PluralCount(1, name)))


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("{user} has # file", "n", "{user} has 1 file"),
        ("{count} left in {days, number} day", "days", "{count} left in 1 day"),
        ("the #st day", "n", "the 1st day"),
        ("%d of %d file", "", "%d of 1 file"),
        ("%s file", "", "1 file"),
        ("One file of %s", "", None),
    ],
)
def test_numeral_replaces_the_count(text, name, expected):
    substitution = create_substitution(text, name)
    assert (substitution and substitution.segment.text) == expected


@pytest.mark.parametrize(
    ("translation", "expected"),
    [("{1} hat 1 von 1.000", "{1} hat # von 1.000"), ("{1} hat eine", None), ("1 von 1", None)],
)
def test_placeholder_replaces_only_an_unambiguous_numeral(translation, expected):
    assert create_substitution("{1} has # file", "n").restore_placeholder(translation) == expected

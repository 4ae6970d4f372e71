import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_kg.linking.surface_forms import find_name


@pytest.mark.parametrize(
    ("text", "name", "expected_spans"),
    [
        ("Roman Rom, Rom-Reise, Roms", "Rom", [(6, 9), (11, 14)]),
        ("die U.S.-Armee", "U.S.", [(4, 8)]),
        ("東京に行く", "東京", [(0, 2)]),
        ("भारतीय", "भारत", []),
        ("rom", "Rom", []),
        ("Rom", "", []),
    ],
)
def test_find_name_matches_whole_words(text, name, expected_spans):
    assert find_name(text, name) == expected_spans


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("aü -", max_size=14), st.from_regex(r"[aü]{1,2}( a)?", fullmatch=True))
def test_find_name_matches_regular_expression(text, name):
    assert find_name(text, name) == [match.span() for match in re.finditer(rf"\b{name}\b", text)]

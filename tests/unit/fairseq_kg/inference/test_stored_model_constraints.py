"""The stored models are too small to copy anything, so these tests reach the last repair."""

import re
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairseq_kg
from fairseq_kg.formats.documents.base import CodeRole, InlineCode, build_message

DATA_DIRECTORY = Path(__file__).parents[3] / "data" / "fairseq_kg"
PROTECTED = ["%s", "%d", "{user}", "<b>", "https://example.com/en", "10⁶", "👩‍💻"]
WORDS = ["We", "are", "in", "drip trays"]


@pytest.fixture(scope="module", params=["model", "pretrained-model"])
def translator(request):
    return fairseq_kg.Translator(
        DATA_DIRECTORY / request.param, beam=1, glossary={"drip tray": "Tropfschale"}
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*PROTECTED, *WORDS * 2]), st.sampled_from([" ", " ", " ", "\t", "\n", "  "])
        ),
        max_size=6,
    )
)
@settings(max_examples=20)
def test_terms_protected_spans_and_whitespace_survive(translator, parts):
    line = "".join(word + space for word, space in parts)
    [translation] = translator.stream([line])
    assert [translation.text.count(text) for text in PROTECTED] == list(map(line.count, PROTECTED))
    for pattern in (r"%[sd]|<b>", r"\s{2,}|[\t\n]|\s\Z"):
        assert re.findall(pattern, translation.text) == re.findall(pattern, line)
    assert ("Tropfschale" in translation.text) == ("drip" in line) and translation.forced == []


def build_parts(tree, numbers):
    if isinstance(tree, str):
        return [tree]
    if isinstance(tree, CodeRole):
        return [InlineCode(next(numbers), tree)]
    number = next(numbers)
    children = [part for child in tree for part in build_parts(child, numbers)]
    return [InlineCode(number, CodeRole.OPEN), *children, InlineCode(number, CodeRole.CLOSE)]


def get_parents(message):
    """Return the enclosing element of each code, which also asserts that the elements are well nested."""
    stack, parents = [None], {}
    for code in (part for part in message if isinstance(part, InlineCode)):
        if code.role is CodeRole.CLOSE:
            assert stack.pop() == code.number
        assert code not in parents
        parents[code] = None if code.role is CodeRole.VALUE else stack[-1]
        stack += [code.number] * (code.role is CodeRole.OPEN)
    return parents


LEAVES = [
    CodeRole.VALUE,
    CodeRole.EMPTY,
    CodeRole.BREAK,
    "We are ",
    "in",
    " drip",
    " tray. ",
    " ",
    "1",
    "{v1}",
]
TREES = st.recursive(st.sampled_from(LEAVES), lambda children: st.lists(children, max_size=4), max_leaves=12)


@given(st.lists(TREES, max_size=5))
@settings(max_examples=40)
def test_inline_codes_are_kept_with_their_nesting(translator, trees):
    numbers = count()
    message = build_message(part for tree in trees for part in build_parts(tree, numbers))
    [result] = translator.stream_messages([message])
    assert get_parents(result.message) == get_parents(message)
    assert result.translation.text.count("{v1}") == result.translation.source.count("{v1}")


def test_glossary_of_a_call_takes_precedence_and_does_not_persist(translator):
    assert translator.translate(["Drip tray"], glossary={"drip tray": "Wanne"}) == ["Wanne"]
    assert translator.translate(["Drip tray"]) == ["Tropfschale"]


def test_plural_forms_keep_their_count(translator):
    [line] = translator.translate(["We are in {n, plural, one {# tray} other {{n} trays}}"])
    assert re.fullmatch(r"\{n, plural, one \{[^#{}]*#[^#{}]*\} other \{[^#{}]*\{n\}[^#{}]*\}\}", line)

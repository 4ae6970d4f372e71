import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.catalogs import ENCODINGS, HOSTILE_TEXTS, NEWLINES, SOURCE_TEXTS, get_texts, translate
from kge.errors import InputError

WRAPPED = """\
  The kettle switches itself off when the water in
  Berlin boils, and it keeps the water warm for an
  hour.
  - a list item that is as long as the other lines
  - another item
"""


@given(st.lists(SOURCE_TEXTS), NEWLINES, ENCODINGS)
def test_identity_keeps_every_byte(lines, newline, encoding):
    data = newline.join([WRAPPED, *lines]).encode(encoding)
    assert translate(data, "text") == data


@given(HOSTILE_TEXTS)
def test_translation_keeps_line_count(text):
    assert translate(WRAPPED, "text", lambda _: text).count("\n") == WRAPPED.count("\n")


def test_wrapped_sentence_is_one_message_and_is_wrapped_again():
    first, *others = get_texts(WRAPPED, "text")
    assert first.startswith("The kettle") and first.endswith("for an hour.") and len(others) == 2
    assert translate(WRAPPED, "text", str.upper) == WRAPPED.upper()


def test_legacy_encoding_is_written_as_utf8():
    with pytest.raises(InputError, match=r":2: .*input_encoding"):
        translate(b"a\ncaf\xe9", "text")
    assert translate(b"caf\xe9", "text", lambda text: text + "東", encoding="cp1252") == "café東".encode()


def test_paragraph_in_capitals_is_joined_and_titles_are_not():
    titles = (
        "Stainless steel kettle with a glass lid, 2 litres\nCeramic teapot with a bamboo handle, 1 litre\n"
    )
    assert len(get_texts(titles, "text")) == 2
    assert len(get_texts(WRAPPED.partition("  - ")[0].upper(), "text")) == 1

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.annotation.stripped_message import StrippedMessage
from fairseq_kg.formats.documents.base import CodeRole, InlineCode, build_message


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Click <a href='x'><b>Save</b></a> or [this](https://a.b/c).", "Click Save or this."),
        ("Do **not** _ever_ [b]stop[/b], and compute 2 * 3 * 4.", "Do not ever stop, and compute 2 * 3 * 4."),
        ("Press <Enter> in <code>a <b>b</b></code>.", "Press <Enter> in <code>a <b>b</b></code>."),
        ("Paris<sup><a>[1]</a></sup> has H<sub>2</sub>O.", "Paris has H2O."),
        ("A long line<br>goes on.<br>Next", "A long line goes on.|Next"),
        ("<li>red</li><li>green</li>", "red|green"),
        ("<a>Home</a> / <a>About us</a>", "Home / |About us"),
        ("E&xit", "Exit"),
        ("Save _As", "Save As"),
        ("AT&T", "AT&T"),
        ("Set user_name", "Set user_name"),
        ("Call the _start function of the program.", "Call the _start function of the program."),
        ("Don&#39;t cut &amp; paste &lt;", "Don't cut &amp; paste &lt;"),
        ("Cut &#1; it", "Cut &#1; it"),
        ("Cut &amp; paste", "Cut & paste"),
        ("A &amp; B at https://a.b/?c&amp;d", "A &amp; B at https://a.b/?c&amp;d"),
    ],
)
def test_model_reads_text_without_markup(line, expected):
    message = StrippedMessage((line,), "en")
    text = message.text
    for offset in reversed(message.boundaries):
        text = f"{text[:offset]}|{text[offset:]}"
    assert text == expected


FRAGMENTS = ["<b>", "</b>", "<i>", "</i>", "<br>", "**", "_", "[", "](x)", " &amp; ", "&", "&#39;", "'", " "]


@given(st.lists(st.sampled_from([*FRAGMENTS, "Save", "file", "1", "\\n", "%s"]), max_size=12).map("".join))
def test_restoring_the_unchanged_text_gives_the_line(line):
    message, parts, previous_offset = StrippedMessage(build_message([line]), "en"), [], 0
    for offset, code in message.codes:
        parts += message.text[previous_offset:offset], code
        previous_offset = offset
    assert message.restore_message([*parts, message.text[previous_offset:]]) == build_message([line])


def test_codes_in_an_icu_branch_are_tags_of_that_branch():
    start, end = InlineCode(0, CodeRole.OPEN), InlineCode(0, CodeRole.CLOSE)
    message = StrippedMessage(("{n, plural, other {by ", start, "me", end, "}}"), "en")
    assert (message.text, message.codes) == ("{n, plural, other {by <v1>me</v1>}}", [])
    restored = message.restore_message(["{n, plural, other {von <v1>mir</v1>}}"])
    assert restored == ("{n, plural, other {von ", start, "mir", end, "}}")

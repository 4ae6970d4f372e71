from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.base import CodeRole, InlineCode
from fairseq_kg.server.joined_lines import JoinedLines
from fairseq_kg.server.plain_text import PlainText


@given(st.text("a. \t\r\n"))
def test_identity_translation_round_trips(text):
    document = JoinedLines(PlainText(text, keeps_paragraphs=True))
    assert document.render_output([source.message for source in document.messages]).decode() == text


def test_lines_are_joined_within_a_paragraph(server):
    assert server.translate_text("a\nb\n\ncdef", split_sentences="nonewlines") == "A\nB\n\nCDEF"
    assert server.translator.batches == [["a b", "cdef"]]


def test_lines_are_joined_in_xml(server):
    text = server.translate_text("<p>a\nb\n<i>c</i>\nd</p>", split_sentences="nonewlines", tag_handling="xml")
    assert (text, server.translator.batches) == ("<p>A\nB\n<i>C</i>\nD</p>", [["a b c d"]])


def test_reordered_line_breaks_do_not_become_a_blank_line():
    document = JoinedLines(PlainText("a\nb\nc"))
    first_code, second_code = document.messages[0].message[1::2]
    assert document.render_output([("A B ", first_code, " ", second_code, "C")]) == b"A B\nC"


def test_split_sentences_0_reaches_the_translator(server):
    for value in ("0", "nonewlines"):
        assert (
            server.translate_text("<p>a. <b>b</b></p>", split_sentences=value, tag_handling="html")
            == "<p>A. <b>B</b></p>"
        )
    assert [message[0] for message in server.translator.messages] == [InlineCode(0, CodeRole.UNSPLIT), "a. "]

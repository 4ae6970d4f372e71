from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.server.plain_text import PlainText


@given(st.text("a. \t\r\n"), st.sampled_from([1, 500]), st.booleans())
def test_identity_translation_round_trips(text, repeat_count, keeps_paragraphs):
    document = PlainText(text * repeat_count, keeps_paragraphs)
    assert (
        document.render_output([source.message for source in document.messages]).decode()
        == text * repeat_count
    )


def test_long_text_is_divided():
    assert len(PlainText("A sentence.\n" * 10).messages) == 1
    assert len(PlainText("A sentence.\n" * 999 + "End.").messages) == 1000
    assert len(PlainText("A label\n" * 999 + "End").messages) > 1

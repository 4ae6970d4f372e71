import pytest

from fairseq_kg.annotation.tag_attributes import TagAttributes
from fairseq_kg.formats.documents.base import CodeRole, InlineCode


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("""<a href="a b" TITLE='Help'><img alt=Cup src=x></a>""", ["Help", "Cup"]),
        ('<input type="submit" value="Send"><input value="Data" placeholder="Name">', ["Send", "Name"]),
        ('[guide](a.html "Manual")', ["Manual"]),
        ('<img alt="logo.png"><img alt=""><img translate="no" alt="Acme">', []),
        ('<code><img alt="Cup"></code> or `<img alt="Cup">` or alt="Cup"', []),
    ],
)
def test_only_text_attributes_are_messages(text, expected):
    assert TagAttributes((text,)).messages == [(value,) for value in expected]


def test_translation_stays_inside_the_attribute():
    attributes = TagAttributes(("<a title='One'><img alt=Two>",))
    expected = """<a title='"&apos;>'><img alt="&quot;'>">"""
    assert attributes.replace_values(iter([("\"'>",)] * 2)) == (expected,)


def test_attribute_may_contain_a_value_code():
    code = InlineCode(0, CodeRole.VALUE)
    attributes = TagAttributes(('<a title="Edit ', code, '">'))
    assert attributes.messages == [("Edit ", code)]
    assert attributes.replace_values(iter([(code, " ändern")])) == ('<a title="', code, ' ändern">')


def test_unchanged_value_is_not_quoted():
    attributes = TagAttributes(message := ("<img alt={user?.name}>",))
    assert attributes.replace_values(iter(attributes.messages)) == message

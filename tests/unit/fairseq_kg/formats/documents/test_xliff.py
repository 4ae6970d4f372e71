from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.base import DocumentOptions
from fairseq_kg.formats.documents.xliff import XliffDocument
from fixtures.markup import (
    OPTIONS,
    build_markup,
    compute_expected_characters,
    draw_translations,
    list_characters,
    list_messages,
    render_identity,
    render_uppercase,
)
from kge.errors import InputError

TEMPLATES = {
    1: '<xliff version="1.2"><file source-language="en" target-language="de"><body>{}</body></file></xliff>',
    2: '<xliff version="2.0" srcLang="en" trgLang="de-DE"><file>{}</file></xliff>',
}
UNITS = {
    1: "<trans-unit><source>{}</source></trans-unit>",
    2: "<unit><segment><source>{}</source></segment></unit>",
}
REVIEW_STATE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
TEXTS = ["one ", "two\n  &amp; é"]
contents = st.tuples(
    st.just(1),
    build_markup(
        [*TEXTS, '<x id="1"/>', "<ph>&lt;br></ph>", '<it pos="open">a</it>'],
        ["<g>{}</g>", '<bpt id="1">[</bpt>{}<ept id="1">]</ept>', '<mrk mtype="protected">{}</mrk>'],
    ),
) | st.tuples(
    st.just(2),
    build_markup(
        [*TEXTS, '<ph id="1"/>', '<cp hex="1"/>'],
        ["<pc>{}</pc>", '<sc id="1"/>{}<ec startRef="1"/>', '<mrk translate="no">{}</mrk>'],
    ),
)


def parse_xliff(version, units):
    return XliffDocument(TEMPLATES[version].format(units).encode(), OPTIONS)


def find_source_and_target(data):
    root = ElementTree.fromstring(data)
    return root.find(".//source"), root.find(".//target")


@given(contents)
def test_identity_copies_source_to_target(case):
    version, content = case
    output = render_identity(parse_xliff(version, UNITS[version].format(content))).decode()
    assert f"<source>{content}</source><target" in output
    assert f">{content}</target>" in output


@given(contents, st.data())
def test_translation_stays_text(case, data):
    version, content = case
    document = parse_xliff(version, UNITS[version].format(content))
    translations = draw_translations(data, document)
    source, target = find_source_and_target(document.render_output(translations))
    source_tags, target_tags = ([node.tag for node in element.iter()][1:] for element in (source, target))
    assert sorted(target_tags) == sorted(source_tags)
    assert [tag for tag in target_tags if tag in ("bpt", "ept", "sc", "ec")][:1] in ([], ["bpt"], ["sc"])
    expected = compute_expected_characters("".join(source.itertext()), document, translations)
    assert list_characters("".join(target.itertext())) == expected


@pytest.mark.parametrize(
    ("version", "content", "messages"),
    [
        (1, 'A <bx id="1" rid="r"/>b<ex id="2" rid="r"/><x ctype="lb"/>c <ph>d</ph>', ["A <b>/c $"]),
        (1, 'A <x id="START_LINK_1"/>b<x id="CLOSE_LINK"/>', ["A <b>"]),
        (2, 'A <sc id="1"/>b <sc id="2"/>c<ec startRef="1"/> d<ec startRef="2"/> e', ["A <b ^c> d^ e"]),
        (2, 'A <sm id="m" translate="no"/>b<em startRef="m"/> c', ["A <$> c"]),
        (2, "First\nsecond", ["First\nsecond"]),
    ],
)
def test_messages(version, content, messages):
    assert list_messages(parse_xliff(version, UNITS[version].format(content))) == messages


@pytest.mark.parametrize(
    ("version", "units"),
    [
        (1, "<trans-unit><source>a</source><target>b</target></trans-unit>"),
        (1, "<trans-unit><source>a</source><target>a</target></trans-unit>"),
        (1, '<trans-unit><source>a</source><target state="new">b</target></trans-unit>'),
        (1, '<trans-unit><source>a</source><target state="final"/></trans-unit>'),
        (1, '<trans-unit approved="yes"><source>a</source></trans-unit>'),
        (1, '<trans-unit mq:locked="locked"><source>a</source></trans-unit>'),
        (1, '<group translate="no"><trans-unit><source>a</source></trans-unit></group>'),
        (2, '<unit translate="no"><segment><source>a</source></segment></unit>'),
        (2, "<unit><segment><source>a</source><target>b</target></segment></unit>"),
        (
            2,
            "<unit><originalData><data>a</data></originalData><ignorable><source>a</source></ignorable></unit>",
        ),
    ],
)
def test_render_keeps_translated_and_locked_units(version, units):
    assert render_uppercase(parse_xliff(version, units)).decode() == TEMPLATES[version].format(units)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "\r\n\t<source>a</source><note/>",
            f"\r\n\t<source>a</source>\r\n\t<target {REVIEW_STATE}>A</target><note/>",
        ),
        ("<source>a</source><target/>", f"<source>a</source><target {REVIEW_STATE}>A</target>"),
        (
            '<source>a</source><target state="new">a</target>',
            f"<source>a</source><target {REVIEW_STATE}>A</target>",
        ),
        (
            '<source>a b</source><seg-source><mrk mtype="seg">a</mrk> <mrk mtype="seg">b</mrk></seg-source>'
            '<target><mrk mtype="seg"/> <mrk mtype="seg"/></target>',
            '<source>a b</source><seg-source><mrk mtype="seg">a</mrk> <mrk mtype="seg">b</mrk></seg-source>'
            f'<target {REVIEW_STATE}><mrk mtype="seg">A</mrk> <mrk mtype="seg">B</mrk></target>',
        ),
    ],
)
def test_render_writes_version_1_target(content, expected):
    output = render_uppercase(parse_xliff(1, f"<trans-unit>{content}</trans-unit>"))
    assert output.decode() == TEMPLATES[1].format(f"<trans-unit>{expected}</trans-unit>")


def test_render_marks_version_2_segment_and_sets_language():
    template = '<x:xliff version="2.1" srcLang="en"{}><x:file><x:unit>{}</x:unit></x:file></x:xliff>'
    source = '<x:source xml:space="preserve">a</x:source>'
    document = XliffDocument(template.format("", f"<x:segment>{source}</x:segment>").encode(), OPTIONS)
    segment = (
        f'<x:segment state="translated" subState="fairseq-kg:needs-review">{source}'
        '<x:target xml:space="preserve">A</x:target></x:segment>'
    )
    assert render_uppercase(document).decode() == template.format(' trgLang="de"', segment)


def test_render_keeps_order_of_fixed_codes():
    content = '<ph id="1" canReorder="firstNo"/>a<ph id="2" canReorder="no"/>'
    document = parse_xliff(2, UNITS[2].format(content))
    _, target = find_source_and_target(document.render_output([document.messages[0].message[::-1]]))
    assert [code.get("id") for code in target] == ["1", "2"]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("languages", "parameter"), [(("fr", "de"), "source_lang"), (("en", "fr"), "target_lang")]
)
def test_parse_refuses_other_languages(version, languages, parameter):
    data = TEMPLATES[version].format(UNITS[version].format("a")).encode()
    with pytest.raises(InputError, match=f"`{parameter}` is fr"):
        XliffDocument(data, DocumentOptions(*languages))


def test_parse_refuses_other_xml():
    with pytest.raises(InputError, match="not <tmx>"):
        XliffDocument(b"<tmx/>", OPTIONS)

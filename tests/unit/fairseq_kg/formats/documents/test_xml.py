from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.registry import find_format
from fairseq_kg.formats.documents.xml import XmlDocument
from fixtures.catalogs import get_counts, get_texts, translate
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

fragments = build_markup(
    ["one ", "\r\n  two", "é&#32;&lt;", "<x/>", "<![CDATA[ a<b ]]>", "<!-- c -->", "<?p i?>", "\n"],
    ["<a>{}</a>", "<b c='>'>{}</b >", '<n translate="no">{}</n>', '<y translate="yes">{}</y>'],
)


def parse_xml(text, **options):
    return XmlDocument(text.encode(), OPTIONS, **options)


@given(fragments)
def test_identity_keeps_bytes(xml):
    assert render_identity(parse_xml(xml)) == xml.encode()


@given(fragments, st.data())
def test_translation_stays_text(xml, data):
    document = parse_xml(xml)
    translations = draw_translations(data, document)
    source, output = (
        ElementTree.fromstring(f"<r>{text}</r>")
        for text in (xml, document.render_output(translations).decode())
    )
    assert sorted(node.tag for node in output.iter()) == sorted(node.tag for node in source.iter())
    expected = compute_expected_characters("".join(source.itertext()), document, translations)
    assert list_characters("".join(output.itertext())) == expected


@pytest.mark.parametrize(
    ("xml", "options", "messages"),
    [
        ("Press <k>the\n   key</k> <x/><br/>now", {}, ["Press <the key> $/now"]),
        ("<a>One</a><a>Two</a>", {}, ["One", "Two"]),
        ("<a>One</a> <a>two</a>", {"non_splitting_tags": ["a"]}, ["<One> <two>"]),
        ("<a>One</a> <a>two</a>", {"outline_detection": False}, ["<One> <two>"]),
        ("One <a>Two</a> Three", {"splitting_tags": ["a"]}, ["One", "Two", "Three"]),
        ("Open <x>Settings <b>now</b></x>.", {"ignore_tags": ["x"]}, ["Open $."]),
        ('<a xml:space="preserve">One\n  two</a>', {}, ["One\n  two"]),
        ("", {}, []),
    ],
)
def test_messages(xml, options, messages):
    assert list_messages(parse_xml(xml, **options)) == messages


def test_render_keeps_declared_encoding_and_sets_language():
    data = b'<?xml version="1.0" encoding="ISO-8859-1"?>\n<a xml:lang="en">\xe9</a>'
    expected = b'<?xml version="1.0" encoding="ISO-8859-1"?>\n<a xml:lang="de">\xe4&#8364;</a>'
    assert XmlDocument(data, OPTIONS).render_output([("ä€",)]) == expected


def test_entities_are_copied_without_expansion(tmp_path):
    (path := tmp_path / "other.txt").write_text("content")
    doctype = f'<!DOCTYPE a [<!ENTITY file SYSTEM "{path.as_uri()}"><!ENTITY name "content">]>'
    document = parse_xml(doctype + "<a>One &file; and &name;.</a>")
    assert list_messages(document) == ["One $ and $."]
    assert render_uppercase(document).decode() == doctype + "<a>ONE &file; AND &name;.</a>"


def test_entity_expansion_in_attribute_is_bounded():
    entities = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 9))
    with pytest.raises(InputError, match="amplification"):
        parse_xml(f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 1000}">{entities}]><a b="&e8;"/>')


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<a>\né\n</b>", ":3: this is not well-formed XML: mismatched tag"),
        ("a & b", "not well-formed"),
        ("<a>" * 5000, "nested more than 200"),
        ('<?xml version="1.0" encoding="unknown"?><a/>', "unknown"),
        ('<?xml version="1.0" encoding="hex"?><a/>', "hex"),
    ],
)
def test_parse_refuses_invalid_input(xml, message):
    with pytest.raises(InputError, match=message):
        parse_xml(xml)


def test_data_values_are_not_translated():
    assert list_messages(parse_xml("<p><a>true</a><b>AB-12</b><c>en-US</c><d>Tray</d></p>")) == ["Tray"]


def test_android_resources_omit_data_and_decode_escapes():
    document = parse_xml(
        r"""<resources><string name="a" translatable="false">Name</string><bool name="b">on</bool>
        <string name="c">@string/a</string><string name="d">Don\'t \"go\"\u2026\nNow</string>
        <string name="e">"It's <b>here</b>"</string><item name="f" type="id">top</item>
        <plurals name="g"><item quantity="one">Open <xliff:g>Coffee Time</xliff:g></item></plurals>
        </resources>"""
    )
    assert list_messages(document) == ['Don\'t "go"…\\nNow', "It's <here>", "Open $"]


def test_android_translation_is_escaped():
    output = parse_xml('<resources><string name="a">Open</string></resources>').render_output(
        [('@l\'eau "<"',)]
    )
    assert output == rb"""<resources><string name="a">\@l\'eau \"&lt;\"</string></resources>"""


RESX = """<root>
  <resheader name="resmimetype"><value>Microsoft resources</value></resheader>
  <metadata name="Note"><value>Designer data</value></metadata>
  <data name="Save" xml:space="preserve"><value>Save all</value><comment>A menu item</comment></data>
  <data name="ok.Text" type="System.String, mscorlib"><value>Go on</value></data>
  <data name="ok.Anchor" type="System.Windows.Forms.AnchorStyles"><value>Top, Left</value></data>
  <data name="Logo" mimetype="application/x-microsoft.net.object.binary.base64"><value>Abc def</value></data>
  <data name="&gt;&gt;ok.Parent"><value>Panel</value></data>
  <data name="ok.ImageKey"><value>Arrow</value></data>
  <data name="Brand"><value>Blue Bird</value><comment>{Locked}</comment></data>
</root>"""
PLIST = """<plist><dict><key>Files</key><dict><key>NSStringFormatValueTypeKey</key><string>d</string>
<key>other</key><string>Some files</string></dict></dict></plist>"""


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.resx", RESX, ["Save all", "Go on"]),
        ("a.xml", PLIST, ["Some files"]),
        ("a.xml", '<properties><comment>A note</comment><entry key="a">Hi</entry></properties>', ["Hi"]),
        ("a.xml", "<svg><style>text { fill: red }</style><text>Hi</text></svg>", ["Hi"]),
        ("a.xml", "<root><comment>Nice post</comment></root>", ["Nice post"]),
        ("a.xml", '<root><title>Hi</title><data name="a">Bye</data></root>', ["Hi", "Bye"]),
        ("a.resx", '<root><data name="a"><value>Hi</value><comment>Note</comment></data></root>', ["Hi"]),
    ],
    ids=range(7),
)
def test_notes_and_data_of_resource_files_are_not_messages(name, text, expected):
    assert get_texts(text, find_format(name).name) == expected


def test_android_plurals_get_the_categories_of_the_target_language():
    def create_resources(**forms):
        items = "".join(f'\n  <item quantity="{quantity}">{text}</item>' for quantity, text in forms.items())
        return f'<resources><plurals name="a">{items}\n</plurals><string name="b">%d</string></resources>'

    source = create_resources(one="<b>%d</b> day", other="<b>%d</b> days")
    assert get_counts(source, "xml", target_lang="ro") == [("%d day", 1), ("%d days", 19), ("%d days", 32)]
    expected = create_resources(one="<b>%d</b> zi", few="<b>%d</b> zis", other="<b>%d</b> zis")
    assert translate(source, "xml", lambda text: text.replace("day", "zi"), target_lang="ro") == expected

import codecs

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.base import DocumentOptions
from fairseq_kg.formats.documents.html import HtmlDocument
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
    ["one ", "two,\r\n  three", " &amp; é", "<br>", "<code>a&lt;b</code>", "<!-- c -->", "<img src=x>"],
    [
        "<b>{}</b>",
        "<span class='a'>{}</span>",
        "<div>{}</div>",
        '<i translate="no">{}</i>',
        "<u translate>{}</u>",
    ],
)


def parse_html(text):
    return HtmlDocument(text.encode(), OPTIONS)


@given(fragments | st.text("<>/&;=\"' ab!-\n"))
def test_identity_keeps_bytes(html):
    assert render_identity(parse_html(html)) == html.encode()


@given(fragments, st.data())
def test_translation_stays_text(html, data):
    document = parse_html(html)
    translations = draw_translations(data, document)
    source, output = (
        lxml.html.fromstring(f"<main>{text}</main>")
        for text in (html, document.render_output(translations).decode())
    )
    assert sorted(str(node.tag) for node in output.iter()) == sorted(str(node.tag) for node in source.iter())
    expected = compute_expected_characters(source.text_content(), document, translations)
    assert list_characters(output.text_content()) == expected


@pytest.mark.parametrize(
    ("html", "messages"),
    [
        ("<p>One\n  sentence <b>here</b>.<br>Next<p>Other", ["One sentence <here>./Next", "Other"]),
        ("<li> <a href=x><i class=icon></i> Home </a>", ["Home"]),
        ("<nav><a>Home</a> | <a>About</a></nav>", ["Home", "About"]),
        ("<p><span>Click </span><a>here</a></p>", ["<Click ><here>"]),
        ("<a>Card<div>Body</div>End</a>", ["Card", "Body", "End"]),
        ("Run <code>ls</code><script>a<b</script> now<pre>x</pre><style>p{}</style>", ["Run $^ now"]),
        ("<p translate=no>Kept <b translate=yes>inner</b><p>Next", ["inner", "Next"]),
        ("<ul><li class='a notranslate'>Kept<ul><li>Too</ul><li>Next</ul>", ["Next"]),
        ("<table><tr><td translate=no>Kept<td>Next</table>", ["Next"]),
        ("Say <i lang=fr>bonjour</i>", ["Say $"]),
        ("<b>Over <i>lap</b> ping</i> end", ["<Over ^lap> ping^ end"]),
        ("<textarea placeholder=Name>data</textarea>", ["Name"]),
        ("<input type=submit value=Send><input value=data aria-label=Field>", ["Send", "Field"]),
        (
            "<meta name=description content=About><meta name=robots content=none><title>A</title>",
            ["About", "A"],
        ),
        ("<p style='white-space: pre'>a\nb</p>", ["a\nb"]),
    ],
)
def test_messages(html, messages):
    assert list_messages(parse_html(html)) == messages


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<!DOCTYPE html>\r\n<P  id=a>\r\n one &copy;\r\n</P>",
            "<!DOCTYPE html>\r\n<P  id=a>\r\n ONE &#169;\r\n</P>",
        ),
        ("A <img alt='a \"cat\"' title=dog> b", 'A <img alt=\'A "CAT"\' title="DOG"> B'),
        ("<html><p lang=en-GB>a<p lang=fr>b", '<html lang="de"><p lang="de">A<p lang=fr>b'),
        ("<select><option>Red</select>", '<select><option value="Red">RED</select>'),
        ("if a<b", "IF A<b"),
    ],
)
def test_render_changes_only_text(html, expected):
    assert render_uppercase(parse_html(html)).decode() == expected


@pytest.mark.parametrize(
    ("languages", "html", "expected"),
    [
        (("en", "ar"), b"<html lang='en'>", b"<html lang='ar' dir=\"rtl\">"),
        (("he", "pt_br"), b"<html dir=rtl>", b'<html dir="ltr" lang="pt-BR">'),
    ],
)
def test_render_sets_language_and_direction(languages, html, expected):
    assert render_identity(HtmlDocument(html, DocumentOptions(*languages))) == expected


def test_render_keeps_declared_charset():
    document = HtmlDocument(b"<!-- <meta charset=utf-8> --><meta charset=latin1>caf\xe9 \x80", OPTIONS)
    assert list_messages(document) == ["café €"]
    assert document.render_output([("é я",)]).endswith(b">\xe9 &#1103;")


def test_render_corrects_page_that_wrongly_declares_utf8():
    document = HtmlDocument(b"<meta charset=utf-8>\xe9", DocumentOptions("en", "de", encoding="cp1252"))
    assert render_uppercase(document).decode() == "<meta charset=utf-8>É"


def test_render_keeps_byte_order_mark():
    document = HtmlDocument(codecs.BOM_UTF16_BE + "<p>é".encode("utf-16-be"), OPTIONS)
    assert render_uppercase(document) == codecs.BOM_UTF16_BE + "<p>É".encode("utf-16-be")


def test_render_escapes_attribute():
    document = parse_html("<img alt=cat>")
    assert document.render_output([('" onerror="a<',)]) == b'<img alt="&quot; onerror=&quot;a&lt;">'


def test_parse_limits_depth():
    assert render_uppercase(parse_html("<b>a" * 200)) == b"<b>A" * 200
    with pytest.raises(InputError, match="nested more than 200"):
        parse_html("<div>" * 5000)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("<p>a {{ n > 1 && 'x' }} b</p>", "<p>A {{ n > 1 && 'x' }} B</p>"),
        (
            "{% if a <b %}\n one\n{% else %}\n two {# note #}",
            "{% if a <b %}\n ONE\n{% else %}\n TWO {# note #}",
        ),
        ("a <%= x %> b <?php echo $u->name; ?> c", "A <%= x %> B <?php echo $u->name; ?> C"),
        ('<a title="open {{ _("it") | t }}">go</a>', '<a title="OPEN {{ _("it") | t }}">GO</a>'),
        ('<a title="{% if a %}x{% endif %}">go</a>', '<a title="{% if a %}x{% endif %}">GO</a>'),
        (
            '<p lang="{{ code }}">a</p><option>b {{ n }}</option>',
            '<p lang="{{ code }}">A</p><option>b {{ n }}</option>',
        ),
        ('{% schema %}{"a": "b"}{% endschema %}c', '{% schema %}{"a": "b"}{% endschema %}C'),
        ("<p>a {{</p><p>b }}</p>", "<p>A {{</p><p>B }}</p>"),
    ],
)
def test_template_tags_are_copied(template, expected):
    assert render_uppercase(parse_html(template)).decode() == expected


def test_template_statement_ends_the_message():
    document = parse_html("<p>Hi {{ name }}, {{#if a}}come in{{else}}go away{{/if}}</p>")
    assert list_messages(document) == ["Hi $,", "come in", "go away"]


@pytest.mark.parametrize(
    ("html", "messages"),
    [
        ("@if (f(a) > b) { <p>Yes</p> } @else { <p>No</p> }", ["Yes", "No"]),
        ("{n, plural, other {{{n}} files}}", ["{n, plural, other {$ files}}"]),
        ("{n, plural, other {{n} files}}", ["{n, plural, other {{n} files}}"]),
        ('<b><mat-icon>delete</mat-icon> Remove</b><p><i class="material-icons">home</i>', ["Remove"]),
        (
            '<p><img> Press <i class="fa"></i> to close <input> windows <img> </p>',
            ["Press $ to close $ windows"],
        ),
    ],
)
def test_icons_fields_and_angular_syntax_are_not_text(html, messages):
    assert list_messages(parse_html(html)) == messages

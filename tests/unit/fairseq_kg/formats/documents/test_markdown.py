import lxml.html
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from fairseq_kg.formats.documents.base import CodeRole, InlineCode
from fairseq_kg.formats.documents.markdown import MarkdownDocument
from fixtures.markup import (
    OPTIONS,
    build_markup,
    compute_expected_characters,
    draw_translations,
    hostile_texts,
    list_characters,
    list_messages,
    render_identity,
    render_uppercase,
)
from kge.errors import InputError

RENDERER = MarkdownIt().enable(["table", "strikethrough"]).use(footnote_plugin)
DEFINITIONS = "\n\n[ref]: /1\n\n[^1]: 2\n"

inline_texts = build_markup(
    ["one", " two ", "a\nb", "a  \nb", "`c`", "[ref]", "![](1)", "[^1]", "a<!-- c -->", r"\*&amp;", "<ab:1>"],
    [" *a{}a* ", " __a{}a__ ", " ~~a{}a~~ ", "[{}](/1)", "a<b>{}</b>"],
)


@st.composite
def markdown_texts(draw):
    text, template = draw(inline_texts), draw(st.sampled_from(["a", "> ", "1. ", "# ", "---", "|"]))
    line = text.replace("\n", " ")
    blocks = {
        "a": text,
        "> ": "> " + text.replace("\n", "\n> "),
        "1. ": "1. " + text.replace("\n", "\n   "),
        "# ": f"# {line}",
        "---": f"{line}\n---",
        "|": f"| a | {line} |\n|---|---|",
    }
    return (blocks[template] + DEFINITIONS).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def parse_markdown(text):
    return MarkdownDocument(text.encode(), OPTIONS)


def render_html(markdown):
    return lxml.html.fromstring(f"<main>{RENDERER.render(markdown)}</main>")


def list_tags(root):
    return sorted((str(node.tag), node.get("href", "") or "") for node in root.iter() if node.tag != "wbr")


@given(markdown_texts() | st.text("*_[]()<>`#-|\\!:a \n\t\r"))
def test_identity_keeps_bytes(markdown):
    assert render_identity(parse_markdown(markdown)) == markdown.encode()


@given(markdown_texts(), st.data())
def test_translation_stays_text(markdown, data):
    document = parse_markdown(markdown)
    translations = draw_translations(data, document)
    source, output = render_html(markdown), render_html(document.render_output(translations).decode())
    assert list_tags(output) == list_tags(source)
    expected = compute_expected_characters(source.text_content(), document, translations)
    assert list_characters(output.text_content()) == expected


@pytest.mark.parametrize(
    ("markdown", "messages"),
    [
        (
            "> One *wrapped\n> sentence* with `code`.[^1]\n\n[^1]: Note",
            ["One <wrapped sentence> with $.", "Note"],
        ),
        ("```\ncode\n```\n\n    code\n\n$$\nx\n$$\n\n[a]: /b\n<!-- c -->", []),
        ("A [file](file:///a)", ["A <file>"]),
        ("- [x] Done\n\n> [!NOTE]\n> Read", ["Done", "Read"]),
        ("| a \\| b | c |\n|-|-|\n| c | `d` |", ["a | b", "c", "c"]),
        ("See https://a.org/b_c, {{ a_b }}, $x_1$ and $5 :tada:", ["See $, $, $ and $5"]),
        ('A [link](/a "Title") and ![Alt](b.png).', ["Title", "Alt", "A <link> and $."]),
        ('<div translate="no">\n\nKept\n\n</div>\n\nPress <kbd>Esc</kbd>', ["Press $"]),
        ("<script>\nif (a<b) c = '\n</script>\n\nText", ["Text"]),
        (":::tip\nText\n:::\n\n!!! note\n    More", ["Text", "More"]),
        ("---\nslug: kept\ntitle: >\n  Long\n  title\n---\nText", ["Long title", "Text"]),
        ('+++\nslug = "Kept"\n+++\nText', ["Text"]),
    ],
)
def test_messages(markdown, messages):
    assert list_messages(parse_markdown(markdown)) == messages


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("\ufeff+ one\r\n\r\n  2) __two__ ##\r\n", "\ufeff+ ONE\r\n\r\n  2) __TWO__ \\##\r\n"),
        ("[ref], [ref][] and ![ref]\n\n[ref]: /a", "[REF][ref], [REF][ref] AND ![REF][ref]\n\n[ref]: /a"),
        ("> One.\n> Two and three.", "> ONE.\n> TWO AND THREE."),
        ("> <p>\n> one <img\n> alt=a> two\n> </p>", '> <p>\n> ONE <img\n> alt="A"> TWO\n> </p>'),
        ("<b>\none</b> *two*", "<b>\nONE</b> *TWO*"),
        ("[![](a)](b)\none snake_case", "[![](a)](b)\nONE SNAKE_CASE"),
        ("# Set-up!\n# Set-up!\n[a](#set-up-1)", '# SET-UP!\n# <a id="set-up-1"></a>SET-UP!\n[A](#set-up-1)'),
    ],
)
def test_render_changes_only_text(markdown, expected):
    assert render_uppercase(parse_markdown(markdown)).decode() == expected


def test_render_keeps_leading_hard_break():
    document = parse_markdown("*a  \nb*")
    assert document.render_output([(InlineCode(0, CodeRole.BREAK), "x")]) == b"<em><br>x</em>"


def test_render_wraps_at_source_width():
    document = parse_markdown(f"- {'word ' * 9}ends\n  here")
    expected = f"- {'wort ' * 9}wort\n  {'wort ' * 8}wort - 1.\n  wort"
    assert document.render_output([("wort " * 19 + "- 1. wort",)]).decode() == expected


@pytest.mark.parametrize(
    ("parts", "expected"),
    [(("x", " y ", "z"), "x **y** z"), (("甲", "「乙」", "丙"), "甲<strong>「乙」</strong>丙")],
)
def test_render_keeps_emphasis_valid(parts, expected):
    opening, closing = InlineCode(0, CodeRole.OPEN), InlineCode(0, CodeRole.CLOSE)
    translation = (parts[0], opening, parts[1], closing, parts[2])
    assert parse_markdown("a **b** c").render_output([translation]).decode() == expected


@given(hostile_texts)
def test_front_matter_translation_stays_text(text):
    output = parse_markdown("---\ntitle: One # comment\nslug: a\n---\n").render_output([(f"x{text}",)])
    assert next(yaml.safe_load_all(output)) == {"title": f"x{text}".replace("\0", ""), "slug": "a"}


@pytest.mark.parametrize("markdown", ["> " * 500 + "a", "- " * 500 + "a", "*a " * 300 + "b* " * 300])
def test_parse_limits_depth(markdown):
    with pytest.raises(InputError, match="nested"):
        parse_markdown(markdown)


@pytest.mark.parametrize(
    "code",
    [
        "{% highlight ruby %}\ndef show\n\n  puts x\nend\n{% endhighlight %}",
        "{{< highlight go >}}\nreturn nil\n{{< /highlight >}}",
        "import Tabs from '@theme/Tabs';",
        "<Tabs\n  values={[{label: 'Apple pie'}]}\n  onChange={() => go()}>",
        "<div>{{ a > b }}</div>",
    ],
)
def test_code_of_site_generators_is_copied(code):
    document = MarkdownDocument(f"import it\n\n{code}\n\nafter\n".encode(), OPTIONS)
    assert render_uppercase(document).decode() == f"IMPORT IT\n\n{code}\n\nAFTER\n"


def test_toml_front_matter_has_its_title_translated():
    template = "+++\ntitle = {} # note\nsummary = {}\nslug = 'a'\n[menu]\ntitle = 'b'\n+++\n"
    output = render_uppercase(parse_markdown(template.format("'One'", '"""\nTwo "x"\n"""')))
    assert output.decode() == template.format('"ONE"', r'"TWO \"X\""')


def test_headings_keep_their_ids_for_links_from_other_files():
    output = render_uppercase(parse_markdown("# Title\n\n## Set up\n\n## Use {#use}\n"))
    assert output == b'# TITLE\n\n## <a id="set-up"></a>SET UP\n\n## USE {#use}\n'

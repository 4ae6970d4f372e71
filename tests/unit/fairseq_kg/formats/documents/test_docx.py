import io
import zipfile
from xml.etree import ElementTree

import docx
import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.docx import DocxDocument
from fixtures.catalogs import translate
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

MAIN_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
CONTENT_TYPES = f'<Types><Override PartName="/main.xml" ContentType="{MAIN_TYPE}"/></Types>'


def create_run(text, properties=""):
    return f'<r>{properties and f"<rPr>{properties}</rPr>"}<t xml:space="preserve">{text}</t></r>'


def create_field(instruction, result, is_complete=True):
    begin, separate, end = (
        f'<r><fldChar fldCharType="{mark}"/></r>' for mark in ("begin", "separate", "end")
    )
    return f"{begin}<r><instrText>{instruction}</instrText></r>{separate}{result}{end * is_complete}"


def create_package(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def parse_paragraph(content):
    members = {"[Content_Types].xml": CONTENT_TYPES, "main.xml": f"<document><p>{content}</p></document>"}
    return DocxDocument(create_package(members), OPTIONS)


def read_paragraph(data):
    return (
        zipfile.ZipFile(io.BytesIO(data))
        .read("main.xml")
        .decode()[len("<document><p>") : -len("</p></document>")]
    )


def list_formatted_characters(content):
    runs = ElementTree.fromstring(f"<p>{content}</p>").iter("r")
    return [
        (character, run.find("rPr/b") is None)
        for run in runs
        for text in run.iter("t")
        for character in text.text
    ]


paragraphs = build_markup(
    [
        *(create_run(text, properties) for text in ("one ", "&lt;é") for properties in ("", "<b/>")),
        *("<r><br/></r>", '<bookmarkStart id="1"/>', "<del><r><delText>old</delText></r></del>"),
        create_field("PAGE", create_run("3")),
    ],
    [
        "<hyperlink>{}</hyperlink>",
        "<ins>{}</ins>",
        "<sdt><sdtPr/><sdtContent>{}</sdtContent></sdt>",
        create_field("HYPERLINK", "{}"),
    ],
)


@given(paragraphs)
def test_identity_keeps_part(content):
    assert read_paragraph(render_identity(parse_paragraph(content))) == content


@given(paragraphs)
def test_translation_keeps_format_of_each_character(content):
    output = read_paragraph(render_uppercase(parse_paragraph(content)))
    expected = [(character.upper(), is_plain) for character, is_plain in list_formatted_characters(content)]
    assert list_formatted_characters(output) == expected


@given(paragraphs, st.data())
def test_translation_stays_text(content, data):
    document = parse_paragraph(content)
    translations = draw_translations(data, document)
    source, output = (
        ElementTree.fromstring(f"<p>{text}</p>")
        for text in (content, read_paragraph(document.render_output(translations)))
    )
    source_tags, output_tags = (
        sorted(node.tag for node in root.iter() if node.tag not in ("r", "rPr", "b", "t", "tab"))
        for root in (source, output)
    )
    assert output_tags == source_tags
    expected = compute_expected_characters("".join(source.itertext()), document, translations)
    assert list_characters("".join(output.itertext())) == expected


@pytest.mark.parametrize(
    ("content", "messages"),
    [
        (create_run("Sp") + "<proofErr/>" + create_run("lit", '<lang val="en"/><noProof/>'), ["Split"]),
        (
            create_run("Very plain ") + create_run("b", "<b/>") + create_run(" ") + create_run("c", "<b/>"),
            ["Very plain <b c>"],
        ),
        ("<r><t>a</t><tab/><t>b</t><br/><t>c</t><footnoteReference/><t>d</t></r>", ["a\tb/c^d"]),
        (create_run("Page ") + create_field("PAGE", create_run("one")), ["Page $"]),
        (create_run("See ") + create_field("REF a", create_run("Care")), ["See <Care>"]),
        (create_run("See ") + create_field("REF a", create_run("2.1")), ["See $"]),
        (create_run("Done ") + create_run("J", '<rFonts ascii="Wingdings"/>'), ["Done $"]),
        (
            create_field("ADDIN ZOTERO_BIBL", create_run("Book"), is_complete=False)
            + f'</p><p>{create_run("Paper")}</p><p><r><fldChar fldCharType="end"/></r></p><p>'
            + create_run("Index"),
            ["Index"],
        ),
        ('<r><pict><shape><textpath string="Draft"/></shape></pict></r>', ["Draft"]),
        (
            '<lvlText val="Article %1"/><lvlText val="o"/><listItem displayText="Red" value="red"/>',
            ["Article %1", "Red"],
        ),
        (create_run("See ") + create_field(" HYPERLINK x", create_run("this")), ["See <this>"]),
        (create_field("TOC", f"<hyperlink>{create_run('Title')}</hyperlink>", is_complete=False), ["Title"]),
        (f"{create_run('A ')}<del><r><delText>x</delText></r></del><ins>{create_run('b')}</ins>", ["A ^<b>"]),
        (create_run("Run ") + create_run("ls", '<rStyle val="VerbatimChar"/>'), ["Run $"]),
        ('<pPr><pStyle val="SourceCode"/></pPr>' + create_run("code"), []),
    ],
)
def test_messages(content, messages):
    assert list_messages(parse_paragraph(content)) == messages


def test_render_translates_text_box_inside_sentence():
    template = '{}<r><drawing><docPr descr="{}"/><txbxContent><p>{}</p></txbxContent></drawing></r>{}'
    content = template.format(create_run("a"), "b", create_run("c", '<lang val="en-US"/>'), create_run("d"))
    expected = template.format(create_run("A"), "B", create_run("C", '<lang val="de"/>'), create_run("D"))
    assert read_paragraph(render_uppercase(parse_paragraph(content))) == expected


def test_render_translates_all_stories_of_real_package():
    source = docx.Document()
    source.add_comment(source.add_paragraph().add_run("body"), "comment")
    source.add_table(1, 1).cell(0, 0).text = "cell"
    source.sections[0].header.paragraphs[0].text = "header"
    source.save(stream := io.BytesIO())
    output = docx.Document(io.BytesIO(render_uppercase(DocxDocument(stream.getvalue(), OPTIONS))))
    stories = output.paragraphs[0], output.tables[0].cell(0, 0), output.sections[0].header.paragraphs[0]
    assert [story.text for story in (*stories, *output.comments)] == ["BODY", "CELL", "HEADER", "COMMENT"]
    assert output.styles.element.xpath("//w:rPrDefault//w:lang/@w:val") == ["de"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.txt": ""}, "not a Word document"),
        ({"[Content_Types].xml": CONTENT_TYPES, "main.xml": "<a>"}, r"main\.xml:1: this is not well-formed"),
    ],
)
def test_parse_refuses_invalid_package(members, message):
    with pytest.raises(InputError, match=message):
        DocxDocument(create_package(members), OPTIONS)


def create_document(body, parts, relationships):
    """`parts` maps a name to a content type and a content, and `relationships` to a type and a target."""
    overrides = "".join(
        f'<Override PartName="/{name}" ContentType="application/vnd.{kind}"/>'
        for name, (kind, _) in parts.items()
    )
    return create_package(
        {
            "[Content_Types].xml": CONTENT_TYPES.replace("</", f"{overrides}</"),
            "main.xml": f"<document>{body}</document>",
            **{name: content for name, (_, content) in parts.items()},
            **{
                f"_rels/{name}.rels": f'<List><Item Type="a/{kind}" Target="{target}"/></List>'
                for name, (kind, target) in relationships.items()
            },
        }
    )


@pytest.mark.parametrize(
    ("translate_text", "header"),
    [
        (str.upper, ["FRUIT", "SALES"]),
        (lambda text: "Sales" if text == "Fruit" else text.upper(), ["Fruit", "Sales"]),
    ],
    ids=["distinct", "colliding"],
)
def test_chart_is_translated_with_its_embedded_workbook(translate_text, header):
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet, chart = workbook.add_worksheet(), workbook.add_chart({"type": "bar"})
        sheet.add_table(
            "A1:B2", {"data": [["Apple", 2]], "columns": [{"header": "Fruit"}, {"header": "Sales"}]}
        )
        chart.add_series(
            {"name": "=Sheet1!$B$1", "categories": "=Sheet1!$A$1:$A$2", "values": "=Sheet1!$B$2"}
        )
        chart.set_title({"name": "Harvest"})
        sheet.insert_chart("D1", chart)
    parts = {
        "chart.xml": ("drawingml.chart+xml", zipfile.ZipFile(file).read("xl/charts/chart1.xml")),
        "data.xlsx": ("spreadsheetml.sheet", file.getvalue()),
    }
    data = create_document("", parts, {"chart.xml": ("package", "data.xlsx")})
    output = zipfile.ZipFile(io.BytesIO(translate(data, "docx", translate_text)))
    texts = set(ElementTree.fromstring(output.read("chart.xml")).itertext())
    assert {"HARVEST", "SALES", "APPLE", "Sheet1!$B$1"} <= texts
    sheet = openpyxl.load_workbook(io.BytesIO(output.read("data.xlsx"))).active
    assert (
        list(sheet.values) == [tuple(header), ("APPLE", 2)] and sheet.tables["Table1"].column_names == header
    )


@pytest.mark.parametrize(("kind", "body"), [("diagramData", "t"), ("diagramDrawing", "txBody")])
def test_smartart_keeps_the_format_of_its_runs(kind, body):
    def create_part(language, *runs):
        content = "".join(
            f'<a:r><a:rPr lang="{language}"{extra}/><a:t>{text}</a:t></a:r>' for extra, text in runs
        )
        return f"<root><{body}><a:p>{content}<a:endParaRPr/></a:p></{body}></root>"

    source = create_part("en-US", ("", "Pl"), (' dirty="0"', "an the "), (' b="1"', "work"))
    data = create_document("", {"a.xml": (f"drawingml.{kind}+xml", source)}, {})
    assert list_messages(DocxDocument(data, OPTIONS)) == ["Plan the <work>"]
    output = zipfile.ZipFile(io.BytesIO(translate(data, "docx", str.upper))).read("a.xml")
    assert output.decode() == create_part("de", ("", "PLAN THE "), (' b="1"', "WORK"))


def test_data_of_bound_content_controls_is_translated():
    content = f"<sdtContent>{create_run('Abstract')}</sdtContent>"
    body = f"<p><sdt><sdtPr><dataBinding/><text/></sdtPr>{content}</sdt></p>"
    parts = {
        "core.xml": ("package.core-properties+xml", "<a><title>Title</title><creator>Ann</creator></a>"),
        "item.xml": ("xml", "<a><b>Abstract</b><c>Unbound</c></a>"),
    }
    data = create_document(body, parts, {"main.xml": ("customXml", "item.xml")})
    output = zipfile.ZipFile(io.BytesIO(translate(data, "docx", str.upper)))
    assert [list(ElementTree.fromstring(output.read(name)).itertext()) for name in parts] == [
        ["TITLE", "Ann"],
        ["ABSTRACT", "Unbound"],
    ]


def test_right_to_left_target_sets_direction_of_paragraph_and_runs():
    data = create_document(f"<p><pPr><keepNext/><jc/></pPr>{create_run('Text', '<b/><lang/>')}</p>", {}, {})
    output = read_paragraph(translate(data, "docx", lambda _: "של USB 3.", target_lang="he"))
    runs = ("של ", "<bCs/><rtl/>"), ("USB 3", ""), (".", "<bCs/><rtl/>")
    expected = "".join(create_run(text, f"<b/>{mark}<lang/>") for text, mark in runs)
    assert output == f'<pPr><keepNext/><bidi val="1"/><jc/></pPr>{expected}'

import io
from xml.etree import ElementTree

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from fairseq_kg.formats.documents.archives import ZipPackage
from fixtures.catalogs import HOSTILE_TEXTS, SOURCE_TEXTS, get_texts, translate
from kge.errors import InputError


def build_workbook(texts=(), has_inline_strings=False):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": has_inline_strings}) as workbook:
        sheet, bold = workbook.add_worksheet("Products"), workbook.add_format({"bold": True})
        sheet.write("A1", "Price list")
        sheet.write_row("A3", ["id", "name"])
        sheet.write_row("A4", ["red cup", "red cup"], bold)
        sheet.write_rich_string("B5", "a very ", bold, "big", " plate")
        sheet.write_formula("B6", '=A4&"s"', None, "red cups")
        sheet.write_number("B7", 1.5)
        for row_index, text in enumerate(texts, 7):
            sheet.write_string(row_index, 1, text)
        workbook.add_worksheet("Notes").write_column("B1", ["note", "red cup"])
    return file.getvalue()


@settings(max_examples=15)
@given(st.lists(SOURCE_TEXTS, max_size=4), st.booleans())
def test_identity_keeps_every_part(texts, has_inline_strings):
    data = build_workbook(texts, has_inline_strings)
    assert ZipPackage(translate(data, "xlsx", columns=("name",))).members == ZipPackage(data).members


@settings(max_examples=25)
@given(HOSTILE_TEXTS, st.booleans())
def test_translation_is_a_string_and_no_formula(text, has_inline_strings):
    data = translate(build_workbook((), has_inline_strings), "xlsx", lambda _: f"={text}", columns=("name",))
    cell = openpyxl.load_workbook(io.BytesIO(data))["Products"]["B4"]
    assert cell.data_type == "s" and cell.value.startswith("=")
    assert not text.isprintable() or f"={text}" in (cell.value, unescape(cell.value))


@pytest.mark.parametrize("has_inline_strings", [False, True])
def test_only_text_in_chosen_columns_changes(has_inline_strings):
    data = build_workbook((), has_inline_strings)
    assert get_texts(data, "xlsx", columns=("2",)) == ["red cup", "a very big plate"]
    output = translate(data, "xlsx", str.upper, columns=("Name",))
    products, notes = openpyxl.load_workbook(io.BytesIO(output), rich_text=True)
    assert [products[name].value for name in ("B3", "A4", "B4", "B6", "B7")] == [
        *("name", "red cup", "RED CUP", '=A4&"s"', 1.5)
    ]
    assert products["B4"].font.b and notes["B2"].value == "red cup"
    assert [(run.text, run.font.b) for run in products["B5"].value[1:]] == [("BIG", True), (" PLATE", False)]


def test_missing_choice_lists_columns():
    with pytest.raises(InputError, match="1 'id', 2 'name'"):
        translate(build_workbook(), "xlsx")


def build_task_list(customize):
    """Return a workbook with the columns "task" and "status", after `customize(workbook, sheet)`."""
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet("To do")
        for index, row in enumerate([("task", "status"), ("Wash", "Open"), ("Cook", "Done")]):
            sheet.write_row(index, 0, row)
        customize(workbook, sheet)
    return file.getvalue()


def translate_status(data, function=str.upper):
    return translate(data, "xlsx", function, columns=("status",))


def test_charts_text_boxes_and_notes_are_translated():
    def add_drawings(workbook, sheet):
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series(
            {"name": "Effort", "categories": "='To do'!$A$2:$B$3", "values": "='To do'!$C$2:$C$3"}
        )
        chart.add_series({"categories": "='To do'!$B$2:$B$3", "values": "='To do'!$C$2:$C$3"})
        chart.set_title({"name": "Progress"})
        sheet.insert_chart("D1", chart)
        sheet.insert_textbox("D20", "Read this")
        sheet.write_comment("B2", "Urgent", {"author": "Ann"})

    members = ZipPackage(translate_status(build_task_list(add_drawings))).members
    names = "xl/charts/chart1.xml", "xl/drawings/drawing1.xml", "xl/comments1.xml"
    texts = {text for name in names for text in ElementTree.fromstring(members[name]).itertext()}
    assert {"EFFORT", "PROGRESS", "OPEN", "READ THIS", "URGENT", "Ann"} <= texts and "Open" not in texts


def test_comments_keep_authors_and_mentions():
    package = ZipPackage(build_task_list(lambda _, sheet: sheet.write_comment("B2", "Urgent")))
    template = (
        "<comments><authors><author>Ann</author></authors><commentList><comment><text><r><t>Ann:</t></r>"
        '<r><t xml:space="preserve">{0}</t></r></text></comment></commentList>'
        "<threadedComment><text>{0}@Bob</text>"
        '<mentions><mention startIndex="{1}" length="4"/></mentions></threadedComment></comments>'
    )
    data = package.render_output({"xl/comments1.xml": template.format("Ask ", 4).encode()})
    output = ZipPackage(translate_status(data, lambda _: "😀 Frag ")).members["xl/comments1.xml"]
    assert output.decode() == template.format("😀 Frag ", 8)


def test_formulas_compare_with_the_translated_text():
    def add_formulas(workbook, sheet):
        summary = workbook.add_worksheet()
        summary.write_row("A1", ["Open", """=COUNTIF('To do'!B:B,"<>open")""", '=IF(A1="Open",1,0)'])
        sheet.data_validation("B2:B9", {"validate": "list", "source": ["Open", "Done", "Late"]})
        sheet.conditional_format("B2:B9", {"type": "cell", "criteria": "==", "value": '"Done"'})

    sheet, summary = openpyxl.load_workbook(
        io.BytesIO(translate_status(build_task_list(add_formulas), '"{}"'.format))
    )
    assert next(summary.values) == ("Open", '=COUNTIF(\'To do\'!B:B,"<>""Open""")', '=IF(A1="Open",1,0)')
    assert sheet.data_validations.dataValidation[0].formula1 == '"""Open"",""Done"",Late"'
    assert sheet.conditional_formatting["B2:B9"][0].formula == ['"""Done"""']


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("=COUNTIF(B:B,D2)", ["Done"]),
        ('=AND(B2="Open",D2="Open")', ["Done"]),
        ("=IF(B2=$D$2,1,0)", ["Done"]),
        ("=EXACT(B2,D2)", ["Done"]),
        ("=COUNTIF(A:A,D2)", ["Open", "Done"]),
    ],
)
def test_cell_that_must_match_an_untranslated_cell_is_copied(formula, expected, caplog):
    data = build_task_list(lambda _, sheet: sheet.write_row("D2", ["Open", formula]))
    assert get_texts(data, "xlsx", columns=("status",)) == expected
    assert ("cell B2" in caplog.text) == ("Open" not in expected)


def test_constant_follows_text_through_other_formulas():
    data = build_task_list(lambda _, sheet: sheet.write_row("C2", ["=B2", "=C2", '=COUNTIF(D:D,"Open")']))
    assert (
        openpyxl.load_workbook(io.BytesIO(translate_status(data))).active["E2"].value
        == '=COUNTIF(D:D,"OPEN")'
    )


def test_shared_formula_reads_the_columns_of_all_its_cells():
    package = ZipPackage(build_task_list(lambda _, sheet: sheet.write("A5", '=COUNTIF(A2:A3,"Open")')))
    name = "xl/worksheets/sheet1.xml"
    data = package.render_output({name: package.members[name].replace(b"<f>", b'<f t="shared" ref="A5:B5">')})
    assert b'COUNTIF(A2:A3,"OPEN")' in ZipPackage(translate_status(data)).members[name]


def test_text_rule_of_conditional_format_equals_its_formula():
    options = {"type": "text", "criteria": "containing", "value": "Open"}
    data = build_task_list(lambda _, sheet: sheet.conditional_format("B2:B9", options))
    (rule,) = openpyxl.load_workbook(io.BytesIO(translate_status(data))).active.conditional_formatting[
        "B2:B9"
    ]
    assert (rule.text, rule.formula) == ("OPEN", ['NOT(ISERROR(SEARCH("OPEN",B2)))'])


def test_table_keeps_its_labels_equal_to_its_cells():
    columns = [{"header": "Day"}, {"header": "Note", "total_string": "Total"}]
    data = build_task_list(lambda _, sheet: sheet.add_table("A5:B7", {"columns": columns, "total_row": True}))
    sheet = openpyxl.load_workbook(io.BytesIO(translate_status(data))).active
    column = sheet.tables["Table1"].tableColumns[1]
    assert (column.name, column.totalsRowLabel) == (sheet["B5"].value, sheet["B7"].value) == ("NOTE", "TOTAL")


def test_text_stored_as_a_formula_result_without_a_formula_is_translated():
    rows = "".join(f'<row><c t="str"><v>{text}</v></c></row>' for text in ("status", "Open"))
    sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    data = ZipPackage(build_workbook()).render_output({"xl/worksheets/sheet1.xml": sheet.encode()})
    assert ZipPackage(translate_status(data)).members["xl/worksheets/sheet1.xml"].decode() == sheet.replace(
        "Open", "OPEN"
    )

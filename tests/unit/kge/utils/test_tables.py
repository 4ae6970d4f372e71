import csv
import io
import json
import logging
import zipfile

import pandas
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kge.errors import InputError
from kge.utils.files import DECOMPRESSORS
from kge.utils.table_file import TableFile
from kge.utils.tables import cells, normalize_cells, read_table
from kge.utils.text import normalize_name

COLUMNS = [("entity", "id"), ("source", "source name"), ("target",)]
ROWS = [("007", "München", "nan"), ("7", "NA", None)]
TEXT = "entity|source|target\n007|München|nan\n7|NA|\n"
TSV = TEXT.replace("|", "\t")


@pytest.fixture
def read_content(tmp_path):
    def read(content, name="names.tsv", skip_if_empty=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(TableFile(path, **options), COLUMNS, 2, skip_if_empty=skip_if_empty)

    return read


def get_cells(table):
    return table.drop("line").rows()


def create_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_workbook(sheets):
    import xlsxwriter

    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def compress_bytes(data, suffix):
    with DECOMPRESSORS[suffix](buffer := io.BytesIO(), "wb") as file:
        file.write(data)
    return buffer.getvalue()


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ","), ("a.CSV", ";")])
def test_rows_have_line_numbers_and_null_optional_cells(
    read_content, monkeypatch, batch_size, name, separator
):
    monkeypatch.setattr(cells, "BATCH_CHARACTERS", batch_size)
    text = "\n\nID|Source_Name|target\na|b\n||\nc|d|e\nf|g| ".replace("|", separator)
    assert read_content(text, name).rows() == [("a", "b", None, 4), ("c", "d", "e", 6), ("f", "g", None, 7)]


TEXT_VARIANTS = {
    "extra columns": "Notes|target|entity|weight|source\nx|nan|007|1|München\n||7|2|NA\n",
    "pandas index": "|entity|source|target\n0|007|München|nan\n1|7|NA|\n",
    "pandas index and unknown header": "|a|b|c\n0|007|München|nan\n1|7|NA|\n",
    "R row names": '"entity"|"source"|"target"\n"1"|"007"|"München"|"nan"\n"2"|"7"|"NA"|""\n',
    "titles": "Names, v2; draft||\nSaved|2024\n\n" + TEXT,
    "comments": "# a|b|c\n" + TEXT + "# end\n",
    "long comment": "# licence\n" * 30 + TEXT,
    "commented header": "# " + TEXT,
    "comment without header": "#saved today\n007|München|nan\n7|NA|\n",
    "sigils": "~id|source:String|target\n007|München|nan\n7|NA|\n",
    "empty first column": "|007|München|nan\n|7|NA|\n",
    "repeated header": TEXT + "\ufeffentity|source|target\n",
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";")])
def test_layout_variants_yield_same_rows(read_content, variant, name, separator):
    assert get_cells(read_content(TEXT_VARIANTS[variant].replace("|", separator), name)) == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV.encode("utf-16")),
        ("a.tsv", ("\ufeff" + TSV).encode("utf-16-be")),
        ("a.txt", TEXT.replace("|", ",")),
        ("a.txt", TEXT),
        ("a.csv", "\nsep=:\n" + TEXT.replace("|", ":")),
        *((f"a.tsv{suffix}", compress_bytes(TSV.encode(), suffix)) for suffix in DECOMPRESSORS),
        ("a.zip", create_zip({"d/b.csv": TEXT.replace("|", ","), "__MACOSX/d/._b.csv": "x"})),
        (
            "a.jsonl",
            '{"id": "007", "x": [1], "source": "München", "target": "nan"}\n\n{"source": "NA", "id": 7}',
        ),
        ("a.jsonl", "\n".join(map(json.dumps, ROWS))),
    ],
    ids=lambda value: str(value)[:12],
)
def test_file_formats_yield_same_rows(read_content, name, content):
    assert get_cells(read_content(content, name)) == ROWS


def test_workbook_sheet_with_header_is_read(read_content, caplog):
    rows = [["Title"], [], ["entity", "source", "target", "weight"], [*ROWS[0], 0.5], [7, "NA"]]
    table = read_content(create_workbook({"About": [["Read me"]], "Names": rows}), "a.xlsx")
    assert table.rows() == [(*ROWS[0], 4), (*ROWS[1], 5)]
    assert "only sheet 'Names' is read, not 'About'" in caplog.text


def test_workbook_with_distant_cell_is_rejected(read_content):
    rows = [[""] * 16_383 + ["x"], *[[]] * 2000, ["a", "b"]]
    with pytest.raises(InputError, match="spans 2,002 rows and 16,384 columns"):
        read_content(create_workbook({"Names": rows}), "a.xlsx")


def test_encoding_option_applies_unless_file_has_bom(read_content):
    with pytest.raises(InputError, match=r'names\.tsv:2: this is not UTF-8 .*`encoding="cp1252"`'):
        read_content(TSV.encode("cp1252"))
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):
        assert get_cells(read_content(TSV.encode(encoding), encoding="cp1252")) == ROWS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x|y|z\nMünchen|007|nan\nNA|7|\n", {"columns": ["y", "X", "z"]}),
        ("Title\nx|y|z\nMünchen|007|nan\nNA|7|\n", {"columns": ["2", 1, 3], "header": True}),
        ("München|007|nan|1\nNA|7||2\n", {"columns": [2, 1, 3]}),
        ("x|y|z\n007|München|nan\n7|NA|\n", {"header": True}),
        (TEXT, {"columns": [1, 2, 3]}),
    ],
)
def test_options_select_columns_and_header(read_content, text, options):
    assert get_cells(read_content(text.replace("|", ","), "a.csv", **options)) == ROWS


def test_header_false_reads_header_as_row(read_content):
    table = read_content(TSV, header=False, columns=[1, 2, "-"])
    assert get_cells(table)[0] == ("entity", "source", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["entity", "name"]}, "names 'name', but the first row is: entity, source, target"),
        ({"columns": [1, 9]}, "position 9, but there are 3 columns"),
        ({"columns": [1]}, "has 1 values"),
        ({"columns": [1, 1]}, "one column twice"),
        ({"columns": [0, 1]}, "start at 1"),
        ({"columns": ["-", 1]}, "must give the entity column"),
        ({"columns": "entity"}, "must be a list"),
        ({"columns": ["entity", "source"], "header": False}, "takes positions"),
        ({"encoding": "hex"}, "`encoding` 'hex' is unknown"),
    ],
)
def test_invalid_options_are_rejected(read_content, options, message):
    with pytest.raises(InputError, match=message):
        read_content(TSV, **options)


def test_summary_is_logged_in_one_line(read_content, caplog):
    with caplog.at_level(logging.INFO, "kge"):
        table = read_content("Notes;ID;source\nx;a;b\ny;c;\n", "a.csv", skip_if_empty=["source"])
    assert get_cells(table) == [("a", "b", None)]
    assert [message.partition("a.csv: ")[2] for message in caplog.messages] == [
        "1 row(s), semicolon-separated; header on line 1; entity=ID, source=source; ignored: Notes; "
        "skipped 1 incomplete row(s), from line 3"
    ]


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
@pytest.mark.parametrize("text", ["", "\n \n", "entity\tsource\n"])
def test_empty_table_has_full_schema(read_content, name, text):
    result = read_content(text, name)
    assert result.is_empty()
    assert result.schema == {"entity": pl.String, "source": pl.String, "target": pl.String, "line": pl.Int64}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.tsv", "a\tb\u2028c\x85d\n", [("a", "b\u2028c\x85d")]),
        ("a.tsv", '"Monsters, Inc."\tx\n"a ""b"""\tx\n', [("Monsters, Inc.", "x"), ('a "b"', "x")]),
        ("a.csv", '"Big" Al,"b, c" \n"c""", "d, e" "f"\n', [('"Big" Al', "b, c"), ('c"', '"d, e" "f"')]),
        ("a.tsv", '"Big" Al\tb\n"c\td\ne\t12"\n', [('"Big" Al', "b"), ('"c', "d"), ("e", '12"')]),
        ("a.tsv", 'a\t"b\nc"\nd\te\n', [("a", "b\nc"), ("d", "e")]),
        ("a.tsv", "#1 Hit\tb\nc\td\n", [("#1 Hit", "b"), ("c", "d")]),
        ("a.csv", 'a,"b\r\n\r\nc" \nd,e\n', [("a", "b\n\nc"), ("d", "e")]),
        ("a.csv", "a;Paris, Texas\nb;Rome\n", [("a", "Paris, Texas"), ("b", "Rome")]),
        ("a.csv", "sep=;\r\na;b,c\r\n", [("a", "b,c")]),
    ],
)
def test_quotes_and_separators_inside_cells(read_content, name, text, expected):
    assert read_content(text, name).select("entity", "source").rows() == expected


CELL = st.text('a,;"\n ü', max_size=4).map(lambda text: f"<{text}>")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(CELL, CELL, CELL), max_size=4), st.sampled_from([",", ";", "\t"]))
def test_spreadsheet_quoting_round_trips(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / ("a.txt" if separator == "\t" else "a.csv")
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("entity", "source", "target"), *rows])
    assert get_cells(read_table(path, COLUMNS)) == rows


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("a\tb\nc\n", "a.tsv", r"a.tsv:2: expected 2 to 3 columns \(entity, source, target\) but found 1"),
        ("a\tb\t\t\tc\n", "a.tsv", "a.tsv:1: .* found 5; .*`columns`"),
        ("entity\tsource\na\tb\tc\n", "a.tsv", "a.tsv:2: expected 2 columns"),
        ("a\tb\n\tc\n", "a.tsv", "a.tsv:2: the entity is empty"),
        ("a\tb\nentity\tsource\n", "a.tsv", "a.tsv:2: this looks like the header"),
        ('a,b\nc,"d\ne,"f"\n', "a.csv", "a.csv:2: a quote is not closed"),
        ('a,b\nc,"d\n', "a.csv", "a.csv:2: a quote is not closed"),
        ("Smith, John;born in;Paris, France;1990\n", "a.csv", "could separate the columns; add a header"),
        ("a\tb".encode("utf-16-le"), "a.tsv", "a.tsv:1: NUL characters"),
        pytest.param("a,b\nc," + "d" * 99_999, "a.csv", "a.csv:2: .* exceeds 100,000", id="long line"),
        ("PK", "a.xlsx", "a.xlsx: the file is corrupt or is not a workbook"),
        ("PK", "a.zip", "a.zip: the file is corrupt"),
        pytest.param(create_zip({"a": "", "b": ""}), "a.zip", "a.zip: the archive holds 2 files", id="zip"),
        ("a\tb\n", "a.parquet", "a.parquet: the file is corrupt or is not Parquet"),
        ('{"id": "a", "source": "b"}\n{"id"', "a.jsonl", "a.jsonl:2: expected one complete JSON"),
        ('{"id": "a", "source": ["b"]}', "a.jsonl", "column 'source' holds array values"),
        ('{"id": "a", "source": "\\ud800"}', "a.jsonl", "a.jsonl:1: .* unpaired surrogate"),
    ],
)
def test_invalid_table_error_has_location_and_cause(read_content, content, name, message):
    with pytest.raises(InputError, match=message):
        read_content(content, name)


@pytest.mark.parametrize("suffix", DECOMPRESSORS)
@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:-20], lambda data: data[:10] + b"\xff" * 40 + data[50:]]
)
def test_corrupt_compressed_file_is_rejected(read_content, suffix, corrupt):
    data = compress_bytes("".join(f"e{index}\tname {index}\n" for index in range(500)).encode(), suffix)
    with pytest.raises(InputError, match="corrupt or truncated"):
        read_content(corrupt(data), f"a.tsv{suffix}")


def test_batch_size_is_bounded_for_wide_rows():
    batches = cells.batch_rows((line, [""] * 16_384) for line in range(200))
    assert max(batch["cells"].list.len().sum() for batch in batches) < 2 * cells.BATCH_CHARACTERS


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"absent\.tsv: No such file"):
        read_table(tmp_path / "absent.tsv", COLUMNS)


def test_parquet_columns_match_by_header_or_position(tmp_path):
    path = tmp_path / "a.parquet"
    for columns in (
        {"Source": [" b"], "ID": [7], "weight": [0.5], "tags": [["x"]]},
        {"x": [7], "y": ["b"], "__index_level_0__": [3]},
    ):
        pl.DataFrame(columns).write_parquet(path)
        assert read_table(path, COLUMNS, 2).rows() == [("7", "b", None, 1)]


def test_tuples_and_data_frames_are_read():
    rows, expected = [(7, " b"), ("c", "d", "e"), ("f", "g", None)], [("7", "b", None), ("c", "d", "e")]
    expected.append(rows[2])
    frame = pl.DataFrame(expected, ["id", "source", "target"], orient="row").select("target", "id", "source")
    with_header = [frame.columns, *frame.rows()]
    for source in (rows, iter(rows), with_header, frame, frame.lazy()):
        assert get_cells(read_table(source, COLUMNS, 2)) == expected
    assert read_table([("source", "id"), ("b", "a")], COLUMNS, 2).rows() == [("a", "b", None, 2)]
    assert read_table([], COLUMNS, 2).columns == ["entity", "source", "target", "line"]
    with pytest.raises(InputError, match=r"names:2: expected 2 to 3 columns"):
        read_table([("a", "b"), ("a",)], COLUMNS, 2, "names")


def test_pandas_missing_value_is_null():
    frame = pandas.DataFrame({"id": [7, 8], "source": ["a", "b"], "target": ["nan", float("nan")], "w": 0.5})
    assert read_table(frame, COLUMNS, 2).rows() == [("7", "a", "nan", 1), ("8", "b", None, 2)]
    with pytest.raises(InputError, match="rows:2: the target is empty"):
        read_table(frame, COLUMNS)


@given(st.text("ae\u0301é \t\u00a0\u202f\u3000\u200b\ufeff"))
def test_normalize_cells_matches_normalize_name(name):
    assert normalize_cells(pl.Series([name])).item() == (normalize_name(name) or None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Heroes"\tHeroes\n"a, b"\t"c"\n', [('"Heroes"', "Heroes"), ("a, b", '"c"')]),
        ('"Heroes"\t7\n"a"\t"b"\n', [("Heroes", "7"), ("a", "b")]),
        ('"entity"\t"source"\n"a"\tb\n', [("a", "b")]),
        ('entity\tsource\n"a"\t"b"\n', [("a", "b")]),
    ],
)
def test_tsv_quotes_are_removed_only_if_writer_added_them(read_content, text, expected):
    assert read_content(text).select("entity", "source").rows() == expected


def test_json_file_holds_array_or_lines(read_content):
    records = [dict(zip(("id", "source", "target"), row, strict=True)) for row in ROWS]
    for text in (json.dumps(records, indent=2), "\n".join(map(json.dumps, records))):
        assert get_cells(read_content(text, "a.json")) == ROWS
    with pytest.raises(InputError, match="expected a JSON array"):
        read_content(json.dumps({"rows": records}), "a.json")


def test_opendocument_spreadsheet_is_read(read_content):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, filter(None, row)))}</table:table-row>" for row in ROWS
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:body><table:table table:name="a">{rows}</table:table></office:body>',
    }
    assert get_cells(read_content(create_zip(members), "a.ods")) == ROWS


def test_unknown_separator_is_named_as_cause(read_content):
    with pytest.raises(InputError, match="most lines have no tab, comma or semicolon"):
        read_content("'source' 'target'\n'a,b' 'c'\n'd' 'e'\n", "a.csv")

import polars as pl
import pytest

from fairseq_kg.linking.name_tables import MAX_HARD_CONSTRAINT_ENTITIES, Name, is_glossary_file, read_names
from kge import InputError
from kge.utils.table_file import TableFile


def write_names_file(tmp_path, text):
    path = tmp_path / "names.tsv"
    path.write_bytes(text.encode())
    return [path]


def test_qualifiers_are_stripped(tmp_path):
    files = write_names_file(tmp_path, "h\tJohn Holmes (Maine)\tJohn Holmes (Senator)\ns\t(What) Now\n")
    assert read_names(files) == [
        Name(
            "h", "John Holmes", "John Holmes", had_qualifier=True, is_from_table=True, is_hard_constraint=True
        ),
        Name("s", "(What) Now", None, is_from_table=True, is_hard_constraint=True),
    ]


def test_bom_whitespace_and_nfd_are_normalized(tmp_path):
    text = "\ufeffEntity\tSource name\tTarget name\r\n\r\n m \tNew\xa0 Munich\tMu\u0308nchen \r\n"
    assert read_names(write_names_file(tmp_path, text)) == [
        Name("m", "New Munich", "München", is_from_table=True, is_hard_constraint=True)
    ]


@pytest.mark.parametrize("row", ["Munich München", "m\ta\tb\tc", "\tMunich\tMünchen"])
def test_invalid_row_error_has_line_number(tmp_path, row):
    with pytest.raises(InputError, match=r"names\.tsv:2: "):
        read_names(write_names_file(tmp_path, f"r\tRome\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "source\ttarget\nMunich\tMünchen\n",
        "German\ten-GB\nMünchen\tMunich\n",
        "entity\tde\ten\nMunich\tMünchen\tMunich\n",
    ],
)
def test_header_identifies_glossary_and_language_columns(tmp_path, text):
    assert [row[:3] for row in read_names(write_names_file(tmp_path, text), "en", "de")] == [
        ("Munich", "Munich", "München")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("English|German|Notes\nMunich|München|a city", ("Munich", "Munich", "München")),
        ("English|German|Source\nMunich|München|atlas", ("Munich", "Munich", "München")),
        ("en|de|fr\nMunich|München|Munich", ("Munich", "Munich", "München")),
        ("Term|Translation|Source\nMunich|München|atlas", ("Munich", "Munich", "München")),
        ("Source (EN)|deu|en_note\nMunich|München|x", ("Munich", "Munich", "München")),
        ("English (UK)|Deutsch\nMunich|München", ("Munich", "Munich", "München")),
        ("id|name_de|name_en\nm|München|Munich", ("m", "Munich", "München")),
        ("id|name|de-AT|de\nm|Munich|Minga|München", ("m", "Munich", "München")),
        ("id|name|description\nm|Munich|a city", ("m", "Munich", None)),
        ("Term|Definition|Notes\nMunich|a city|x", ("Munich", "Munich", None)),
        ("Term|Status|Owner\nMunich|approved|Ann", ("Munich", "Munich", None)),
        ("status|Status|Status", ("status", "Status", "Status")),
        ("English|English|Englisch", ("English", "English", "Englisch")),
    ],
)
def test_header_selects_columns(tmp_path, text, expected):
    files = write_names_file(tmp_path, text.replace("|", "\t"))
    assert [row[:3] for row in read_names(files, "en", "de")] == [expected]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("id|en|fr", "no German column"),
        ("English|French|Notes", "no German column"),
        ("id|de|fr", "no English column"),
        ("en|de-AT|de-CH", "de could be de-AT or de-CH"),
    ],
)
def test_missing_or_ambiguous_language_is_rejected(tmp_path, header, message):
    with pytest.raises(InputError, match=rf"names\.tsv:1: .*{message}"):
        read_names(write_names_file(tmp_path, f"{header}\na|b|c".replace("|", "\t")), "en", "de")


def test_id_header_is_indonesian_only_if_requested(tmp_path):
    files = write_names_file(tmp_path, "id\ten\nair\twater\n")
    assert read_names(files, "en", "id")[0][:3] == ("water", "water", "air")
    assert read_names(files, "en", "de")[0][:3] == ("air", "water", None)


def test_empty_term_is_skipped_and_counted(tmp_path, caplog):
    files = write_names_file(tmp_path, "en\tde\nRome\t\nMunich\tMünchen\n")
    assert [row.source for row in read_names(files, "en", "de")] == ["Munich"]
    assert "skipped 1 incomplete row(s), from line 2" in caplog.text


def test_columns_option_selects_glossary_or_entity_names(tmp_path):
    (path,) = write_names_file(tmp_path, "München\tMunich\n")
    assert read_names(TableFile(path, [2, 1]))[0][:3] == ("Munich", "Munich", "München")
    assert read_names(TableFile(path, [1, 2, "-"]))[0][:3] == ("München", "Munich", None)


@pytest.mark.parametrize("prefix", ["", "\n", "sep=\t\n"])
def test_ambiguous_two_column_table_requires_header(tmp_path, prefix):
    with pytest.raises(InputError, match="terms and their translations, or entities and their names"):
        read_names(write_names_file(tmp_path, prefix + "Munich\tMünchen\n"))
    assert read_names(write_names_file(tmp_path, "entity\tsource\nGermany\tFRG\n"))[0][:3] == (
        "Germany",
        "FRG",
        None,
    )


def test_tuples_and_data_frames_are_read(tmp_path):
    rows = [("m", "Munich", "München"), ("7", "Bond", None)]
    from_file = read_names(write_names_file(tmp_path, "m\tMunich\tMünchen\n7\tBond\n"))
    frame = pl.DataFrame(rows, ["entity", "source", "target"], orient="row")
    assert read_names(rows) == read_names(frame) == read_names([rows[:1], frame[1:]]) == from_file


@pytest.mark.parametrize("comment", ["", "\ta part"])
def test_omegat_glossary_requires_columns(tmp_path, comment):
    (path,) = write_names_file(tmp_path, f"grinder\tMahlwerk{comment}\ntray\tSchale\nlid cap\tDeckel\n")
    for source in (path, TableFile(path, header=False), TableFile(path, encoding="utf-8")):
        with pytest.raises(InputError, match=r"`columns=\[1, 2\]` for terms"):
            read_names(source, "en", "de")
    assert [row.target for row in read_names(TableFile(path, [1, 2]))] == ["Mahlwerk", "Schale", "Deckel"]


def test_entities_that_resemble_their_names_need_no_header(tmp_path):
    files = write_names_file(tmp_path, "Germany\tGermany\tDeutschland\nGermany\tFRG\nacme\tAcmetron\n")
    assert [row.entity for row in read_names(files)] == ["Germany", "Germany", "acme"]


@pytest.mark.parametrize("header", [None, True])
def test_annotation_column_under_unknown_header_is_rejected(tmp_path, header):
    (path,) = write_names_file(tmp_path, "item\titemLabel\titemDescription\nQ1\tRome\ta city\n")
    with pytest.raises(InputError, match="'itemDescription' to hold no target names"):
        read_names(TableFile(path, header=header), "en", "de")
    assert [row[:3] for row in read_names(TableFile(path, [1, 2, "-"], True))] == [("Q1", "Rome", None)]


@pytest.mark.parametrize(
    "text",
    [
        "Term,Stage,Team\nVoltrix,Live,Sales",
        "Product,Status,Team\nVoltrix,Live,Sales",
        "Product,Stage,Team\nVoltrix,Live,Sales\nAcmetron,Live,Legal",
    ],
)
def test_unknown_header_is_not_read_as_entities_and_names(tmp_path, text):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match="`columns="):
        read_names(tmp_path / "names.csv", "en", "de")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("en|de\na|b", True),
        ("Term|Translation|Notes\na|b|c", True),
        ("location|source|target|id\n|a|b|", True),
        ("id|en|de\n1|a|b", False),
        ("Munich|Munich|München", False),
        ("Term|Definition\na|b", False),
    ],
)
def test_table_without_entity_column_is_a_glossary(tmp_path, text, expected):
    (path,) = write_names_file(tmp_path, text.replace("|", "\t"))
    assert is_glossary_file(path, "en", "de") == expected


def test_only_names_tables_become_soft_when_long():
    rows = [(f"term{index}", f"Wort{index}") for index in range(MAX_HARD_CONSTRAINT_ENTITIES + 1)]
    assert all(name.is_hard_constraint for name in read_names([("en", "de"), *rows], "en", "de"))
    assert not any(name.is_hard_constraint for name in read_names([(row[0], *row) for row in rows]))

import polars as pl
import pytest

from fairseq_kg.linking.glossary_files import read_terms
from kge import InputError, TableFile

TERMS = [("drip tray", "Tropfschale"), ("Voltrix", "Voltrix")]


def read_text(tmp_path, name, text, **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_terms(TableFile(tmp_path / name, **options), "en", "de")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.tsv", "drip tray\tTropfschale\nVoltrix\tVoltrix\n"),
        ("plain.txt", "\ndrip tray;Tropfschale\nVoltrix;Voltrix\n"),
        ("omegat.txt", "drip tray\tTropfschale\nVoltrix\tVoltrix\tdo not translate\n"),
        ("notes.csv", "German,English,Notes\nTropfschale,drip tray,\n,Voltrix,Do not translate\n"),
        ("ids.csv", "id,en-US,de-DE\n1,drip tray,Tropfschale\n2,Voltrix,Voltrix\n"),
        ("flag.csv", "Term,Translation,Translatable\ndrip tray,Tropfschale,yes\nVoltrix,,no\n"),
        ("deepl.csv", "drip tray,bac,EN,FR\ndrip tray,Tropfschale,EN,DE\nVoltrix,Voltrix,EN,DE\n"),
        (
            "weblate.csv",
            "location,source,target,id,fuzzy,context,translator_comments,developer_comments\n"
            ",drip tray,Tropfschale,,False,,,\n,lid,,,False,,,\n,Voltrix,Voltrix,,False,,,\n",
        ),
        (
            "crowdin.csv",
            "Term [en],Description [en],Status [en],Term [de],Status [de]\ndrip tray,,,Blech,obsolete\n"
            "drip tray,,obsolete,Tropfschale,preferred\nVoltrix,Our name. Do not translate,,,\n",
        ),
    ],
)
def test_exports_yield_the_same_terms(tmp_path, name, text):
    assert read_text(tmp_path, name, text) == TERMS


def test_workbook_frame_rows_and_mapping_yield_the_same_terms(tmp_path):
    frame = pl.DataFrame(TERMS, ["English", "German"], orient="row")
    frame.write_excel(tmp_path / "terms.xlsx")
    for source in (tmp_path / "terms.xlsx", frame, TERMS, dict(TERMS) | {"Voltrix": None}):
        assert read_terms(source, "en", "de") == TERMS


@pytest.mark.parametrize("header", ["", "Terms\n", "English\n", "Do not translate\n"])
def test_one_column_lists_do_not_translate_terms(tmp_path, header):
    terms = read_text(tmp_path, "brands.txt", f"{header}Voltrix\nMonsters, Inc.\n")
    assert terms == [("Voltrix", "Voltrix"), ("Monsters, Inc.", "Monsters, Inc.")]


def test_row_without_target_is_skipped_and_counted(tmp_path, caplog):
    assert read_text(tmp_path, "terms.csv", "en,de,note\nlid,,\ndrip tray,Tropfschale,\n") == TERMS[:1]
    assert "skipped 1 term(s) without a usable target, such as 'lid'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Term,Status,Owner\nVoltrix,approved,Ann", "no column of translations"),
        ("Term,Stage,Team\nVoltrix,live,Sales", "appears to be a header"),
        ("en,fr\nlid,couvercle", "no German column"),
        ("Q1,lid,Deckel\nQ2,tray,Schale", "entity identifiers"),
        ("lid,Deckel\nMonsters, Inc.,Monster AG\ntray,Schale", "line 2 has a third cell"),
    ],
)
def test_unclear_columns_are_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, "terms.csv", text)


def test_headerless_columns_in_the_other_direction_are_swapped(tmp_path):
    expected = [("grinder", "Mahlwerk"), ("drip tray", "Tropfschale")]
    assert read_text(tmp_path, "a.tsv", "Mahlwerk\tgrinder\nTropfschale\tdrip tray\n") == expected
    assert read_text(tmp_path, "b.tsv", "Kindergarten\tKita\n") == [("Kindergarten", "Kita")]


def test_columns_option_selects_terms(tmp_path):
    text = "Term,Stage,Team\nVoltrix,live,Sales"
    assert read_text(tmp_path, "terms.csv", text, columns=["Term"]) == TERMS[1:]
    assert read_text(tmp_path, "terms.csv", text, columns=["Team", "Stage"]) == [("Sales", "live")]


def test_mapping_with_other_values_is_rejected():
    with pytest.raises(InputError, match="must map terms to strings"):
        read_terms({"lid": 1}, "en", "de")

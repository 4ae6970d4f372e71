"""The document flags of `translate`."""

import json
import subprocess
import sys

import pytest

TRANSLATE = sys.executable, "-m", "fairseq_kg", "translate"
LANGUAGES = "-s", "en", "-t", "de"


def run_translate(directory, *arguments, stdin=""):
    return subprocess.run(
        [*TRANSLATE, *arguments, *LANGUAGES],
        input=stdin,
        cwd=directory,
        capture_output=True,
        encoding="utf-8",
    )


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "terms.csv").write_text("English,German\nspace,Bereich\n")
    (tmp_path / "in.csv").write_text(
        "id,name\n007,Delete the space.\n8,WHENCE thither whither hither yonder\n"
    )
    return tmp_path


def test_table_is_translated_with_report_and_json_lines(directory):
    flags = "--input in.csv --input-columns name --out out.csv --glossary terms.csv --report report.jsonl"
    result = run_translate(directory, "google-t5/t5-small", *flags.split(), "--json-lines", "--strict")
    assert result.returncode == 1 and "cell B3: untranslated" in result.stderr
    first, _ = map(json.loads, result.stdout.splitlines())
    assert first["location"] == "cell B2" and "Bereich" in first["text"]
    assert (directory / "out.csv").read_text(encoding="utf-8").startswith(f"id,name\n007,{first['text']}\n8,")
    assert json.loads((directory / "report.jsonl").read_text())["location"] == "cell B3"


def test_stdin_is_a_document_only_with_format(directory):
    result = run_translate(directory, "google-t5/t5-small", stdin='msgid ""\nmsgstr ""\n')
    assert result.returncode == 1 and result.stdout == "" and "pass --format po" in result.stderr
    result = run_translate(
        directory, "google-t5/t5-small", "--format", "yaml", stdin="en:\n  a: 'Yes.'  # b\n"
    )
    assert result.stdout == "de:\n  a: 'Ja.'  # b\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--input in.csv", "--input-columns, by name or position: 1 'id', 2 'name'"),
        ("--input in.csv --glossary terms.csv --out terms.csv", "same file as terms.csv"),
        ("--input in.csv --out out.csv --report out.csv", "same file as out.csv"),
    ],
)
def test_error_precedes_model_loading(directory, flags, expected):
    (directory / "model").mkdir()
    result = run_translate(directory, "./model", *flags.split())
    assert result.returncode == 1 and expected in result.stderr and "Traceback" not in result.stderr

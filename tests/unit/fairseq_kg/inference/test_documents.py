import io

import pytest

from fairseq_kg.formats.documents.registry import get_format, reject_signature
from fairseq_kg.inference.checks import TranslationWarning
from fairseq_kg.inference.documents import DocumentFile
from fairseq_kg.inference.results import MessageTranslation, Translation
from kge.errors import InputError


@pytest.fixture
def input_path(tmp_path):
    (tmp_path / "en.json").write_text('{"a": "Open", "b": {"c": "Open"}, "d": "Close"}')
    return tmp_path / "en.json"


def translate_to_uppercase(messages):
    for (text,) in messages:
        warnings = [TranslationWarning("untranslated", text)] * (text == "Open")
        yield MessageTranslation((text.upper(),), Translation(text.upper(), [], [], warnings, text))


def test_repeated_message_is_translated_once_and_reported_at_each_location(input_path, tmp_path):
    file, progress = DocumentFile(input_path, tmp_path / "de" / "de.json"), []
    result = file.translate_input(
        file.parse_input("en", "de"), translate_to_uppercase, lambda *counts: progress.append(counts)
    )
    assert (tmp_path / "de" / "de.json").read_text() == '{"a": "OPEN", "b": {"c": "OPEN"}, "d": "CLOSE"}'
    assert progress == [(0, 2), (1, 2), (2, 2)]
    assert [warning.location for warning in result.warnings] == ["a", "b.c"]


def test_existing_output_survives_interrupt_and_replacement(input_path, tmp_path):
    def interrupt(completed, total):
        if completed:
            raise KeyboardInterrupt

    (tmp_path / "de.json").write_text("reviewed")
    file = DocumentFile(input_path, tmp_path / "de.json")
    with pytest.raises(KeyboardInterrupt):
        file.translate_input(file.parse_input("en", "de"), translate_to_uppercase, interrupt)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["de.json", "en.json"]
    file.translate_input(file.parse_input("en", "de"), translate_to_uppercase)
    assert (tmp_path / "de.json.old1").read_text() == "reviewed"


@pytest.mark.parametrize("name", ["en.json", "symlink.json", "hardlink.json", ".", "en.json/de.json"])
def test_invalid_output_path_is_refused(input_path, tmp_path, name):
    (tmp_path / "symlink.json").symlink_to(input_path)
    (tmp_path / "hardlink.json").hardlink_to(input_path)
    with pytest.raises(InputError, match=r"same file|regular file|not a writable directory"):
        DocumentFile(input_path, tmp_path / name)


def test_format_is_required_without_a_known_extension():
    with pytest.raises(InputError, match="set `format` to one of text, html"):
        DocumentFile(io.BytesIO(b"text"))
    assert get_format("YML").name == "yaml"


@pytest.mark.parametrize(
    ("prefix", "format_name"),
    [
        (b'\xef\xbb\xbf<?xml version="1.0"?>', "xliff"),
        (b"<!doctype html>", "html"),
        (b"WEBVTT\n", "vtt"),
        (b'# Title\r\n#, fuzzy\r\nmsgid ""\r\nmsgstr ""\r\n', "po"),
        (b"PK\x03\x04", "docx"),
    ],
)
def test_signature_names_its_format(prefix, format_name):
    with pytest.raises(InputError, match=f'`format="{format_name}"`'):
        reject_signature(prefix, "<stdin>")
    reject_signature(b"Type " + prefix, "<stdin>")

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.server.glossary_entries import format_entries, parse_entries
from kge import InputError

LANGUAGES = "en", "de"
TERMS = st.text("aÖ\"', \\", min_size=1).map(str.strip).filter(bool)


@given(st.dictionaries(TERMS, TERMS, min_size=1))
def test_tsv_round_trips(entries):
    assert parse_entries(format_entries(entries), "tsv", LANGUAGES) == entries


def test_csv_skips_blank_lines_and_other_languages():
    text = '\ufeffa,"b ""c"""\r\n\r\nd,e,EN,de\rf,g,en,fr\n'
    assert parse_entries(text, "csv", LANGUAGES) == {"a": 'b "c"', "d": "e"}


@pytest.mark.parametrize("line", ["c", "c,", "c,d,e", "a,c", 'c,"d', "c,d\0"])
def test_invalid_entry_names_its_line(line):
    with pytest.raises(InputError, match="line 2 of the entries"):
        parse_entries(f"a,b\n{line}", "csv", LANGUAGES)

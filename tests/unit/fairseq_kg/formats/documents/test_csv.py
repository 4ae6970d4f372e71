import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.catalogs import ENCODINGS, HOSTILE_TEXTS, NEWLINES, SOURCE_TEXTS, get_texts, translate
from kge.errors import InputError

ROWS = st.lists(st.lists(SOURCE_TEXTS, min_size=3, max_size=3), max_size=4)
SEPARATORS = st.sampled_from(",;\t")


def write_table(rows, separator, **options):
    file = io.StringIO()
    rows = [[cell.replace("\t", " ") for cell in row] for row in rows]
    csv.writer(file, delimiter=separator, **options).writerows([["id", "name", "note"], *rows])
    return file.getvalue()


def read_table(text, separator):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


@given(ROWS, SEPARATORS, st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), NEWLINES, ENCODINGS)
def test_identity_keeps_every_byte(rows, separator, quoting, newline, encoding):
    data = write_table(rows, separator, quoting=quoting, lineterminator=newline).encode(encoding)
    assert translate(data, "csv", columns=("name", "note")) == data


@given(ROWS, SEPARATORS, HOSTILE_TEXTS)
def test_translation_stays_in_its_cell_and_is_no_formula(rows, separator, text):
    source = write_table([["1", "Red cup", "x"], *rows], separator)
    output = read_table(translate(source, "csv", lambda _: text, columns=("name",)), separator)
    assert [row[::2] for row in output] == [row[::2] for row in read_table(source, separator)]
    assert output[0][1] == "name" and not output[1][1].lstrip().startswith(tuple("=+-@"))


def test_only_text_in_chosen_columns_changes():
    template = 'sep=;\nStock;;\n\n"id"; Name ;price\n007;{};1,50\n8;"{}"\n9;=B4&"a"\n10;SKU-1B;\n11;- {}'
    output = translate(template.format("red", 'a ""b""\nc', "soft"), "csv", str.upper, columns=("name",))
    assert output == template.format("RED", 'A ""B""\nC', "SOFT")


def test_positions_and_header_option():
    source = 'a\t"Big" Al\nb\tred\n'
    assert get_texts(source, "tsv", columns=("2",)) == ["red"]
    output = translate(source, "tsv", str.upper, columns=("2",), has_header=False)
    assert output == 'a\t"BIG" AL\nb\tRED\n'


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("id;name\n1;a, b\n", (), "`input_columns`, by name or position: 1 'id', 2 'name'"),
        ("id,name\n1,a\n", ("name", "title"), "no column 'title'"),
        ("id,name\n1,a\n", ("3",), "no column '3'"),
        ('id,name\n1,"a\n2,b\n', ("name",), ":2: a quote is not closed"),
        ("", ("name",), "empty"),
    ],
)
def test_invalid_table_is_refused(text, columns, message):
    with pytest.raises(InputError, match=message):
        translate(text, "csv", columns=columns)

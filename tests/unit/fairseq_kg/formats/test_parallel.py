import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.parallel import read_pairs
from kge import InputError
from kge.utils.files import DECOMPRESSORS


@pytest.mark.parametrize(
    ("english", "german", "message"),
    [
        ("a\nb\nc\n", "a\n", r"t\.en has 3 lines but .*t\.de has 1"),
        ("", "a\nb", r"t\.en has 0 lines but .*t\.de has 2"),
        ("", "", "t: the text is empty"),
    ],
)
def test_unequal_line_counts_are_rejected(tmp_path, english, german, message):
    (tmp_path / "t.en").write_text(english)
    (tmp_path / "t.de").write_text(german)
    with pytest.raises(InputError, match=message):
        list(read_pairs(tmp_path / "t", "en", "de"))


def test_carriage_returns_and_blank_lines_preserve_alignment(tmp_path):
    (tmp_path / "t.en").write_bytes(b"a\rb\n\nc")
    (tmp_path / "t.de").write_bytes(b"x\r\ny\r\nz\r\n")
    assert list(read_pairs(tmp_path / "t", "en", "de")) == [("a\rb", "x"), ("", "y"), ("c", "z")]


PAIRS = [('Tom said "hi", twice.', "Tom sagte „hi“; zweimal."), ("AT&T <b> nan", "007 München")]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
TMX = """<?xml version="1.0" encoding="{}"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header/><body>
<tu><tuv xml:lang="DE-de"><seg>Tom sagte „hi“;
    zweimal.</seg></tuv><tuv xml:lang="en-GB">
<note>no</note><seg><bpt i="1">&lt;i&gt;</bpt>Tom<ept i="1"/> said <hi>"hi"</hi>, twice.</seg></tuv>
</tu><tu><tuv xml:lang="en"><seg>Only in French.</seg></tuv><tuv xml:lang="fr"><seg>Oui.</seg></tuv></tu>
<tu><tuv lang="en"><seg>AT&amp;T &lt;b&gt; nan</seg></tuv><tuv lang="de"><seg>007 München</seg></tuv></tu>
</body></tmx>"""


def format_sgml(side):
    segments = (pair[side].replace("<b>", "&lt;b&gt;") for pair in PAIRS)
    return (
        '<doc docid="a">\n'
        + "".join(f'<seg id="1">{sentence}</seg>\r\n' for sentence in segments)
        + "</doc>\n"
    )


def write_and_read_corpus(directory, files):
    for name, content in files.items():
        with DECOMPRESSORS.get(Path(name).suffix, open)(directory / name, "wb") as file:
            file.write(content if isinstance(content, bytes) else content.encode())
    return list(read_pairs(directory / (next(iter(files)) if len(files) == 1 else "t"), "en", "de"))


@pytest.mark.parametrize(
    "files",
    [
        {"t.tsv": TSV},
        {
            "T.TSV.gz": "\ufeffSource\tTarget\t\r\n\r\n"
            + unicodedata.normalize("NFD", TSV).replace("\n", " \t\r\n")
        },
        {"t.tsv": "Deutsch\ten-US\n" + "\n".join(f"{target}\t{source}" for source, target in PAIRS)},
        {"t.csv": 'en,de\r\n"Tom said ""hi"", twice.",Tom sagte „hi“; zweimal.\r\nAT&T <b> nan,007 München'},
        {"t.tsv": TSV.replace("\n", "\r")},
        {"t.tsv": TSV.encode("utf-16")},
        {"t.tsv": TSV.replace("007 München", '"007\nMünchen"')},
        {"t.tsv": "My corpus\nid\tde\tfr\ten\n" + "".join(f"1\t{de}\tOui\t{en}\n" for en, de in PAIRS)},
        {"t.tsv": TSV.replace(PAIRS[0][0], '"Tom said ""hi"", twice."')},
        {
            "t.csv": 'source;target\n"Tom said ""hi"",\ntwice.";"Tom sagte „hi“; zweimal."\n'
            "AT&T <b> nan;007 München"
        },
        {"t.jsonl": "\n".join(json.dumps({"translation": {"de": de, "en": en}}) for en, de in PAIRS)},
        {"t.tmx.xz": TMX.format("UTF-8")},
        {"t.tmx": TMX.format("UTF-16").encode("utf-16")},
        {
            "t.en.gz": "\n".join(sentence for sentence, _ in PAIRS),
            "t.de.txt": "\n".join(sentence for _, sentence in PAIRS),
        },
        {"t-src.en.sgm": format_sgml(0), "t-ref.de.sgm": format_sgml(1)},
    ],
)
def test_every_format_yields_same_pairs(tmp_path, files):
    assert write_and_read_corpus(tmp_path, files) == PAIRS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.tsv": "My corpus\n" + TSV}, r"t\.tsv:1: expected 2 columns .* found 1"),
        ({"t.tsv": "My corpus\t2020\nde\ten\n" + TSV}, r"t\.tsv:2: this looks like the header"),
        ({"t.tsv": "en\tfr\n" + TSV}, r"t\.tsv:1: there is no German column"),
        ({"t.tmx": TMX.format("Shift_JIS")}, "save it as UTF-8"),
        ({"t.tsv": TSV + "a\tb\tc\n"}, r"t\.tsv:3: expected 2 columns .* found 3"),
        ({"t.tsv": "a\tb\n".encode("utf-16-le")}, r"t\.tsv:1: .*UTF-8"),
        ({"t.tsv": "a\tb\n" + "a" * 5_000_000}, r"t\.tsv:2: the line exceeds 1,000,000"),
        ({"t.tmx": TMX.format("UTF-8")[:-20]}, "not well-formed XML: .* line 6"),
        ({"t.tmx": TMX.format("UTF-8").replace("DE-de", "nl").replace('"de"', '"nl"')}, "en, en-gb, fr, nl"),
        ({"t.tmx": TMX.format("UTF-8").replace("DE-de", "en-US")}, "en could be en-us or en-gb"),
        ({"t.txt": TSV}, r"expected a \.tsv"),
        ({"t.en": "a", "t.en.gz": "b", "t.de": "c"}, r"both this and .*t\.en\.gz"),
        ({"t.en.sgm": "<seg>a\nb</seg>", "t.de": "c"}, r"t\.en\.sgm:1: each <seg>"),
    ],
)
def test_invalid_corpus_error_has_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        write_and_read_corpus(tmp_path, files)


def test_tsv_preserves_quotes_and_long_lines(tmp_path):
    pairs = [('"Stop."', '"Halt."'), ('"Hi\xa0there"', '"Hallo"'), ("a" * 200_000, "b")]
    assert write_and_read_corpus(tmp_path, {"t.tsv": "\n".join(map("\t".join, pairs))}) == pairs


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", "\t"), ("t.csv", ",")])
def test_row_with_empty_side_is_skipped_and_counted(tmp_path, caplog, name, separator):
    text = "Yes|Ja\nNo|\n |Nein\n".replace("|", separator)
    assert write_and_read_corpus(tmp_path, {name: text}) == [("Yes", "Ja")]
    assert "skipped 2 incomplete row(s), from line 2" in caplog.text


SENTENCE = st.text(st.sampled_from('ab\r\x0b\x0c\x1c\x85\u2028\u2029" ü'), max_size=5).map(
    lambda sentence: f"<{sentence}>"
)


@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_arbitrary_pairs_round_trip_through_aligned_files_and_tsv(
    tmp_path_factory, pairs, terminator, has_final_terminator
):
    def join_lines(lines):
        return terminator.join(lines) + terminator * has_final_terminator

    sources, targets = zip(*pairs, strict=True)
    assert (
        write_and_read_corpus(
            tmp_path_factory.getbasetemp(), {"t.en": join_lines(sources), "t.de": join_lines(targets)}
        )
        == pairs
    )
    assert (
        write_and_read_corpus(tmp_path_factory.getbasetemp(), {"t.tsv": join_lines(map("\t".join, pairs))})
        == pairs
    )


def format_documents(*documents):
    return "".join(
        f'<doc docid="{name}">\n'
        + "".join(f'<seg id="{index}">{name}{index}</seg>\n' for index in indices)
        + "</doc>\n"
        for name, indices in documents
    )


def test_sgml_segments_are_paired_by_id(tmp_path):
    source = format_documents(("a", [1, 2]), ("b", [1]))
    files = {"t-src.en.sgm": source, "t-ref.de.sgm": format_documents(("b", [1]), ("a", [2, 1]))}
    assert write_and_read_corpus(tmp_path, files) == [("a1", "a1"), ("a2", "a2"), ("b1", "b1")]
    files["t-ref.de.sgm"] = format_documents(("a", [1]), ("b", [1, 2]))
    with pytest.raises(InputError, match="segment 2 of document 'a' is in only one"):
        write_and_read_corpus(tmp_path, files)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<ph type="lb"/>', "one two"),
        ("<ph>&lt;w:br/&gt;</ph>", "one two"),
        ('<ph type="x-tab"/>', "one two"),
        ('<bpt type="bold">&lt;b&gt;</bpt>', "onetwo"),
    ],
)
def test_tmx_break_becomes_a_space(tmp_path, markup, expected):
    variants = "".join(f'<tuv xml:lang="{tag}"><seg>one{markup}two</seg></tuv>' for tag in ("en-US", "deu"))
    files = {"t.tmx": f"<tmx><body><tu>{variants}</tu></body></tmx>"}
    assert write_and_read_corpus(tmp_path, files) == [(expected, expected)]

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.catalogs import ENCODINGS, HOSTILE_TEXTS, NEWLINES, get_texts, translate
from kge.errors import InputError

TOKENS = [
    "we go",
    " ",
    "Stop. ",
    "- ",
    "<i>",
    "</i>",
    "<b>",
    "</b>",
    "<v Ann>",
    "[door]",
    "♪ ",
    "{\\an8}",
    "7",
]
LINES = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=7).map("".join).filter(str.strip)
PAYLOADS = st.lists(st.lists(LINES, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=4)
FORMATS = st.sampled_from(["srt", "vtt"])


def build_file(payloads, format_name="srt", seconds=1):
    cues = "\n".join(
        f"{index + 1}\n00:00:{index * seconds:02},000 --> 00:00:{index * seconds:02},900\n{payload}\n"
        for index, payload in enumerate(payloads)
    )
    return (
        cues if format_name == "srt" else "WEBVTT\n\n" + cues.replace(",000", ".000").replace(",900", ".900")
    )


@given(PAYLOADS, FORMATS, NEWLINES, ENCODINGS)
def test_identity_keeps_every_byte(payloads, format_name, newline, encoding):
    data = build_file(payloads, format_name).replace("\n", newline).encode(encoding)
    assert translate(data, format_name) == data


@given(PAYLOADS, FORMATS, HOSTILE_TEXTS)
def test_translation_cannot_forge_or_end_a_cue(payloads, format_name, text):
    source = build_file(payloads, format_name)
    output = translate(source, format_name, lambda _: text)
    assert re.findall(r"\n.*-->.*\n(?=.)", output) == re.findall(r"\n.*-->.*\n", source)
    assert len(re.findall(r"\n\s*\n", output)) == source.count("\n\n")
    assert set(re.findall(r"</?[ibv]\b", output)) == set(re.findall(r"</?[ibv]\b", source))


def test_sentence_is_translated_whole_and_redistributed():
    source = build_file(["<i>When the water</i>\n<i>boils,</i>", "call Mr. <b>Lee</b>. Then wait."])
    assert get_texts(source, "srt") == ["When the water boils, call Mr. Lee.", "Then wait."]
    output = translate(
        source, "srt", lambda text: text.replace("the water boils, call", "es gut kocht, rufe")
    )
    assert output == build_file(["<i>When es gut</i>\n<i>kocht,</i>", "rufe Mr. <b>Lee</b>. Then wait."])


def test_speakers_sounds_and_pauses_separate_messages():
    payloads = ["{\\an8}- who is it\n- [laughs] only me", "ANN: come in", "and sit"]
    assert get_texts(build_file(payloads, seconds=9), "srt") == [
        *("who is it", "laughs", "only me", "come in", "and sit")
    ]


@pytest.mark.parametrize(
    ("translation", "expected"), [("Ja", ["Ja", "Ja"]), ("一二三四五六", ["一二\n三四", "五六"])]
)
def test_every_cue_gets_text(translation, expected):
    assert translate(build_file(["yes it\nis so", "indeed"]), "srt", lambda _: translation) == build_file(
        expected
    )


def test_webvtt_blocks_settings_and_voices_are_kept():
    template = (
        "WEBVTT - title\n\nSTYLE\n::cue {{ color: red }}\n\nNOTE a note\n\nintro\n"
        "00:01.000 --> 00:02.000 align:start\n<v Ann Lee>{}</v>\n<v Bob>{}\n\nNOTE the end\n"
    )
    source = template.format("salt &amp; pepper", "yes <c.loud>please</c>")
    assert get_texts(source, "vtt") == ["salt & pepper", "yes please"]
    assert translate(source, "vtt", str.upper) == template.format(
        "SALT &amp; PEPPER", "YES <c.loud>PLEASE</c>"
    )


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_other_text_is_refused(format_name):
    with pytest.raises(InputError, match=r"SRT cues|must start with WEBVTT"):
        translate("Hello.\n", format_name)


@pytest.mark.parametrize(
    "payloads",
    [
        ["The tide comes in", "The tide goes out", "The boats are gone."],
        ['<font color="red">The tide comes in</font>\n<font color="blue">The boats are gone.</font>'],
    ],
)
def test_capital_starts_a_sentence_in_lyrics_and_in_a_new_color(payloads):
    texts = get_texts(build_file(payloads), "srt")
    assert (texts[0], texts[-1]) == ("The tide comes in", "The boats are gone.")


def test_malformed_time_is_not_text():
    source = build_file(["Yes.", "No."]).replace("00:00:01,900", "00.00:01.9")
    assert translate(source, "srt", str.upper) == source.upper()

import json
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator, AnnotatorConfig
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis
from fairseq_kg.tokenization import tokens
from fairseq_kg.tokenization.tokens import EOS, SPACE, TAGS, UNK
from kge import InputError

pytestmark = pytest.mark.slow

SPECIAL_STRINGS = [
    "<entity>",
    "<unk>",
    "</s>",
    "▁",
    "￨",
    "<script>",
    "\r",
    "\t",
    "\u2028",
    "\x85",
    "  ",
    "😀",
    "(",
    ".",
]

NAMES = ["Munich", "München", "Cape Town", "Kapstadt", "Paris", "Germany's", "Deutschland"]

sentences = st.lists(
    st.sampled_from([*SPECIAL_STRINGS, *NAMES, " ", " in "]) | st.text(max_size=3), max_size=12
).map(lambda parts: unicodedata.normalize("NFC", "".join(parts)).replace("\n", " ").strip())


def encode_source(annotator, line):
    return annotator.encode_source(line, next(annotator.link_lines([line])))


def encode_pair(annotator, line, reference, training=True):
    return annotator.encode_pair(line, next(annotator.link_lines([line])), reference, training)


def get_tags(sequence):
    return [token_id for token_id in map(tokens.get_token_id, sequence) if token_id in TAGS]


def restore_text(annotator, source, output):
    return annotator.tokenizer.decode(
        AnnotatedSource(source, annotator.tokenizer).restore_names(Hypothesis(output[:-1])).token_ids
    )


@pytest.mark.parametrize("method", ["plain", "kg", "tag", "subword"])
@given(line=sentences.filter(bool), reference=sentences)
def test_encode_pair_round_trips(annotators, method, line, reference):
    annotator = annotators[method]
    source, target = encode_pair(annotator, line, reference)
    assert annotator.tokenizer.decode(source) == line
    assert restore_text(annotator, source, target) == reference
    assert sorted(get_tags(source)) == sorted(get_tags(target))
    assert source.count(EOS) == target.count(EOS) == 1 and UNK not in source


@pytest.mark.parametrize("method", ["kg-hints", "tag-hints", "subword-hints"])
@given(line=sentences.filter(bool), reference=sentences)
def test_hints_preserve_source_text(annotators, method, line, reference):
    annotator = annotators[method]
    assert annotator.tokenizer.decode(encode_pair(annotator, line, reference)[0]) == line
    source, target = encode_pair(annotator, line, reference, training=False)
    assert source == encode_source(annotator, line)
    restored = iter(restore_text(annotator, source, target))
    assert all(character in restored for character in reference)  # hard constraints may be inserted


def test_disputed_name_gets_no_constraint(inputs, tmp_path):
    (tmp_path / "wrong.tsv").write_text("Paris\tParis\tArrondissement Paris\nMunich\tMunich\tMinga\n")
    fairseq_kg.prepare(replace(inputs, names=tmp_path / "wrong.tsv"), "tag", tmp_path / "bin")
    trained, overridden = Annotator(tmp_path / "bin"), Annotator(tmp_path / "bin", [tmp_path / "wrong.tsv"])
    assert not get_tags(encode_source(trained, "I like Paris."))
    assert get_tags(encode_source(trained, "I like Munich."))  # no training sentence has token
    [mention] = next(trained.link_lines(["I like Paris."]))
    assert mention.firm and not trained.soften_mentions("I like Paris.", [mention])[0].firm
    assert get_tags(encode_source(overridden, "I like Paris."))


def test_swapped_tags_restore_their_names(annotators):
    annotator = annotators["tag"]
    source = encode_source(annotator, "From Munich to Cologne.")
    first, second = get_tags(source)
    assert restore_text(annotator, source, [second, SPACE, first, EOS]) == "Köln München"


def test_reference_affects_tags_only_in_training(annotators):
    annotator, line, reference = annotators["tag"], "From Munich to Cologne.", "Von dort nach Köln."
    source, target = encode_pair(annotator, line, reference)
    assert len(get_tags(source)) == 1 and get_tags(source) == get_tags(target)
    assert encode_pair(annotator, line, reference, training=False)[0] == encode_source(annotator, line)


def test_restore_inserts_missing_tags_and_drops_unknown_tags(annotators):
    annotator = annotators["tag"]
    source, prefix = encode_source(annotator, "From Munich to Cologne."), annotator.tokenizer.encode(" Hallo")
    incomplete, complete = [*prefix, SPACE, TAGS[5], SPACE, TAGS[1], EOS], [TAGS[0], SPACE, TAGS[1], EOS]
    best, worst = AnnotatedSource(source, annotator.tokenizer).rank_hypotheses(
        [Hypothesis(incomplete[:-1]), Hypothesis(complete[:-1])]
    )
    assert best.text == "München Köln"
    assert annotator.tokenizer.decode(worst.token_ids) == worst.text == "München Hallo Köln"
    assert worst.violations == {0}


def test_name_with_unknown_characters_round_trips(data_bins, tmp_path):
    (tmp_path / "new.tsv").write_text("x\tQuuxville\tQ▁üü 東京 <unk>\n", encoding="utf-8")
    annotator = Annotator(data_bins["tag"], [tmp_path / "new.tsv"])
    assert (
        restore_text(annotator, encode_source(annotator, "I am in Quuxville."), [TAGS[0], EOS])
        == "Q▁üü 東京 <unk>"
    )


@pytest.mark.parametrize(("key", "old", "new"), [("method", '"tag"', '"other"'), ("hints", "false", "null")])
def test_invalid_config_file_names_the_key(tmp_path, key, old, new):
    AnnotatorConfig("tag", "en", "de").write_json(tmp_path)
    path = tmp_path / "annotator.json"
    document = json.loads(path.read_text().replace(old, new))
    del document["checksum"]
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"annotator\.json: .*{key}"):
        AnnotatorConfig.read_json(tmp_path)

from dataclasses import replace
from typing import get_args

import pytest
import spacy

import fairseq_kg
import kge
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.annotation.methods import METHODS, get_equivalent_methods, validate_methods
from fairseq_kg.config import Method
from fairseq_kg.tokenization import tokens
from kge import InputError

LINE = "Today Zorbograd plays Cape Town."


def encode_source(annotator, line):
    return annotator.encode_source(line, next(annotator.link_lines([line])))


def decode_tokens_with_vectors(annotator, line=LINE):
    """Decode the tokens that have a vector, checking that each refers to its own table row."""
    source = annotator.encode_source(line, next(annotator.link_lines([line])))
    assert all(tokens.get_entity_row(token) in (0, tokens.get_token_id(token)) for token in source)
    return annotator.tokenizer.decode(filter(tokens.get_entity_row, source))


@pytest.mark.slow
def test_kg_sets_entity_row_on_mention_tokens_only(annotators, data):
    annotator, line = annotators["kg"], "We like Cape Town, they said."
    source = encode_source(annotator, line)
    row = kge.read_graph(data / "graph.tsv").entities.index(next(annotator.link_lines([line]))[0].entity)
    assert (
        annotator.tokenizer.decode(token for token in source if tokens.get_entity_row(token) == row + 1)
        == "Cape Town"
    )
    assert {tokens.get_entity_row(token) for token in source} == {0, row + 1}
    assert list(map(tokens.get_token_id, source)) == encode_source(annotators["plain"], line)


@pytest.mark.slow
def test_subword_scope_selects_tokens_with_vectors(annotators, subword_inputs, tmp_path):
    assert decode_tokens_with_vectors(annotators["subword"]) == "Zorbograd Cape Town"
    fairseq_kg.prepare(
        replace(subword_inputs, subword_scope="all", train=subword_inputs.valid), "subword", tmp_path / "all"
    )
    assert decode_tokens_with_vectors(Annotator(tmp_path / "all")) == LINE

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "plays"}])
    pipeline.to_disk(tmp_path / "ner")
    fairseq_kg.prepare(
        replace(subword_inputs, train=subword_inputs.valid, ner=str(tmp_path / "ner")),
        "subword",
        tmp_path / "by-ner",
    )
    assert decode_tokens_with_vectors(Annotator(tmp_path / "by-ner"), LINE.replace(" ", "  ")) == "plays"


@pytest.mark.parametrize(("controls", "message"), [(["plain"], "no vectors"), (["tag"], "among the methods")])
def test_control_requires_selected_method_with_vectors(controls, message, tmp_path):
    inputs = fairseq_kg.Inputs(source_lang="en", target_lang="de", train="a", valid="b", graph="graph.tsv")
    with pytest.raises(InputError, match=message):
        fairseq_kg.run(inputs, ["plain", "kg"], tmp_path, controls=controls)


def test_registry_covers_every_method_name():
    assert tuple(METHODS) == get_args(Method)


@pytest.mark.parametrize(
    ("method", "overrides", "message"),
    [
        ("kg", {}, "`graph`"),
        ("kg", {"names": "names.tsv", "hints": False}, "`graph`"),
        ("tag", {}, "`names`"),
        ("tag", {"names": "names.tsv", "pretrained": "t5", "hints": False}, "`pretrained`"),
        ("subword", {}, "`graph_model`"),
        ("plain", {"word_level": True}, "`word_level`"),
        ("unknown", {}, "`methods`"),
    ],
)
def test_validate_methods_names_the_parameter(method, overrides, message):
    inputs = fairseq_kg.Inputs(source_lang="en", target_lang="de", train="a", valid="b", **overrides)
    with pytest.raises(InputError, match=message):
        validate_methods(inputs, [method])


@pytest.mark.parametrize(
    ("hints", "pretrained"), [(False, False), (False, True), (True, False), (True, True)]
)
def test_only_kg_and_tag_with_hints_from_scratch_are_equivalent(hints, pretrained):
    groups = {get_equivalent_methods(name, hints, pretrained) for name in METHODS}
    assert [group for group in groups if len(group) > 1] == [("kg", "tag")] * (hints and not pretrained)

import shutil
from dataclasses import replace

import pytest
import spacy

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.data import data_bin
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.tokenization import tokens
from fairseq_kg.tokenization.tokens import UNK
from kge import InputError


def encode_source(annotator, line):
    return annotator.encode_source(line, next(annotator.link_lines([line])))


@pytest.mark.slow
def test_word_level_has_unknown_tokens_but_lossless_references(inputs, tmp_path):
    fairseq_kg.prepare(replace(inputs, word_level=True, vocab_size=None), "kg", tmp_path)
    annotator = Annotator(tmp_path)
    source = encode_source(annotator, "I am flying to Munich tomorrow.")
    assert [(tokens.get_token_id(token) == UNK, tokens.get_entity_row(token) > 0) for token in source].index(
        (True, True)
    ) == 4
    assert len(source) == 8
    references = data_bin.IndexedTokenDataset(tmp_path, "test", "reference")
    assert [annotator.tokenizer.decode(reference) for reference in references] == list(
        read_lines(inputs.valid.with_suffix(".de"))
    )


@pytest.mark.parametrize(
    ("english", "german", "message"),
    [
        (None, b"a\n", r"bad\.en"),
        (b"", b"", "bad: "),
        (b"a\nb\n", b"a\n", r"bad\.en.* 2 .*bad\.de.* 1"),
        (b"a\n\xff\n", b"a\nb\n", r"bad\.en:2: .*UTF-8"),
        (b"\n", b"a\n", "no training pair"),
    ],
)
def test_invalid_corpus_raises_before_writing(data, tmp_path, english, german, message):
    if english is not None:
        (tmp_path / "bad.en").write_bytes(english)
    (tmp_path / "bad.de").write_bytes(german)
    inputs = fairseq_kg.Inputs(
        source_lang="en",
        target_lang="de",
        train=tmp_path / "bad",
        valid=data / "few",
        names=data / "names.tsv",
    )
    for write_output in (
        lambda directory: fairseq_kg.prepare(inputs, "tag", directory),
        lambda directory: fairseq_kg.run(inputs, ["tag"], directory),
    ):
        with pytest.raises(InputError, match=message):
            write_output(tmp_path / "out")
    assert not list(tmp_path.glob("*out*"))


def test_prepare_replaces_only_unmodified_output(data, tmp_path):
    inputs = fairseq_kg.Inputs(source_lang="en", target_lang="de", train=data / "few", valid=data / "few")
    (tmp_path / "corpus.json").write_text("user data")
    with pytest.raises(InputError, match=r"corpus\.json"):
        fairseq_kg.prepare(inputs, "plain", tmp_path)
    assert (tmp_path / "corpus.json").read_text() == "user data"
    for _ in range(2):
        fairseq_kg.prepare(inputs, "plain", tmp_path / "data-bin")
    (tmp_path / "data-bin" / "checkpoints").mkdir()
    with pytest.raises(InputError, match="checkpoints"):
        fairseq_kg.prepare(inputs, "plain", tmp_path / "data-bin")


@pytest.mark.slow
def test_prepare_copies_ner_directory(inputs, tmp_path):
    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Munich"}])
    pipeline.to_disk(tmp_path / "ner")
    fairseq_kg.prepare(
        replace(inputs, train=inputs.valid, ner=str(tmp_path / "ner")), "tag", tmp_path / "out"
    )
    shutil.rmtree(tmp_path / "ner")
    assert [
        mention.target for mention in next(Annotator(tmp_path / "out").link_lines(["Munich or Cologne?"]))
    ] == ["München"]


@pytest.mark.slow
def test_hints_require_target_names_and_a_linking_method(inputs, tmp_path):
    def has_hints(method, **overrides):
        fairseq_kg.prepare(replace(inputs, train=inputs.valid, hints=True, **overrides), method, tmp_path)
        return Annotator(tmp_path).config.hints

    assert has_hints("kg") and has_hints("kg", graph=(), embeddings=None)
    assert not has_hints("kg", names=()) and not has_hints("plain")


@pytest.mark.slow
def test_rdf_graph_provides_target_names(inputs, tmp_path):
    english, german = "http://dbpedia.org/resource/", "http://de.dbpedia.org/resource/"
    (tmp_path / "graph.nt").write_text(
        f"<{english}Munich> <http://dbpedia.org/ontology/country> <{english}Germany> .\n"
        f"<{english}Munich> <http://www.w3.org/2002/07/owl#sameAs> <{german}M%C3%BCnchen> .\n"
        f'<{english}Germany> <http://www.w3.org/2000/01/rdf-schema#label> "Deutschland"@de .\n'
    )
    rdf = replace(
        inputs, train=inputs.valid, graph=tmp_path / "graph.nt", names=(), embeddings=None, hints=True
    )
    fairseq_kg.prepare(rdf, "tag", tmp_path / "bin")
    annotator = Annotator(tmp_path / "bin")
    assert [mention.target for mention in next(annotator.link_lines(["Munich is in Germany."]))] == [
        "München",
        "Deutschland",
    ]
    assert annotator.config.hints


def test_graph_of_labels_alone_gives_names_and_no_vectors(data, tmp_path):
    path = tmp_path / "labels.ttl"
    path.write_text('<x:j> <http://www.w3.org/2000/01/rdf-schema#label> "Jaws"@en, "Der weiße Hai"@de .')
    inputs = fairseq_kg.Inputs(
        source_lang="en", target_lang="de", train=data / "few", valid=data / "few", graph=path
    )
    fairseq_kg.prepare(inputs, "kg", tmp_path / "bin")
    assert not (tmp_path / "bin" / data_bin.ENTITIES_FILE).exists()
    (mention,) = fairseq_kg.linker_for(path, (), "en", "de").link("We saw Jaws.")
    assert mention[-2:] == ("Der weiße Hai", True)  # a hard constraint
    assert next(Annotator(tmp_path / "bin").link_lines(["We saw Jaws."])) == [mention]
    with pytest.raises(InputError, match="no vectors to shuffle"):
        fairseq_kg.prepare(inputs, "kg", tmp_path / "control", shuffle=True)

from dataclasses import replace

import numpy as np
import pytest

import fairseq_kg
import kge
from fairseq_kg.data import data_bin, entity_vectors
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.tokenization import tokens

pytestmark = pytest.mark.slow


def encode_source(annotator, line):
    return annotator.encode_source(line, next(annotator.link_lines([line])))


def read_table(directory):
    return entity_vectors.read_table(directory / data_bin.ENTITIES_FILE)


def test_unseen_entity_gets_its_vector(annotators, data, embeddings):
    assert "Munich" not in (data / "train.en").read_text(encoding="utf-8")
    annotator = annotators["kg"]
    table = entity_vectors.read_table(annotator.directory.parent / data_bin.ENTITIES_FILE)
    row = max(map(tokens.get_entity_row, encode_source(annotator, "I live in Munich.")))
    vector = kge.load(embeddings).vector(next(annotator.link_lines(["I live in Munich."]))[0].entity)
    np.testing.assert_allclose(table[row], vector / np.linalg.norm(vector), rtol=1e-5)
    assert table.shape[1] == 13 and not table[0].any()


def test_token_table_holds_graph_embeddings_of_name_tokens_only(data_bins, graph_run):
    graph, vectors = TokenizedGraph(graph_run / "model"), read_table(data_bins["subword"])
    token_ids = sorted({token_id for name in graph.names for token_id in graph.tokenizer.encode(" " + name)})
    assert np.flatnonzero(vectors.any(1)).tolist() == token_ids and len(vectors) == len(graph.tokenizer)
    learned = (
        fairseq_kg.LinkPredictor(graph_run / "model")._model.encoder.embed_tokens.weight[token_ids].numpy()
    )
    learned = learned - learned.mean(0)
    assert vectors[token_ids] == pytest.approx(
        learned / np.linalg.norm(learned, axis=1, keepdims=True), abs=1e-5
    )


def test_graph_model_gives_each_entity_the_mean_of_its_token_embeddings(graph_run):
    graph = TokenizedGraph(graph_run / "model")
    weights = fairseq_kg.LinkPredictor(graph_run / "model")._model.encoder.embed_tokens.weight.numpy()
    expected = np.stack(
        [weights[graph.get_name_tokens(index)[:-1]].mean(0) for index in range(len(graph.names))]
    )
    names, vectors = entity_vectors.read_vectors(graph_run / "model")
    assert names == graph.entities.names
    np.testing.assert_allclose(vectors, expected - expected.mean(0), atol=1e-5)


@pytest.mark.parametrize("method", ["kg", "subword"])
def test_control_keeps_tokens_and_moves_every_vector(
    data_bins, inputs, subword_inputs, spm, method, tmp_path
):
    fairseq_kg.prepare(
        subword_inputs if method == "subword" else replace(inputs, spm=spm), method, tmp_path, shuffle=True
    )
    original, shuffled = read_table(data_bins[method]), read_table(tmp_path)
    assert (tmp_path / "train.source.bin").read_bytes() == (
        data_bins[method] / "train.source.bin"
    ).read_bytes()
    assert sorted(original.tolist()) == sorted(shuffled.tolist())
    assert np.array_equal((original != shuffled).any(1), original.any(1))

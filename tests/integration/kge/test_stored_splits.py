"""Outputs of a release whose automatic split ignored duplicates. They keep that split."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fairseq_kg
import kge
from fairseq_kg.data.tokenized_graph import TokenizedGraph

STORED = Path(__file__).parents[2] / "data" / "kge-symmetric"
GRAPH = STORED / "graph.tsv"
OPTIONS = kge.Options(dim=2, steps=4, n3=0.01)


def copy_stored(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


def assert_stored_split(test_triples):
    assert np.array_equal(test_triples, kge.load(STORED / "finished-run").graph.test)
    assert not np.array_equal(test_triples, kge.with_splits(kge.read_graph(GRAPH)).test)


def test_finished_run_keeps_metrics_and_warns_of_leak(tmp_path, caplog):
    expected = json.loads((STORED / "finished-run" / "metrics.json").read_text())
    assert kge.fit(GRAPH, copy_stored("finished-run", tmp_path), OPTIONS) == expected
    assert "in train reversed" in caplog.text
    assert kge.evaluate(kge.load(STORED / "finished-run"), GRAPH)["mrr"] == pytest.approx(
        expected["test"]["mrr"]
    )


def test_unfinished_run_keeps_split(tmp_path):
    shutil.copy(STORED / "finished-run" / "run.json", tmp_path)
    kge.fit(GRAPH, tmp_path, replace(OPTIONS, rerank=False))
    assert_stored_split(kge.load(tmp_path).graph.test)


def test_run_interrupted_in_sub_model_keeps_split(tmp_path):
    (tmp_path / "sub-model").mkdir()
    shutil.copy(STORED / "finished-run" / "run.json", tmp_path / "sub-model")
    kge.fit(
        GRAPH,
        tmp_path,
        kge.Options(dim=2, steps=4, model="rotate", subsampling="freq", counts="mbs", rerank=False),
    )
    assert_stored_split(kge.load(tmp_path).graph.test)


def test_study_keeps_split(tmp_path):
    kge.tune(GRAPH, directory := copy_stored("study", tmp_path), replace(OPTIONS, rerank=False), trials=2)
    assert_stored_split(kge.load(directory / "best").graph.test)


def test_query_set_keeps_split(tmp_path):
    kge.sample_queries(GRAPH, directory := copy_stored("query-set", tmp_path), train=0, held_out=1)
    assert_stored_split(kge.read_graph(directory).test)


def test_graph_data_bin_keeps_split(tmp_path):
    inputs = fairseq_kg.GraphInputs(graph=[GRAPH], whole_entities=True)
    fairseq_kg.prepare_graph(inputs, directory := copy_stored("graph-data-bin", tmp_path))
    assert_stored_split(TokenizedGraph(directory).splits["test"])

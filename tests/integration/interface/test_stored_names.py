"""File names, JSON keys, tensor names and digests that later versions must read and write unchanged."""

import argparse
import json
import subprocess
import sys
import time

import marisa_trie
import pytest
import torch
from safetensors import safe_open

import kge
from fairseq_kg.linking import build_index

CHECKPOINT_TIMEOUT_SECONDS = 120


def read_json(path):
    return json.loads(path.read_bytes())


def read_safetensors_layout(path):
    """Return the parsed header and the tensor names, with "/" for ".", which separates a key path."""
    with safe_open(path, "np") as file:
        header, names = json.loads(file.metadata()["header"]), file.keys()
    return {"header": header, "tensors": dict.fromkeys(name.replace(".", "/") for name in names)}


@pytest.mark.parametrize("name", ["run.json", "metrics.json"])
def test_kge_run_file_keeps_keys(name, kge_run, assert_released_keys):
    assert_released_keys(name, read_json(kge_run / name))


def test_kge_run_keeps_request(kge_run, assert_matches_release):
    """The digest under "data" covers the automatic split, so the next test checks it on an unsplit graph."""
    assert_matches_release("stored_values", "request", read_json(kge_run / "run.json")["request"], ["data"])


def test_graph_digest_matches_release(tmp_path):
    """The digest depends on the field order of a label. The expected value is from commit 32580e3."""
    (tmp_path / "labels.tsv").write_text("a\tAnn\na\tAnnie\n")
    options = kge.Options(dim=2, steps=1, eval=False, labels=tmp_path / "labels.tsv", rerank=False)
    kge.fit([("a", "r", "b"), ("b", "r", "a"), ("b", "s", "c")], tmp_path / "run", options)
    digest = read_json(tmp_path / "run" / "run.json")["request"]["data"]
    assert digest == "435b94f83954a5dc4043ec8c35f5019eb78817dd2874883e0a492b0abd60c299"


def test_kge_run_keeps_learning_curve(kge_run):
    assert (kge_run / "learning-curve.png").is_file()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((model, {"model": model}) for model in ("complex", "rotate", "hake", "transe", "distmult")),
        ("polye-complex", {"model": "polye", "projection": "complex"}),
        ("polye-network", {"model": "polye", "projection": "network"}),
    ],
)
def test_kge_model_keeps_tensor_names(name, options, demo_data, tmp_path, assert_released_keys):
    kge.fit(
        demo_data / "graph.tsv", tmp_path, kge.Options(**options, dim=8, steps=1, eval=False, rerank=False)
    )
    assert_released_keys(f"{name}/model.safetensors", read_safetensors_layout(tmp_path / "model.safetensors"))


def test_kge_model_keeps_label_field_order(kge_run):
    with safe_open(kge_run / "model.safetensors", "np") as file:
        names = json.loads(file.get_tensor("names").tobytes())
    assert names.keys() >= {"entities", "relations", "labels"}
    assert names["labels"] == [["Munich", "München", "", True], ["Munich", "Minga", "", False]]


def test_kge_checkpoint_keeps_tensor_names(demo_data, tmp_path, assert_released_keys):
    flags = ["--dim", "8", "--steps", "1000000", "--n3", "0.1", "--checkpoint-seconds", "0"]
    arguments = [sys.executable, "-m", "kge.train", demo_data / "graph.tsv", "--out", tmp_path, *flags]
    checkpoint = tmp_path / "checkpoint.safetensors"
    deadline = time.monotonic() + CHECKPOINT_TIMEOUT_SECONDS
    with subprocess.Popen(arguments) as process:
        try:
            while not checkpoint.exists():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            process.kill()
    assert_released_keys("checkpoint.safetensors", read_safetensors_layout(checkpoint))


@pytest.mark.parametrize(
    "name",
    [
        *("stages.json", "plan.json", "size.json", "results.json", "names/index.json"),
        *("tag/data-bin/corpus.json", "tag/model/model.json", "tag/model/annotator/annotator.json"),
    ],
)
def test_translation_run_file_keeps_keys(name, translation_run, assert_released_keys):
    assert_released_keys(name, read_json(translation_run / name))


def test_translation_run_keeps_documented_files(translation_run):
    names = ["report.html", "sentencepiece.model", "tag/checkpoints/train.log", "tag/translations/short.txt"]
    names += ["tag/model/annotator/disputed.json", "tag/model/ctranslate2", "tag/data-bin/train.sizes.bin"]
    names += ["tag/data-bin/train.source.bin", "tag/data-bin/train.target.bin"]
    assert [name for name in names if not (translation_run / name).exists()] == []


def test_translation_run_keeps_stage_keys(translation_run, assert_matches_release):
    """The key of `names` depends on the field order of a name. Later keys depend on trained files."""
    stored = read_json(translation_run / "stages.json")
    keys = {name: stored["stages"][name]["key"] for name in ("size.json", "names", "sentencepiece.model")}
    assert_matches_release("stored_values", "stages", {"settings": stored["settings"], "keys": keys})


def test_translation_run_keeps_plan_field_order(translation_run):
    """The key of a training stage is a digest of the plan, serialized in this order."""
    assert list(read_json(translation_run / "plan.json")["plan"])[:11] == [
        *("task", "size", "updates", "max_tokens", "accumulate", "rate", "dropout", "validations"),
        *("seed", "processes", "gpu"),
    ]


def test_name_index_keeps_record_layout(tmp_path, assert_matches_release):
    graph = kge.read_graph([("Munich", "located_in", "Germany"), ("Lola_(song)", "about", "Munich")])
    build_index(tmp_path / "index", graph, [("Munich", "Munich", "München")], "en", "de")
    records = {
        name: sorted(marisa_trie.Trie().load(str(tmp_path / "index" / f"{name}.marisa")))
        for name in ("senses", "spellings", "entities")
    }
    assert_matches_release("stored_values", "name index", records)


def describe_checkpoint(path):
    torch.serialization.add_safe_globals([argparse.Namespace])
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    history = checkpoint["optimizer_history"][-1]
    return {"criterion_name": history["criterion_name"], "state_dict": list(checkpoint["model"])}


def test_translation_checkpoint_keeps_names(translation_run, assert_matches_release):
    path = translation_run / "tag" / "checkpoints" / "checkpoint_last.pt"
    assert_matches_release("stored_values", "kg_translation checkpoint", describe_checkpoint(path))


def test_entity_vectors_keep_tensor_names(translation_run, assert_released_keys):
    path = translation_run / "tag" / "data-bin" / "entities.safetensors"
    assert_released_keys("entities.safetensors", read_safetensors_layout(path))


def test_graph_checkpoint_keeps_names(graph_model, assert_matches_release):
    path = graph_model.parent / "checkpoints" / "checkpoint_last.pt"
    assert_matches_release("stored_values", "kg_seq2seq checkpoint", describe_checkpoint(path))


@pytest.mark.parametrize("name", ["graph/graph.safetensors", "weights.safetensors", "pieces.safetensors"])
def test_graph_model_keeps_tensor_names(name, graph_model, assert_released_keys):
    assert_released_keys(name, read_safetensors_layout(graph_model / name))

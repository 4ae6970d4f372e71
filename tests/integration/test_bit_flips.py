"""A flipped bit in any stored file is reported as damage to that file."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import fairseq_kg
import kge
from fairseq_kg.conversion.checkpoints import _read_checkpoint
from fairseq_kg.data import entity_vectors, token_vectors
from fairseq_kg.data.data_bin import IndexedTokenDataset, read_batching_sizes
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.patches import apply_patches
from fairseq_kg.pipeline.stages import StageCache
from kge import InputError
from kge.queries.betae import read_query_set
from kge.utils.listings import LISTING_FILE, write_listing
from kge.utils.storage import read_json, write_json

STORED = Path(__file__).parents[1] / "data"
GRAPH = STORED / "kge" / "graph"
OPTIONS = kge.Options(dim=2, steps=4, n3=0.01, device="cpu")
FLIPS_PER_FILE = 6


def assert_flips_are_reported(path, read):
    original, generator = path.read_bytes(), random.Random(path.name)
    for _ in range(FLIPS_PER_FILE):
        content = bytearray(original)
        content[generator.randrange(len(content))] ^= 1 << generator.randrange(8)
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{re.escape(path.name)}: .*damaged"):
            read()
            pytest.fail(f"the flip in {path} was not detected")
    path.write_bytes(original)


def translate_sentence(directory):
    fairseq_kg.Translator(directory, [("m", "Munich", "München")], device="cpu").translate(
        ["We are in Munich."]
    )


def read_data_bin(directory):
    for path in directory.glob("*.bin"):
        split, side, _ = path.name.split(".")
        if side == "sizes":
            read_batching_sizes(directory, split)
        else:
            IndexedTokenDataset(directory, split, side)
    fairseq_kg.Linker(directory / "annotator" / "names")
    entity_vectors.read_table(directory / "entities.safetensors")
    fairseq_kg.export(directory, [STORED / "fairseq_kg" / "checkpoint.pt"], directory.with_name("model"))


def read_graph_model(directory):
    token_vectors.read_token_vectors(directory, "en")
    fairseq_kg.LinkPredictor(directory)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("model", translate_sentence),
        ("pretrained-model", translate_sentence),  # the layout of the conversion cache
        ("data-bin", read_data_bin),
        ("graph-data-bin", TokenizedGraph),
        ("graph-model", read_graph_model),
    ],
)
def test_flip_in_output_directory_is_reported(name, read, tmp_path):
    directory = shutil.copytree(STORED / "fairseq_kg" / name, tmp_path / name)
    for path in list(directory.rglob(LISTING_FILE)):
        write_listing(path.parent, "example")
    read(directory)
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        assert_flips_are_reported(path, lambda: read(directory))


def test_flip_in_query_set_is_reported(tmp_path):
    kge.sample_queries(GRAPH, tmp_path / "queries", train=2, held_out=2)
    for path in sorted((tmp_path / "queries").iterdir()):
        assert_flips_are_reported(path, lambda: read_query_set(tmp_path / "queries"))
    assert_flips_are_reported(
        tmp_path / "queries/train.parquet", lambda: kge.read_graph(tmp_path / "queries")
    )


def test_flip_in_training_run_is_reported(tmp_path, monkeypatch):
    def fit_model():
        return kge.fit(GRAPH, tmp_path, OPTIONS)

    with monkeypatch.context() as patch:  # leaves the final checkpoint
        patch.setattr("kge.pipeline.run_files.write_final_metrics", lambda directory, metrics: None)
        fit_model()
    assert_flips_are_reported(tmp_path / "checkpoint.safetensors", fit_model)
    fit_model()
    for name in ("run.json", "metrics.json", "model.safetensors", "reranker.safetensors"):
        assert_flips_are_reported(tmp_path / name, fit_model)
    for path in (tmp_path / "model.safetensors", tmp_path / "reranker.safetensors"):
        assert_flips_are_reported(path, lambda: kge.load(tmp_path, "cpu").predict("ann", "knows", None))


@pytest.mark.parametrize("name", ["tuning.json", "optuna-journal.log"])
def test_flip_in_study_is_reported(name, tmp_path):
    kge.tune(GRAPH, tmp_path, OPTIONS, trials=1)
    assert_flips_are_reported(tmp_path / name, lambda: kge.tune(GRAPH, tmp_path, OPTIONS, trials=1))


def test_flip_in_stage_output_is_reported_instead_of_rerunning_later_stages(tmp_path):
    def write_embeddings(directory):
        shutil.copytree(STORED / "kge" / "finished-run", directory)
        (directory / "learning-curve.png").write_bytes(b"image")

    def run_stages():
        cache = StageCache(tmp_path, {})
        inputs = [
            cache.run_stage("sentencepiece.model", 1, lambda path: path.write_bytes(b"tokenizer")),
            cache.run_stage("embeddings", 1, write_embeddings),
        ]
        read_json(cache.run_stage("plan.json", inputs, lambda path: write_json(path, {"format": 1})), 1)

    run_stages()
    for name in ("stages.json", "plan.json", "sentencepiece.model", "embeddings/model.safetensors"):
        assert_flips_are_reported(tmp_path / name, run_stages)


def test_flip_in_fairseq_checkpoint_is_reported(tmp_path):
    apply_patches()
    from fairseq import checkpoint_utils

    state = checkpoint_utils.load_checkpoint_to_cpu(str(STORED / "fairseq_kg" / "checkpoint.pt"))
    state = {"model": state["model"], "cfg": {"model": None}}
    checkpoint_utils.torch_persistent_save(state, str(path := tmp_path / "checkpoint_last.pt"))
    assert _read_checkpoint(path)[1].keys() == state["model"].keys()
    assert_flips_are_reported(path, lambda: _read_checkpoint(path))
    assert_flips_are_reported(path, lambda: checkpoint_utils.load_checkpoint_to_cpu(str(path)))


def test_vector_verifies_only_its_block(tmp_path, monkeypatch):
    monkeypatch.setattr("kge.utils.array_checksums._MIN_BLOCK_BYTES", 1)
    kge.fit(GRAPH, tmp_path, OPTIONS)
    model, path = kge.load(tmp_path, "cpu"), tmp_path / "model.safetensors"
    expected, content = model.vector("ann"), bytearray(path.read_bytes())
    content[content.index(model.vector("bob").tobytes())] ^= 1
    path.unlink()
    path.write_bytes(content)
    model = kge.load(tmp_path, "cpu")
    assert (model.vector("ann") == expected).all()
    for read in (
        lambda: model.vector("bob"),
        lambda: model.score([("ann", "knows", "bob")]),
        lambda: model.predict("ann", "knows", None),
        lambda: model.nearest("ann"),
        lambda: model.query("?y : knows(ann, ?y)"),
        lambda: kge.evaluate(model, GRAPH),
        lambda: kge.export(model, tmp_path / "vectors.tsv"),
    ):
        with pytest.raises(InputError, match=r"model\.safetensors: .*damaged"):
            read()


def test_edited_run_file_is_accepted_only_without_its_checksum(tmp_path):
    expected = kge.fit(GRAPH, tmp_path, OPTIONS)
    document = json.loads((path := tmp_path / "run.json").read_text())
    path.write_text(json.dumps(document | {"request": document["request"] | {"steps": "4"}}))
    with pytest.raises(InputError, match=r"run\.json: .*`steps='4'`"):
        kge.fit(GRAPH, tmp_path, OPTIONS)
    document["settings"]["rate"] = 0.5
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r'run\.json: .*damaged.*delete its "checksum"'):
        kge.fit(GRAPH, tmp_path, OPTIONS)
    del document["checksum"]
    path.write_text(json.dumps(document))
    assert kge.fit(GRAPH, tmp_path, OPTIONS) == expected

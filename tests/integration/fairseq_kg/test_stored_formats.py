"""Every later version must load the files in tests/data unchanged. Add files; never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.data.data_bin import IndexedTokenDataset, read_batching_sizes
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.pipeline.stages import FORMAT, StageCache
from fairseq_kg.pipeline.training import Plan
from kge import InputError
from kge.utils.storage import read_arrays, read_json, write_arrays

STORED_DIRECTORY = Path(__file__).parents[2] / "data" / "fairseq_kg"


def translate_sentence(model):
    # int8 rounding depends on the CPU's instruction set, and decides near ties of this tiny model.
    translator = fairseq_kg.Translator(model, [("m", "Munich", "München")], precision="float32")
    return translator.translate(["We are in Munich."])[0]


def predict_tail(model):
    return fairseq_kg.LinkPredictor(model).predict("Rome", "in", None, k=1)[0].entity


def export_and_translate(data_bin):
    IndexedTokenDataset(data_bin, "train", "source")
    fairseq_kg.export(data_bin, [STORED_DIRECTORY / "checkpoint.pt"], data_bin.with_name("exported"))
    return translate_sentence(data_bin.with_name("exported"))


LOADERS = {
    "model": translate_sentence,
    "pretrained-model": translate_sentence,
    "data-bin": export_and_translate,
    "graph-model": predict_tail,
}


@pytest.mark.parametrize("name", LOADERS)
def test_stored_model_output_is_unchanged(name, tmp_path):
    expected = "Italy" if name == "graph-model" else "Wir sind in München."
    assert LOADERS[name](shutil.copytree(STORED_DIRECTORY / name, tmp_path / name)) == expected


def test_stored_data_contents_are_unchanged():
    directory = STORED_DIRECTORY / "data-bin"
    sides = (
        IndexedTokenDataset(directory, "train", "source")[2],
        IndexedTokenDataset(directory, "valid", "reference")[2],
    )
    assert list(map(Annotator(directory).tokenizer.decode, sides)) == ["I like Cologne.", "Ich mag Köln."]
    assert read_batching_sizes(directory, "train").shape == (2, 12)
    assert fairseq_kg.Linker(directory / "annotator" / "names").link("in Vienna")[0].target == "Wien"
    graph = TokenizedGraph(STORED_DIRECTORY / "graph-data-bin")
    assert len(graph.get_triples("train")) == 6 and "Czechia" in graph.names


def test_stored_run_keeps_plan_and_settings(tmp_path):
    directory = shutil.copytree(STORED_DIRECTORY / "run", tmp_path / "run")
    assert Plan(**read_json(directory / "plan.json", FORMAT)["plan"]).updates == 300
    assert read_json(directory / "size.json", FORMAT)["size"] == "tiny"
    (directory / "checkpoints").mkdir()
    (directory / "checkpoints" / "checkpoint_last.pt").touch()
    with pytest.raises(InputError, match=r"updates.*300.*5"):
        StageCache(directory, {"updates": 5})


VERSIONED_FILES = [
    path.relative_to(STORED_DIRECTORY)
    for name in LOADERS
    for path in sorted((STORED_DIRECTORY / name).rglob("*"))
    if path.suffix in (".json", ".safetensors")
    and path.parent.name != "ctranslate2"
    and path.name not in ("tokenizer.json", "pieces.safetensors")  # third-party; read only by `prepare`
]


@pytest.mark.parametrize("file", VERSIONED_FILES, ids=str)
def test_newer_or_truncated_file_is_rejected(file, tmp_path):
    name, path = file.parts[0], tmp_path / file
    directory = shutil.copytree(STORED_DIRECTORY / name, tmp_path / name)
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 99}))
    else:
        arrays, header = read_arrays(path, 1)
        write_arrays(path, arrays, header | {"format": 99})
    with pytest.raises(InputError, match=f"{path.name}: .*99"):
        LOADERS[name](directory)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{path.name}: "):
        LOADERS[name](directory)


@pytest.mark.parametrize(
    "file",
    [
        "model/ctranslate2/model.bin",
        "model/ctranslate2/config.json",
        "model/annotator/sentencepiece.model",
        "model/annotator/names/senses.marisa",
        "pretrained-model/annotator/tokenizer.json",
    ],
)
def test_truncated_model_file_is_rejected(file, tmp_path):
    name = Path(file).parts[0]
    directory = shutil.copytree(STORED_DIRECTORY / name, tmp_path / name)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-41])
    with pytest.raises(InputError, match=Path(file).parent.name):
        translate_sentence(directory)

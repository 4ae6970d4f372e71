import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import fairseq_kg
from fairseq_kg.data import data_bin, entity_vectors
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer
from kge import InputError

LINE = "Today Zorbograd plays Cape Town."

MARKUP_LINE = "<script>alert(1)</script> is in Munich."


def read_table(directory):
    return entity_vectors.read_table(directory / data_bin.ENTITIES_FILE)


def get_input_flags(directory):
    text = "-s", "en", "-t", "de", "--train", directory / "train", "--valid", directory / "few"
    return *text, "--graph", directory / "graph.tsv", "--names", directory / "names.tsv"


@pytest.mark.usefixtures("forked_trainers")
def test_graph_model_is_reusable_for_another_target_language(data, data_bins, graph_run, tmp_path):
    for split in ("train", "few"):
        shutil.copy(data / f"{split}.en", tmp_path)
        (tmp_path / f"{split}.xx").write_bytes((data / f"{split}.de").read_text("utf-8").upper().encode())
    inputs = fairseq_kg.Inputs(
        source_lang="en",
        target_lang="xx",
        train=tmp_path / "train",
        valid=tmp_path / "few",
        graph_model=graph_run / "model",
    )
    fairseq_kg.run(inputs, ["subword"], tmp_path / "run", fairseq_kg.Budget(updates=30))
    assert [path.parent.name for path in (tmp_path / "run").rglob("checkpoints")] == ["subword"]
    assert np.array_equal(
        read_table(tmp_path / "run" / "subword" / "data-bin"), read_table(data_bins["subword"])
    )
    translation = fairseq_kg.Translator(tmp_path / "run" / "subword" / "model").translate([LINE])[0]
    assert translation.isupper()  # false for an empty string


def test_mismatched_sentencepiece_model_raises_before_writing(data, subword_inputs, tmp_path):
    SentencePieceTokenizer.train_model(read_lines(data / "train.en"), 700, tmp_path / "other.model")
    with pytest.raises(InputError, match=r"other\.model: .* fingerprint"):
        fairseq_kg.run(
            replace(subword_inputs, spm=tmp_path / "other.model", vocab_size=None, embeddings=None),
            ["subword"],
            tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()


def test_run_executes_all_stages_and_reruns_only_outdated_ones(command, forked_command, data, tmp_path):
    data, output_directory = shutil.copytree(data, tmp_path / "data"), tmp_path / "out"
    for language, city in (("en", "Munich"), ("de", "München")):
        (data / f"markup.{language}").write_text(f"{MARKUP_LINE}\nI like {city}.\n", encoding="utf-8")
    arguments = (
        "run",
        *get_input_flags(data),
        "--method",
        "plain",
        "tag",
        "--control",
        "tag",
        "--out",
        output_directory,
        "--json",
    )
    arguments += "--max-minutes", 0.08, "--jobs", 2

    first = forked_command("fairseq-kg", *arguments, "--test", data / "markup")
    results = json.loads(first.stdout)
    updates = re.findall(r"^fairseq-train .* --max-update (\d+) ", first.stderr, re.MULTILINE)
    assert updates == [str(results["plan"]["updates"])] * 3
    assert not re.search("DEBUG|INFO|Warning", first.stderr)
    assert results["tests"]["markup"]["coverage"]["links"] == 2
    assert (
        "München"
        in fairseq_kg.Translator(output_directory / "tag" / "model").translate(["I like Munich."])[0]
    )
    report = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in report and "<script" not in report
    assert "like <mark>Munich</mark>." in report and not re.search('(src|href)="(?!data:)', report)
    assert [scores.get("against") for scores in results["tests"]["markup"]["methods"].values()] == [
        None,
        "plain",
        "tag",
    ]
    assert all(len(curve["valid"]) >= 1 for curve in results["curves"].values())

    (data / "markup.en").write_text("I like Paris.\nHello.\n")
    second = command("fairseq-kg", *arguments, "--test", data / "markup")
    rerun_stages = re.findall(r"^(\S+): done", second.stderr, re.MULTILINE)
    systems = "plain", "tag", "tag-shuffled"
    stages = [f"{system}/{stage}" for stage in ("data-bin", "translations/markup.json") for system in systems]
    assert rerun_stages == [*stages, "results.json"]


def test_run_trains_equivalent_systems_once_and_scores_default_precision(forked_command, data, tmp_path):
    for language in ("en", "de"):
        lines = [next(read_lines(data / f"{split}.{language}")) for split in ("train", "few")]
        (tmp_path / f"mixed.{language}").write_text("\n".join(lines), encoding="utf-8")
    output_directory = tmp_path / "out"
    arguments = "run", *get_input_flags(data)[:8], "--names", data / "names.tsv", "--test", tmp_path / "mixed"
    arguments += "--updates", 4, "--vocab-size", 500, "--device", "cpu", "--out", output_directory
    forked_command("fairseq-kg", *arguments, "--method", "tag")
    result = forked_command("fairseq-kg", *arguments, "--method", "kg", "tag")
    assert "fairseq-train" not in result.stderr and "1 source lines of mixed occur" in result.stderr
    assert re.search(
        r"^mixed\ttag\t.*\tint8\tsame system as kg; BLEU .* without", result.stdout, re.MULTILINE
    )
    results = json.loads((output_directory / "results.json").read_bytes())
    scores = results["tests"]["mixed"]["methods"]
    assert results["same_as"] == {"tag": "kg"} and scores["kg"] == scores["tag"]
    report = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "kg and tag are the same system" in report and "translated in int8" in report

    shutil.rmtree(output_directory / "tag")
    directory = output_directory / "kg"
    translator = fairseq_kg.Translator(directory / "model", device="cpu")
    expected = list(read_lines(directory / "translations" / "mixed.txt"))
    assert translator.translate(read_lines(tmp_path / "mixed.en")) == expected
    flags = (
        "--user-dir",
        fairseq_kg.USER_DIR,
        "--task",
        "kg_translation",
        "--cpu",
        "--max-len-b",
        5,
        "--num-workers",
        0,
    )
    checkpoint = directory / "checkpoints" / "checkpoint_best.pt"
    assert (
        "D-1"
        in forked_command("fairseq-generate", directory / "data-bin", *flags, "--path", checkpoint).stdout
    )


def test_score_reports_leaked_lines_and_unknown_forced_names(command, data):
    files = data / "few.de", "--reference", data / "few.de", "--source", data / "few.en"
    result = command("fairseq-kg", "score", *files, "--names", data / "names.tsv", "--train", data / "few.en")
    assert "forced\tunknown" in result.stdout and "every line is in the training text" in result.stdout


def test_prepare_trains_vectors_and_agrees_with_link_command(forked_command, data, tmp_path):
    manifest = json.loads(
        forked_command("fairseq-kg", "prepare", *get_input_flags(data), "--out", tmp_path, "--json").stdout
    )
    assert (tmp_path / "entities.safetensors").exists()
    text = (data / "few.en").read_text(encoding="utf-8")
    linked = json.loads(
        forked_command("fairseq-kg", "link", *get_input_flags(data)[-4:], "--json", stdin=text).stdout
    )
    assert linked["coverage"]["links"] == len(linked["links"]) == manifest["splits"]["valid"]["links"]
    assert (linked["links"][0]["text"], linked["links"][0]["target"]) == ("Munich", "München")


def test_invalid_names_file_prints_one_error_and_writes_nothing(command, data, tmp_path):
    (tmp_path / "names.tsv").write_text("a\tb\nc\n")
    flags = *get_input_flags(data)[:-1], tmp_path / "names.tsv"
    error = command("fairseq-kg", "run", *flags, "--out", tmp_path / "out", fails=True).stderr
    graph_layout, message = error.splitlines()
    assert "graph.tsv: " in graph_layout and "names.tsv:2: " in message
    assert not (tmp_path / "out").exists()

"""A model trained by stock fairseq-train, used through fairseq's commands and fairseq-kg's."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import sacrebleu
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fairseq_kg
from fairseq_kg.formats.lines import read_lines
from kge import InputError

PLUGIN_FLAGS = "--user-dir", fairseq_kg.USER_DIR, "--task", "kg_translation"
TRAINING_FLAGS = """
    --arch kg_transformer_tiny --encoder-embed-dim 64 --dropout 0 --optimizer adam --lr 0.005 --max-tokens 800
    --lr-scheduler polynomial_decay --warmup-updates 40 --total-num-update 450 --clip-norm 1 --log-format json
    --eval-bleu --best-checkpoint-metric bleu --maximize-best-checkpoint-metric --no-epoch-checkpoints
    --validate-interval 99 --save-interval 99
"""


def parse_log_records(log, kind):
    return [json.loads(record) for record in re.findall(rf"\| {kind} \| (\{{.*\}})", log)]


def parse_output_lines(output, line_type):
    """Return the text of fairseq's S-, T- or D- lines, in input order."""
    matches = re.findall(rf"^{line_type}-(\d+)\t(?:-?[\d.e-]+\t)?(.*)$", output, re.MULTILINE)
    return [text for _, text in sorted(matches, key=lambda match: int(match[0]))]


@pytest.fixture(scope="module")
def trained(command, forked_command, data_bins, tmp_path_factory):
    """The checkpoint directory, and the log of the resumed training run."""
    directory = tmp_path_factory.mktemp("checkpoints")
    arguments = (
        data_bins["tag-hints"],
        *PLUGIN_FLAGS,
        *TRAINING_FLAGS.split(),
        "--save-dir",
        directory,
        "--max-update",
    )
    forked_command("fairseq-train", *arguments, 200, "--num-workers", 0)
    result = command("fairseq-train", *arguments, 450)
    return directory, result.stdout + result.stderr


@pytest.fixture(scope="module")
def model_arguments(data_bins, trained):
    return data_bins["tag-hints"], *PLUGIN_FLAGS, "--path", trained[0] / "checkpoint_last.pt"


@pytest.fixture(scope="module")
def generated(command, model_arguments):
    result = command("fairseq-generate", *model_arguments)
    assert "hydra.cc" not in result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def model(command, data_bins, trained, tmp_path_factory):
    """Exported from a copy of the data-bin that is then deleted, so it must be self-contained."""
    directory = tmp_path_factory.mktemp("export")
    data_bin = shutil.copytree(data_bins["tag-hints"], directory / "data-bin")
    checkpoint = trained[0] / "checkpoint_last.pt"
    result = command(
        "fairseq-kg", "export", data_bin, "--checkpoint", checkpoint, "--out", directory / "model"
    )
    assert result.stdout == result.stderr == ""  # no logs or warnings from fairseq and hydra
    shutil.rmtree(data_bin)
    return directory / "model"


def test_training_resumes_and_learns(trained):
    directory, log = trained
    fairseq_kg.register()  # allows the checkpoint's types under weights_only
    assert re.search(r"Loaded checkpoint .*checkpoint_last.pt \(epoch \d+ @ 200 updates\)", log)
    assert float(parse_log_records(log, "valid")[-1]["valid_bleu"]) > 70
    assert torch.load(directory / "checkpoint_last.pt", weights_only=True)["model"][
        "encoder.features.projection"
    ].any()


def test_data_loader_workers_print_no_log_lines(trained):
    _, log = trained
    assert "'num_workers': 1," in log
    assert "| DEBUG |" not in log and log.count("tensorboardX:") <= 1  # fairseq logs this on import


def test_generate_outputs_every_line_with_names_and_references(generated, data):
    assert parse_output_lines(generated, "S") == list(read_lines(data / "few.en"))
    assert parse_output_lines(generated, "T") == list(read_lines(data / "few.de"))
    outputs = parse_output_lines(generated, "D")
    assert len(outputs) == 21 and "München" in outputs[0]


def test_generate_restores_reordered_names(generated):
    outputs = dict(zip(parse_output_lines(generated, "S"), parse_output_lines(generated, "D"), strict=True))
    assert outputs["Hungary was beaten by Norway."] == "Norwegen hat Ungarn geschlagen."


def test_train_generate_and_validate_match_sacrebleu(
    forked_command, trained, model_arguments, generated, data
):
    bleu = sacrebleu.corpus_bleu(
        parse_output_lines(generated, "D"), [list(read_lines(data / "few.de"))]
    ).score
    assert f"BLEU = {bleu:.2f} " in generated
    training_record = parse_log_records(trained[1], "valid")[-1]
    result = forked_command("fairseq-validate", *model_arguments, "--max-tokens", 800, "--log-format", "json")
    validated = parse_log_records(result.stdout + result.stderr, "valid")[-1]
    assert float(training_record["valid_bleu"]) == float(validated["valid_bleu"]) == round(bleu, 2)
    assert training_record["valid_loss"] == validated["valid_loss"]


def test_interactive_matches_generate_and_splits_lines_at_lf(
    forked_command, model_arguments, generated, data, tmp_path
):
    (tmp_path / "in.txt").write_bytes((data / "few.en").read_bytes() + b"\nMunich\ris far.\n")
    output = forked_command(
        "fairseq-interactive", *model_arguments, "--input", tmp_path / "in.txt", "--buffer-size", 8
    ).stdout
    *outputs, empty, last = parse_output_lines(output, "D")
    assert outputs == parse_output_lines(generated, "D") and empty == "" and "München" in last


def test_generate_rejects_other_data_bin(forked_command, data_bins, model_arguments):
    error = forked_command("fairseq-generate", data_bins["kg"], *model_arguments[1:], fails=True).stderr
    assert re.search(r"error: .*annotator\.json: the checkpoint was not trained with this file", error)


def test_translate_matches_generate_and_accepts_new_names(command, model, generated, data, tmp_path):
    (tmp_path / "new.tsv").write_text("x\tQuuxville\tQüxstadt 東\n", encoding="utf-8")
    text = (data / "few.en").read_text(encoding="utf-8") + "\r\nI am flying to Quuxville tomorrow."
    flags = "--names", tmp_path / "new.tsv", "--precision", "float32"
    output = command("fairseq-kg", "translate", model, *flags, stdin=text).stdout
    assert output.split("\n") == [
        *parse_output_lines(generated, "D"),
        "",
        "Ich fliege morgen nach Qüxstadt 東.",
        "",
    ]


def test_long_lines_are_segmented_without_truncation(model):
    translator, sentence = fairseq_kg.Translator(model), "I am flying to Munich tomorrow."
    assert "München" in fairseq_kg.Translator(model, beam=1).translate([f"{sentence} " * 30])[0]
    short, long, unpunctuated = translator.translate(
        [sentence, " ".join([sentence] * 60), "from Munich to " * 60]
    )
    assert long == " ".join([short] * 60)
    assert unpunctuated.count("München") >= 60
    address = "https://example.com/" + "a8Zq3kX9" * 30
    assert translator.translate([f"{sentence} {address} {sentence}"]) == [f"{short} {address} {short}"]


def test_translating_imports_no_fairseq_and_no_torch(command, model):
    code = f"import sys, fairseq_kg as f; f.Translator({str(model)!r}).translate(['Hi']); print(*sys.modules)"
    assert not {"fairseq", "torch", "spacy"} & set(command("python", "-c", code).stdout.split())


def test_score_reports_name_accuracy_and_signatures(command, model, data, tmp_path):
    text = (data / "few.en").read_text(encoding="utf-8")
    (tmp_path / "out.jsonl").write_bytes(
        command("fairseq-kg", "translate", model, "--json-lines", stdin=text).stdout.encode()
    )
    files = "--reference", data / "few.de", "--source", data / "few.en", "--baseline", data / "few.en"
    names = "--graph", data / "graph.tsv", "--names", data / "names.tsv", "--train", data / "train.en"
    scores = json.loads(
        command("fairseq-kg", "score", tmp_path / "out.jsonl", *files, *names, "--json").stdout
    )
    assert "tok:13a" in scores["bleu_signature"] and scores["chrf"] > 70 and scores["p_values"]["bleu"] < 0.01
    assert scores["names"]["unseen"]["cases"] > 8 and scores["names"]["unseen"]["accuracy"] > 0.9


def test_register_does_not_configure_logging(command):
    code = (
        "import fairseq_kg, logging; fairseq_kg.register(); print(logging.root.level, logging.root.handlers)"
    )
    assert command("python", "-c", code).stdout == "30 []\n"


IMPORT_PLUGIN_CODE = """
import argparse, fairseq.tasks, fairseq.models, fairseq.utils
fairseq.utils.import_user_module(argparse.Namespace(user_dir={!r}))
print("kg_translation" in fairseq.tasks.TASK_REGISTRY, "kg_transformer" in fairseq.models.ARCH_MODEL_REGISTRY)
"""


def test_user_dir_works_when_the_package_was_imported_first(command, forked_command):
    user_dir = command("fairseq-kg", "user-dir").stdout.strip() + "/"
    assert (
        forked_command("python", "-c", "import fairseq_kg" + IMPORT_PLUGIN_CODE.format(user_dir)).stdout
        == "True True\n"
    )


@pytest.mark.skipif(
    Path(sys.prefix).resolve() not in fairseq_kg.USER_DIR.parents, reason="an editable install"
)
@pytest.mark.parametrize("prelude", ["", "import fairseq_kg"])
def test_user_dir_works_by_name_outside_the_checkout(forked_command, prelude):
    assert (
        forked_command("python", "-c", prelude + IMPORT_PLUGIN_CODE.format("fairseq_kg")).stdout
        == "True True\n"
    )


def test_stream_yields_lines_before_invalid_line(model):
    translations = fairseq_kg.Translator(model).stream(["I am flying to Munich tomorrow.", "a\0b\0"])
    assert "München" in next(translations).text
    with pytest.raises(InputError, match="<input>:2: "):
        next(translations)


@given(
    st.lists(st.text("aM .\t\r\x85\u2028<>▁￨😀", max_size=8) | st.just("I like Munich. " * 20), max_size=5)
)
@settings(max_examples=15)
def test_translation_is_independent_of_batching(model, lines):
    translator = fairseq_kg.Translator(model, beam=1, precision="float32")
    streamed = [translation.text for translation in translator.stream(lines, buffer=3)]
    assert streamed == [translator.translate([line])[0] for line in lines] and "\n" not in "".join(streamed)

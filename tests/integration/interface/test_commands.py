"""Commands, flags, fairseq's registered names, environment variables and extras."""

import inspect
import io
import json
import socket
import subprocess
import sys
import tomllib
from itertools import accumulate
from operator import getitem
from pathlib import Path

import pytest
import sentencepiece
import transformers
from cyclopts import Parameter

import fairseq_kg
import kge
from fairseq_kg.cli import app as fairseq_kg_app
from kge.cli import app as kge_app

APPS = {"kge": kge_app, "fairseq-kg": fairseq_kg_app}
COMMANDS = [
    *(f"kge {name}" for name in ("train", "tune", "evaluate", "stats", "predict", "query", "sample-queries")),
    *(f"kge {name}" for name in ("score", "nearest", "vector", "export")),
    *(f"fairseq-kg {name}" for name in ("demo", "run", "prepare", "export", "translate", "link", "score")),
    *(f"fairseq-kg graph {name}" for name in ("train", "predict", "evaluate", "prepare", "export")),
]
ARCHITECTURES = ["kg_transformer_tiny", "kg_transformer", "kg_transformer_base", "kg_transformer_big"]


def describe_arguments(command):
    """Map each flag, and the index of each positional, to its default, choices and arity."""
    program, *subcommands = command.split()
    apps = list(accumulate(subcommands, getitem, initial=APPS[program]))
    # A subcommand inherits `default_parameter`, which decides the negations, from its parents.
    default_parameter = Parameter.combine(*(app.default_parameter for app in apps))
    descriptions, positional_count = {}, 0
    for argument in apps[-1].assemble_argument_collection(default_parameter=default_parameter):
        if argument.children or not argument.parse:
            continue
        description = {}
        # A required argument has no entry, so it may become optional.
        if not argument.required:
            description["default"] = json.dumps(argument.field_info.default, default=Path.as_posix)
        if choices := argument.get_choices():
            description["choices"] = list(choices)
        if argument.is_flag():
            description["is_flag"] = True
        elif argument.token_count()[1] and argument.parameter.consume_multiple:
            description["is_variadic"] = True
        if argument.field_info.kind is inspect.Parameter.POSITIONAL_ONLY:
            descriptions[f"positional {positional_count}"] = description
            positional_count += 1
        else:
            descriptions |= dict.fromkeys(argument.names, description)
    return descriptions


@pytest.fixture
def disable_network(monkeypatch):
    def reject_connection(*arguments, **keywords):
        pytest.fail(f"unexpected network access: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", reject_connection)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_keeps_arguments(command, assert_matches_release):
    assert_matches_release("commands", command, describe_arguments(command))


@pytest.mark.parametrize("program", APPS)
def test_program_prints_version(program, run_cli):
    assert run_cli(program, "--version")[0].isdigit()


def test_user_dir_prints_package_directory(run_cli):
    assert Path(run_cli("fairseq-kg", "user-dir").strip()).samefile(Path(fairseq_kg.__file__).parent)


@pytest.mark.parametrize(
    ("module", "expected"), [("kge", "sample-queries"), ("kge.train", "--dim"), ("fairseq_kg", "translate")]
)
def test_module_is_executable(module, expected):
    result = subprocess.run([sys.executable, "-m", module, "--help"], capture_output=True, check=True)
    assert expected.encode() in result.stdout


def test_project_keeps_scripts_and_extras():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["scripts"].keys() >= {"kge", "fairseq-kg"}
    assert project["optional-dependencies"].keys() >= {"pretrained", "tensorboard", "dev", "benchmarks"}


def parse_fairseq_arguments(*arguments):
    fairseq_kg.register()
    from fairseq import options

    return options.parse_args_and_arch(options.get_training_parser(), ["data-bin", *arguments])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_architecture_keeps_dimensions(architecture, assert_matches_release):
    arguments = parse_fairseq_arguments("--task", "kg_translation", "--arch", architecture)
    suffixes = "layers", "embed_dim", "ffn_embed_dim", "attention_heads", "normalize_before"
    names = [f"{side}_{suffix}" for side in ("encoder", "decoder") for suffix in suffixes]
    assert_matches_release("architectures", architecture, {name: getattr(arguments, name) for name in names})


@pytest.mark.parametrize(
    ("task", "architecture"),
    [
        ("kg_translation", "kg_transformer"),
        ("kg_translation", "kg_pretrained"),
        ("kg_seq2seq", "kg_transformer_tiny"),
    ],
)
def test_plugin_keeps_flags(task, architecture):
    selection = "--task", task, "--arch", architecture
    flags = ["--train-entity-vectors", "--cpu-float32", "--gpu-bfloat16"]
    if task == "kg_seq2seq":
        flags.append("--free-generation")
    defaults = parse_fairseq_arguments(*selection)
    overrides = parse_fairseq_arguments(*selection, *flags, "--entity-dropout", "0.3", "--dropout", "0.2")
    for name in (flag.removeprefix("--").replace("-", "_") for flag in flags):
        assert (getattr(defaults, name), getattr(overrides, name)) == (False, True)
    assert (defaults.entity_dropout, overrides.entity_dropout, overrides.dropout) == (0.1, 0.3, 0.2)


def test_kge_cache_selects_benchmark_directory(tmp_path, monkeypatch, disable_network):
    (tmp_path / "Nations").mkdir()
    for split, triple in {"train": "a\tr\tb\n", "valid": "b\tr\ta\n", "test": "a\tr\ta\n"}.items():
        (tmp_path / "Nations" / f"{split}.txt").write_text(triple)
    monkeypatch.setenv("KGE_CACHE", str(tmp_path))
    assert list(kge.read_graph("nations").entities) == ["a", "b"]


def test_fairseq_kg_cache_selects_conversion_directory(demo_data, tmp_path, monkeypatch, disable_network):
    prompt = "translate English to German: "
    lines = [prompt, *(demo_data / "test.en").read_text("utf-8").splitlines()]
    serialized = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=serialized, vocab_size=100, minloglevel=2
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=serialized.getvalue())
    vocabulary = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
    vocabulary += [(processor.id_to_piece(index), processor.get_score(index)) for index in range(3, 100)]
    config = transformers.T5Config(
        d_model=16,
        d_kv=8,
        d_ff=16,
        num_layers=1,
        num_heads=2,
        vocab_size=110,
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_de": {"prefix": prompt}},
    )
    transformers.T5Tokenizer(vocabulary, extra_ids=2).save_pretrained(tmp_path / "t5")
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    monkeypatch.setenv("FAIRSEQ_KG_CACHE", str(tmp_path / "cache"))

    fairseq_kg.Translator(tmp_path / "t5", source_lang="en", target_lang="de", device="cpu")

    assert list((tmp_path / "cache").glob("*/model.json"))

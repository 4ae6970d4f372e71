"""The examples of each page run in order on the demo's data, with reduced training budgets."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fairseq_kg.cli
import kge.cli
from fairseq_kg.demo.corpus import write_demo_data
from fixtures.manual import PAGES, read_code_blocks, split_commands

APPS = {"kge": kge.cli.app, "fairseq-kg": fairseq_kg.cli.app}
BUDGET_REDUCTIONS = {
    r" --(max-minutes|steps|updates) \d+": "",
    r"(kge[ .]train|kge tune) [^-\s]\S*": r"\g<0> --steps 5",
    r"fairseq-kg (run|graph train)": r"\g<0> --updates 2",
    r"--(trials|max-update|held-out) \d+": r"--\1 2",
    r"Options\(max_minutes=\d+": "Options(steps=5",
    r"Budget\(max_minutes=\d+": "Budget(updates=2",
}
# These need a download other than t5-small, several processes, or files that only the reader has.
UNRUNNABLE_COMMAND = re.compile(r"scripts/|torchrun|en_core_web_sm|--pretrained|big-table|\.\.\.")
# The text that each page's examples must print. Every page with a Python example must be listed.
EXPECTED_OUTPUT = {
    "README.md": '<p>Die <a href="/terms">Herstellergarantie</a>',
    "tutorial-translation.md": "['Der weiße Hai', 'Brünn']",
    "tutorial-link-prediction.md": "Berlin",
    "tutorial-research.md": "avg_epfo",
    "embeddings.md": "\tscore\t",
    "predictions.md": "Atlantis",
    "queries.md": "proved",
    "translation.md": "chrF signature",
    "graph-models.md": "hits@10",
    "fairseq.md": "BLEU = ",
    "splits.md": "train",
    "evaluation.md": "degree baseline",
    "updates.md": "'removed_facts': 1",
    "names.md": "start=7, end=13, entity='Munich'",
    "glossaries.md": "Die Herstellergarantie",
    "pretrained.md": "in München",
    "scale.md": "mrr",
}


@pytest.fixture
def workspace(tmp_path, monkeypatch, forked_trainers):
    """A working directory with the files that the examples name. Its held-out sets have three lines."""
    write_demo_data(tmp_path)
    (tmp_path / "corpus").mkdir()
    for split in ("train", "valid", "test"):
        for path in list(tmp_path.glob(f"{split}.*")):
            path.write_bytes(b"".join(path.read_bytes().splitlines(True)[: 300 if split == "train" else 3]))
            shutil.copy(path, tmp_path / "corpus")
    (tmp_path / "new-facts.tsv").write_text("Passau\tlocated_in\tGermany\n")
    (tmp_path / "terms.csv").write_text("English,German\ntrain,Zug\n")
    (tmp_path / "new-names.tsv").write_text("Passau\tPassau\tPassau\n")
    if not fairseq_kg.USER_DIR.is_relative_to(Path(sys.prefix).resolve()):
        (tmp_path / "fairseq_kg").symlink_to(fairseq_kg.USER_DIR)  # fairseq cannot find an editable install
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def reduce_budget(text):
    for pattern, replacement in BUDGET_REDUCTIONS.items():
        text = re.sub(pattern, replacement, text)
    return text


def run_command_line(line, fork_server=None):
    """Run our own commands in this process, which saves importing torch for each line."""
    program, *arguments = shlex.split(line.replace("python -m kge.train", "kge train"), comments=True)
    if program in APPS and not {"<", ">"} & set(arguments):
        function, bound_arguments, _ = APPS[program].parse_args(arguments, exit_on_error=False)
        function(*bound_arguments.args, **bound_arguments.kwargs)
        return
    if fork_server and program.startswith("fairseq-") and not re.search(r"[<>|$;&*]", line):
        result = fork_server.run_command([shutil.which(program), *arguments])
    else:
        result = subprocess.run(["bash", "-c", line], capture_output=True, timeout=600)
    assert result.returncode == 0, result.stderr.decode()[-3000:]
    print(result.stdout.decode())


def test_every_page_with_python_examples_is_run():
    pages_with_python = {page.name for page in PAGES if "python" in dict(read_code_blocks(page))}
    assert pages_with_python <= EXPECTED_OUTPUT.keys()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name in EXPECTED_OUTPUT], ids=lambda page: page.name
)
def test_examples_run_in_order(page, workspace, fork_server, capsys):
    for language, text in read_code_blocks(page):
        if language == "python":
            exec(reduce_budget(text), {})
        for line in split_commands(text) if language == "sh" else ():
            if not UNRUNNABLE_COMMAND.search(line):
                run_command_line(reduce_budget(line), fork_server)
    assert EXPECTED_OUTPUT[page.name] in capsys.readouterr().out


def test_demo_suggests_a_working_command(workspace, monkeypatch, capsys):
    monkeypatch.setattr("fairseq_kg.demo.run.UPDATES", 3)
    monkeypatch.setattr("fairseq_kg.demo.run.METHODS", ("tag",))
    run_command_line("fairseq-kg demo")
    run_command_line(capsys.readouterr().out.splitlines()[-1].removeprefix("Try: "))
    assert "München" in capsys.readouterr().out
    assert (workspace / "runs/demo/demo-data/graph.tsv").exists()

"""The manual's commands parse, its links resolve, and its reference matches the code."""

import re
import runpy
import shlex

import pytest

import fairseq_kg.cli
import kge.cli
from fixtures.manual import PAGES, README, ROOT, read_code_blocks, split_commands

APPS = {"kge": kge.cli.app, "fairseq-kg": fairseq_kg.cli.app}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    shell_text = "".join(text for language, text in read_code_blocks(page) if language == "sh")
    for line in split_commands(shell_text):
        line = re.sub(r"^[^#]* -m kge\.train", "kge train", line)
        line = re.sub(r"^torchrun .* -m ", "", line).replace("fairseq_kg run", "fairseq-kg run")
        program, *arguments = shlex.split(re.sub(r".* \| | [<>] \S+", "", line), comments=True)
        if program in APPS and "..." not in arguments:
            assert APPS[program].parse_args(arguments, exit_on_error=False)
        elif program == "python" and arguments[0].endswith(".py"):
            assert (ROOT / arguments[0]).is_file()
        elif program.startswith("scripts/"):
            assert (ROOT / program).stat().st_mode & 0o100


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked_page = page.parent / target if target else page
        assert linked_page.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_page.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_readme_lists_every_page():
    readme_text = README.read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme_text] == []


def test_reference_pages_are_current():
    pages = runpy.run_path(ROOT / "scripts" / "generate_reference.py")["render_pages"]()
    for file_name, expected in pages.items():
        assert (ROOT / "docs" / file_name).read_text(encoding="utf-8") == expected, "regenerate the reference"

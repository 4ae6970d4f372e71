"""Write docs/reference-commands.md and docs/reference-python.md from the installed code."""

import annotationlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cyclopts import App
from cyclopts.argument import Argument

import fairseq_kg.cli
import fairseq_kg.linking
import kge.cli

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
GENERATED_NOTICE = "`scripts/generate_reference.py` generates this page from the code."


def render_argument(argument: Argument) -> str:
    names = ", ".join(f"`{name}`" for name in argument.names if not name.startswith("--empty-"))
    description = " ".join((argument.parameter.help or "").split())
    if choices := argument.get_choices():
        description += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    default = argument.field_info.default
    if argument.required:
        description += " Required."
    elif isinstance(default, str | int | float | Path) and not isinstance(default, bool):
        description += f" The default is `{default}`."
    return f"| {names} | {description.strip().replace('|', '\\|')} |"


def render_commands(app: App, path: str) -> Iterator[str]:
    """Yield a section for each command under `app`, whose own command line is `path`."""
    for name in app:
        if name.startswith("-"):
            continue
        command = app[name]
        if not command.default_command:
            yield from render_commands(command, f"{path} {name}")
            continue
        yield f"## {path} {name}"
        yield (inspect.getdoc(command.default_command) or "").partition("\n\nArgs:")[0]
        arguments = command.assemble_argument_collection(parse_docstring=True)
        if rows := [render_argument(argument) for argument in arguments if argument.show]:
            yield "\n".join(["| argument | meaning |", "|---|---|", *rows])


def render_object(name: str, value: Any, heading: str) -> Iterator[str]:
    """Yield the signature and the docstring of a function or class, and of a class's documented methods."""
    yield f"{heading} {name}"
    signature = ""
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        parameters = inspect.signature(value, annotation_format=annotationlib.Format.STRING).parameters
        unannotated = [
            parameter.replace(annotation=parameter.empty)
            for parameter in parameters.values()
            if parameter.name != "self"
        ]
        signature = f"{name}{inspect.Signature(unannotated)}"
    docstrings = [value.__doc__]
    if inspect.isclass(value) and inspect.isfunction(initializer := vars(value).get("__init__")):
        docstrings.append(initializer.__doc__)
    # dataclass and NamedTuple generate a docstring that only repeats the signature.
    texts = [inspect.cleandoc(text) for text in docstrings if text and not re.match(r"\w+\(", text)]
    yield "```text\n" + "\n\n".join(filter(None, [signature, *texts])) + "\n```"
    if inspect.isclass(value):
        for member_name, member in vars(value).items():
            if inspect.isfunction(member) and member.__doc__ and not member_name.startswith("_"):
                yield from render_object(f"{name}.{member_name}", member, heading + "#")


def render_module(module: Any) -> Iterator[str]:
    yield f"## {module.__name__}"
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            yield from render_object(name, value, "###")


def render_pages() -> dict[str, str]:
    """Return the text of each reference page by file name."""
    commands = [*render_commands(kge.cli.app, "kge"), *render_commands(fairseq_kg.cli.app, "fairseq-kg")]
    objects = [text for module in (kge, fairseq_kg, fairseq_kg.linking) for text in render_module(module)]
    return {
        "reference-commands.md": "\n\n".join(["# Command reference", GENERATED_NOTICE, *commands]) + "\n",
        "reference-python.md": "\n\n".join(["# Python reference", GENERATED_NOTICE, *objects]) + "\n",
    }


if __name__ == "__main__":
    for file_name, page in render_pages().items():
        (DOCS_DIRECTORY / file_name).write_text(page, encoding="utf-8")

"""One row of `breadth.py`. Files are in the working directory. Imports are timed, so they are deferred."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Workload = Callable[[], object]


class Feature(NamedTuple):
    command: str
    load_workload: Callable[[], Workload]  # imports and loads, and returns the workload to time
    peer_name: str
    load_peer_workload: Callable[[], Workload]
    stdin: str = ""  # a file
    has_input: bool = True


def clear_directory(directory: str = "scratch") -> str:
    shutil.rmtree(directory, ignore_errors=True)
    return directory


def read_lines(file: str | Path) -> list[str]:
    return Path(file).read_bytes().decode().removesuffix("\n").split("\n")


def write_lines(file: str, rows: list[str]) -> None:
    Path(file).write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


def read_rows(file: str) -> list[list[str]]:
    return [line.split("\t") for line in read_lines(file)]

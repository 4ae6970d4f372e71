"""Process timing and Markdown tables for the benchmarks."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

# A process inherits the peak memory of the one that starts it, so a small launcher starts it.
_LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
json.dump([time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9], open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class ProcessMeasurement(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process
    output: str = ""
    log: str = ""


def measure_process(
    program: str, *arguments: object, stdin: str = "", **options: object
) -> ProcessMeasurement:
    """Run a program of this Python's environment. `options` are those of `subprocess.run`."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    with NamedTemporaryFile() as result_file:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, result_file.name]
        process = subprocess.run(launcher + command, input=stdin, capture_output=True, text=True, **options)
        if process.returncode:
            raise RuntimeError(f"{program} failed:\n{process.stdout[-1000:]}{process.stderr[-3000:]}")
        return ProcessMeasurement(*json.load(result_file), process.stdout, process.stderr)


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def print_header(*titles: str, left: int = 1) -> None:
    """Print the header of a Markdown table, whose first `left` columns are text."""
    print_row(*titles)
    print("|" + "---|" * left + "--:|" * (len(titles) - left))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)

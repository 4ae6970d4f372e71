"""Starting a fairseq-train subprocess, and monitoring all those that train one model."""

import ctypes
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

import joblib
import torch

from fairseq_kg import USER_DIR
from fairseq_kg.config import Device
from kge.errors import WorkerError
from kge.parallel.channels import RESUME_HINT
from kge.parallel.environment import TORCHRUN_VARIABLES
from kge.utils.threads import get_openmp_environment

# An absolute path works from any working directory, even with an editable install.
PLUGIN_ARGUMENTS = "--user-dir", str(USER_DIR)
_ERROR_PATTERN = re.compile(r"(?:\[rank\d+\]: )?([\w.]*(?:[Ee]rror|Exception):.*)")
_PR_SET_PDEATHSIG = 1


class TrainerProcess(Protocol):
    name: str

    def forward_output(self, on_line: Callable[[str], None]) -> int:
        """Call `on_line` for each output line until the process exits, and return its exit status."""

    def kill(self) -> None: ...


class LocalTrainer:
    """A fairseq-train subprocess.

    Args:
        name: Identifies the process in error messages.
        arguments: The command-line arguments of fairseq-train.
        device: With "cpu", the GPUs are hidden from the process.
        variables: Additional environment variables.
        concurrency: The number of trainers among which this host's cores are divided.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        device: Device,
        variables: Mapping[str, str],
        concurrency: int = 1,
    ):
        self.name = name
        self._process = subprocess.Popen(
            [sys.executable, "-m", "fairseq_cli.train", *arguments, *PLUGIN_ARGUMENTS],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**_build_environment(device, concurrency), **variables},
            encoding="utf-8",
            errors="replace",
            preexec_fn=_set_parent_death_signal if sys.platform == "linux" else None,
        )

    def forward_output(self, on_line: Callable[[str], None]) -> int:
        with self._process as process:
            for line in process.stdout or ():
                on_line(line)
        return process.returncode

    def kill(self) -> None:
        self._process.kill()


def _build_environment(device: Device, concurrency: int) -> dict[str, str]:
    thread_count = max(1, min(torch.get_num_threads(), joblib.cpu_count() // concurrency))
    return {
        **get_openmp_environment(),
        **{name: value for name, value in os.environ.items() if name not in TORCHRUN_VARIABLES},
        "OMP_NUM_THREADS": str(thread_count),
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "PYTHONSAFEPATH": "1",
        "LOGLEVEL": "INFO",
        # Even with --cpu, fairseq runs an initial all-reduce on any visible GPU.
        **({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}),
    }


def _set_parent_death_signal() -> None:
    """Prevent an orphaned trainer from writing to the directory that the next run resumes from."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def monitor_trainers(
    trainers: Iterable[TrainerProcess], trainer_count: int, log_file: Path
) -> Generator[str]:
    """Yield the output lines of `trainers` as they arrive, and append them to `log_file`.

    Raises:
        WorkerError: A trainer failed. The others are killed, since they would wait for it.
    """
    events: SimpleQueue[str | Future[None]] = SimpleQueue()
    with ExitStack() as stack:
        log_stream = stack.enter_context(log_file.open("a", encoding="utf-8", buffering=1))
        pool = stack.enter_context(ThreadPoolExecutor(trainer_count))
        for trainer in trainers:
            stack.callback(trainer.kill)
            pool.submit(_wait_for_exit, trainer, events.put, log_file).add_done_callback(events.put)
        for _ in range(trainer_count):
            while isinstance(event := events.get(), str):
                log_stream.write(event)
                yield event
            event.result()


def _wait_for_exit(trainer: TrainerProcess, on_line: Callable[[str], None], log_file: Path) -> None:
    last_error = "see this log"

    def handle_line(line: str) -> None:
        nonlocal last_error
        if match := _ERROR_PATTERN.match(line):
            last_error = match[1][:300]
        on_line(line)

    exit_status = trainer.forward_output(handle_line)
    if exit_status < 0:
        raise WorkerError(f"{trainer.name} was killed by signal {-exit_status}; {RESUME_HINT}", log_file)
    if exit_status:
        raise WorkerError(f"{trainer.name} stopped with status {exit_status}: {last_error}", log_file)

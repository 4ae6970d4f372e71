"""Inject a fault into a command at seeded times, rerun it, and compare the results with a reference run."""

import hashlib
import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import kge
from fairseq_kg.demo.corpus import write_demo_data
from measuring import create_parser, print_header, print_row

# In JSON results, these keys hold durations or depend on them.
TIMING_KEYS = ("seconds", "train_seconds", "checksum")


@dataclass(frozen=True)
class Job:
    """The command runs in a fresh directory, beside the directory ../data that `write_data` has filled."""

    write_data: Callable[[Path], object]
    command: str  # its first word is a program of this Python's environment
    results: tuple[str, ...]  # patterns of the files that must come out the same


def write_graph(directory: Path, entities: int = 2000) -> None:
    triples = np.random.default_rng(0).integers((entities, 10, entities), size=(10 * entities, 3))
    np.savetxt(directory / "graph.tsv", triples, "e%d\tr%d\te%d")


def write_model(directory: Path) -> None:
    write_graph(directory, 1000)
    kge.fit(
        directory / "graph.tsv", directory / "model", kge.Options(dim=1000, steps=1, eval=False, rerank=False)
    )


def write_corpus(directory: Path) -> None:
    write_demo_data(directory)
    for language in ("en", "de"):
        lines = (directory / f"test.{language}").read_bytes().splitlines(keepends=True)
        (directory / f"few.{language}").write_bytes(b"".join(lines[:20]))


_TEXT = """-s en -t de --train ../data/train --valid ../data/few --test ../data/few --vocab-size 700
    --graph ../data/graph.tsv --names ../data/names.tsv --out out"""
_TRAINING = "../data/graph.tsv --out out --dim 32 --no-rerank --checkpoint-seconds 0"
JOBS = {
    "kge.train": Job(
        write_graph,
        f"python -m kge.train {_TRAINING} --steps 1200",
        ("out/model.safetensors", "out/metrics.json", "out/learning-curve.png"),
    ),
    "kge-tune": Job(
        partial(write_graph, entities=200),
        f"kge tune {_TRAINING} --steps 100 --trials 3",
        ("out/best/model.safetensors", "out/tuning.json"),
    ),
    "kge-sample-queries": Job(
        partial(write_graph, entities=200),
        "kge sample-queries ../data/graph.tsv --out out --held-out 30",
        ("out/*",),
    ),
    "kge-export": Job(write_model, "kge export ../data/model --out vectors.tsv", ("vectors.tsv",)),
    "prepare": Job(write_corpus, f"fairseq-kg prepare {_TEXT}", ("out/**/*",)),
    "run": Job(
        write_corpus,
        f"fairseq-kg run {_TEXT} --updates 40",
        ("out/tag/model/**/*", "out/tag/translations/*", "out/embeddings/model.safetensors"),
    ),
}


class Run:
    """One start of a job's command."""

    def __init__(self, job: Job, directory: Path, largest_file: int = resource.RLIM_INFINITY):
        def configure_child() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        program, *arguments = job.command.split()
        directory.mkdir(exist_ok=True)
        # A file, because waiting for a pipe would also wait for the orphans of a killed command.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=directory,
            stdout=self._log,
            stderr=self._log,
            preexec_fn=configure_child,
        )

    def has_exited_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None

    def wait_for_exit(self, cause: str | None = None) -> bool:
        """Whether it succeeded. It may fail only by naming `cause`, and never with a traceback."""
        code = self.process.wait()
        with self._log as log:
            log.seek(0)
            output = log.read().decode(errors="replace")
        if "Traceback" in output or (code > 0 and (cause is None or cause not in output)):
            raise AssertionError(f"exit status {code}: {output[-1500:]}")
        return code == 0


@dataclass(frozen=True)
class Reference:
    """The duration and the results of a run without faults."""

    seconds: float
    largest_file: int
    results: dict[str, str]


def send_signal(
    signal_number: signal.Signals, job: Job, directory: Path, reference: Reference, fraction: float
) -> bool:
    run = Run(job, directory)
    if not run.has_exited_within(fraction * reference.seconds):
        run.process.send_signal(signal_number)
    return not run.wait_for_exit("interrupted")


def fill_disk(job: Job, directory: Path, reference: Reference, fraction: float) -> bool:
    """A file size limit simulates a full disk, and needs no privileges."""
    smallest = 4096  # room for the log
    return not Run(
        job, directory, int(smallest * (reference.largest_file / smallest) ** fraction)
    ).wait_for_exit("too large")


def start_twice(job: Job, directory: Path, reference: Reference, fraction: float) -> bool:
    first = Run(job, directory)
    first.has_exited_within(fraction * reference.seconds / 4)
    second = Run(job, directory)
    return not all([first.wait_for_exit("another run"), second.wait_for_exit("another run")])


# Each takes the fraction of the run at which to inject the fault, and returns whether a command stopped.
FAILURE_MODES = {
    "kill": partial(send_signal, signal.SIGKILL),
    "ctrl-c": partial(send_signal, signal.SIGINT),
    "full-disk": fill_disk,
    "two-runs": start_twice,
}


def hash_results(job: Job, directory: Path) -> dict[str, str]:
    def read_content(path: Path) -> bytes:
        if path.suffix != ".json":
            return path.read_bytes()
        without_times = json.loads(
            path.read_bytes(), object_hook=lambda document: document | dict.fromkeys(TIMING_KEYS)
        )
        return json.dumps(without_times, sort_keys=True).encode()

    files = [path for pattern in job.results for path in directory.glob(pattern) if path.is_file()]
    return {
        str(path.relative_to(directory)): hashlib.sha256(read_content(path)).hexdigest() for path in files
    }


def run_reference(job: Job, directory: Path) -> Reference:
    start_time = time.monotonic()
    Run(job, directory).wait_for_exit()
    seconds = time.monotonic() - start_time
    assert all(any(directory.glob(pattern)) for pattern in job.results), "a result is missing"
    return Reference(
        seconds, max(path.stat().st_size for path in directory.rglob("*")), hash_results(job, directory)
    )


def run_fault_rounds(
    job: Job, failure_mode: str, reference: Reference, root: Path, rounds: int, seed: int
) -> Counter[str]:
    counts: Counter[str] = Counter()
    generator, directory = random.Random(seed), root / "disturbed"
    for number in range(rounds):
        fraction = (number + generator.random()) / rounds  # one in each interval, so that no phase is missed
        try:
            stopped = FAILURE_MODES[failure_mode](job, directory, reference, fraction)
            counts.update(stopped=stopped, writing=stopped and any(directory.iterdir()))
            Run(job, directory).wait_for_exit()
            differing = {name for name, _ in hash_results(job, directory).items() ^ reference.results.items()}
            assert not differing, f"{sorted(differing)} differ"
            counts["right"] += 1
        except AssertionError as error:
            print(f"{failure_mode} at {fraction:.3f} of the run: {error}", file=sys.stderr)
        shutil.rmtree(directory)
    return counts


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--faults", nargs="+", choices=FAILURE_MODES, default=["kill"])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    print_header(
        "job", "fault", "rounds", "stopped", "stopped with files on disk", "passed after a rerun", left=2
    )
    failed_rounds = 0
    for name in args.jobs:
        with tempfile.TemporaryDirectory() as temporary:
            job, root = JOBS[name], Path(temporary)
            (root / "data").mkdir()
            job.write_data(root / "data")
            # The first run may compile kernels, and shows whether the job repeats at all.
            first, reference = (run_reference(job, root / run_name) for run_name in ("first", "second"))
            assert first.results == reference.results, "two undisturbed runs differ"
            for failure_mode in args.faults:
                if (name, failure_mode) == (
                    "kge-tune",
                    "two-runs",
                ):  # those are workers, which share the study
                    continue
                counts = run_fault_rounds(job, failure_mode, reference, root, args.rounds, args.seed)
                print_row(
                    name, failure_mode, args.rounds, counts["stopped"], counts["writing"], counts["right"]
                )
                failed_rounds += args.rounds - counts["right"]
    sys.exit(bool(failed_rounds))


if __name__ == "__main__":
    main()

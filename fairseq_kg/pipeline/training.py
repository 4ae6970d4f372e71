"""Building the fairseq-train command of a run, running it, and parsing its log."""

import filecmp
import json
import logging
import re
import shlex
import zipfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, Literal

from fairseq_kg.config import Device, Size
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.pipeline.cluster import Cluster
from fairseq_kg.pipeline.trainers import PLUGIN_ARGUMENTS
from kge.errors import InputError
from kge.utils.checksums import verify_archive
from kge.utils.console import track_progress
from kge.utils.storage import move_to_backup

LOG_FILE, BEST_FILE, LAST_FILE = "train.log", "checkpoint_best.pt", "checkpoint_last.pt"
LOG_INTERVAL = 10
_MAX_POSITIONS = 1024  # fairseq skips longer validation sentences, but fails on any that exceeds a batch
# A full disk can leave a truncated line before a record.
_RECORD_PATTERN = re.compile(r" \| (train_inner|valid) \| (\{[^{|]*\})$")
_INTERVAL_CHECKPOINT_PATTERN = re.compile(r"checkpoint_\d+_\d+\.pt")

log = logging.getLogger(__name__)

Task = Literal["kg_translation", "kg_seq2seq"]
Model = Literal[Size, "pretrained"]
Record = tuple[str, dict[str, Any]]  # "train_inner" or "valid", and the statistics that fairseq logged


@dataclass(frozen=True)
class Plan:
    """The hyperparameters that all methods of a run share. The field names are stored in plan.json."""

    task: Task
    size: Model
    updates: int
    max_tokens: int
    accumulate: int  # fairseq's --update-freq
    rate: float  # the learning rate
    dropout: float
    validations: int
    seed: int
    processes: int
    gpu: bool  # whether it was planned on a GPU; part of the stage key, even if the run resumes on a CPU

    def build_arguments(self, data_bin: Path, checkpoint_directory: Path, device: Device) -> list[str]:
        """Return the arguments of fairseq-train."""
        architectures = {"small": "kg_transformer", "pretrained": "kg_pretrained"}
        architecture = architectures.get(self.size, f"kg_transformer_{self.size}")
        is_pretrained = self.size == "pretrained"
        flags = f"""
            --task {self.task} --arch {architecture} --dropout {self.dropout}
            --criterion label_smoothed_cross_entropy --label-smoothing {0 if is_pretrained else 0.1}
            --optimizer adam --adam-betas (0.9,0.98) --clip-norm 1 --lr {self.rate}
            --lr-scheduler polynomial_decay --warmup-updates {min(self.updates // 10, 4000)}
            --total-num-update {self.updates} --max-update {self.updates}
            --max-tokens {self.max_tokens} --update-freq {self.accumulate} --required-batch-size-multiple 1
            --save-interval-updates {-(-self.updates // self.validations)} --keep-interval-updates 1
            --no-epoch-checkpoints --save-interval {self.updates} --validate-interval {self.updates}
            --max-tokens-valid {max(self.max_tokens, _MAX_POSITIONS)}
            --skip-invalid-size-inputs-valid-test --num-workers 0 --seed {self.seed}
            --log-format json --log-interval {LOG_INTERVAL}
            --distributed-world-size {self.processes} {"--cpu" if device == "cpu" else "--gpu-bfloat16"}
        """
        return [str(data_bin), "--save-dir", str(checkpoint_directory), *flags.split()]


def train_model(
    plan: Plan,
    data_bin: Path,
    checkpoint_directory: Path,
    title: str,
    cluster: Cluster,
    stop: Event | None = None,
) -> None:
    """Train a model, or resume from the last checkpoint.

    Args:
        plan: The hyperparameters.
        data_bin: The directory of the binarized data.
        checkpoint_directory: Receives the checkpoint files and the log.
        title: The label of the progress bar and of log messages.
        cluster: The processes that train.
        stop: When set, training is aborted with `CancelledError`.
    """
    arguments = plan.build_arguments(data_bin, checkpoint_directory, cluster.device)
    log.info("%s", shlex.join(["fairseq-train", *arguments, *PLUGIN_ARGUMENTS]))
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    if (last_checkpoint := checkpoint_directory / LAST_FILE).exists():
        verify_archive(last_checkpoint)
        if not zipfile.is_zipfile(last_checkpoint):
            raise InputError(
                "the file is truncated; replace it with another checkpoint, or delete it to restart training",
                last_checkpoint,
            )
    back_up_interval_checkpoints(checkpoint_directory)
    with ExitStack() as stack:
        report_progress = None
        records = run_fairseq_train(arguments, cluster, checkpoint_directory / LOG_FILE)
        for tag, record in stack.enter_context(closing(records)):
            if stop and stop.is_set():
                raise CancelledError
            if tag == "valid":
                log.info(
                    "%s: validation loss %s at update %s",
                    title,
                    record["valid_loss"],
                    record["valid_num_updates"],
                )
                continue
            update_count = int(record["num_updates"])
            report_progress = report_progress or stack.enter_context(
                track_progress(title, plan.updates, update_count)
            )
            report_progress(update_count, f"loss {record['loss']}")


def back_up_interval_checkpoints(checkpoint_directory: Path) -> None:
    """Rename the files that --keep-interval-updates would delete, except copies of the last checkpoint."""
    last_checkpoint = checkpoint_directory / LAST_FILE
    for path in sorted(checkpoint_directory.iterdir()):
        if _INTERVAL_CHECKPOINT_PATTERN.fullmatch(path.name) and not (
            last_checkpoint.exists() and filecmp.cmp(path, last_checkpoint, shallow=False)
        ):
            move_to_backup(path)


def run_in_parallel(jobs: int, trainings: Sequence[Callable[[Event], Path]]) -> list[Path]:
    """Run `trainings`, at most `jobs` concurrently. An error or an interrupt cancels all of them."""
    stop = Event()
    if jobs == 1:
        return [training(stop) for training in trainings]
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(training, stop) for training in trainings]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def read_learning_curves(checkpoint_directory: Path) -> dict[str, list[tuple[int, float]]]:
    """Return (update, loss) pairs for "train" and "valid". A repeated update keeps its last loss."""
    points: dict[str, dict[int, float]] = {"train": {}, "valid": {}}
    for tag, record in filter(None, map(_parse_record, read_lines(checkpoint_directory / LOG_FILE))):
        name, prefix = ("valid", "valid_") if tag == "valid" else ("train", "")
        points[name][int(record[f"{prefix}num_updates"])] = float(record[f"{prefix}nll_loss"])
    return {name: sorted(losses.items()) for name, losses in points.items()}


def _parse_record(line: str) -> Record | None:
    match = _RECORD_PATTERN.search(line)
    return (match[1], json.loads(match[2])) if match else None


def run_fairseq_train(arguments: Sequence[str], cluster: Cluster, log_file: Path) -> Generator[Record]:
    """Run fairseq-train and yield its log records as they arrive. All output is appended to `log_file`."""
    with closing(cluster.run_trainers(arguments, log_file)) as lines:
        yield from filter(None, map(_parse_record, lines))

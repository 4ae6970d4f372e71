"""The processes that train a run's models: on this host or, under torchrun, on several.

Under torchrun, rank 0 runs every stage. The other ranks are workers that start fairseq-train on request.
"""

import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, cast

from fairseq_kg.config import Budget, Device
from fairseq_kg.pipeline.trainers import LocalTrainer, TrainerProcess, monitor_trainers
from kge.errors import InputError, WorkerError
from kge.parallel import environment
from kge.parallel.channels import Channel, open_channels
from kge.parallel.rendezvous import get_client_variables, start_store_server
from kge.utils.devices import count_gpus, select_device


class Cluster:
    """Rank 0's view of the training processes.

    Args:
        budget: Its `processes` is the number of local trainers, to which the workers are added.
        workers: A channel to each of the other ranks under torchrun.
        master_address: This host's address if any worker is remote. With None, sockets bind to loopback.
    """

    def __init__(self, budget: Budget, workers: Sequence[Channel] = (), master_address: str | None = None):
        if workers and (budget.processes, budget.jobs) != (1, 1):
            raise InputError("torchrun sets the number of processes; omit `processes` and `jobs`")
        self._workers, self._master_address = workers, master_address
        self._local_process_count = budget.processes
        self.budget = replace(budget, processes=budget.processes + len(workers))
        check_device = partial(_check_gpu_count, process_count=budget.processes)
        self.device = cast(
            Device, select_device(budget.device, detect_gpu=count_gpus, initialize=check_device)
        )

    def replace_budget(self, budget: Budget) -> Cluster:
        """Return a cluster of the same processes with a different `budget`."""
        cluster = copy(self)
        cluster.budget = budget
        return cluster

    def check_shared_directory(self, directory: Path) -> None:
        """Raise `InputError` unless every worker has its GPU and sees `directory`.

        A worker with its own copy of the directory would resume from a different checkpoint.
        """
        for worker in self._workers:
            with NamedTemporaryFile(prefix=".shared-", dir=directory) as marker:
                worker.send_message(
                    {"marker": str(directory / Path(marker.name).name), "device": self.device}
                )
                if error_message := worker.receive_message():
                    raise InputError(f"{worker.peer_name}: {error_message}")

    def run_trainers(self, arguments: Sequence[str], log_file: Path) -> Generator[str]:
        """Run fairseq-train with `arguments` on each rank. Yield its output and append it to `log_file`."""
        store = None
        if self.budget.processes > 1:
            # Hosted here, because the store of fairseq-train's rank 0 would listen on every interface.
            store = start_store_server(loopback_only=self._master_address is None)
            # fairseq's launchers and its default DDP backend require GPUs.
            flags = f"""
                --distributed-no-spawn --distributed-backend {"nccl" if self.device == "cuda" else "gloo"}
                --distributed-init-method env:// --ddp-backend legacy_ddp --load-checkpoint-on-all-dp-ranks
            """
            arguments = [*arguments, *flags.split()]
        trainers = self._start_trainers(arguments, store.port if store else None)
        yield from monitor_trainers(trainers, self.budget.processes, log_file)

    def _start_trainers(self, arguments: Sequence[str], port: int | None) -> Iterator[TrainerProcess]:
        variables = _get_trainer_variables(self._master_address, port) if port else {}
        concurrency = self._local_process_count * self.budget.jobs
        for rank in range(self._local_process_count):
            name = f"fairseq-train (process {rank})" if port else "fairseq-train"
            rank_arguments = [*arguments, *_build_rank_arguments(rank, rank)]
            yield LocalTrainer(name, rank_arguments, self.device, variables, concurrency)
        for worker in self._workers:
            request = {"train": arguments, "rank": worker.peer_rank, "device": self.device, "port": port}
            worker.send_message(request)
            yield _RemoteTrainer(worker)


def run_on_cluster[Result](budget: Budget, function: Callable[[Cluster], Result]) -> Result:
    """Call `function` on rank 0, and return its JSON-serializable result on every rank.

    Raises:
        WorkerError: Another process died or failed.
    """
    channels, is_main_process = open_channels(), environment.is_main_process()
    master_address = None if environment.is_single_host() else os.environ["MASTER_ADDR"]
    if channels and not is_main_process:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                # Python's SIGINT handler cannot run while Gloo waits for a message.
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
            return _serve_requests(channels[0], master_address)
    try:
        # The stages run on rank 0 alone. A library that saw these variables would wait for the other ranks.
        with environment.override_variables(dict.fromkeys(environment.TORCHRUN_VARIABLES)):
            result = function(Cluster(budget, channels, master_address))
    except Exception as error:
        for worker in channels:
            worker.send_message({"error": str(error)})
        raise
    for worker in channels:
        worker.send_message({"result": result})
    return result


class _RemoteTrainer:
    """A proxy for the `LocalTrainer` of a worker."""

    def __init__(self, worker: Channel):
        self.name, self._worker = f"fairseq-train ({worker.peer_name})", worker

    def forward_output(self, on_line: Callable[[str], None]) -> int:
        while isinstance(line_or_status := self._worker.receive_message(), str):
            on_line(line_or_status)
        return line_or_status

    def kill(self) -> None:
        self._worker.send_message("kill")


def _serve_requests(channel: Channel, master_address: str | None) -> Any:
    local_rank = environment.get_local_rank()
    while True:
        match channel.receive_message():
            case {"marker": marker_path, "device": device}:
                channel.send_message(_find_worker_error(Path(marker_path), device, local_rank))
            case {"train": arguments, "rank": rank, "device": device, "port": port}:
                arguments += _build_rank_arguments(rank, local_rank)
                variables = _get_trainer_variables(master_address, port)
                _serve_trainer(LocalTrainer("fairseq-train", arguments, device, variables), channel)
            case {"result": result}:
                return result
            case {"error": message}:
                raise WorkerError(f"{channel.peer_name} failed: {message}")


def _serve_trainer(trainer: TrainerProcess, channel: Channel) -> None:
    """Send rank 0 the trainer's output, then its exit status. Rank 0 ends every training with "kill"."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: channel.send_message(trainer.forward_output(channel.send_message)))
        try:
            channel.receive_message()
        finally:
            trainer.kill()


def _find_worker_error(marker_path: Path, device: Device, local_rank: int) -> str | None:
    if not marker_path.exists():
        return f"the directory {marker_path.parent} is not shared; put `out` on a shared file system"
    try:
        select_device(device, initialize=partial(_check_gpu_count, process_count=local_rank + 1))
    except InputError as error:
        return str(error)
    return None


def _check_gpu_count(device: str, process_count: int) -> None:
    """Check `device` without creating a CUDA context, which would take GPU memory from the trainers."""
    if device == "cpu" or process_count <= (gpu_count := count_gpus()):
        return
    if not gpu_count:
        raise RuntimeError('torch finds no usable GPU; set `device="cpu"`')
    raise RuntimeError(
        f"this host has {process_count} processes but {gpu_count} GPU(s); "
        'start fewer processes, or set `device="cpu"`'
    )


def _get_trainer_variables(master_address: str | None, port: int) -> dict[str, str]:
    if master_address:
        return get_client_variables(master_address, port)
    return get_client_variables(environment.LOOPBACK_ADDRESS, port) | environment.get_loopback_variables()


def _build_rank_arguments(rank: int, local_rank: int) -> list[str]:
    return ["--distributed-rank", str(rank), "--device-id", str(local_rank)]

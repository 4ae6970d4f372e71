"""Collective operations on torch.distributed. In a group of one process they do nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.constants import default_pg_timeout

from kge.errors import InputError, KGError, WorkerError
from kge.parallel import environment
from kge.parallel.rendezvous import join_rendezvous
from kge.utils.devices import count_gpus

_MAX_REDUNDANT_BYTES = 1 << 16  # take less time than a further round of messages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one job. All ranks must make the same calls in the same order; rank 0 writes files."""

    rank: int = 0
    size: int = 1

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """The slice of any sequence that this rank processes."""
        return slice(self.rank, None, self.size)

    def count_local(self, length: int) -> int:
        """Return the length of this rank's shard of a sequence of `length` elements."""
        return len(range(length)[self.shard])

    def sort_by_owner(self, indices: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Return the stable order of `indices` by the rank whose shard has them, and each rank's count."""
        owners = indices % self.size
        return owners.argsort(kind="stable"), np.bincount(owners, minlength=self.size).tolist()

    def broadcast_result[T](self, function: Callable[[], T]) -> T:
        """Call `function` on rank 0 and broadcast its result, or its `KGError`, to all ranks."""
        results: list[Any] = [None]
        if self.is_main_process:
            try:
                results = [function()]
            except KGError as error:
                results = [error]
        self._run_collective(lambda: dist.broadcast_object_list(results, 0))
        if isinstance(results[0], KGError):
            raise results[0]
        return results[0]

    def check_consistency(self, device: str, describe_job: Callable[[], object], description: str) -> None:
        """Raise `InputError` unless all ranks have the same job and device type, and no GPU is shared.

        Args:
            device: This rank's torch device.
            describe_job: Returns a value that must be equal on all ranks.
            description: What that value consists of, for the error message.
        """
        if self.size == 1:
            return
        local_device = torch.device(device)
        if local_device.type == "cuda":
            gpu_count = count_gpus() if local_device.index is None else 1
            if environment.get_local_world_size() > gpu_count:
                raise InputError(
                    "each process needs a separate GPU; "
                    'start fewer processes, or set `device="cuda"` or `device="cpu"`'
                )
        local_job = local_device.type, describe_job()
        is_different = self.broadcast_result(lambda: local_job) != local_job
        if self.all_reduce_array(np.array([is_different], np.int64))[0]:
            raise InputError(f"the processes have different {description} or device types; they must match")

    def broadcast_tensor(self, tensor: Tensor) -> None:
        """Overwrite `tensor` with its value on rank 0."""
        self._run_collective(lambda: dist.broadcast(tensor, 0))

    def all_reduce_sum(self, tensor: Tensor) -> None:
        """Overwrite `tensor` with its sum over all ranks."""
        if self.size == 1 or not tensor.is_cpu or (self.size - 2) * tensor.nbytes > _MAX_REDUNDANT_BYTES:
            self._run_collective(lambda: dist.all_reduce(tensor))
            return
        # Gloo's ring takes several rounds. This takes one, and with two ranks it sends no more bytes.
        copies, counts = torch.stack([tensor] * self.size), [1] * self.size
        self.exchange_rows(copies, counts, terms := torch.empty_like(copies), counts)
        torch.sum(terms, 0, out=tensor)

    def all_reduce_array(self, array: np.ndarray) -> np.ndarray:
        """Overwrite `array` with its sum over all ranks, and return it."""
        self.all_reduce_sum(torch.from_numpy(array))
        return array

    def exchange_rows(
        self, sent: Tensor, sent_counts: list[int], received: Tensor, received_counts: list[int]
    ) -> None:
        """Send the next `sent_counts[r]` rows of `sent` to each rank r, and fill `received` likewise."""
        if self.size == 1:
            received.copy_(sent)
        self._run_collective(lambda: dist.all_to_all_single(received, sent, received_counts, sent_counts))

    def _run_collective(self, collective: Callable[[], object]) -> None:
        if self.size == 1:
            return
        try:
            collective()
        except dist.DistBackendError as error:
            raise WorkerError(f"communication between the GPUs failed: {error}") from None
        except RuntimeError:  # Gloo's message only says that a connection closed
            raise WorkerError(
                "lost the connection to another process; see its error, then run the same command again"
            ) from None


SINGLE_PROCESS_GROUP = ProcessGroup()


def select_local_gpu() -> None:
    """Make "cuda" refer to a different GPU in each process that torchrun starts on a host."""
    if environment.get_local_rank() and count_gpus():
        torch.cuda.set_device(environment.get_local_rank() % count_gpus())


@contextmanager
def distributed() -> Iterator[ProcessGroup]:
    """Yield the group of the processes that torchrun started; without torchrun, a group of one.

    Raises:
        WorkerError: Another process died or could not be reached.
    """
    if environment.get_world_size() == 1:
        yield SINGLE_PROCESS_GROUP
        return
    select_local_gpu()
    # NCCL opens its sockets at the first collective, so the variables stay set for the whole block.
    overrides = environment.get_loopback_variables() if environment.is_single_host() else {}
    with environment.override_variables(overrides):
        group, package_logger = _initialize_process_group(), logging.getLogger("kge")
        previous_level = package_logger.level
        if not group.is_main_process:  # its log would duplicate that of rank 0
            package_logger.setLevel(logging.ERROR)
        try:
            yield group
            group.broadcast_result(lambda: None)  # no rank may exit or read outputs before rank 0 finishes
        finally:
            package_logger.setLevel(previous_level)
            dist.destroy_process_group()


def _initialize_process_group() -> ProcessGroup:
    log.info("joining a group of %d processes", environment.get_world_size())
    backend = "cpu:gloo,cuda:nccl" if count_gpus() and dist.is_nccl_available() else "gloo"
    with join_rendezvous(default_pg_timeout) as (store, rank, world_size):
        dist.init_process_group(backend, store=store, rank=rank, world_size=world_size)
    return ProcessGroup(rank, world_size)

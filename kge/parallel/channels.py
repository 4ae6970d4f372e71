"""Point-to-point JSON messages between rank 0 and each other rank, over Gloo."""

import json
import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from kge.errors import WorkerError
from kge.parallel import environment
from kge.parallel.rendezvous import join_rendezvous

RESUME_HINT = "run the same command again to resume"
_RENDEZVOUS_TIMEOUT = timedelta(minutes=5)
# Gloo requires a timeout, but a peer may be busy for days. A dead peer is detected by its closed socket.
_MESSAGE_TIMEOUT = timedelta(days=365)


@dataclass(frozen=True)
class Channel:
    """A connection to the process `peer_rank`. One thread may send while another receives."""

    backend: Any  # a ProcessGroupGloo
    peer_rank: int
    peer_name: str

    def send_message(self, message: Any) -> None:
        """Block until the peer receives `message`. If it has died, the next `receive_message` raises."""
        payload = torch.frombuffer(bytearray(json.dumps(message).encode()), dtype=torch.uint8)
        with suppress(RuntimeError):
            for tensor in (torch.tensor([len(payload)]), payload):
                self.backend.send([tensor], self.peer_rank, 0).wait(_MESSAGE_TIMEOUT)

    def receive_message(self) -> Any:
        """Block until a message arrives. Raise `WorkerError` as soon as the peer dies."""
        byte_count = int(self._receive_tensor(torch.empty(1, dtype=torch.int64)))
        return json.loads(self._receive_tensor(torch.empty(byte_count, dtype=torch.uint8)).numpy().tobytes())

    def _receive_tensor(self, buffer: torch.Tensor) -> torch.Tensor:
        try:
            self.backend.recv([buffer], self.peer_rank, 0).wait(_MESSAGE_TIMEOUT)
        except RuntimeError:
            raise WorkerError(f"lost the connection to {self.peer_name}; {RESUME_HINT}") from None
        return buffer


def open_channels() -> list[Channel]:
    """Connect the processes that torchrun started. Without torchrun, return an empty list.

    Rank 0 gets a channel to each other rank, and those get one to rank 0. torch's default process group
    stays uninitialized, so other libraries do not treat the process as distributed.
    """
    if environment.get_world_size() == 1:
        return []
    overrides = environment.get_loopback_variables() if environment.is_single_host() else {}
    with environment.override_variables(overrides), join_rendezvous(_RENDEZVOUS_TIMEOUT) as membership:
        return create_channels(*membership, _RENDEZVOUS_TIMEOUT)


def create_channels(store: dist.Store, rank: int, world_size: int, timeout: timedelta) -> list[Channel]:
    """Create the channels of `rank`. `timeout` limits connecting, and does not apply to messages."""
    store.set(f"hostname/{rank}", socket.gethostname())
    hostnames = [store.get(f"hostname/{peer_rank}").decode() for peer_rank in range(world_size)]
    backend = dist.ProcessGroupGloo(store, rank, world_size, timeout)
    return [
        Channel(backend, peer_rank, f"process {peer_rank} on {hostnames[peer_rank]}")
        for peer_rank in ([0] if rank else range(1, world_size))
    ]

"""The key-value store through which processes exchange their addresses."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import torch.distributed as dist

from kge.errors import WorkerError
from kge.parallel import environment
from kge.parallel.environment import LOOPBACK_ADDRESS


def start_store_server(loopback_only: bool, port: int = 0) -> dist.TCPStore:
    """Start a TCPStore server, which runs until the returned object is garbage-collected.

    Args:
        loopback_only: Bind to the loopback address. torch binds to every interface, whatever the host name.
        port: The port to listen on; 0 selects a free port.
    """
    descriptor = None
    if loopback_only:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
        port, descriptor = listener.getsockname()[1], listener.detach()
    return dist.TCPStore(
        LOOPBACK_ADDRESS, port, is_master=True, wait_for_workers=False, master_listen_fd=descriptor
    )


def get_client_variables(host: str, port: int) -> dict[str, str]:
    """Return the variables that make `env://` connect every rank, including rank 0, to a running store."""
    return {"MASTER_ADDR": host, "MASTER_PORT": str(port), "TORCHELASTIC_USE_AGENT_STORE": "True"}


# Kept until exit, so that a rank that joins again never connects to a server that is shutting down.
_start_persistent_server = cache(start_store_server)


def _connect_to_store(timeout: timedelta) -> tuple[dist.Store, int, int]:
    overrides = {}
    has_agent_store = os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"
    if environment.is_single_host() and not has_agent_store and (port := os.environ.get("MASTER_PORT")):
        overrides = get_client_variables(LOOPBACK_ADDRESS, int(port))
        if environment.is_main_process():
            _start_persistent_server(True, int(port))
    with environment.override_variables(overrides):
        return next(dist.rendezvous("env://", timeout=timeout))


@contextmanager
def join_rendezvous(timeout: timedelta) -> Iterator[tuple[dist.Store, int, int]]:
    """Yield the store, rank and world size with which to create a torch process group.

    Raises:
        WorkerError: The store or, inside the block, another process was not reached within `timeout`.
    """
    try:
        store, rank, world_size = _connect_to_store(timeout)
        # torchrun's store outlives a restart and holds the addresses of dead processes, so use a new prefix.
        # A process that dies before it arrives offsets the counter. The restart count excludes that, but
        # only the processes of one host agree on it.
        restart_count = os.environ.get("TORCHELASTIC_RESTART_COUNT") if environment.is_single_host() else None
        prefix = f"kge/{world_size}/{restart_count or 0}"
        generation = (store.add(f"{prefix}/arrivals", 1) - 1) // world_size
        yield dist.PrefixStore(f"{prefix}/{generation}", store), rank, world_size
    except (OSError, RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise WorkerError(f"could not connect to the other processes: {reason}") from None

"""The environment variables that torchrun sets. Without them, a process is rank 0 of a world of size 1."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

LOOPBACK_ADDRESS = "127.0.0.1"
TORCHRUN_VARIABLES = (
    "RANK",
    "WORLD_SIZE",
    "LOCAL_RANK",
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_USE_AGENT_STORE",
)


def is_main_process() -> bool:
    """Return whether this is rank 0. Every rank has a command's result, but only rank 0 prints it."""
    return _read_integer("RANK", 0) == 0


def get_world_size() -> int:
    return _read_integer("WORLD_SIZE", 1)


def get_local_world_size() -> int:
    """Return the number of processes on this host."""
    return _read_integer("LOCAL_WORLD_SIZE", 1)


def get_local_rank() -> int:
    return _read_integer("LOCAL_RANK", 0)


def is_single_host() -> bool:
    """Return whether all processes run on this host, so that no socket needs to accept remote connections."""
    if get_world_size() == 1 or "LOCAL_WORLD_SIZE" in os.environ:
        return get_local_world_size() >= get_world_size()
    return os.environ.get("MASTER_ADDR") in (LOOPBACK_ADDRESS, "localhost")


def get_loopback_variables() -> dict[str, str]:
    """Return the variables that bind Gloo and NCCL to the loopback interface, unless the user set them."""
    interfaces = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    return {
        variable: os.environ.get(variable) or interface
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
        for interface in interfaces
    }


@contextmanager
def override_variables(overrides: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables inside a `with` block. A value of None unsets the variable."""
    previous_values = {name: os.environ.get(name) for name in overrides}
    _set_variables(overrides)
    try:
        yield
    finally:
        _set_variables(previous_values)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _read_integer(variable: str, default: int) -> int:
    return int(os.environ.get(variable) or default)

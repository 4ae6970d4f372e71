"""Selects the kernel backend of a device. No other module dispatches on the device type."""

import torch

from kge.kernels.cpu.backend import NumbaBackend
from kge.kernels.gpu.backend import CompiledBackend
from kge.kernels.reference import Backend

_BACKENDS: dict[str, Backend] = {"cpu": NumbaBackend(), "cuda": CompiledBackend()}
_REFERENCE_BACKEND = Backend()


def get_backend(device: torch.device) -> Backend:
    """Return the fastest backend that works on `device`."""
    return _BACKENDS.get(device.type, _REFERENCE_BACKEND)

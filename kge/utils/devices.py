"""Device selection and capabilities. torch is imported on first use, because translation must not load it."""

import logging
from collections.abc import Callable
from typing import Any

from kge.errors import InputError, KGError

NUMPY_DEVICE = "numpy"  # the CPU, for a model that predicts without torch

log = logging.getLogger(__name__)


def count_gpus() -> int:
    """Count the GPUs that torch can use. `device_count` includes unusable ones, as with an old driver."""
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _is_cuda_available() -> bool:
    import torch

    return torch.cuda.is_available()


def _allocate_tensor(device: str) -> None:
    import torch

    torch.ones(1, device=device).item()


def select_device(
    device: str | None,
    *,
    detect_gpu: Callable[[], int] = _is_cuda_available,
    initialize: Callable[[str], None] = _allocate_tensor,
    fallback_warning: str | None = None,
) -> str:
    """Return the name of a usable device. The defaults of the keyword arguments are for torch.

    Args:
        device: The requested device. None selects "cuda" if there is a GPU, and otherwise "cpu".
        detect_gpu: Returns a true value if the library finds a GPU.
        initialize: Is called with the selected device, and raises if the library cannot use it.
        fallback_warning: If set, a GPU that was detected but not requested may be unusable: this warning
            is logged and the CPU is selected.

    Raises:
        InputError: The device cannot be used.
    """
    selected_device = device or ("cuda" if detect_gpu() else "cpu")
    try:
        initialize(selected_device)
    except KGError:
        raise
    except (RuntimeError, ValueError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        if device or selected_device == "cpu" or not fallback_warning:
            raise InputError(f'`device="{selected_device}"` cannot be used: {reason}') from None
        log.warning("%s: %s", fallback_warning, reason)
        return select_device("cpu", initialize=initialize)
    return selected_device


def has_native_bfloat16() -> bool:
    """Return whether the CPU has bfloat16 instructions. Emulated bfloat16 is slower than float32."""
    import torch

    return torch.cpu._is_avx512_bf16_supported()


def apply_mixed_precision_linear(inputs: Any, weights: Any) -> Any:
    """Apply `linear` to tensors [..., in] and [out, in], in bfloat16 when training on a CPU that has it."""
    import torch

    use_bfloat16 = inputs.requires_grad and inputs.is_cpu and has_native_bfloat16()
    with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
        return torch.nn.functional.linear(inputs, weights).float()

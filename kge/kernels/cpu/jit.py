"""The compilation options and the prefetch intrinsic that the CPU kernels share.

numba's cache is invalidated only by a change to the file that defines the called kernel. After editing this
file, delete the `__pycache__` directories.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from kge.kernels.cpu.cache import create_cached_dispatcher

# fastmath assumes that no value is NaN, so callers check for NaN outside the kernels.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}

kernel: Callable[..., Any] = partial(create_cached_dispatcher, **_OPTIONS)
parallel_kernel = partial(kernel, parallel=True)
# For loops over one row, where a call and reference counting would cost more than a short row does.
# Reference counting is off, so such a function must neither allocate nor return an array.
row_kernel = register_jitable(**_OPTIONS, forceinline=True, _nrt=False)

CACHE_LINE_BYTES = 64
_PREFETCH_DISTANCE = 8  # rows
_MAX_PREFETCH_BYTES = 1024  # the hardware prefetcher loads the rest of a longer row


def specialize_kernel(variant: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Like `parallel_kernel`, for a closure over row kernels, of which only that `variant` is compiled."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        # The name identifies the machine code, so cached variants of the same name could replace each other.
        function.__qualname__ = f"{function.__name__}_{variant}"
        return parallel_kernel(function)

    return decorate


@intrinsic
def _prefetch_line(_: Any, address: Any) -> Any:
    def generate_code(_context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, int32 = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], function_type)
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # read, high locality, data cache

    return numba.void(numba.uintp), generate_code


@row_kernel
def prefetch_row(table: np.ndarray, ids: np.ndarray, index: int) -> None:
    """Prefetch a row that follows `ids[index]`. Random rows of a large table always miss the cache."""
    if index + _PREFETCH_DISTANCE < len(ids):
        row = table[ids[index + _PREFETCH_DISTANCE]]
        for offset in range(0, min(row.nbytes, _MAX_PREFETCH_BYTES), CACHE_LINE_BYTES):
            _prefetch_line(row.ctypes.data + np.uintp(offset))  # type: ignore[call-arg]

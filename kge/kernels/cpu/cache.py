"""Loads compiled kernels from numba's disk cache without initializing its compiler."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _MachineCodeCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The base class first imports and registers all of numba's NumPy support, and `scipy.linalg`.

        Cached machine code needs only the memory allocator. On a cache miss the compiler does the rest.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def create_cached_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Return the equivalent of `njit(function, cache=True, **options)`."""
    dispatcher = njit(function, no_cfunc_wrapper=True, **options)  # type: ignore[call-overload]
    dispatcher._cache = _MachineCodeCache(function)
    return dispatcher

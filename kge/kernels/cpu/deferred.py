"""Kernels that import numba on their first call, so that a command which calls none does not pay for it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast


class _DeferredFunction:
    """A function that only kernels call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]):
        self._function, self._options = function, options

    @cached_property
    def _dispatcher(self) -> Any:
        from numba import njit

        # The wrappers for other callers take longer to compile than a short function does.
        return njit(self._function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **self._options)  # type: ignore[call-overload]

    @property
    def _numba_type_(self) -> Any:
        """numba reads this attribute when it compiles a kernel that calls this function."""
        return self._dispatcher._numba_type_


class _DeferredKernel(_DeferredFunction):
    @cached_property
    def _dispatcher(self) -> Any:
        from kge.kernels.cpu.cache import create_cached_dispatcher

        return create_cached_dispatcher(self._function, **self._options)

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)


def defer_kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Like `numba.njit(function, cache=True, **options)`, for positional arguments."""
    return cast(F, _DeferredKernel(function, options))


def defer_inner_kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Like `defer_kernel`, for a function that kernels call and Python does not."""
    return cast(F, _DeferredFunction(function, options))

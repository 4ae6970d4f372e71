"""Device-specific implementations of similarities, losses and optimizers."""

# Lazy, so that a model with NumPy weights imports neither torch nor numba.
lazy from kge.kernels.backend import get_backend
lazy from kge.kernels.cpu.backend import allocate_table

__all__ = ["allocate_table", "get_backend"]

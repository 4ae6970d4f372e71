"""Optimizers that take sparse row gradients."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from torch import Tensor

from kge.kernels.backend import get_backend
from kge.kernels.interface import ADAM_BETA1, ADAM_BETA2, RowGradient, UpdateRule

_ADAGRAD_EPSILON, _ADAM_EPSILON = 1e-10, 1e-8


class Optimizer(ABC):
    """Updates the table `values` in place. `l3` adds l3 * sum |v|^3 over the whole table to the loss."""

    name: ClassVar[Literal["adagrad", "adam"]]
    moment_count: ClassVar[int]  # the number of table-sized state tensors

    def __init__(self, values: Tensor, l3: float = 0.0):
        self.values, self._rule = values, UpdateRule(self.name, l3)
        self._backend = get_backend(values.device)
        self.state = self._backend.allocate_zeros((self.moment_count, *values.shape), values.device)

    @abstractmethod
    def compute_scalars(self, learning_rate: float, step_count: int) -> tuple[float, float]:
        """Return the step size and epsilon of update number `step_count` (from 1) since `state` was zero."""

    def apply_gradients(self, gradients: list[RowGradient], scalars: Tensor) -> None:
        """Take one step. `scalars` [2] is the result of `compute_scalars`, on the table's device."""
        self._backend.update_rows(self._rule, self.values, self.state, gradients, scalars)


class Adagrad(Optimizer):
    """Updates only the rows that have a gradient, so the cost of a step is independent of the table size."""

    name, moment_count = "adagrad", 1

    def compute_scalars(self, learning_rate: float, step_count: int) -> tuple[float, float]:
        return learning_rate, _ADAGRAD_EPSILON


class Adam(Optimizer):
    """Dense, like `torch.optim.Adam`: momentum changes every row at every step."""

    name, moment_count = "adam", 2

    def compute_scalars(self, learning_rate: float, step_count: int) -> tuple[float, float]:
        correction = (1 - ADAM_BETA2**step_count) ** 0.5
        return learning_rate * correction / (1 - ADAM_BETA1**step_count), _ADAM_EPSILON * correction


OPTIMIZERS: dict[str, type[Optimizer]] = {"adagrad": Adagrad, "adam": Adam}

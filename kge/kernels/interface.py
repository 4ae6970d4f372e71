"""The argument and result types of the kernel backends."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

SQRT_EPSILON = 1e-30  # added under a square root, so that the gradient at distance 0 is 0
ADAM_BETA1, ADAM_BETA2 = 0.9, 0.999


class Formula(NamedTuple):
    """Identifies a similarity function; `kge.kernels.formulas.compute_scores` defines each."""

    name: Literal["dot", "l1", "moduli", "polar"]
    angle_scale: float = 1.0  # radians per stored unit; only "polar" reads angles


class UpdateRule(NamedTuple):
    """Identifies an optimizer update. `l3` adds l3 * sum |v|^3 over the whole table to the loss."""

    name: Literal["adagrad", "adam"]
    l3: float = 0.0

    @property
    def is_dense(self) -> bool:
        """Whether rows without a gradient change too."""
        return self.name == "adam" or self.l3 > 0


class RowGradient(NamedTuple):
    """A sparse gradient of a table."""

    ids: Tensor  # [n]; an id may repeat
    rows: Tensor  # [n, width]
    is_dense: bool = False  # `ids` is arange(len(table))


# row_count -> an uninitialized buffer [row_count, width]
type BufferAllocator = Callable[[int], Tensor]
# (d_scores, allocator) -> (d_queries, the table's gradient)
type PairBackward = Callable[[Tensor, BufferAllocator], tuple[Tensor, RowGradient]]

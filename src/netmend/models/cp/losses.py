"""The losses. Each gives a value, a slope and a curvature for a cell x and its model value m."""

from dataclasses import dataclass
from typing import NamedTuple

from netmend.errors import check_fraction

# Under the Poisson loss, the model's value is floored here before the logarithm.
RATE_FLOOR = 1e-10


class LossCode(NamedTuple):
    """A loss as kernels take it: Numba caches only kernels whose arguments are plain numbers."""

    poisson: bool
    weight: float


@dataclass(frozen=True)
class Expectile:
    """½ρ_w(x − m): an underestimate weighs w, an overestimate 1 − w. 0.5 is least squares."""

    w: float = 0.5

    def __post_init__(self) -> None:
        check_fraction("the expectile weight", self.w)

    @property
    def code(self) -> LossCode:
        return LossCode(False, float(self.w))


@dataclass(frozen=True)
class Poisson:
    """m − x·log m, for counts. Fractional counts are fine."""

    @property
    def code(self) -> LossCode:
        return LossCode(True, 0.5)


Loss = Expectile | Poisson

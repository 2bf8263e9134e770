"""What the totals did for a fill, as plain data for its summary."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netmend.models.result import Errors, Method

if TYPE_CHECKING:  # Every summary imports this module, and few need the model.
    from netmend.models.totals.sensors import Sensors

WORTH_NAMING = 0.05  # of a total, by which it differs from its series
ODD_GAIN = 0.2  # by which its gain differs from the usual one, as a logarithm


class Agreement(NamedTuple):
    """How one total compares with the sum of its series.

    It reads `gain` times that sum, where the others of its source read `usual_gain` times theirs.
    It is stamped `lag` slots later than they are.
    Beyond that, and what the gaps explain, it differs by the share `difference`, in L1.
    `erratic` and `odd_gain` say whether the difference, or the gain, is worth a warning.
    """

    name: str
    gain: float
    usual_gain: float
    lag: int
    noise: float
    difference: float
    erratic: bool
    odd_gain: bool
    used: bool


@dataclass(frozen=True)
class TotalsEffect:
    """`without` is the error to expect with no totals, and `unseen_without` that in series never
    measured. `used` is false if they made the trial's fills worse, and were set aside."""

    agreements: tuple[Agreement, ...]
    used: bool
    without: Errors | None
    unseen_without: float | None

    @property
    def disagreeing(self) -> list[Agreement]:
        """The worst first."""
        return sorted(
            (a for a in self.agreements if a.erratic or a.odd_gain), key=lambda a: -a.difference
        )


@dataclass(frozen=True)
class MethodWithTotals(Method):
    totals: TotalsEffect = field(kw_only=True)


def has_odd_gain(sensors: "Sensors") -> np.ndarray:
    return np.abs(np.log(sensors.gain / sensors.usual_gain)) > ODD_GAIN + 2 * sensors.doubt


def agreements(
    names: tuple[str, ...],
    sensors: "Sensors",
    lags: np.ndarray,
    differences: np.ndarray,
    erratic: np.ndarray,
    dropped: np.ndarray,
) -> tuple[Agreement, ...]:
    numbers = (sensors.gain, sensors.usual_gain, lags, sensors.noise, differences)
    columns = (*numbers, erratic, has_odd_gain(sensors), ~dropped & (sensors.gain > 0))
    return tuple(map(Agreement, names, *(column.tolist() for column in columns)))

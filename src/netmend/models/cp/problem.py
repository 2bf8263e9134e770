"""The objective that both solvers minimise."""

from dataclasses import dataclass, replace

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lane_arithmetic import minus
from netmend.compute.lanes import WIDTH, add_product, load, splat, store
from netmend.models.cp.blocks import Tally
from netmend.models.cp.losses import Loss

# Float32 matrices from `in_lanes`, one for each mode, that model the data divided by its RMS.
Factors = list[np.ndarray]

SUMMED_ROWS = 32  # in float32, before the sum goes on in float64


@dataclass(frozen=True)
class Problem:
    """Σ ℓ + (ridge/2) Σ ‖U‖² + (smooth/2) Σ ‖c_t − c_{t−1}‖².

    With smoothing the time factor has no ridge, which would drag its gaps to zero.
    """

    loss: Loss
    rank: int
    ridge: float
    smooth: float
    nonnegative: bool

    @property
    def time_ridge(self) -> float:
        return 0.0 if self.smooth else self.ridge

    def penalties(self, factors: Factors) -> np.ndarray:
        """The penalty on each column of each factor, shape (order, width)."""
        *sides, time = factors
        terms = [self.ridge * column_squares(side, False) for side in sides]
        terms.append((self.smooth or self.ridge) * column_squares(time, self.smooth > 0))
        return 0.5 * np.array(terms)

    def penalty(self, factors: Factors) -> float:
        return float(self.penalties(factors).sum()) if self.ridge else 0.0

    def penalty_unit(self, tally: Tally, order: int) -> float:
        """The stated penalty that weighs 1 on data scaled to an RMS of 1.

        The Poisson objective is stated on raw counts, but solved on scaled ones like the other.
        """
        return tally.scale ** (1 - 2 / order) if self.loss.code.poisson else 1.0

    def scaled(self, factor: float) -> "Problem":
        return replace(self, ridge=self.ridge * factor, smooth=self.smooth * factor)

    def stated(self, objective: float, tally: Tally) -> float:
        """The stated objective, from the one that the solvers see."""
        if self.loss.code.poisson:
            return tally.scale * objective + tally.total - tally.entropy
        return objective


@kernel
def column_squares(factor: np.ndarray, of_changes: bool) -> np.ndarray:
    """Each column's sum of squares: of its entries, or of their changes from row to row."""
    count, width = factor.shape
    sums, partial = np.zeros(width), np.empty(width, np.float32)
    for start in range(int(of_changes), count, SUMMED_ROWS):
        for lane in range(0, width, WIDTH):
            squares = splat(0)
            for at in range(start * width + lane, min(start + SUMMED_ROWS, count) * width, width):
                u = minus(load(factor, at), load(factor, at - width) if of_changes else splat(0))
                squares = add_product(squares, u, u)
            store(partial, lane, squares)
        for r in range(width):
            sums[r] += partial[r]
    return sums

"""The objective that both solvers minimise."""

from dataclasses import dataclass, replace

import numpy as np

from netmend.models.cp.blocks import Tally
from netmend.models.cp.losses import Loss

# Float32 matrices from `in_lanes`, one for each mode, that model the data divided by its RMS.
Factors = list[np.ndarray]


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
        terms = [(self.ridge, side) for side in sides]
        terms.append((self.smooth, np.diff(time, axis=0)) if self.smooth else (self.ridge, time))
        return np.array([0.5 * weight * column_squares(matrix) for weight, matrix in terms])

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


def column_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64)

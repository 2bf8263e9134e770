"""Algorithm 1 of Ye and Mateos: solve for the slot, then take one projected gradient step."""

import numpy as np

from netmend.models.cp.equations import loss_slopes, loss_sum
from netmend.models.cp.model import row_products
from netmend.models.cp.passes import other_points
from netmend.models.online.factorised import Factorised
from netmend.models.online.settings import StreamSettings

MU = 0.01  # The paper's ridge.
STEP = 0.3  # The paper's γ, for data scaled to an RMS of 1.
SHRINK = 0.5  # The paper's β.
MAX_SHRINKS = 30  # The paper's line search has no bound.
SLOT_STEPS = 6


class Sgd(Factorised):
    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        self.first_step = float(settings.step or STEP)

    @property
    def ridge(self) -> float:
        """The Poisson objective is stated on raw counts, but solved on scaled ones."""
        unit = self.scale ** (1 - 2 / len(self.cuts)) if self.loss.poisson else 1.0
        return MU / max(unit, 1e-9)

    def _solve_slot(self, values: np.ndarray, design: np.ndarray) -> None:
        """Eq. 12, with c ≥ 0."""
        self._newton_steps(values, design, self.ridge, spring=0.0, steps=SLOT_STEPS)

    def _learn(self, now: int, rows: np.ndarray, values: np.ndarray, design: np.ndarray) -> None:
        """Eq. 16. The slot's share of the factors' ridge is μ / T, so that Eq. 9 equals Eq. 8."""
        coords, ridge = self.coords[rows], self.ridge / self.slots
        slopes, curves = np.empty_like(values), np.empty_like(values)
        loss_slopes(self.loss, values, design @ self.coefficients, slopes, curves)
        gradient = ridge * self.nodes
        for mode, part in enumerate(self.sides(gradient)):
            others = other_points(self.sides(), coords, mode)
            np.add.at(part, coords[:, mode], slopes[:, None] * others * self.coefficients)

        def objective(nodes: np.ndarray) -> float:
            fitted = row_products(self.sides(nodes), coords) @ self.coefficients
            return loss_sum(self.loss, values, fitted) + ridge / 2 * float(np.vdot(nodes, nodes))

        before = objective(self.nodes)
        for shrinks in range(MAX_SHRINKS):
            moved = self.nodes - self.first_step * SHRINK**shrinks * gradient
            if not self.signed:
                np.maximum(moved, 0, out=moved)
            if objective(moved) <= before:
                self.nodes = moved
                return

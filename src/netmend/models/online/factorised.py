"""What the two CP solvers share: the factors, the solve for a slot's coefficients, the bounds."""

from abc import ABC, abstractmethod

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lanes import aligned_zeros, in_lanes, padded
from netmend.compute.rows import Rows
from netmend.models.cp.descent import Descent, keep_share, newton_step
from netmend.models.cp.model import row_products
from netmend.models.online.growth import rearranged
from netmend.models.online.residuals import RecentResiduals
from netmend.models.online.settings import StreamSettings

RANK = 10
SLOT_PASSES = 20


class Factorised(ABC):
    """A CP model of the data over `scale`. See `tracker.OnlineModel` for the public methods.

    The factors of all modes but time are stacked in `nodes`: mode m has the rows from `cuts[m]`
    to `cuts[m + 1]`.
    """

    def __init__(self, settings: StreamSettings) -> None:
        self.named_loss, self.loss = settings.cp_loss, settings.cp_loss.code
        self.rank = int(settings.rank or RANK)
        self.rng = np.random.default_rng([settings.seed, 0xC9])
        self.nodes = aligned_zeros(0, padded(self.rank))
        self.node_seen = np.zeros(0, bool)
        self.cuts = np.zeros(1, np.intp)
        self.coords = np.zeros((0, 1), np.int32)
        self.coefficients = in_lanes(np.full((1, self.rank), 1 / self.rank))[0]
        self.scale = 0.0
        self.signed = False
        self.slots = 0
        self.usual_error = np.zeros(0)
        self.residuals = RecentResiduals(settings)
        self.latest = 0
        self.movement = 0.0  # The usual relative change from one slot to the next.

    def sides(self, stacked: np.ndarray | None = None) -> list[np.ndarray]:
        """Views of each mode's rows."""
        stacked = self.nodes if stacked is None else stacked
        return [stacked[self.cuts[m] : self.cuts[m + 1]] for m in range(len(self.cuts) - 1)]

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        if len(self.cuts) == 1:
            self.cuts = np.zeros(coords.shape[1] + 1, np.intp)
        added = np.maximum(coords.max(axis=0) + 1 - np.diff(self.cuts), 0)
        before = np.repeat(self.cuts[1:], added)
        self._insert_nodes(before)
        self.cuts = self.cuts + np.concatenate([[0], np.cumsum(added)])
        self.coords = coords.astype(np.int32)
        self.usual_error = rearranged(self.usual_error, kept, len(coords))

    def rewind(self, now: int) -> None:
        self.latest = min(self.latest, now)

    def restart(self, rows: np.ndarray) -> None:
        """Factors are shared among series, and forget by their half-life."""
        self.usual_error[rows] = 0

    def supported(self) -> np.ndarray:
        if self.node_seen.all():
            return np.ones(len(self.coords), bool)
        return self.node_seen[self.coords + self.cuts[:-1]].all(axis=1)

    def step(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not self.scale and values.any():
            self.scale = float(np.hypot.reduce(np.abs(values)) / np.sqrt(len(values)))
        if not self.node_seen.all():
            self.node_seen[self.coords[rows] + self.cuts[:-1]] = True
        if len(rows) and self.scale:
            self.signed = self.signed or bool(values.min() < 0)
            self.slots += 1
            limit = 1e15 * self.scale  # Squares must fit in single precision.
            scaled = (np.minimum(np.maximum(values, -limit), limit) / self.scale).astype(np.float32)
            design = row_products(self.sides(), self.coords.take(rows, axis=0))
            earlier = self.coefficients
            self._solve_slot(scaled, design)
            change = _change(earlier, self.coefficients)
            self.movement += (change - self.movement) / min(self.slots, 50)
            # Before the factors learn from them, the residuals are nearly those of unseen cells.
            self._note_residuals(rows, values, design @ self.coefficients * np.float64(self.scale))
            self._learn(now, rows, scaled, design)
            self.latest = now
        return self.predict(now)

    def predict(self, now: int) -> np.ndarray:
        out = np.empty((3, len(self.coords)))
        out[0] = row_products(self.sides(), self.coords) @ self.coefficients
        out[0] *= self.scale
        np.multiply(
            self.residuals.reaches[:, None], self._units(out[0], self.usual_error), out=out[1:]
        )
        if now > self.latest:
            # The coefficients are those of an earlier slot, and will have moved.
            moved = self.movement / 2 * (now - self.latest) ** 0.25
            out[1:] += self.residuals.reaches[:, None] * moved * np.abs(out[0])
        return out

    @property
    def keep(self) -> float:
        return keep_share(self.loss, not self.signed)

    def _newton_steps(
        self, values: np.ndarray, design: np.ndarray, ridge: float, spring: float, steps: int
    ) -> None:
        """Move the coefficients to this slot's, with a spring to those of the slot before."""
        cells = Rows(np.array([0, len(values)]), np.arange(len(values), dtype=np.int32), values)
        width = len(self.coefficients)
        chain = self.coefficients[None].repeat(3, axis=0)
        if self.loss.poisson:
            _lift(chain[1], self.rank, values, design)
        scratch = np.empty((self.rank, 1, width), np.float32), np.empty((1, width), np.float32)
        springs, descent = np.array([spring, 0.0]), Descent(ridge, self.keep, SLOT_PASSES)
        for _ in range(steps):
            newton_step(cells, 0, design, chain, springs, self.loss, descent, *scratch)
        self.coefficients = chain[1]

    def _note_residuals(self, rows: np.ndarray, values: np.ndarray, expected: np.ndarray) -> None:
        residuals, usual = values - expected, self.usual_error[rows]
        self.residuals.add(residuals, self._units(expected, usual))
        self.usual_error[rows] = usual + (np.abs(residuals) - usual) * max(1 / self.slots, 0.05)

    def _units(self, expected: np.ndarray, usual_error: np.ndarray) -> np.ndarray:
        return _units(expected, usual_error, 0.1 * self.scale / (self.slots + 1))

    def _insert_nodes(self, before: np.ndarray) -> None:
        fresh = in_lanes(np.sqrt(3) * self.rng.random((len(before), self.rank)))
        self.nodes = in_lanes(np.insert(self.nodes, before, fresh, axis=0))
        self.node_seen = np.insert(self.node_seen, before, False)

    @abstractmethod
    def _solve_slot(self, values: np.ndarray, design: np.ndarray) -> None:
        """Set `coefficients`. `design` has each measured series' product of rows."""

    @abstractmethod
    def _learn(self, now: int, rows: np.ndarray, values: np.ndarray, design: np.ndarray) -> None:
        """Move the factors."""


# With small slots, a kernel's one call costs less than NumPy's several.
@kernel
def _lift(coefficients: np.ndarray, rank: int, values: np.ndarray, design: np.ndarray) -> None:
    """Start at the right sum, and clear of zero, where Newton's steps only double a rate."""
    wanted, modelled = values.sum() + 1e-6, 1e-6
    lift = 0.05 * coefficients.max() + 0.01 * wanted / len(values)
    for r in range(rank):
        coefficients[r] += lift
    for cell in range(len(design)):
        for r in range(rank):
            modelled += design[cell, r] * coefficients[r]
    for r in range(rank):
        coefficients[r] *= wanted / modelled


@kernel
def _change(before: np.ndarray, after: np.ndarray) -> float:
    return min(np.abs(after - before).sum() / (np.abs(before).sum() + 1e-6), 1.0)


@kernel
def _units(expected: np.ndarray, usual_error: np.ndarray, doubt: float) -> np.ndarray:
    return usual_error + 0.01 * np.abs(expected) + doubt

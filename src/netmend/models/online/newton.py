"""The default CP solver: the batch engine's Newton sweeps, over a window of recent slots.

A slot that leaves the window leaves its normal equations behind, and these fade with the
half-life. With small slots this is close to a batch fit; with large ones the window shrinks to
a single slot, and it is recursive least squares. While new slots fit worse than the window does,
the data is drifting, and both the half-life and the window shorten.
"""

import numpy as np

from netmend.models.cp.blocks import Block
from netmend.models.cp.descent import Descent, solve_rows
from netmend.models.cp.equations import loss_sum
from netmend.models.cp.model import row_products
from netmend.models.cp.passes import Stretch, side_equations, update_slots
from netmend.models.cp.problem import Problem
from netmend.models.online.factorised import Factorised
from netmend.models.online.settings import StreamSettings
from netmend.models.online.window import SlotWindow

HALF_LIFE, SHORTEST_HALF_LIFE = 150.0, 32.0
WINDOW_SLOTS = 160
WINDOW_CELLS = 50_000
# Slots of the window swept for each new one, on average: at first, while learning, and at rest.
YOUNG_REPLAY, REPLAY, SETTLED_REPLAY = 16, 8, 4
UNSETTLED = 1.2  # A loss this many times the usual one tells of change.
MOMENTUM = 0.5
RIDGE = 3.0  # Pulls a row to its mode's mean, in units of the noise.
SIDE_PASSES = 10


class Newton(Factorised):
    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        self.half_life = self.longest_half_life = float(settings.half_life or HALF_LIFE)
        width = self.nodes.shape[1]
        self.window = SlotWindow(width)
        # The departed slots' loss in a node's row u is ½·u·past·u − pull·u.
        self.past = np.zeros((self.rank, 0, width), np.float32)
        self.pull = np.zeros((0, width), np.float32)
        self.stepped = self.nodes.copy()
        self.noise = 0.0
        self.least_noise = 1e30
        self.credit = 0
        self.faded_at = 0

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        super().rearrange(kept, coords, now)
        self.window.renumber(kept)

    def rewind(self, now: int) -> None:
        super().rewind(now)
        self.faded_at = min(self.faded_at, now)

    def _insert_nodes(self, before: np.ndarray) -> None:
        super()._insert_nodes(before)
        self.past = np.insert(self.past, before, 0, axis=1)
        self.pull = np.insert(self.pull, before, 0, axis=0)
        self.stepped = self.nodes.copy()

    def _spring(self) -> float:
        """A weak tie between successive slots, which matters where one has few cells."""
        size = float(self.coefficients @ self.coefficients) / self.rank
        return self.noise / (size + 1e-12)

    def _problem(self) -> Problem:
        return Problem(self.named_loss, self.rank, 0.0, self._spring(), not self.signed)

    def _solve_slot(self, values: np.ndarray, design: np.ndarray) -> None:
        self._newton_steps(values, design, 0.0, self._spring(), steps=2)

    def _learn(self, now: int, rows: np.ndarray, values: np.ndarray, design: np.ndarray) -> None:
        self._follow_drift(values, design @ self.coefficients)
        self.window.append(rows, values, self.coefficients)
        self.credit += self._replay()
        if self.credit < len(self.window):
            return
        self.credit = 0
        self._sweep(self.window.block(len(self.window), self.coords))
        self._normalise()
        self.coefficients = self.window.coefficients[-1].copy()
        self._solve_slot(values, row_products(self.sides(), self.coords.take(rows, axis=0)))
        self.window.coefficients[-1] = self.coefficients
        if slots := self.window.excess(int(min(WINDOW_SLOTS, self.half_life)), WINDOW_CELLS):
            self._retire(slots, now)

    def _follow_drift(self, values: np.ndarray, fitted: np.ndarray) -> None:
        """Move an eighth of the way to a half-life that falls as the fourth power of the misfit."""
        if self.noise:
            usual = min(self.noise, self.least_noise)
            misfit = 2 * loss_sum(self.loss, values, fitted) / len(values) / usual
            wanted = self.longest_half_life * (UNSETTLED / min(max(misfit, 0.5), 4)) ** 4
            moved = self.half_life * (wanted / self.half_life) ** (1 / 8)
            self.half_life = min(max(moved, SHORTEST_HALF_LIFE), self.longest_half_life)

    def _replay(self) -> int:
        if self.slots < 64:
            return YOUNG_REPLAY
        settled = self.slots > WINDOW_SLOTS and self.noise < UNSETTLED * self.least_noise
        return SETTLED_REPLAY if settled and len(self.window) > REPLAY else REPLAY

    def _sweep(self, block: Block) -> None:
        problem, sides, time = self._problem(), self.sides(), self.window.coefficients
        stretch = Stretch(time, time[[0, -1]])
        time, equations = update_slots(block, stretch, sides, problem, phase=0, mode=0)
        self.window.coefficients = time
        self.noise = 2 * max(float(equations.loss), 0) / len(self.window.values) + 1e-9
        descent = Descent(RIDGE * self.noise, self.keep, SIDE_PASSES)
        for mode, side in enumerate(sides):
            if mode:
                equations = side_equations(block, time, sides, problem, mode)
            own = slice(self.cuts[mode], self.cuts[mode + 1])
            _, hessians, gradients = equations
            hessians += self.past[:, own]
            gradients += _times(self.past[:, own], side) - self.pull[own]
            gradients -= descent.ridge * side.mean(axis=0)
            side[:] = solve_rows(hessians, gradients, side, descent)
        previous, self.stepped = self.stepped, self.nodes.copy()
        # Momentum helps only while successive sweeps see much the same cells.
        if len(self.window) > REPLAY:
            self.nodes += MOMENTUM * (self.stepped - previous)
            if not self.signed:
                np.maximum(self.nodes, self.stepped / 2, out=self.nodes)

    def _normalise(self) -> None:
        """Bring each column to an RMS of 1, keeping the model, and give dead ones a new start."""
        for mode, side in enumerate(self.sides()):
            own = slice(self.cuts[mode], self.cuts[mode + 1])
            sizes = np.sqrt(np.einsum("nw,nw->w", side, side) / len(side))
            for dead in np.flatnonzero(sizes[: self.rank] < 1e-6):
                side[:, dead], sizes[dead] = self.rng.random(len(side)), 0
                self.stepped[own, dead] = side[:, dead]
            divisors = np.where(sizes > 0, sizes, 1)
            side /= divisors
            self.stepped[own] /= divisors
            self.window.coefficients *= sizes
            self.past[:, own] *= sizes[: self.rank, None, None] * sizes
            self.pull[own] *= sizes

    def _retire(self, slots: int, now: int) -> None:
        """Fold the window's oldest slots into the past."""
        # A young model's equations were taken far from its final factors, so they fade faster.
        youth = (self.slots / (self.slots + 4)) ** slots
        fade = min(0.5 ** ((now - self.faded_at) / self.half_life), youth)
        # When the window fits worse than it did, the past is holding the factors back.
        self.least_noise = min(self.least_noise * 1.002**slots, self.noise)
        fade *= min(UNSETTLED * self.least_noise / self.noise, 1) ** (slots / 8)
        self.past *= fade
        self.pull *= fade
        self.faded_at = now
        block, time = self.window.block(slots, self.coords), self.window.coefficients[:slots]
        for mode, side in enumerate(sides := self.sides()):
            own = slice(self.cuts[mode], self.cuts[mode + 1])
            _, hessians, gradients = side_equations(block, time, sides, self._problem(), mode)
            self.past[:, own] += hessians
            self.pull[own] += _times(hessians, side) - gradients
        self.window.drop(slots)


def _times(hessians: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row times its own Hessian."""
    return np.einsum("rnw,nr->nw", hessians, rows[:, : len(hessians)])

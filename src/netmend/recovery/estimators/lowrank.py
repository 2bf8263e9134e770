"""CP models of a panel, in any layout, with the penalty set from the noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from netmend.cells import Cells
from netmend.compute.jit import kernel
from netmend.compute.lanes import WIDTH, add_product, in_lanes, load, splat, total
from netmend.cp.blocks import Blocks, blocks_of
from netmend.cp.driver import Schedule, fit, fit_last_factor, scaled_factors
from netmend.cp.losses import Loss
from netmend.cp.model import Model, khatri_rao, row_products
from netmend.cp.passes import slot_losses
from netmend.cp.problem import Problem
from netmend.recovery.panel import Panel, Spots

FIRST_NOISE = 0.3  # of the RMS
FEW = 30  # cells in a series; with fewer, smoothing does not repay its time
SWEEPS = 6  # between estimates of the noise


@dataclass(frozen=True)
class LowRank:
    """A CP model whose modes are the columns of `keys`, the slot of the fold, and the fold.

    A fold of 1 leaves time whole. Its mode of length 1 still matters for a matrix: with three
    factors the ridge removes weak components and spares strong ones, where with two it shrinks all.
    """

    keys: np.ndarray
    fold: int
    loss: Loss
    rank: int
    strictness: float = 1.0  # components under this share of pure noise's strength are removed
    noise: float = FIRST_NOISE
    model: Model | None = None
    full: bool = False  # whether every component it may have is clearly more than noise
    phase: int = 0

    def fitted(self, panel: Panel, values: np.ndarray, stages: int, seed: int) -> "LowRank":
        """Fit to `values`, one for each cell, starting from this model if there is one."""
        shape = self._shape(panel)
        # Sweeps are quickest with the longest mode last, but only the last can be smoothed.
        whole = self.fold == 1 and (panel.slots == max(shape) or panel.size > FEW * len(self.keys))
        order = np.arange(len(shape)) if whole else np.argsort(shape)
        blocks, noise, model = self._blocks(panel, values, order), self.noise, self.model
        if model:
            model = Model([model.factors[mode] for mode in order])
        for stage in range(stages):
            problem = self._problem(blocks, noise, shape, smooth=whole)
            schedule = Schedule(max_sweeps=SWEEPS, tol=0, seed=seed * stages + stage)
            model = fit(blocks, problem, schedule, model).model.largest(self.rank)
            noise = _residual_noise(blocks, self.loss, model)
        assert model is not None
        model = Model([model.factors[mode] for mode in np.argsort(order)])
        weakest = prod(np.linalg.norm(f[:, -1]) for f in model.factors) / blocks.tally.scale
        chance = _noise_strength(noise, shape, panel.size / prod(shape))
        full = model.rank == self.rank and weakest > 1.3 * chance
        return replace(self, noise=noise, model=model, full=full, phase=panel.start % self.fold)

    def extended(self, panel: Panel, values: np.ndarray) -> "LowRank":
        """The same series and shapes within a fold, over another stretch of time."""
        assert self.model is not None
        blocks = self._blocks(panel, values, np.arange(len(self.model.factors)))
        penalty = self._problem(blocks, self.noise, self.model.shape, smooth=self.fold == 1)
        model = fit_last_factor(blocks, penalty, self.model, 2 * SWEEPS)
        return replace(self, model=model, phase=panel.start % self.fold)

    def at(self, spots: Spots) -> np.ndarray:
        return _products(*self._tables, spots)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.model is not None
        *sides, time = self.model.factors
        if len(sides) > self.keys.shape[1]:
            time = khatri_rao([time, sides.pop()])[self.phase :]
        return in_lanes(row_products(sides, self.keys)), in_lanes(time)

    def _shape(self, panel: Panel) -> tuple[int, ...]:
        lengths = (self.keys.max(axis=0) + 1).tolist()
        if self.fold == 1 and len(lengths) > 1:
            return (*lengths, panel.slots)
        return (*lengths, self.fold, -(-(panel.slots + panel.start % self.fold) // self.fold))

    def _blocks(self, panel: Panel, values: np.ndarray, order: np.ndarray) -> Blocks:
        shape, columns = self._shape(panel), [panel.cells.spread(mode) for mode in self.keys.T]
        across, within = np.divmod(panel.spots.slots + panel.start % self.fold, self.fold)
        columns += [within, across] if len(shape) > len(columns) + 1 else [across]
        coords = np.stack([columns[mode] for mode in order], axis=1)
        return blocks_of(Cells(coords, values, tuple(shape[mode] for mode in order)))

    def _problem(self, blocks: Blocks, noise: float, shape: tuple, smooth: bool) -> Problem:
        """Set the penalty that removes components too weak to tell from noise."""
        seen = blocks.tally.cells / prod(blocks.shape)
        weakest = self.strictness * _noise_strength(noise, shape, seen)
        ridge = seen * _curvature(blocks, self.loss) * (weakest / 2) ** (2 - 2 / len(shape))
        supported = int(blocks.tally.cells / sum(blocks.shape) / 1.5)
        rank = min(self.rank, prod(shape) // max(shape), max(supported, 2))
        problem = Problem(self.loss, rank, ridge, ridge * smooth, self.loss.code.poisson)
        return problem.scaled(problem.penalty_unit(blocks.tally, len(shape)))


def _noise_strength(noise: float, shape: tuple, seen: float) -> float:
    """The norm of the strongest component that a fit would find in pure noise."""
    return noise * np.sqrt(shape).sum() / np.sqrt(seen)


def _curvature(blocks: Blocks, loss: Loss) -> float:
    """The loss's usual curvature, on data scaled to an RMS of 1."""
    tally = blocks.tally
    return tally.scale * tally.cells / tally.total if loss.code.poisson and tally.total else 0.5


def _residual_noise(blocks: Blocks, loss: Loss, model: Model) -> float:
    """The noise as a share of the RMS, allowing for what the model's parameters absorb."""
    cells = blocks.tally.cells
    left = max(cells - model.rank * sum(model.shape), 0.3 * cells)
    missed = max(slot_losses(blocks, loss.code, scaled_factors(model, blocks)).sum(), 0)
    return float(np.clip(np.sqrt(2 * missed / left / _curvature(blocks, loss)), 1e-3, 1))


@kernel
def _products(loadings: np.ndarray, basis: np.ndarray, spots: Spots) -> np.ndarray:
    width, values = basis.shape[1], np.empty(len(spots.slots), np.float32)
    for spot in range(len(values)):
        row, column, sums = spots.series[spot] * width, spots.slots[spot] * width, splat(0)
        for lane in range(0, width, WIDTH):
            sums = add_product(sums, load(loadings, row + lane), load(basis, column + lane))
        values[spot] = total(sums)
    return values

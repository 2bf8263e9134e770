"""CP models of a panel, in any layout, with the penalty set from the noise."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from netmend.cells import Cells
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import OfCells, Panels
from netmend.models.cp.blocks import Blocks
from netmend.models.cp.driver import Schedule, fit, scaled_factors
from netmend.models.cp.losses import Loss
from netmend.models.cp.model import Model, row_products
from netmend.models.cp.passes import slot_losses
from netmend.models.cp.problem import Problem

FIRST_NOISE = 0.3  # of the RMS
FEW = 30  # cells in a series; with fewer, smoothing does not repay its time
MANY = 20_000  # series; with more, their equations would take more memory than smoothing is worth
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

    def fitted(self, panels: Panels, values_of: OfCells, stages: int, seed: int) -> "LowRank":
        """Fit to one value for each cell, starting from this model if there is one."""
        shape, series = self._shape(panels.slots), len(self.keys)
        # Sweeps are quickest with the longest mode last, but only the last can be smoothed.
        worthwhile = panels.size > FEW * series and series < MANY
        whole = self.fold == 1 and (panels.slots == max(shape) or worthwhile)
        order = np.arange(len(shape)) if whole else np.argsort(shape)
        cells_of = partial(_cells, self.keys, self.fold, shape, order, values_of)
        blocks = panels.blocks(cells_of, tuple(shape[mode] for mode in order), self.rank)
        noise, model = self.noise, self.model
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
        chance = _noise_strength(noise, shape, panels.size / prod(shape))
        full = model.rank == self.rank and weakest > 1.3 * chance
        return replace(self, noise=noise, model=model, full=full)

    def during(self, panel: Panel) -> np.ndarray:
        """The model's values in a panel's stretch of time, shape (series, slots)."""
        assert self.model is not None
        *sides, time = self.model.factors
        across, within = np.divmod(panel.times, self.fold)
        time = time[across] * (sides.pop()[within] if len(sides) > self.keys.shape[1] else 1)
        return row_products(sides, self.keys).astype(np.float32) @ time.T.astype(np.float32)

    def _shape(self, slots: int) -> tuple[int, ...]:
        lengths = (self.keys.max(axis=0) + 1).tolist()
        if self.fold == 1 and len(lengths) > 1:
            return (*lengths, slots)
        return (*lengths, self.fold, -(-slots // self.fold))

    def _problem(self, blocks: Blocks, noise: float, shape: tuple, smooth: bool) -> Problem:
        """Set the penalty that removes components too weak to tell from noise."""
        seen = blocks.tally.cells / prod(blocks.shape)
        weakest = self.strictness * _noise_strength(noise, shape, seen)
        ridge = seen * _curvature(blocks, self.loss) * (weakest / 2) ** (2 - 2 / len(shape))
        supported = int(blocks.tally.cells / sum(blocks.shape) / 1.5)
        rank = min(self.rank, prod(shape) // max(shape), max(supported, 2))
        problem = Problem(self.loss, rank, ridge, ridge * smooth, self.loss.code.poisson)
        return problem.scaled(problem.penalty_unit(blocks.tally, len(shape)))


def _cells(
    keys: np.ndarray, fold: int, shape: tuple, order: np.ndarray, values_of: OfCells, panel: Panel
) -> Cells:
    """A panel's cells in a tensor of this shape, with its modes put in `order`."""
    columns = [panel.cells.spread(mode) for mode in keys.T]
    across, within = np.divmod(panel.spots.slots + panel.start, fold)
    columns += [within, across] if len(shape) > len(columns) + 1 else [across]
    coords = np.stack([columns[mode] for mode in order], axis=1)
    return Cells(coords, values_of(panel), tuple(shape[mode] for mode in order))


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

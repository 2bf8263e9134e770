"""Measurements to doubt: corrupt ones, which steer no fill, and merely surprising ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.models.batch.blend import Blend, Guess
from netmend.models.batch.candidates import REACHES
from netmend.models.batch.evidence import Evidence
from netmend.models.batch.panel import FAR, Panel, Spots
from netmend.models.statistics import row_tops

TOP_SHARE = 0.02  # a series' top is its largest value but for this share
WILD = 30.0  # times the top: the least that can be corrupt
ABSURD = 1000.0  # times the top: corrupt even if it lasts
RARE = 1e-4  # what happens in a larger share of the cells is a habit of the data
WILD_SHARE = 0.03  # a slot with this share of its cells wild is corrupt as a whole
SURGE_SLACK = 1.25  # how far the bounds of a fill in a surge reach past its neighbours
SURPRISE = 10.0  # times the usual jump between neighbouring measurements


class Screened(NamedTuple):
    """A panel of all the measured cells, which of them are corrupt, and a panel of the others."""

    measured: Panel
    corrupt: np.ndarray
    sound: Panel
    surging: np.ndarray  # the corrupt cells that may be a real surge

    @property
    def lead(self) -> int:
        """The slots of `sound` that come before `measured`, as its context."""
        return self.measured.start - self.sound.start


class Screen(NamedTuple):
    """A lone value past `limits` times its series' top is far beyond the data's habits: corrupt."""

    tops: np.ndarray
    limits: np.ndarray
    wild_share: np.ndarray  # for each value column

    @classmethod
    def of(cls, panel: Panel) -> "Screen":
        """For one value column."""
        tops = row_tops(panel.cells, TOP_SHARE)
        excess = _excess(panel, tops)
        possible = excess[excess <= ABSURD]
        habit = np.quantile(possible, max(1 - RARE - 5 / len(possible), 0.5), method="lower")
        usual_share = np.quantile(
            _slot_shares(panel, excess > WILD, 1)[0], 0.9, axis=1, method="lower"
        )
        # Where bursts are a habit their tail is long, but stops near what the largest series carry.
        burst = np.minimum(habit**2, 10 * tops.max() / np.maximum(tops, 1e-20))
        limits = np.maximum(burst, np.clip(5 * habit, WILD, ABSURD)).astype(np.float32)
        return cls(tops, limits, WILD_SHARE + 5 * usual_share)

    @classmethod
    def joined(cls, columns: Sequence["Screen"]) -> "Screen":
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __call__(self, panel: Panel) -> Screened:
        excess = _excess(panel, self.tops)
        columns, limits = len(self.wild_share), panel.cells.spread(self.limits)
        corrupt = excess > np.maximum(limits, ABSURD)
        shares, counts = _slot_shares(panel, excess > WILD, columns)
        wild = (shares > self.wild_share[:, None]) & (counts >= 3)
        surging = np.zeros_like(corrupt)
        if wild.any():
            # A fault's weaker slots may show too few wild cells to be told by themselves.
            wild = _runs_with(wild, shares > self.wild_share[:, None] / 5)
            places = _column_slots(panel, columns)
            plausible = _slot_shares(panel, excess > ABSURD / 3, columns)[1] <= 0.1 * counts
            surging = (wild & plausible).take(places) & ~corrupt
            corrupt |= wild.take(places)
        doubted = np.flatnonzero(excess > limits)
        near = panel.neighbours(panel.spots.pick(doubted))
        # A burst that the next or the last measurement bears out is real.
        corrupt[doubted] |= 10 * np.maximum(excess[near.left], excess[near.right]) < excess[doubted]
        return Screened(panel, corrupt, panel.where(~corrupt) if corrupt.any() else panel, surging)


class Surges:
    """Slots in which many series are far above their tops steer no model, but may be real."""

    def __init__(self, block: Screened) -> None:
        self.block = block
        self.cells = (
            block.measured.where(block.surging | ~block.corrupt) if block.surging.any() else None
        )
        self.surging = (
            block.surging[block.surging | ~block.corrupt] if self.cells else block.surging
        )

    def follow(self, spots: Spots, guess: Guess) -> Guess:
        """Between two surging cells a gap is interpolated; beside one, its bounds hold both."""
        if not self.cells:
            return guess
        near = self.cells.neighbours(spots._replace(slots=spots.slots - self.block.lead))
        sides = self.surging.take(near[:2]) & (self.cells.counts[spots.series] > 0)
        ends = np.where(sides, self.cells.cells.values.take(near[:2]), guess.mean)
        low, high = np.sort(np.abs(self.cells.cells.values.take(near[:2])), axis=0)
        inside = sides.all(axis=0) | (sides.any(axis=0) & (high < 3 * low))
        inside &= np.maximum(near.before, near.after) < FAR
        mean = np.where(inside, near.interpolate(self.cells.cells.values), guess.mean)
        ends = np.vstack(
            [ends * np.where(sides, slack, 1) for slack in (1 / SURGE_SLACK, SURGE_SLACK)]
        )
        lower = np.minimum(ends.min(axis=0), np.where(inside, mean, guess.lower))
        upper = np.maximum(ends.max(axis=0), np.where(inside, mean, guess.upper))
        return Guess(np.where(inside, mean, guess.value), lower, upper, mean)


def surprising(evidence: Evidence, blend: Blend) -> Spots:
    """Measured cells that jump from their neighbours, and far from what would have been filled."""
    panel = evidence.panel
    usual_jump = panel.cells.spread(evidence.roughness)
    jumpy = np.flatnonzero(evidence.jumps > SURPRISE / 2 * usual_jump)
    spots, values = panel.spots.pick(jumpy), panel.cells.values[jumpy]
    if not len(values):
        return spots
    clues = evidence.gather(spots)
    # The models have seen these cells, and bend towards them; interpolation has not.
    fills = (blend(clues, spots.series).mean, clues.plain[0])
    misses = np.maximum(np.abs(values - fills[0]), np.abs(values - fills[1]) / 2)
    return spots.pick(
        misses > SURPRISE * np.maximum(clues.sizes[len(REACHES) - 1], usual_jump[jumpy] / 2)
    )


def _excess(panel: Panel, tops: np.ndarray) -> np.ndarray:
    return np.abs(panel.cells.values) / panel.cells.spread(
        np.where(tops > 0, tops, np.float32("inf"))
    )


def _runs_with(seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The runs along the mask's rows that hold a seed."""
    runs = np.cumsum(~mask | (np.arange(mask.shape[1]) == 0)).reshape(mask.shape)
    return mask & np.isin(runs, runs[seeds])


def _column_slots(panel: Panel, columns: int) -> np.ndarray:
    """Each cell's place in a matrix of value columns × slots."""
    column = np.arange(columns).repeat(len(panel.keys) // columns)
    return panel.cells.spread(column * panel.slots) + panel.spots.slots


def _slot_shares(panel: Panel, marked: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """For each value column and slot, the share and the number of its cells that are marked."""
    places, size = _column_slots(panel, columns), columns * panel.slots
    counts, cells = (
        np.bincount(each, minlength=size).reshape(columns, -1) for each in (places[marked], places)
    )
    return counts / np.maximum(cells, 1), counts

"""Measurements to doubt: corrupt ones, which steer no fill, and merely surprising ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend.models.batch.blend import Blend
from netmend.models.batch.evidence import ROUGHNESS, Evidence
from netmend.models.batch.panel import Panel, Spots
from netmend.models.statistics import row_tops

TOP_SHARE = 0.02  # a series' top is its largest value but for this share
WILD = 30.0  # times the top: the least that can be corrupt
ABSURD = 1000.0  # times the top: corrupt even if it lasts
RARE = 1e-4  # what happens in a larger share of the cells is a habit of the data
WILD_SHARE = 0.03  # a slot with this share of its cells wild is corrupt as a whole
SURPRISE = 10.0  # times the usual jump between neighbouring measurements


class Screened(NamedTuple):
    """A panel of all the measured cells, which of them are corrupt, and a panel of the others."""

    measured: Panel
    corrupt: np.ndarray
    sound: Panel


@dataclass(frozen=True)
class Screen:
    """A lone value past `limit` times its series' top is corrupt: far beyond this data's habits."""

    tops: np.ndarray
    limit: float
    wild_share: float

    @classmethod
    def of(cls, panel: Panel) -> "Screen":
        tops = row_tops(panel.cells, TOP_SHARE)
        excess = _excess(panel, tops)
        possible = excess[excess <= ABSURD]
        habit = np.quantile(possible, max(1 - RARE - 5 / len(possible), 0.5), method="lower")
        usual_share = np.quantile(_slot_shares(panel, excess > WILD)[0], 0.9, method="lower")
        return cls(tops, float(np.clip(5 * habit, WILD, ABSURD)), WILD_SHARE + 5 * usual_share)

    def __call__(self, panel: Panel) -> Screened:
        excess = _excess(panel, self.tops)
        shares, counts = _slot_shares(panel, excess > WILD)
        wild_slots = (shares > self.wild_share) & (counts >= 3)
        corrupt = (excess > ABSURD) | wild_slots[panel.spots.slots]
        doubted = np.flatnonzero(excess > self.limit)
        near = panel.neighbours(panel.spots.pick(doubted))
        # A burst that the next or the last measurement bears out is real.
        corrupt[doubted] |= 10 * np.maximum(excess[near.left], excess[near.right]) < excess[doubted]
        return Screened(panel, corrupt, panel.where(~corrupt) if corrupt.any() else panel)


def surprising(evidence: Evidence, blend: Blend) -> Spots:
    """Measured cells that jump from their neighbours, and far from what would have been filled."""
    panel = evidence.panel
    usual_jump = panel.cells.spread(evidence.roughness)
    jumpy = np.flatnonzero(evidence.tracks[:, ROUGHNESS] > SURPRISE / 2 * usual_jump)
    spots, values = panel.spots.pick(jumpy), panel.cells.values[jumpy]
    if not len(values):
        return spots
    clues = evidence.gather(spots)
    # The models have seen these cells, and bend towards them; interpolation has not.
    fills = (blend(clues).mean, clues.interpolated)
    misses = np.maximum(np.abs(values - fills[0]), np.abs(values - fills[1]) / 2)
    return spots.pick(misses > SURPRISE * np.maximum(clues.roughness, usual_jump[jumpy] / 2))


def _excess(panel: Panel, tops: np.ndarray) -> np.ndarray:
    return np.abs(panel.cells.values) / panel.cells.spread(
        np.where(tops > 0, tops, np.float32("inf"))
    )


def _slot_shares(panel: Panel, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each slot, the share and the number of its cells that are marked."""
    slots = panel.spots.slots
    counts = np.bincount(slots[marked], minlength=panel.slots)
    return counts / np.maximum(np.bincount(slots, minlength=panel.slots), 1), counts

"""Measurements to doubt: corrupt ones, which steer no fill, and merely surprising ones."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from netmend.recovery.blend import Blend, standard_errors
from netmend.recovery.evidence import ROUGHNESS, Evidence
from netmend.recovery.panel import Panel, Spots
from netmend.recovery.statistics import row_tops

TOP_SHARE = 0.02  # a series' top is its largest value but for this share
WILD = 30.0  # times the top: the least that can be corrupt
ABSURD = 1000.0  # times the top: corrupt even if it lasts
RARE = 1e-4  # what happens in a larger share of the cells is a habit of the data
WILD_SHARE = 0.03  # a slot with this share of its cells wild is corrupt as a whole
SURPRISE = 10.0  # standard deviations


@dataclass(frozen=True)
class Screen:
    """A lone value past `limit` times its series' top is corrupt: even this data never does that."""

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

    def corrupt(self, panel: Panel) -> np.ndarray:
        """Which of the panel's cells are corrupt."""
        excess = _excess(panel, self.tops)
        shares, counts = _slot_shares(panel, excess > WILD)
        corrupt = (excess > ABSURD) | ((shares > self.wild_share) & (counts >= 3))[panel.spots.slots]
        doubted = np.flatnonzero(excess > self.limit)
        near = panel.neighbours(panel.spots.pick(doubted))
        # A burst that the next or the last measurement bears out is real.
        corrupt[doubted] |= 10 * np.maximum(excess[near.left], excess[near.right]) < excess[doubted]
        return corrupt


def surprising(evidence: Evidence, blend: Blend) -> Spots:
    """Measured cells far outside what the blend would have filled in their place."""
    panel = evidence.panel
    jumpy = evidence.tracks[:, ROUGHNESS] > 6 * panel.cells.spread(evidence.roughness)
    spots, values = panel.spots.pick(np.flatnonzero(jumpy)), panel.cells.values[jumpy]
    if not len(values):
        return spots
    guess = blend(evidence.gather(spots))
    deviations = standard_errors(values, guess) * NormalDist().inv_cdf(0.5 + blend.settings.interval / 2)
    far = np.abs(values - guess.mean) > 6 * evidence.roughness[spots.series]
    return spots.pick(far & (np.abs(deviations) > SURPRISE))


def _excess(panel: Panel, tops: np.ndarray) -> np.ndarray:
    return np.abs(panel.cells.values) / panel.cells.spread(np.where(tops > 0, tops, np.float32("inf")))


def _slot_shares(panel: Panel, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each slot, the share and the number of its cells that are marked."""
    slots = panel.spots.slots
    counts = np.bincount(slots[marked], minlength=panel.slots)
    return counts / np.maximum(np.bincount(slots, minlength=panel.slots), 1), counts

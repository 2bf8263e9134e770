"""Holdouts: simulated gaps, which teach the gate about gaps longer than the stream has shown.

A holdout freezes a copy of one series' memory. Each later measurement of that series then shows
how the estimates would have fared, had it been silent since.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.groups import GROUPS
from netmend.models.online.memory import COLUMNS, RANK
from netmend.models.online.ties import BASELINES, RATES, OnlineTies

HOLDOUTS = 96
LONGEST = 400
GAP_CLASSES = 12  # Powers of two.
# Which groups a holdout may see: all; not its origin's; not its destination's; none.
VISIBLE = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [1, 0, 1, 1], [1, 1, 0, 1], [0] * 4, [0] * 4])
# The share of each kind that has lost its closest relatives too, as a dark device takes them.
BEREFT = np.array([0.5, 0.7, 0.7, 0.5, 0, 0])
MOST_LOST = 16


class Holdouts:
    def __init__(self) -> None:
        self.memory = np.zeros((HOLDOUTS, COLUMNS))
        self.coefficients = np.zeros((HOLDOUTS, RANK))
        self.baselines = np.zeros((HOLDOUTS, BASELINES))
        self.visible = np.zeros((HOLDOUTS, GROUPS), np.float32)
        self.lost = np.zeros(HOLDOUTS, np.int8)
        self.series = np.zeros(HOLDOUTS, np.intp)
        self.ends = np.full(HOLDOUTS, -1)

    def renew(
        self,
        now: int,
        memory: np.ndarray,
        rows: np.ndarray,
        coefficients: np.ndarray,
        baselines: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Replace the holdouts that have ended with copies of some of `rows`."""
        ended = np.flatnonzero(self.ends <= now)
        which, kind, length, bereft, lost = rng.random((5, len(ended)))
        kind = (kind * len(VISIBLE)).astype(np.intp)
        self.series[ended] = series = rows[(which * len(rows)).astype(np.intp)]
        self.memory[ended] = memory[series]
        self.coefficients[ended] = coefficients
        self.baselines[ended] = baselines[series]
        self.visible[ended] = VISIBLE[kind]
        self.lost[ended] = (bereft < BEREFT[kind]) * (MOST_LOST + 1) ** lost
        # Lengths with a tail of 1/x give as many examples on gaps of 2-4 slots as of 20-40.
        self.ends[ended] = now + (2 / (length + 2 / LONGEST)).astype(np.intp)

    def follow(self, ties: OnlineTies, column: int) -> tuple[np.ndarray, np.ndarray]:
        """What the ties would say of each series in this slot, and its spread."""
        news, spreads = ties.news_of(self.series, column, without=self.lost > 0)
        sees = self.visible[:, 0] > 0
        news *= sees[:, None]
        expected = self.baselines + news
        self.baselines += RATES * news
        return expected, np.where(sees, spreads, 1.0)

    def renumber(self, kept: np.ndarray) -> None:
        """Follow the series to their new rows, and end the holdouts of those that are gone."""
        self.ends[~np.isin(self.series, kept)] = -1
        self.series = np.where(self.ends < 0, 0, np.searchsorted(kept, self.series))


class GapWeights:
    """How often gaps of each length need filling, beside how often examples show them."""

    def __init__(self) -> None:
        self.asked = np.ones(GAP_CLASSES)
        self.taught = np.ones(GAP_CLASSES)

    def ask(self, gaps: np.ndarray) -> None:
        """Count the fills that were made in gaps which have just ended."""
        self.asked *= 0.9995
        _count_fills(gaps, self.asked)

    def teach(self, gaps: np.ndarray) -> np.ndarray:
        """Count examples on these gaps, and return how much each is needed."""
        classes = np.minimum(np.frexp(gaps)[1], GAP_CLASSES - 1)
        self.taught *= 0.9995
        self.taught += np.bincount(classes, minlength=GAP_CLASSES)
        asked, taught = (n / (n.sum() + 1) + 0.005 for n in (self.asked, self.taught))
        return (asked / taught)[classes]


@kernel
def _count_fills(gaps: np.ndarray, counts: np.ndarray) -> None:
    """A gap of g slots had one fill at each age from 1 to g − 1."""
    for gap in gaps:
        for kind in range(1, GAP_CLASSES):
            least = 1 << (kind - 1)
            if gap <= least:
                break
            counts[kind] += min(gap - least, least)

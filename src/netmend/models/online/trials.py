"""Trial gaps, which teach the gate about gaps longer than the stream has shown.

A trial freezes a copy of one series' memory. Each later measurement of that series then shows
how the estimates would have fared, had it been silent since.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.groups import GROUPS
from netmend.models.online.memory import COLUMNS, RANK
from netmend.models.online.state import Stateful

TRIALS = 96
LONGEST = 400
GAP_CLASSES = 12  # Powers of two.
# Which groups a trial may hear from: all; not its origin's; not its destination's; none.
HEARING = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [1, 0, 1, 1], [1, 1, 0, 1], [0] * 4, [0] * 4])


class Trials(Stateful):
    def __init__(self) -> None:
        self.memory = np.zeros((TRIALS, COLUMNS))
        self.coefficients = np.zeros((TRIALS, RANK))
        self.hearing = np.zeros((TRIALS, GROUPS), np.float32)
        self.series = np.zeros(TRIALS, np.intp)
        self.ends = np.full(TRIALS, -1)

    def renew(
        self,
        now: int,
        memory: np.ndarray,
        rows: np.ndarray,
        coefficients: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Replace the trials that have ended with copies of some of `rows`."""
        ended = np.flatnonzero(self.ends <= now)
        which, kind, length = rng.random((3, len(ended)))
        self.series[ended] = series = rows[(which * len(rows)).astype(np.intp)]
        self.memory[ended] = memory[series]
        self.coefficients[ended] = coefficients
        self.hearing[ended] = HEARING[(kind * len(HEARING)).astype(np.intp)]
        # Lengths with a tail of 1/x give as many lessons on gaps of 2-4 slots as of 20-40.
        self.ends[ended] = now + (2 / (length + 2 / LONGEST)).astype(np.intp)

    def renumber(self, kept: np.ndarray) -> None:
        """Follow the series to their new rows, and end the trials of those that are gone."""
        self.ends[~np.isin(self.series, kept)] = -1
        self.series = np.where(self.ends < 0, 0, np.searchsorted(kept, self.series))


class Demand(Stateful):
    """How often gaps of each length need filling, beside how often lessons show them."""

    def __init__(self) -> None:
        self.asked = np.ones(GAP_CLASSES)
        self.taught = np.ones(GAP_CLASSES)

    def ask(self, gaps: np.ndarray) -> None:
        """Count the fills that were made in gaps which have just ended."""
        self.asked *= 0.9995
        _count_fills(gaps, self.asked)

    def teach(self, gaps: np.ndarray) -> np.ndarray:
        """Count lessons on these gaps, and return how much each is needed."""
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

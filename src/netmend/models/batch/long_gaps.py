"""Gaps that are too long for one panel to imitate: found, and copied, over all time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from netmend.models.batch.gaps import HIDDEN_SHARE, Kinds, copies_of, counted, share_of
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels
from netmend.models.runs import Gaps

USUAL_GAPS = 10  # a long gap spans at least this many of the usual ones
NO_GAPS = Gaps(*np.zeros((3, 0), np.int64))


@dataclass(frozen=True)
class LongGaps:
    """`share` is theirs of all that is missing. `cells_before` counts cells up to each slot."""

    gaps: Gaps
    share: float
    cells_before: np.ndarray

    @classmethod
    def of(cls, panels: Panels, wanted: list[Any], level: np.ndarray) -> "LongGaps":
        if panels.count == 1:
            return cls(NO_GAPS, 0.0, np.zeros(1))
        usual = len(panels.keys) * panels.slots / panels.size
        least = max(panels.slots / panels.count / 4, USUAL_GAPS * usual)
        found, in_slot, missing, pending = [], [], np.zeros(len(level)), NO_GAPS
        for gaps, stop, cells, more in panels.map(partial(_candidates, least=least), wanted):
            gaps = _merged(pending, gaps)
            runs_on = gaps.starts + gaps.lengths == stop
            found.append(gaps.pick(~runs_on & (gaps.lengths > least)))
            pending, missing = gaps.pick(runs_on), missing + more
            in_slot.append(cells)
        gaps, known = Gaps.joined([*found, pending]), panels.counts > 0
        gaps = gaps.pick((gaps.lengths > least) & known[gaps.series])
        share = share_of(np.bincount(gaps.series, gaps.lengths, len(level)), missing * known, level)
        return cls(gaps, share, np.cumsum(np.concatenate([[0], *in_slot])))

    def demand(self, kinds: Kinds) -> np.ndarray:
        series, _, lengths = self.gaps
        return counted(kinds.of_gaps(series, lengths, kinds.level[series]), lengths)

    def hide(self, series: int, rng: np.random.Generator) -> Gaps:
        """The gaps that one trial adds."""
        slots, before = len(self.cells_before) - 1, self.cells_before
        rate = HIDDEN_SHARE * self.share * series * slots / max(self.gaps.lengths.sum(), 1)
        copies = copies_of(self.gaps, slots, rate, lambda _, slots: before[slots], rng)
        return Gaps.joined([NO_GAPS, *copies])


def _candidates(
    panel: Panel, wanted: np.ndarray, least: float
) -> tuple[Gaps, int, np.ndarray, np.ndarray]:
    """Gaps that are long or may go on, the panel's end, each slot's cells, each series' missing."""
    mask = panel.unpacked(wanted)
    _, starts, lengths = gaps = Gaps.of(mask)
    gaps = gaps._replace(starts=starts + panel.start)
    gaps = gaps.pick((lengths > least) | (starts == 0) | (starts + lengths == panel.slots))
    cells = np.bincount(panel.spots.slots, minlength=panel.slots)
    return gaps, panel.start + panel.slots, cells, mask.sum(axis=1)


def _merged(early: Gaps, late: Gaps) -> Gaps:
    """A gap that starts where another of its series ends is part of that one."""
    both = Gaps.joined([early, late])
    series, starts, lengths = both.pick(np.argsort(both.series, kind="stable"))
    goes_on = (np.diff(series, prepend=-1) == 0) & (starts == np.roll(starts + lengths, 1))
    lengths = np.bincount(np.cumsum(~goes_on) - 1, lengths).astype(np.int64)
    return Gaps(series[~goes_on], starts[~goes_on], lengths)

"""Gaps that no one panel can imitate: very long ones, and those at either end of all time."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netmend.models.batch.gaps import BACKTEST, Kinds, copies_of, copy_rate, demand_of, share_of
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels
from netmend.models.runs import Gaps

USUAL_GAPS = 10  # a long gap spans at least this many of the usual ones
EDGE_GAPS = 6  # and one at an end, this many times the slots that are usually skipped
LEAST_EDGE_SHARE = 0.01
MOST_ORIGINS = 8  # in one fold
NO_GAPS = Gaps(*np.zeros((3, 0), np.int64))


class Copies(NamedTuple):
    """One fold's gaps: long ones, and those that stand for the start and for the end of time."""

    long: Gaps
    heads: Gaps
    tails: Gaps


@dataclass(frozen=True)
class LongGaps:
    """`missing` counts each series' cells to fill, of which the gaps and edges have these shares.

    `cells_before` counts the measured cells up to each slot.
    """

    gaps: Gaps
    edges: Gaps
    share: float
    edge_share: float
    missing: np.ndarray
    level: np.ndarray
    cells_before: np.ndarray

    @classmethod
    def of(cls, panels: Panels, wanted: list[Any], level: np.ndarray) -> "LongGaps":
        usual, known = len(panels.keys) * panels.slots / panels.size, panels.counts > 0
        least = max(panels.slots / panels.count / 4, USUAL_GAPS * usual)
        least = np.inf if panels.count == 1 else least
        found, in_slot, missing, pending = [], [], np.zeros(len(level)), NO_GAPS
        for gaps, stop, cells, more in panels.map(partial(_candidates, least=least), wanted):
            gaps = _merged(pending, gaps)
            runs_on = gaps.starts + gaps.lengths == stop
            found.append(gaps.pick(~runs_on & ((gaps.lengths > least) | (gaps.starts == 0))))
            pending, missing = gaps.pick(runs_on), missing + more * known
            in_slot.append(cells)
        series, starts, lengths = gaps = Gaps.joined([*found, pending])
        outside = (starts == 0) | (starts + lengths == panels.slots)
        skipped = (missing - np.bincount(series, lengths, len(level))) / (panels.counts + 1)
        edge = outside & (lengths > EDGE_GAPS * skipped[series]) & known[series]
        parts = gaps.pick((lengths > least) & ~edge & known[series]), gaps.pick(edge)
        long, edges = (
            share_of(np.bincount(part.series, part.lengths, len(level)), missing, level)
            for part in parts
        )
        return cls(*parts, long, edges, missing, level, np.cumsum(np.concatenate([[0], *in_slot])))

    def demand(self, kinds: Kinds) -> np.ndarray:
        long, edges = (
            demand_of(
                kinds.of_gaps(lengths, self.level[series], place), self.level[series], lengths
            )
            for place, (series, _, lengths) in ((0, self.gaps), (BACKTEST, self.edges))
        )
        return long + edges

    def hide(self, fold: int, folds: int, share: float, rng: np.random.Generator) -> Copies:
        """The gaps that one fold adds, to hide about `share` of the cells."""
        slots, before = len(self.cells_before) - 1, self.cells_before
        rate = copy_rate(self.gaps, share * self.share, self.level, slots)
        long = Gaps.joined(
            [NO_GAPS, *copies_of(self.gaps, slots, rate, lambda _, at: before[at], rng)]
        )
        if self.edge_share < LEAST_EDGE_SHARE:
            return Copies(long, NO_GAPS, NO_GAPS)
        rate = copy_rate(self.edges, share * self.edge_share, self.level, slots)
        origins = fold + folds * np.arange(np.clip(round(rate), 1, MOST_ORIGINS))
        head, luck = self.edges.starts == 0, rng.random(len(origins))
        heads, tails = (
            _backtests(self.edges.pick(own), origins, luck, slots) for own in (head, ~head)
        )
        return Copies(long, heads, tails._replace(starts=slots - tails.starts - tails.lengths))


def _backtests(edges: Gaps, origins: np.ndarray, luck: np.ndarray, slots: int) -> Gaps:
    """Copies one after another from the real gap inwards, and at random once those run out.

    Their starts count from the edge.
    """
    room = (slots - edges.lengths)[:, None]
    lengths = np.minimum(edges.lengths[:, None], room // 4)
    inward = origins * lengths
    inward = np.where(inward + lengths <= 0.7 * room, inward, luck * (0.7 * room - lengths))
    starts = edges.lengths[:, None] + inward.astype(np.int64)
    return Gaps(edges.series.repeat(len(origins)), starts.ravel(), lengths.repeat(len(origins)))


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

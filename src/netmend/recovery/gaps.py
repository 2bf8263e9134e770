"""The shapes and lengths of the real gaps, and how to hide measured cells in their likeness."""

from typing import NamedTuple

import numpy as np

from netmend.recovery.panel import Panel, Spots

HIDDEN_SHARE = 0.17
ENOUGH_SCATTER = 200_000  # cells; hiding more only makes the trial less like the real thing
SHIFTS = 4
LENGTHS = 96  # kinds of gap by length, three to a doubling
SIZES = (0.25, 0.5, 0.75, 0.9, 0.97)  # quantiles that part the kinds by size
FEWEST_OF_A_KIND = 20


class Gaps(NamedTuple):
    series: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Gaps":
        edges = np.flatnonzero(np.diff(mask, axis=1, prepend=False, append=False))
        return cls(*np.divmod(edges[::2], mask.shape[1] + 1), edges[1::2] - edges[::2])

    def pick(self, which: np.ndarray) -> "Gaps":
        return Gaps(*(field[which] for field in self))


def length_class(lengths: np.ndarray) -> np.ndarray:
    """1, 2 to 3, 4 to 7, … count as 0, 1, 2, …"""
    return np.frexp(np.maximum(lengths, 1))[1] - 1


class Pattern:
    """The real gaps of a panel: outages, and the scatter that random sampling would explain."""

    def __init__(self, panel: Panel, wanted: np.ndarray, period: int | None, total: int) -> None:
        """`total` counts the measured cells of all time, of which the panel may hold a part."""
        self.panel, self.period = panel, period or panel.slots
        gaps = Gaps.of(wanted & (panel.counts > 0)[:, None])
        some = np.abs(panel.cells.values[:: panel.size // 50_000 + 1])
        self.size_edges = np.quantile(some if len(some) else [0], SIZES)
        self.level = panel.series_means(np.abs(panel.cells.values)) + 1e-9
        firsts = Spots(gaps.series.astype(np.int32), gaps.starts.astype(np.int32))
        self.demand = _counted(self.kinds(panel, firsts), gaps.lengths)
        whole = _too_long_for_chance(gaps, panel) | _shared(gaps, panel)
        rota = _on_a_rota(gaps, panel)
        self.regular, whole = rota.any(), whole & ~rota
        self.outages = gaps.pick(whole)
        outage_cells, cells = self.outages.lengths.sum(), gaps.lengths.sum()
        # Judged by traffic, since tiny series often have most of the gaps.
        traffic = np.bincount(whole, gaps.lengths * self.level[gaps.series], 2)
        share = (3 * traffic[1] / (traffic.sum() + 1e-30) + outage_cells / max(cells, 1)) / 4
        self.scatter = min(HIDDEN_SHARE, ENOUGH_SCATTER / total) * max(1 - share, 0.05)
        self.outage_rate = HIDDEN_SHARE * share * wanted.size / max(outage_cells, 1)

    def hide(self, rng: np.random.Generator) -> np.ndarray:
        """Which of the panel's cells one trial hides."""
        panel = self.panel
        hidden = self._scattered(rng)
        copies = min(int(np.ceil(self.outage_rate)), 50)
        order = panel.spots.series.astype(np.int64) * panel.slots + panel.spots.slots
        edges = np.zeros(panel.size + 1, np.int32)
        for _ in range(copies):
            series, starts, lengths = self.outages
            lengths = np.minimum(lengths, max(panel.slots // 4, 1))
            # Gaps of like place and length stay or go together, so shared ones stay shared.
            classes = length_class(lengths)
            lots = rng.random(2 * panel.slots + 1)
            place = (panel.slots >> classes) + ((starts + lengths // 2) >> (classes + 1))
            kept = lots[place] < self.outage_rate / copies
            # Some shifts land the gaps on one another, and hide nothing: take the best of a few.
            moved = (starts[kept] + rng.integers(panel.slots, size=(SHIFTS, 1))) % panel.slots
            first, end = (
                np.searchsorted(order, series[kept] * panel.slots + slots)
                for slots in (moved, np.minimum(moved + lengths[kept], panel.slots))
            )
            best = (end - first).sum(axis=1).argmax()
            np.add.at(edges, first[best], 1)
            np.add.at(edges, end[best], -1)
        hidden |= edges.cumsum()[:-1] > 0
        emptied = panel.series_means(hidden) == 1
        return hidden & ~emptied[panel.spots.series]

    def _scattered(self, rng: np.random.Generator) -> np.ndarray:
        if not self.regular:
            return rng.random(self.panel.size, np.float32) < self.scatter
        # On a rota a series always misses the same times of day, and so do those polled with it.
        phases = self.panel.spots.slots % self.period
        used = rng.permutation(np.flatnonzero(np.bincount(phases)))
        return np.isin(phases, used[: int(np.ceil(self.scatter * len(used)))], kind="table")

    def kinds(self, panel: Panel, spots: Spots) -> np.ndarray:
        """Number each spot's gap by its length and by the size of the values around it."""
        near = panel.neighbours(spots)
        before = np.minimum(near.before, spots.slots + 1)
        after = np.minimum(near.after, panel.slots - spots.slots)
        length = (3 * np.log2(before + after - 1) + 1e-6).astype(int)
        # Gaps often follow tiny values. Spikes beside one are too few to be a kind of their own.
        around = np.abs(panel.cells.values.take(near[:2])).min(axis=0)
        size = np.minimum(around, self.level.take(spots.series))
        return np.searchsorted(self.size_edges, size) * LENGTHS + length


def trial_weights(kinds: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Weights that make trial cells, in gaps of these kinds, stand for a `Pattern.demand`."""
    supply, lengths = _counted(kinds, None), np.arange(LENGTHS)
    demand, apart = np.zeros(supply.shape), np.abs(lengths[:, None] - lengths)
    # Some gaps cannot be imitated, such as those of regular sampling: the nearest stand in.
    for size, wanted in enumerate(real):
        distances = apart + LENGTHS * (supply[size] < FEWEST_OF_A_KIND)
        np.add.at(demand[size], distances.argmin(axis=1), wanted)
    overall = (demand.sum() + 1) / len(kinds)
    ratio = (demand / overall + FEWEST_OF_A_KIND) / (supply + FEWEST_OF_A_KIND)
    return np.minimum(ratio, 10).take(kinds).astype(np.float32)


def _counted(kinds: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
    return np.bincount(kinds, cells, (len(SIZES) + 1) * LENGTHS).reshape(-1, LENGTHS)


def _loss_rates(gaps: Gaps, panel: Panel) -> np.ndarray:
    """For each series, the chance that the cell after a measured one is missing."""
    return np.bincount(gaps.series, minlength=len(panel.keys)) / (panel.counts + 2)


def _too_long_for_chance(gaps: Gaps, panel: Panel) -> np.ndarray:
    """Gaps of lengths over twice as common as they would be, were cells lost one by one."""
    rates, classes = _loss_rates(gaps, panel)[:, None], length_class(gaps.lengths)
    found = np.bincount(classes)
    at_least = (panel.counts + 2) @ rates ** (2.0 ** np.arange(len(found) + 1))
    return (found > -2 * np.diff(at_least))[classes]


def _on_a_rota(gaps: Gaps, panel: Panel) -> np.ndarray:
    """Gaps of one length that follow most measurements, as when pairs are polled in turn."""
    usual = gaps.lengths == np.bincount(gaps.lengths, minlength=1).argmax()
    return usual & (np.count_nonzero(usual) > 0.5 * panel.size)


def _shared(gaps: Gaps, panel: Panel) -> np.ndarray:
    """Gaps in whose middle a whole group is dark, beyond what chance would explain."""
    shared, middles = np.zeros(len(gaps.starts), bool), gaps.starts + gaps.lengths // 2
    dark_chance = np.log(np.clip(1 - panel.counts / panel.slots, 1e-9, 1))
    for group in panel.groupings:
        lit = np.zeros((group.max() + 1, panel.slots), bool)
        lit[group[panel.spots.series], panel.spots.slots] = True
        unlikely = 1 - lit.mean(axis=1) > 3 * np.exp(np.bincount(group, dark_chance)) + 1e-9
        shared |= unlikely[group[gaps.series]] & ~lit[group[gaps.series], middles]
    return shared

"""The shapes and lengths of the real gaps, and how to hide measured cells in their likeness."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from netmend.models.batch.load import loss_odds
from netmend.models.batch.panel import FAR, Panel, Spots
from netmend.models.batch.panels import Panels
from netmend.models.runs import Gaps

HIDDEN_SHARE = 0.17  # the most that a fold should hide of the series that have the gaps
SHIFTS, DRAWS = 4, 20
LENGTHS = 96  # kinds of gap by length, three to a doubling
SIZES = (0.25, 0.5, 0.75, 0.9, 0.97)  # quantiles that part the kinds by size
END, BACKTEST = len(SIZES) + 1, len(SIZES) + 2  # stand for the size, in chance and other end gaps
FEWEST_OF_A_KIND = 20

# From series and slots to a count of the cells before each.
Places = Callable[[np.ndarray, np.ndarray], np.ndarray]


def length_class(lengths: np.ndarray) -> np.ndarray:
    """1, 2 to 3, 4 to 7, … count as 0, 1, 2, …"""
    return np.frexp(np.maximum(lengths, 1))[1] - 1


def length_kind(lengths: np.ndarray) -> np.ndarray:
    return (3 * np.log2(lengths) + 1e-6).astype(int)


class Kinds(NamedTuple):
    """Numbers gaps by their length, and by the values around them or their lying at an end."""

    size_edges: np.ndarray
    level: np.ndarray  # each series' mean size

    @classmethod
    def of(cls, panels: Panels) -> "Kinds":
        def size_edges(panel: Panel) -> np.ndarray:
            return np.quantile(np.abs(panel.cells.values[:: panel.size // 50_000 + 1]), SIZES)

        (level,) = panels.series_means(lambda panel: np.abs(panel.cells.values))
        return cls(panels.on_sample(size_edges), level + 1e-9)

    def at(
        self, panel: Panel, spots: Spots, blind: np.ndarray | int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The kinds of the gaps that spots lie in, and a cautious size of the values there."""
        near = panel.neighbours(spots)
        before = np.minimum(near.before, spots.slots + 1)
        after = np.minimum(near.after, panel.slots - spots.slots)
        # Gaps often follow tiny values. Spikes beside one are too few to be a kind of their own.
        around = np.abs(panel.cells.values.take(near[:2])).min(axis=0)
        around = np.minimum(around, self.level.take(spots.series))
        place = np.where(blind != 0, BACKTEST, (np.maximum(near.before, near.after) >= FAR) * END)
        return self.of_gaps(before + after - 1, around, place), around

    def of_gaps(
        self, lengths: np.ndarray, sizes: np.ndarray, place: np.ndarray | int
    ) -> np.ndarray:
        size = np.where(place, place, np.searchsorted(self.size_edges, sizes))
        return size * LENGTHS + length_kind(lengths)


class Pattern:
    """The real gaps of a panel: outages, and the scatter that random sampling would explain."""

    def __init__(self, panel: Panel, wanted: np.ndarray, period: int | None, kinds: Kinds) -> None:
        self.panel, self.period = panel, period or panel.slots
        gaps = Gaps.of(wanted & (panel.counts > 0)[:, None])
        firsts = Spots(gaps.series.astype(np.int32), gaps.starts.astype(np.int32))
        self.demand = demand_of(*kinds.at(panel, firsts), gaps.lengths)
        whole = _too_long_for_chance(gaps, panel) | _shared(gaps, panel)
        rota = _on_a_rota(gaps, panel)
        self.regular, whole = rota.any(), whole & ~rota
        self.outages = gaps.pick(whole)
        self.share = share_of(gaps.lengths * whole, gaps.lengths, kinds.level[gaps.series])
        self.level = kinds.level
        self.odds = None if self.regular else loss_odds(panel, gaps.pick(gaps.lengths < 8))

    def hide(
        self, rng: np.random.Generator, share: float, part: float = 1, fold: int = 0
    ) -> np.ndarray:
        """About a `share` of the panel's cells, or less if these gaps are only a `part` of all."""
        panel = self.panel
        hidden = self._scattered(rng, share * max(part * (1 - self.share), 0.05), fold)
        places = _places(panel)
        rate = copy_rate(self.outages, share * part * self.share, self.level, panel.slots)
        copies = copies_of(self.outages, panel.slots, rate, places, rng)
        hidden |= cells_in(panel, list(copies), places)
        emptied = panel.series_means(hidden) == 1
        return hidden & ~emptied[panel.spots.series]

    def _scattered(self, rng: np.random.Generator, rate: float, fold: int) -> np.ndarray:
        if not self.regular:
            chances = rate if self.odds is None else rate * self.odds / self.odds.mean()
            return rng.random(self.panel.size, np.float32) < chances
        panel = self.panel
        if fold % 2 and np.count_nonzero(np.bincount(panel.spots.slots)) > panel.slots / 2:
            # Series that take turns are never measured together. Nor are they on twice the rota.
            firsts = panel.cells.starts[:-1] + rng.integers(2, size=len(panel.keys))
            return (np.arange(panel.size) - panel.cells.spread(firsts)) % 2 == 0
        # On a rota a series always misses the same times of day, and so do those polled with it.
        phases = self.panel.spots.slots % self.period
        used = rng.permutation(np.flatnonzero(np.bincount(phases)))
        return np.isin(phases, used[: int(np.ceil(rate * len(used)))], kind="table")


def share_of(some: np.ndarray, missing: np.ndarray, level: np.ndarray) -> float:
    """Of the missing cells, mostly by traffic, since tiny series often have most of the gaps."""
    return (3 * (some @ level) / (missing @ level + 1e-30) + some.sum() / max(missing.sum(), 1)) / 4


def copy_rate(gaps: Gaps, share: float, level: np.ndarray, slots: int) -> float:
    """How many times to copy gaps to hide a share of all cells, without emptying their series."""
    missing = np.bincount(gaps.series, gaps.lengths, len(level)) / slots
    stakes = missing * (level + 0.3 * level.mean())
    own_share = stakes @ missing / (stakes.sum() + 1e-30)
    return min(share / (missing.mean() + 1e-30), HIDDEN_SHARE / (own_share + 1e-30)) * missing.any()


def copies_of(
    gaps: Gaps, slots: int, rate: float, places: Places, rng: np.random.Generator
) -> Iterator[Gaps]:
    """The gaps moved to other times, each `rate` times on average."""
    (series, starts, lengths), copies = gaps, min(int(np.ceil(rate)), 50)
    lengths = np.minimum(lengths, max(slots // 6, 1))
    # Gaps of like place and length stay or go together, so shared ones stay shared.
    classes = length_class(lengths)
    lot = (slots >> classes) + ((starts + lengths // 2) >> (classes + 1))
    for _ in range(copies):
        # Where one or two outages make up most of the gaps, no trial may go without them.
        for _ in range(DRAWS):
            kept = rng.random(2 * slots + 1)[lot] < rate / copies
            if lengths[kept].sum() >= 0.5 * rate / copies * lengths.sum():
                break
        # Some shifts land the gaps on one another, and hide nothing: take the best of a few.
        moved = (starts[kept] + rng.integers(slots, size=(SHIFTS, 1))) % slots
        stops = np.minimum(moved + lengths[kept], slots)
        best = (places(series[kept], stops) - places(series[kept], moved)).sum(axis=1).argmax()
        yield Gaps(series[kept], moved[best], stops[best] - moved[best])


def cells_in(panel: Panel, copies: list[Gaps], places: Places | None = None) -> np.ndarray:
    """Which of the panel's cells lie in some gap."""
    places, edges = places or _places(panel), np.zeros(panel.size + 1, np.int32)
    for series, starts, lengths in copies:
        np.add.at(edges, places(series, starts), 1)
        np.add.at(edges, places(series, starts + lengths), -1)
    return edges.cumsum()[:-1] > 0


def _places(panel: Panel) -> Places:
    order = panel.places(panel.spots)
    return lambda series, slots: np.searchsorted(order, series * panel.slots + slots)


def demand_of(kinds: np.ndarray, sizes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The cells, and the traffic, in gaps of each kind."""
    return np.array([counted(kinds, lengths), counted(kinds, lengths * sizes)], float)


def trial_weights(kinds: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Weights that make trial cells, in gaps of these kinds, stand for the real cells of each."""
    supply, lengths = counted(kinds, None), np.arange(LENGTHS)
    # Some gaps cannot be imitated, such as those of regular sampling: nearby lengths stand in.
    ample = np.minimum(supply, 0.02 * supply.sum(axis=1, keepdims=True)) + 1e-100
    stand_ins = 0.3 ** np.abs(lengths[:, None] - lengths) * ample[:, None, :]
    stand_ins[BACKTEST] = supply[BACKTEST] + 1e-100  # These copy the real gaps one for one.
    demand = np.einsum("sr,srt->st", real / stand_ins.sum(axis=2), stand_ins)
    overall = (demand.sum() + 1) / len(kinds)
    ratio = (demand / overall + FEWEST_OF_A_KIND) / (supply + FEWEST_OF_A_KIND)
    return np.minimum(ratio, 10).take(kinds).astype(np.float32)


def counted(kinds: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
    return np.bincount(kinds, cells, (BACKTEST + 1) * LENGTHS).reshape(-1, LENGTHS)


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

"""Folds: the measured cells that each round of a trial hides, in the likeness of the real gaps."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netmend.models.batch.gaps import Kinds, Pattern, cells_in
from netmend.models.batch.long_gaps import Copies, LongGaps
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels

MOST_TRIAL_CELLS = 200_000
RUN = 16  # slots that are scored or passed over together, where there are too many cells
FIT_CELLS, MOST_FITS = 600_000, 4  # models are fitted until either is reached
FOLD_CELLS = 2_400_000  # the same for the folds, each of which is a pass over the data
# A fold must add few gaps to those there are, or a series' relatives would be missing too often.
ADDED_GAPS, FOLD_SHARES = 0.2, (0.04, 0.17)
FIT_SHARE = 0.17  # the most that the folds of one fit may hide between them
FEWEST_IN_FOLD = 15  # cells
TINY = 300  # cells: with fewer, there are three times the fits


class Tried(NamedTuple):
    """Hidden cells that are scored. `slots` are of all time; see `Evidence.clues` for `blind`."""

    series: np.ndarray
    slots: np.ndarray
    truth: np.ndarray
    fold: np.ndarray
    blind: np.ndarray


@dataclass(frozen=True)
class Folds:
    """`batches` lists the folds that share a fit, and `tried[fold]` has each panel's scored cells.

    `demand` has the real gaps' cells and traffic by kind, and `draws` stand for the panels' masks.
    """

    panels: Panels
    kinds: Kinds
    demand: np.ndarray
    at_an_end: bool
    batches: list[list[int]]
    tried: list[tuple[Tried, ...]]
    draws: list[Any]

    @classmethod
    def of(
        cls,
        panels: Panels,
        wanted: list[Any],
        period: int | None,
        seed: int,
        rng: np.random.Generator,
    ) -> "Folds":
        """`wanted` has each panel's mask of the cells to fill, from `np.packbits`."""
        size, counts, kinds = panels.size, panels.counts, Kinds.of(panels)
        long, cells = LongGaps.of(panels, wanted, kinds.level), len(counts) * panels.slots
        lost = long.missing @ kinds.level / (counts @ kinds.level)
        share = min(np.clip(ADDED_GAPS * lost, *FOLD_SHARES), MOST_TRIAL_CELLS / size)
        share = max(share, min(FEWEST_IN_FOLD / size, FOLD_SHARES[1]))
        fits = int(np.clip(FIT_CELLS // cells, 1, MOST_FITS * (3 if size < TINY else 1)))
        folds = int(np.clip(FOLD_CELLS // cells, 1, fits * min(FIT_SHARE // share, 4)))
        copies = [long.hide(fold, folds, share, rng) for fold in range(folds)]
        task = partial(
            _draw, kinds=kinds, long=long, copies=copies, share=share, total=size, period=period
        )
        draws = panels.derive(task, wanted, [[seed, 0x7A, part] for part in range(panels.count)])
        demands, hidden, tried = zip(*panels.map(lambda _, draw: draw[1:], draws), strict=True)
        # What counts is the share hidden of the series that have the gaps.
        stakes = (long.missing + 1e-3) * (kinds.level + 0.3 * kinds.level.mean()) * (counts > 0)
        batches = _batches(sum(hidden) / np.maximum(counts, 1) @ stakes / stakes.sum())[:fits]
        demand, by_fold = sum(demands, long.demand(kinds)), list(zip(*tried, strict=True))
        return cls(panels, kinds, demand, bool(long.edges.lengths.any()), batches, by_fold, draws)

    def without(self, folds: list[int], series: np.ndarray) -> Panels:
        """The cells of these series that none of these folds hides."""
        return self.panels.where(partial(_shown, folds=folds, series=series), self.draws)


def _shown(panel: Panel, draw: tuple, folds: list[int], series: np.ndarray) -> np.ndarray:
    return ~draw[0][folds].any(axis=0) & panel.cells.spread(series)


def _batches(burdens: np.ndarray) -> list[list[int]]:
    """The folds, in runs that hide at most `FIT_SHARE` between them."""
    batches: list[list[int]] = [[]]
    for fold, burden in enumerate(burdens):
        if batches[-1] and burdens[batches[-1]].sum() + burden > 1.15 * FIT_SHARE:
            batches.append([])
        batches[-1].append(fold)
    return batches


def _draw(
    panel: Panel,
    wanted: np.ndarray,
    seed: list[int],
    *,
    kinds: Kinds,
    long: LongGaps,
    copies: list[Copies],
    share: float,
    total: int,
    period: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[Tried, ...]]:
    """The hidden cells (folds, cells), the real gaps by kind, the hidden counts, and those scored.

    `copies` has each fold's copies of the long gaps, which the panel's own pattern leaves out.
    """
    mask = panel.unpacked(wanted)
    for gaps in (long.gaps, long.edges):
        mask &= ~gaps.during(panel).covered(mask.shape)
    pattern, rng = Pattern(panel, mask, period, kinds), np.random.default_rng(seed)
    masks, tried = np.empty((len(copies), panel.size), bool), []
    for fold, (hidden, copy) in enumerate(zip(masks, copies, strict=True)):
        hidden[:] = pattern.hide(rng, share, 1 - long.share - long.edge_share, fold)
        blind = np.zeros(panel.size, np.int8)
        for gaps, side in zip(copy, (0, -1, 1), strict=True):
            if len(gaps.series):
                inside = cells_in(panel, [gaps.during(panel)])
                hidden[inside], blind[inside] = True, side
        places = np.flatnonzero(hidden)
        chance = MOST_TRIAL_CELLS * panel.size / total / max(len(places) * len(copies), 1)
        places = places[
            (rng.random(panel.slots // RUN + 1) < chance)[panel.spots.slots[places] // RUN]
        ]
        (series, slots), truth = panel.spots.pick(places), panel.cells.values[places]
        tried.append(
            Tried(series, slots + panel.start, truth, np.full_like(slots, fold), blind[places])
        )
    return masks, pattern.demand, np.array([panel.series_sums(m) for m in masks]), tuple(tried)

"""Trials: hide measured cells in the likeness of the gaps, and gather the clues to them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.evidence import Clues, Evidence
from netmend.models.batch.gaps import Kinds, Pattern, cells_in, trial_weights
from netmend.models.batch.long_gaps import Copies, LongGaps
from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import Panels

FEWEST_CELLS = 300  # to learn a blend from; with fewer, the fill interpolates
FEWEST_TRIAL_CELLS = 30
MOST_TRIAL_CELLS = 250_000
RUN = 16  # slots that are scored or passed over together, where there are too many cells
FIT_CELLS, MOST_FITS = 800_000, 4  # models are fitted until either is reached
FOLD_CELLS = 3_000_000  # the same for the folds, each of which is a pass over the data
# A fold must add few gaps to those there are, or a series' relatives would be missing too often.
ADDED_GAPS, FOLD_SHARES = 0.3, (0.05, 0.17)
FIT_SHARE = 0.22  # the most that the folds of one fit may hide between them
STRETCHES = 32  # of time, given to the two halves in turn
NEGLIGIBLE = 0.05  # models that lack only this share of the cells are not fitted again


class Tried(NamedTuple):
    """Hidden cells that are scored. `slots` are of all time; see `Evidence.clues` for `blind`."""

    series: np.ndarray
    slots: np.ndarray
    truth: np.ndarray
    fold: np.ndarray
    blind: np.ndarray


class Trial(NamedTuple):
    """`weights` make the cells stand for the real gaps; `stretch` groups them by time."""

    clues: Clues
    cells: Tried
    weights: np.ndarray
    stretch: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        return self.cells.truth


def trial_gaps(
    panels: Panels,
    wanted: list[Any],
    signed: np.ndarray,
    calendar: Calendar | None,
    seed: int,
) -> tuple[Trial, Models] | None:
    """A trial on gaps like the real ones, and the models to fill by; None for too little data.

    Models are fitted without the cells of a few folds, and then see all but one fold at a time.
    `wanted` has each panel's mask of the cells to fill, from `np.packbits`.
    """
    size, counts = panels.size, panels.counts
    if size < FEWEST_CELLS or 2 * np.count_nonzero(counts == 1) >= size:
        return None
    kinds, cells = Kinds.of(panels), len(counts) * panels.slots
    long, rng = LongGaps.of(panels, wanted, kinds.level), np.random.default_rng([seed, 0x7B])
    lost = long.missing @ kinds.level / (counts @ kinds.level)
    share = min(np.clip(ADDED_GAPS * lost, *FOLD_SHARES), MOST_TRIAL_CELLS / size)
    fits = int(np.clip(FIT_CELLS // cells, 1, MOST_FITS))
    folds = int(np.clip(FOLD_CELLS // cells, 1, fits * min(FIT_SHARE // share, 4)))
    copies = [long.hide(fold, folds, share, rng) for fold in range(folds)]
    period = calendar.period if calendar else None
    task = partial(
        _draw, kinds=kinds, long=long, copies=copies, share=share, total=size, period=period
    )
    draws = panels.derive(task, wanted, [[seed, 0x7A, part] for part in range(panels.count)])
    demands, hidden, drawn = zip(*panels.map(lambda _, draw: draw[1:], draws), strict=True)
    # What counts is the share hidden of the series that have the gaps.
    stakes = (long.missing + 1e-3) * (kinds.level + 0.3 * kinds.level.mean()) * (counts > 0)
    burdens = sum(hidden) / np.maximum(counts, 1) @ stakes / stakes.sum()
    found: list[tuple[Clues, Tried, np.ndarray, np.ndarray]] = []
    for done, together in enumerate(_batches(burdens)[:fits]):
        progress.advance("learning from trial gaps", done, fits + 1)
        rest = panels.where(lambda _, draw, f=together: ~draw[0][f].any(axis=0), draws)
        if not rest.size:
            return None
        models = Models.of(rest, signed, calendar, int(rng.integers(2**31)))
        for fold in together:
            shown = partial(_shown, fold=fold, known=models.standard.known)
            gather = partial(_gather, models=models, kinds=kinds)
            tried = [part[fold] for part in drawn]
            found += filter(None, panels.where(shown, draws).map_in_context(gather, tried))
    progress.advance("learning from trial gaps", fits, fits + 1)
    if sum(len(part[1].truth) for part in found) < FEWEST_TRIAL_CELLS:
        return None
    if (
        rest.size < (1 - NEGLIGIBLE) * size
        or counts[~models.standard.known].any()
        or long.edges.lengths.any()
    ):
        models = Models.of(panels, signed, calendar, seed)
    clues, tried, of_kinds, starts = zip(*found, strict=True)
    weights = trial_weights(np.concatenate(of_kinds), sum(demands, long.demand(kinds)))
    joined = Tried(*map(np.concatenate, zip(*tried, strict=True)))
    return Trial(
        Clues.joined(clues), joined, weights, _stretches(joined, np.concatenate(starts))
    ), models


def _batches(burdens: np.ndarray) -> list[list[int]]:
    """The folds, in runs that hide at most `FIT_SHARE` between them."""
    batches: list[list[int]] = [[]]
    for fold, burden in enumerate(burdens):
        if batches[-1] and burdens[batches[-1]].sum() + burden > 1.15 * FIT_SHARE:
            batches.append([])
        batches[-1].append(fold)
    return batches


def _shown(panel: Panel, draw: tuple, fold: int, known: np.ndarray) -> np.ndarray:
    return ~draw[0][fold] & panel.cells.spread(known)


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
        hidden[:] = pattern.hide(rng, share, 1 - long.share - long.edge_share)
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


def _gather(
    rest: Panel, tried: Tried, models: Models, kinds: Kinds
) -> tuple[Clues, Tried, np.ndarray, np.ndarray] | None:
    """Of the cells whose series are still known: clues, cells, and their gaps' kinds and starts."""
    tried = Tried(*(field[models.standard.known[tried.series]] for field in tried))
    if not len(tried.truth):
        return None
    spots = Spots(tried.series, tried.slots - rest.start)
    clues = Evidence(rest, models.standard, models.estimates(rest)).gather(spots, tried.blind)
    near = rest.neighbours(spots)
    starts = rest.spots.slots[near.left] + rest.start
    return clues, tried, kinds.at(rest, spots, tried.blind), starts


def _stretches(tried: Tried, starts: np.ndarray) -> np.ndarray:
    """The cells of a gap, and of gaps at one time, are alike: a fair test keeps them together."""
    for times in (starts, tried.slots):
        edges = np.quantile(times, np.arange(1, STRETCHES) / STRETCHES, method="lower")
        stretch = np.searchsorted(np.unique(edges), times)
        if 0.2 < (stretch % 2).mean() < 0.8:
            return stretch
    return np.arange(len(starts)) % STRETCHES


def one_at_a_time(panels: Panels, standard: Standard) -> Trial:
    """With no models to refit, each measured cell can be left out in turn."""

    def left_out(panel: Panel, own: tuple[int, int]) -> tuple[Clues, Tried] | None:
        series, slots = panel.spots.series, panel.spots.slots + panel.start
        inside = (own[0] <= slots) & (slots < own[1])
        if not inside.any():
            return None
        testable = inside & panel.cells.spread(panel.counts > 1)
        clues = Evidence(panel, standard, []).gather(panel.spots)
        fields = series, slots, panel.cells.values, 0 * slots, 0 * slots
        return clues.pick(testable), Tried(*(field[testable] for field in fields))

    spans = list(panels.map(lambda panel: (panel.start, panel.start + panel.slots)))
    clues, tried = zip(*filter(None, panels.map_in_context(left_out, spans)), strict=True)
    cells = Tried(*map(np.concatenate, zip(*tried, strict=True)))
    return Trial(Clues.joined(clues), cells, np.ones_like(cells.truth), cells.fold)

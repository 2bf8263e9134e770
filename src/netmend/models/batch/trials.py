"""Trials: hide measured cells in the likeness of the gaps, and gather the clues to them."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.clocks import holds_values
from netmend.models.batch.estimators.joint import learnable
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.optional import optional_estimators
from netmend.models.batch.evidence import Clues, Evidence
from netmend.models.batch.gaps import LENGTHS, Kinds, Pattern, cells_in, length_kind, trial_weights
from netmend.models.batch.long_gaps import Copies, LongGaps
from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import Panels
from netmend.models.batch.stacking import stacked_error
from netmend.models.runs import Gaps

FEWEST_CELLS = 300  # to learn a blend from; with fewer, the fill interpolates
FEWEST_CYCLES, FEWEST_CYCLIC_CELLS = 4, 50  # unless there are this many periods' worth
FEWEST_TRIAL_CELLS = 30
MOST_TRIAL_CELLS = 200_000
RUN = 16  # slots that are scored or passed over together, where there are too many cells
FIT_CELLS, MOST_FITS = 600_000, 4  # models are fitted until either is reached
FOLD_CELLS = 2_400_000  # the same for the folds, each of which is a pass over the data
# A fold must add few gaps to those there are, or a series' relatives would be missing too often.
ADDED_GAPS, FOLD_SHARES = 0.2, (0.04, 0.17)
FIT_SHARE = 0.17  # the most that the folds of one fit may hide between them
STRETCHES = 32  # of time, given to the two halves in turn
PRUNING_CELLS, LEAST_GAIN = 20_000, 0.003  # an optional estimator must cut the error by this share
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
    began: np.ndarray  # numbers the times at which the cells' gaps began
    demand: np.ndarray  # the real gaps' traffic, by length

    @property
    def truth(self) -> np.ndarray:
        return self.cells.truth


class _Gathered(NamedTuple):
    """Cells of one fold and panel, with their gaps' kinds and the slots at which those began."""

    clues: Clues
    cells: Tried
    kinds: np.ndarray
    began: np.ndarray


def trial_gaps(
    panels: Panels,
    wanted: list[Any],
    models: Models,
    calendar: Calendar | None,
    seed: int,
) -> tuple[Trial, Models] | None:
    """A trial on gaps like the real ones, and the models to fill by; None for too little data.

    Models are fitted without the cells of a few folds, and then see all but one fold at a time.
    `wanted` has each panel's mask of the cells to fill, from `np.packbits`.
    """
    size, counts = panels.size, panels.counts
    fewest = FEWEST_CELLS
    if calendar:
        fewest = min(fewest, max(FEWEST_CYCLES * calendar.period, FEWEST_CYCLIC_CELLS))
    if size < fewest or 2 * np.count_nonzero(counts == 1) >= size:
        return None
    kinds, cells = Kinds.of(panels), len(counts) * panels.slots
    long, rng = LongGaps.of(panels, wanted, kinds.level), np.random.default_rng([seed, 0x7B])
    lost = long.missing @ kinds.level / (counts @ kinds.level)
    share = min(np.clip(ADDED_GAPS * lost, *FOLD_SHARES), MOST_TRIAL_CELLS / size)
    share = max(share, min(FEWEST_TRIAL_CELLS / 2 / size, FOLD_SHARES[1]))
    fits = int(np.clip(FIT_CELLS // cells, 1, MOST_FITS * (1 + 2 * (size < FEWEST_CELLS))))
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
    found: list[_Gathered] = []
    demand = sum(demands, long.demand(kinds))
    others = optional_estimators(panels.keys, bool(models.standard.signed.any()), calendar)
    models = replace(models, others=others, tied=learnable(panels), clocked=holds_values(panels))
    for done, together in enumerate(_batches(burdens)[:fits]):
        progress.advance("learning from trial gaps", done, fits + 1)
        rest = panels.where(lambda _, draw, f=together: ~draw[0][f].any(axis=0), draws)
        if not rest.size:
            return None
        models = models.fitted(rest, calendar, int(rng.integers(2**31)))
        for fold in together:
            shown = partial(_shown, fold=fold, known=models.standard.known)
            gather = partial(_gather, models=models, kinds=kinds)
            tried = [part[fold] for part in drawn]
            found += filter(None, panels.where(shown, draws).map_in_context(gather, tried))
        if found and not done:
            models, found = _pruned(models, found, demand, large=cells > FOLD_CELLS)
    progress.advance("learning from trial gaps", fits, fits + 1)
    if sum(len(part[1].truth) for part in found) < FEWEST_TRIAL_CELLS:
        return None
    if (
        rest.size < (1 - NEGLIGIBLE) * size
        or counts[~models.standard.known].any()
        or long.edges.lengths.any()
    ):
        models = models.fitted(panels, calendar, seed, afresh=False)
    return _joined(found, demand), models


def _joined(found: list[_Gathered], demand: np.ndarray) -> Trial:
    clues, tried, kinds, starts = zip(*found, strict=True)
    cells, began = Tried(*map(np.concatenate, zip(*tried, strict=True))), np.concatenate(starts)
    weights, stretch = trial_weights(np.concatenate(kinds), demand[0]), _stretches(cells, began)
    began = np.unique(began, return_inverse=True)[1]
    return Trial(Clues.joined(clues), cells, weights, stretch, began, demand[1].sum(axis=0))


def _pruned(
    models: Models, found: list[_Gathered], demand: np.ndarray, large: bool
) -> tuple[Models, list[_Gathered]]:
    """Without the optional estimators, or even the joint model, that this data has no use for."""
    trial = _joined(found, demand)
    some = slice(None, None, len(trial.truth) // PRUNING_CELLS + 1)
    error = partial(
        stacked_error, truth=trial.truth[some], weights=trial.weights[some], began=trial.began[some]
    )
    clues, first = trial.clues.pick(some), 1 + models.tied
    kept, bar = np.ones(len(clues.misses), bool), (1 + LEAST_GAIN) * error(clues)
    for k in range(first, len(kept)):
        kept[k] = False
        kept[k] = error(clues.of_estimators(kept)) > bar
    models = replace(models, others=list(compress(models.others, kept[first:])))
    found = [part._replace(clues=part.clues.of_estimators(kept)) for part in found]
    # Small data keeps it, since that costs little and it also names the relatives.
    if models.tied and large and error(clues.of_estimators(kept).without_joint()) <= bar:
        models = replace(models, tied=False, joint=None)
        found = [part._replace(clues=part.clues.without_joint()) for part in found]
    return models, found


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


def _gather(rest: Panel, tried: Tried, models: Models, kinds: Kinds) -> _Gathered | None:
    """Of the cells whose series are still known."""
    tried = Tried(*(field[models.standard.known[tried.series]] for field in tried))
    if not len(tried.truth):
        return None
    spots = Spots(tried.series, tried.slots - rest.start)
    clues = Evidence(rest, models).gather(spots, tried.blind)
    near = rest.neighbours(spots)
    starts = rest.spots.slots[near.left] + rest.start
    return _Gathered(clues, tried, kinds.at(rest, spots, tried.blind)[0], starts)


def _stretches(tried: Tried, starts: np.ndarray) -> np.ndarray:
    """The cells of a gap, and of gaps at one time, are alike: a fair test keeps them together."""
    for times in (starts, tried.slots):
        edges = np.quantile(times, np.arange(1, STRETCHES) / STRETCHES, method="lower")
        stretch = np.searchsorted(np.unique(edges), times)
        if 0.2 < (stretch % 2).mean() < 0.8:
            return stretch
    return np.arange(len(starts)) % STRETCHES


def one_at_a_time(panels: Panels, wanted: list[Any], models: Models) -> Trial:
    """With no models to refit, each measured cell can be left out in turn."""

    def left_out(panel: Panel, own: tuple[int, int]) -> tuple[Clues, Tried] | None:
        series, slots = panel.spots.series, panel.spots.slots + panel.start
        inside = (own[0] <= slots) & (slots < own[1])
        if not inside.any():
            return None
        testable = inside & panel.cells.spread(panel.counts > 1)
        clues = Evidence(panel, models).gather(panel.spots)
        fields = series, slots, panel.cells.values, 0 * slots, 0 * slots
        return clues.pick(np.flatnonzero(testable)), Tried(*(field[testable] for field in fields))

    spans = list(panels.map(lambda panel: (panel.start, panel.start + panel.slots)))
    clues, tried = zip(*filter(None, panels.map_in_context(left_out, spans)), strict=True)
    cells = Tried(*map(np.concatenate, zip(*tried, strict=True)))
    demand = np.sum(list(panels.map(_by_length, wanted)), axis=0)
    return Trial(
        Clues.joined(clues), cells, np.ones_like(cells.truth), cells.fold, cells.slots, demand
    )


def _by_length(panel: Panel, wanted: np.ndarray) -> np.ndarray:
    lengths = Gaps.of(panel.unpacked(wanted) & (panel.counts > 0)[:, None]).lengths
    return np.bincount(length_kind(lengths), lengths, LENGTHS)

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
from netmend.models.batch.folds import FOLD_CELLS, Folds, Tried
from netmend.models.batch.gaps import LENGTHS, Kinds, length_kind, trial_weights
from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import Panels
from netmend.models.batch.stacking import stacked_error
from netmend.models.runs import Gaps

FEWEST_CELLS = 300  # to learn a blend from; with fewer, the fill interpolates
FEWEST_CYCLES, FEWEST_CYCLIC_CELLS = 4, 50  # unless there are this many periods' worth
FEWEST_TRIAL_CELLS = 30
STRETCHES = 32  # of time, given to the two halves in turn
PRUNING_CELLS, LEAST_GAIN = 20_000, 0.003  # an optional estimator must cut the error by this share
NEGLIGIBLE = 0.05  # models that lack only this share of the cells are not fitted again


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
    rng, period = np.random.default_rng([seed, 0x7B]), calendar.period if calendar else None
    folds, large = (
        Folds.of(panels, wanted, period, seed, rng),
        len(counts) * panels.slots > FOLD_CELLS,
    )
    others = optional_estimators(panels.keys, bool(models.standard.signed.any()), calendar)
    models = replace(models, others=others, tied=learnable(panels), clocked=holds_values(panels))
    found: list[_Gathered] = []
    fits = len(folds.batches)
    for done, batch in enumerate(folds.batches):
        progress.advance("learning from trial gaps", done, fits + 1)
        if not (rest := folds.without(batch, counts > 0)).size:
            return None
        models = models.fitted(rest, calendar, int(rng.integers(2**31)))
        gather = partial(_gather, models=models, kinds=folds.kinds)
        for fold in batch:
            shown = folds.without([fold], models.standard.known)
            found += filter(None, shown.map_in_context(gather, folds.tried[fold]))
        if found and not done:
            models, found = _pruned(models, found, folds.demand, large)
    progress.advance("learning from trial gaps", fits, fits + 1)
    if sum(len(part.cells.truth) for part in found) < FEWEST_TRIAL_CELLS:
        return None
    if (
        rest.size < (1 - NEGLIGIBLE) * size
        or counts[~models.standard.known].any()
        or folds.at_an_end
    ):
        models = models.fitted(panels, calendar, seed, afresh=False)
    return _joined(found, folds.demand), models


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

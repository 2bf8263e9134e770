"""Trials: hide measured cells, and gather the clues to them from all the others."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.evidence import Clues, Evidence
from netmend.models.batch.gaps import Kinds, Pattern, cells_in, trial_weights
from netmend.models.batch.long_gaps import LongGaps
from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import Panels
from netmend.models.runs import Gaps

FEWEST_CELLS = 1500  # to learn a blend from; with fewer, the fill interpolates
FEWEST_TRIAL_CELLS = 30
MOST_TRIAL_CELLS = 400_000
ROUND_CELLS = 1_900_000  # trials are repeated until this many cells have been fitted
MOST_ROUNDS = 6
CELLS_FOR_A_ROUND = 25_000  # of the tensor: small ones get fewer rounds, to answer at once
STRETCHES = 32  # of time, given to the two halves in turn
NEGLIGIBLE = 0.05  # models that lack only this share of the cells are not fitted again


class Trial(NamedTuple):
    """Hidden cells. `weights` make them stand for the real gaps; `stretch` groups them by time."""

    clues: Clues
    truth: np.ndarray
    weights: np.ndarray
    stretch: np.ndarray
    places: np.ndarray  # each cell's series, slot and round


class _Tried(NamedTuple):
    """Hidden cells that are scored: their places among their panel's, and slots of all time."""

    places: np.ndarray
    series: np.ndarray
    slots: np.ndarray
    truth: np.ndarray


class _Round(NamedTuple):
    hidden: int
    seed: int
    tried: _Tried


def trial_gaps(
    panels: Panels, wanted: list[Any], signed: bool, period: int | None, seed: int
) -> tuple[Trial, Models] | None:
    """A trial on gaps like the real ones, and the models to fill by; None for too little data.

    `wanted` has each panel's mask of the cells to fill, from `np.packbits`.
    """
    size, counts = panels.size, panels.counts
    if size < FEWEST_CELLS or 2 * np.count_nonzero(counts == 1) >= size:
        return None
    affordable = min(ROUND_CELLS // size, max(len(counts) * panels.slots // CELLS_FOR_A_ROUND, 2))
    rounds = min(max(affordable, 1), MOST_ROUNDS)
    kinds = Kinds.of(panels)
    long, rng = LongGaps.of(panels, wanted, kinds.level), np.random.default_rng([seed, 0x7B])
    copies = [long.hide(len(counts), rng) for _ in range(rounds)]
    task = partial(_draw, kinds=kinds, long=long, copies=copies, total=size, period=period)
    draws = panels.derive(task, wanted, [[seed, 0x7A, part] for part in range(panels.count)])
    demands, drawn = zip(*panels.map(lambda _, draw: draw[1:], draws), strict=True)
    found: list[tuple[Clues, np.ndarray, _Tried]] = []
    folds: list[int] = []
    for done, parts in enumerate(zip(*drawn, strict=True)):
        progress.advance("learning from trial gaps", done, rounds + 1)
        if (hidden := sum(part.hidden for part in parts)) < FEWEST_TRIAL_CELLS:
            return None
        rest = panels.where(lambda _, draw, done=done: ~draw[0][done], draws)
        # Each round starts afresh: an earlier round's models have seen the cells now hidden.
        models = Models.of(rest, signed, period, parts[0].seed)
        gather = partial(_gather, models=models, kinds=kinds)
        found += filter(None, rest.map_in_context(gather, [part.tried for part in parts]))
        folds += [done] * (len(found) - len(folds))
    progress.advance("learning from trial gaps", rounds, rounds + 1)
    del rest, draws, gather
    if not found:
        return None
    if hidden > NEGLIGIBLE * size or counts[~models.standard.known].any():
        models = Models.of(panels, signed, period, seed)
    clues, of_kinds, tried = zip(*found, strict=True)
    places, series, slots, truth = map(np.concatenate, zip(*tried, strict=True))
    weights = trial_weights(np.concatenate(of_kinds), sum(demands, long.demand(kinds)))
    where = np.array([series, slots, np.repeat(folds, [len(each.slots) for each in tried])])
    return Trial(Clues.joined(clues), truth, weights, _stretches(places, slots), where), models


def _draw(
    panel: Panel,
    wanted: np.ndarray,
    seed: list[int],
    *,
    kinds: Kinds,
    long: LongGaps,
    copies: list[Gaps],
    total: int,
    period: int | None,
) -> tuple[np.ndarray, np.ndarray, tuple[_Round, ...]]:
    """The hidden cells, shape (rounds, cells); the real gaps by kind; and each round's facts.

    `copies` has each round's copies of the long gaps, which the panel's own pattern leaves out.
    """
    mask = panel.unpacked(wanted)
    mask &= ~long.gaps.during(panel).covered(mask.shape)
    pattern, rng = Pattern(panel, mask, period, kinds, total), np.random.default_rng(seed)
    masks, facts = np.empty((len(copies), panel.size), bool), []
    for hidden, gaps in zip(masks, copies, strict=True):
        hidden[:] = pattern.hide(rng, 1 - long.share)
        if len(gaps.series):
            hidden |= cells_in(panel, [gaps.during(panel)])
        places = np.flatnonzero(hidden)
        count, most = len(places), MOST_TRIAL_CELLS * panel.size / total
        places = places[rng.random(count) * count * len(copies) < most]
        series, slots = panel.spots.pick(places)
        tried = _Tried(places, series, slots + panel.start, panel.cells.values[places])
        facts.append(_Round(count, int(rng.integers(2**31)), tried))
    return masks, pattern.demand, tuple(facts)


def _gather(
    rest: Panel, tried: _Tried, models: Models, kinds: Kinds
) -> tuple[Clues, np.ndarray, _Tried] | None:
    """The clues to the cells whose series are still known, their gaps' kinds, and those cells."""
    tried = _Tried(*(field[models.standard.known[tried.series]] for field in tried))
    if not len(tried.places):
        return None
    spots = Spots(tried.series, tried.slots - rest.start)
    evidence = Evidence(rest, models.standard, [*models.during(rest).estimators.values()])
    return evidence.gather(spots), kinds.at(rest, spots), tried


def _stretches(places: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Neighbours in time are alike, so a fair test keeps them in the same half."""
    edges = np.quantile(slots, np.arange(1, STRETCHES) / STRETCHES)
    stretch = np.searchsorted(np.unique(edges), slots)
    return stretch if 0.1 < (stretch % 2).mean() < 0.9 else places % STRETCHES


def one_at_a_time(panels: Panels, standard: Standard) -> Trial:
    """With no models to refit, each measured cell can be left out in turn."""

    def left_out(panel: Panel, own: tuple[int, int]) -> tuple | None:
        slots = panel.spots.slots + panel.start
        inside = (own[0] <= slots) & (slots < own[1])
        if not inside.any():
            return None
        testable = inside & panel.cells.spread(panel.counts > 1)
        clues = Evidence(panel, standard, []).gather(panel.spots)
        where = np.array([panel.spots.series, slots, 0 * slots])
        return clues.pick(testable), panel.cells.values[testable], where[:, testable]

    spans = list(panels.map(lambda panel: (panel.start, panel.start + panel.slots)))
    clues, values, where = zip(*filter(None, panels.map_in_context(left_out, spans)), strict=True)
    truth = np.concatenate(values)
    return Trial(
        Clues.joined(clues), truth, np.ones_like(truth), np.zeros(len(truth), int), np.hstack(where)
    )

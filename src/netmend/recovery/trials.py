"""Trials: hide measured cells, and gather the clues to them from all the others."""

from typing import NamedTuple

import numpy as np

from netmend import progress
from netmend.recovery.estimators.models import Models
from netmend.recovery.estimators.standard import Standard
from netmend.recovery.evidence import Clues, Evidence
from netmend.recovery.gaps import Pattern
from netmend.recovery.panel import Panel

FEWEST_CELLS = 1500  # to learn a blend from; with fewer, the fill interpolates
FEWEST_TRIAL_CELLS = 30
MOST_TRIAL_CELLS = 400_000
ROUND_CELLS = 1_900_000  # trials are repeated until this many cells have been fitted
MOST_ROUNDS = 6
CELLS_FOR_A_ROUND = 25_000  # of the tensor: small ones get fewer rounds, to answer at once
STRETCHES = 32  # of time, given to the two halves in turn


class Trial(NamedTuple):
    """Hidden cells. `weights` make them stand for the real gaps; `stretch` groups them by time."""

    clues: Clues
    truth: np.ndarray
    weights: np.ndarray
    stretch: np.ndarray


def trial_gaps(
    panel: Panel, wanted: np.ndarray, signed: bool, period: int | None, seed: int
) -> Trial | None:
    """A trial on gaps like those in `wanted`, or None if the panel is too small to learn from."""
    if panel.size < FEWEST_CELLS or np.median(panel.cells.spread(panel.counts)) < 2:
        return None
    pattern, rng = Pattern(panel, wanted, period), np.random.default_rng([seed, 0x7A])
    affordable = min(ROUND_CELLS // panel.size, max(wanted.size // CELLS_FOR_A_ROUND, 2))
    rounds = min(max(affordable, 1), MOST_ROUNDS)
    clues, cells, kinds = [], [], []
    for done in range(rounds):
        progress.advance("learning from trial gaps", done, rounds + 1)
        hidden = pattern.hide(rng)
        rest, chosen = panel.where(~hidden), np.flatnonzero(hidden)
        if len(chosen) < FEWEST_TRIAL_CELLS:
            return None
        chosen = chosen[rng.random(len(chosen)) * len(chosen) * rounds < MOST_TRIAL_CELLS]
        # Each round starts afresh: an earlier round's models have seen the cells now hidden.
        models, spots = (
            Models.of(rest, signed, period, int(rng.integers(2**31))),
            panel.spots.pick(chosen),
        )
        clues.append(Evidence(rest, models.standard, [*models.estimators.values()]).gather(spots))
        cells.append(chosen)
        kinds.append(pattern.kinds(rest, spots))
    progress.advance("learning from trial gaps", rounds, rounds + 1)
    chosen = np.concatenate(cells)
    spots = panel.spots.pick(chosen)
    weights = pattern.weights(np.concatenate(kinds))
    # Neighbours in time are alike, so a fair test keeps them in the same half.
    edges = np.quantile(spots.slots, np.arange(1, STRETCHES) / STRETCHES)
    stretch = np.searchsorted(np.unique(edges), spots.slots)
    if not 0.1 < (stretch % 2).mean() < 0.9:
        stretch = chosen % STRETCHES
    return Trial(Clues.joined(clues), panel.cells.values[chosen], weights, stretch)


def one_at_a_time(panel: Panel, signed: bool) -> Trial:
    """With no models to refit, each measured cell can be left out in turn."""
    clues = Evidence(panel, Standard.of(panel, signed), []).gather(panel.spots)
    testable = panel.cells.spread(panel.counts > 1)
    ones = np.ones(np.count_nonzero(testable), np.float32)
    return Trial(clues.pick(testable), panel.cells.values[testable], ones, np.zeros(len(ones), int))

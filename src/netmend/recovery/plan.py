"""Learn how to fill from a sample of the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend import progress
from netmend.cells import nothing_observed
from netmend.compute.rows import Rows
from netmend.compute.threads import serial_blas
from netmend.recovery.accuracy import accuracy
from netmend.recovery.blend import Blend, Trial, learn_blend, E
from netmend.recovery.estimators.models import Models
from netmend.recovery.estimators.standard import Standard
from netmend.recovery.evidence import Clues, Evidence
from netmend.recovery.panel import Panel
from netmend.recovery.period import find_period
from netmend.recovery.result import Method
from netmend.recovery.settings import Settings
from netmend.recovery.suspects import Screen
from netmend.recovery.trials import Pattern, gap_lengths
from netmend.recovery.unseen import Unseen

FEWEST_CELLS = 1500  # to learn a blend from; with fewer, the fill interpolates
FEWEST_TRIAL_CELLS = 30  # to state an error from
MOST_TRIAL_CELLS = 400_000
ROUND_CELLS = 2_500_000  # trials are repeated until this many cells have been fitted
MOST_ROUNDS = 6
CELLS_FOR_A_ROUND = 25_000  # of the tensor: small ones get fewer rounds, to answer at once
STRETCHES = 32  # of time, given to the two halves in turn


@dataclass(frozen=True)
class Plan:
    """All that is needed to fill any stretch of time of the same series.

    Inside, values are divided by `scale`. `models` is None where the data is too small for them.
    """

    keys: np.ndarray
    scale: float
    screen: Screen
    standard: Standard
    models: Models | None
    blend: Blend
    unseen: Unseen | None
    method: Method


class Screened(NamedTuple):
    """A panel of all the measured cells, which of them are corrupt, and a panel of the others."""

    measured: Panel
    corrupt: np.ndarray
    sound: Panel

    @classmethod
    def of(cls, panel: Panel, screen: Screen) -> "Screened":
        corrupt = screen.corrupt(panel)
        return cls(panel, corrupt, panel.where(~corrupt) if corrupt.any() else panel)


def panel_of(observed: np.ndarray, keys: np.ndarray, scale: float, start: int = 0) -> Panel:
    with np.errstate(over="ignore"):
        cells = Rows.of_matrix(observed, scale)
    # Squares must stay within float32.
    np.clip(cells.values, -1e15, 1e15, out=cells.values)
    return Panel(cells, keys, observed.shape[1], start)


def learn(
    observed: np.ndarray, keys: np.ndarray, settings: Settings, inactive: np.ndarray | None = None
) -> tuple[Plan, Screened]:
    """A plan from a sample, given as `recover` takes it; and the sample, ready for `estimate`.

    A sample may be stretches of time set end to end, each whole periods from a period's start.
    """
    wanted = np.isnan(observed)
    scale = _typical_size(observed, wanted)
    if inactive is not None:
        wanted &= ~inactive
    with serial_blas():
        measured = panel_of(observed, keys, scale)
        screen = Screen.of(measured)
        sample = Screened.of(measured, screen)
        panel = sample.sound
        signed = bool(panel.cells.values.min() < 0)
        period = settings.period or find_period(panel, signed)
        trial, models = _trials(panel, wanted, signed, period, settings.seed)
        blend, guess = learn_blend(trial, settings, -np.inf if signed else 0.0, models is None)
        measurable = len(trial.truth) >= FEWEST_TRIAL_CELLS
        expected = accuracy(trial, guess, scale) if measurable else None
        del trial, guess
        models = models and models.refitted(panel, settings.seed)
        standard = models.standard if models else Standard.of(panel, signed)
        unseen = None if standard.known.all() else Unseen.learn(panel, signed, settings)
    names = ("interpolation", *(("local means", "related series", *models.estimators) if models else ()))
    method = Method(names, period, expected)
    return Plan(keys, scale, screen, standard, models, blend, unseen, method), sample


def _typical_size(observed: np.ndarray, missing: np.ndarray) -> float:
    values = observed[~missing]
    if not len(values):
        raise nothing_observed()
    sizes = np.abs(values[values != 0])
    some = sizes[:: len(sizes) // 100_000 + 1]
    return float(np.quantile(some, 0.75, method="lower")) if len(some) else 1.0


def _trials(
    panel: Panel, wanted: np.ndarray, signed: bool, period: int | None, seed: int
) -> tuple[Trial, Models | None]:
    """Hide cells, and gather the clues to them from models fitted without them."""
    if panel.size < FEWEST_CELLS or np.median(panel.counts[panel.spots.series]) < 2:
        return _one_at_a_time(panel, signed), None
    pattern, rng = Pattern(panel, wanted), np.random.default_rng([seed, 0x7A])
    if period and not 2 <= period <= panel.slots / 2:
        period = None
    rounds = min(ROUND_CELLS // panel.size, max(wanted.size // CELLS_FOR_A_ROUND, 2), MOST_ROUNDS) or 1
    clues, cells, lengths = [], [], []
    for done in range(rounds):
        progress.advance("learning from trial gaps", done, rounds + 1)
        hidden = pattern.hide(rng)
        rest, chosen = panel.where(~hidden), np.flatnonzero(hidden)
        if len(chosen) < FEWEST_TRIAL_CELLS:
            return _one_at_a_time(panel, signed), None
        chosen = chosen[rng.random(len(chosen)) * len(chosen) * rounds < MOST_TRIAL_CELLS]
        models, spots = Models.of(rest, signed, period, seed * rounds + done), panel.spots.pick(chosen)
        clues.append(Evidence(rest, models.standard, [*models.estimators.values()]).gather(spots))
        cells.append(chosen)
        lengths.append(gap_lengths(rest, spots))
    progress.advance("learning from trial gaps", rounds, rounds + 1)
    chosen = np.concatenate(cells)
    spots = panel.spots.pick(chosen)
    weights = pattern.weights(spots.series, np.concatenate(lengths))
    # Neighbours in time are alike, so a fair test keeps them in the same half.
    edges = np.quantile(spots.slots, np.arange(1, STRETCHES) / STRETCHES)
    half = np.searchsorted(np.unique(edges), spots.slots) % 2 == 1
    if not 0.1 < half.mean() < 0.9:
        half = chosen % 2 == 1
    return Trial(Clues.joined(clues), panel.cells.values[chosen], weights, half), models


def _one_at_a_time(panel: Panel, signed: bool) -> Trial:
    """With no models to refit, each measured cell can be left out in turn."""
    clues = Evidence(panel, Standard.of(panel, signed), []).gather(panel.spots)
    testable = panel.counts[panel.spots.series] > 1
    ones = np.ones(np.count_nonzero(testable), np.float32)
    return Trial(clues.pick(testable), panel.cells.values[testable], ones, ones > 0)

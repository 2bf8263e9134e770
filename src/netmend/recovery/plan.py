"""Learn how to fill from a sample of the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend.cells import nothing_observed
from netmend.compute.rows import Rows
from netmend.compute.threads import serial_blas
from netmend.recovery.accuracy import accuracy
from netmend.recovery.blend import Blend, learn_blend
from netmend.recovery.estimators.models import Models
from netmend.recovery.estimators.standard import Standard
from netmend.recovery.panel import Panel
from netmend.recovery.period import find_period
from netmend.recovery.result import Method
from netmend.recovery.settings import Settings
from netmend.recovery.suspects import Screen
from netmend.recovery.trials import FEWEST_TRIAL_CELLS, one_at_a_time, trial_gaps
from netmend.recovery.unseen import Unseen, learn_unseen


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
        if period and not 2 <= period <= panel.slots / 2:
            period = None
        trial = trial_gaps(panel, wanted, signed, period, settings.seed)
        models = Models.of(panel, signed, period, settings.seed) if trial else None
        trial = trial or one_at_a_time(panel, signed)
        blend, guess = learn_blend(trial, settings, -np.inf if signed else 0.0, models is None)
        measurable = len(trial.truth) >= FEWEST_TRIAL_CELLS
        expected = accuracy(trial, guess, scale) if measurable else None
        del trial, guess
        standard = models.standard if models else Standard.of(panel, signed)
        unseen = None if standard.known.all() else learn_unseen(panel, signed, settings)
    names = (
        "interpolation",
        *(("local means", "related series", *models.estimators) if models else ()),
    )
    unseen_error = unseen.error if unseen and wanted[~standard.known].any() else None
    method = Method(names, period, expected, unseen_error)
    return Plan(keys, scale, screen, standard, models, blend, unseen, method), sample


def _typical_size(observed: np.ndarray, missing: np.ndarray) -> float:
    values = observed[~missing]
    if not len(values):
        raise nothing_observed()
    sizes = np.abs(values[values != 0])
    some = sizes[:: len(sizes) // 100_000 + 1]
    return float(np.quantile(some, 0.75, method="lower")) if len(some) else 1.0

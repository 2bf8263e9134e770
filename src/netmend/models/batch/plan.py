"""Learn how to fill."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netmend.compute.threads import serial_blas
from netmend.models.batch.accuracy import accuracy
from netmend.models.batch.blend import Blend, Guess, error_quantiles, learn_blend
from netmend.models.batch.calendar import Calendar
from netmend.models.batch.capacity import AMPLE, MODEST
from netmend.models.batch.estimators.joint import Joint
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.folds import FOLD_CELLS
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels
from netmend.models.batch.suspects import Screen
from netmend.models.batch.trials import FEWEST_TRIAL_CELLS, Trial, one_at_a_time, trial_gaps
from netmend.models.batch.units import Units
from netmend.models.batch.unseen import Unseen, learn_unseen
from netmend.models.error_table import ErrorTable
from netmend.models.result import HeldOut, Method, Tie
from netmend.models.settings import FillSettings, Settings

SIGNED_SHARE = 0.25  # of a column's series: if this many go below zero, any of them may
RELATIVES, WEAKEST_TIE = 3, 0.3


@dataclass(frozen=True)
class Plan:
    """All that is needed to fill any stretch of the data that it was learned from.

    Inside, the value columns' series follow one another, in `units`. `keys` are one column's, and
    `unseen` has an entry for each.
    """

    keys: np.ndarray
    units: Units
    screen: Screen
    models: Models
    blend: Blend
    unseen: list[Unseen | None]


class Findings(NamedTuple):
    """What the trial showed about one value column."""

    method: Method
    errors: ErrorTable
    held_out: HeldOut


def learn(
    panels: Panels,
    wanted: list[Any],
    keys: np.ndarray,
    units: Units,
    screen: Screen,
    settings: Settings,
) -> tuple[Plan, list[Findings]]:
    """`panels` has the cells that passed the screen, in `units`.

    `wanted` has each panel's mask of the cells to fill, from `np.packbits`.
    """
    period = settings.period if 2 <= (settings.period or 0) <= panels.slots / 2 else None
    changes = settings.clock_changes if isinstance(settings, FillSettings) else ()
    calendar = Calendar(period, changes) if period else None
    signed = _signed(panels, len(keys))
    with serial_blas():
        models = Models(Standard.of(panels, signed))
        found = trial_gaps(panels, wanted, models, calendar, settings.seed)
        trial, models = found or (one_at_a_time(panels, wanted, models), models)
        capacity = AMPLE if len(signed) * panels.slots > FOLD_CELLS else MODEST
        blend, guess = learn_blend(trial, settings, len(keys), capacity if found else None)
        growth = _mean_growth(blend, trial.demand)
        asked = np.any(
            list(panels.map(lambda p, bits: p.unpacked(bits).any(axis=1), wanted)), axis=0
        )
        unseen, findings = [], []
        for first in range(0, len(signed), len(keys)):
            rows = slice(first, first + len(keys))
            task = partial(
                _learn_unseen,
                rows=rows,
                keys=keys,
                signed=bool(signed[rows].any()),
                settings=settings,
            )
            unseen.append(
                panels.on_sample(task) if (asked & ~models.standard.known)[rows].any() else None
            )
            expected, errors, held_out = _findings(
                trial, guess, growth, units, rows, bool(signed[rows].any())
            )
            ties = _ties(models.joint, rows) if models.joint else ()
            error = unseen[-1] and unseen[-1].error
            method = Method(models.names, period, expected, error, ties)
            findings.append(Findings(method, errors, held_out))
    return Plan(keys, units, screen, models, blend, unseen), findings


def _signed(panels: Panels, in_column: int) -> np.ndarray:
    """The series whose fills may be negative."""
    negative = panels.total(lambda panel: panel.series_sums(panel.cells.values < 0)) > 0
    negative, known = negative.reshape(-1, in_column), (panels.counts > 0).reshape(-1, in_column)
    common = negative.sum(axis=1) > np.maximum(SIGNED_SHARE * known.sum(axis=1), 1)
    return (negative | common[:, None]).ravel()


def _learn_unseen(
    panel: Panel, rows: slice, keys: np.ndarray, signed: bool, settings: Settings
) -> Unseen:
    return learn_unseen(panel.rows(rows, keys), signed, settings)


def _mean_growth(blend: Blend, demand: np.ndarray) -> float:
    """By how much the real gaps' errors should exceed the trial's, for their greater length."""
    lengths = 2 ** (np.arange(len(demand)) / 3)
    return float(np.average(blend.growth(lengths), weights=demand)) if demand.any() else 1.0


def _findings(
    trial: Trial, guess: Guess, growth: float, units: Units, rows: slice, signed: bool
) -> tuple:
    series, slots, truth, fold, _ = trial.cells
    own = (rows.start <= series) & (series < rows.stop)
    numbers = np.array([truth, *guess[:3], trial.clues.plain[0]])[:, own]
    truth, value, lower, upper, interpolated = units.restore(numbers, series[own])
    held_out = HeldOut(
        series[own] - rows.start,
        slots[own],
        truth,
        value,
        lower,
        upper,
        trial.weights[own],
        fold[own],
    )
    measurable = np.count_nonzero(own) >= FEWEST_TRIAL_CELLS
    expected = accuracy(held_out, interpolated, trial.stretch[own], growth) if measurable else None
    floor = -np.inf if signed or (units.offset[rows] < 0).any() else 0.0
    return expected, ErrorTable(error_quantiles(trial, guess, own), floor), held_out


def _ties(joint: Joint, rows: slice) -> tuple[Tie, ...]:
    size = rows.stop - rows.start
    relatives, strengths = (
        each[rows] for each in joint.links.closest(len(joint.outage), RELATIVES)
    )
    close = np.abs(strengths) >= WEAKEST_TIE
    fields = (
        np.nonzero(close)[0],
        *np.divmod(relatives[close], size),
        strengths[close].astype(float).round(3),
    )
    return tuple(map(Tie, *(field.tolist() for field in fields)))

"""Learn how to fill."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from netmend.compute.threads import serial_blas
from netmend.models.batch.accuracy import accuracy
from netmend.models.batch.blend import Blend, learn_blend
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels
from netmend.models.batch.suspects import Screen
from netmend.models.batch.trials import FEWEST_TRIAL_CELLS, one_at_a_time, trial_gaps
from netmend.models.batch.unseen import Unseen, learn_unseen
from netmend.models.error_table import ErrorTable
from netmend.models.result import HeldOut, Method
from netmend.models.settings import Settings


@dataclass(frozen=True)
class Plan:
    """All that is needed to fill any stretch of the data that it was learned from.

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

    @property
    def errors(self) -> ErrorTable:
        return ErrorTable(self.blend.errors, self.blend.floor)


def learn(
    panels: Panels, wanted: list[Any], scale: float, screen: Screen, settings: Settings
) -> tuple[Plan, HeldOut]:
    """`panels` has the cells that passed the screen, divided by `scale`.

    `wanted` has each panel's mask of the cells to fill, from `np.packbits`.
    """
    period = settings.period if 2 <= (settings.period or 0) <= panels.slots / 2 else None
    signed = any(list(panels.map(lambda panel: panel.signed)))
    with serial_blas():
        found = trial_gaps(panels, wanted, signed, period, settings.seed)
        standard = found[1].standard if found else Standard.of(panels, signed)
        trial, models = found or (one_at_a_time(panels, standard), None)
        blend, guess = learn_blend(trial, settings, -np.inf if signed else 0.0, models is None)
        measurable = len(trial.truth) >= FEWEST_TRIAL_CELLS
        expected = accuracy(trial, guess, scale) if measurable else None
        series, slots, folds = trial.places
        truth, value, lower, upper = np.multiply([trial.truth, *guess[:3]], scale, dtype=float)
        held_out = HeldOut(series, slots, truth, value, lower, upper, trial.weights, folds)
        del found, trial, guess
        unseen = None
        if any(list(panels.map(partial(_asks_for, series=~standard.known), wanted))):
            unseen = panels.on_sample(partial(learn_unseen, signed=signed, settings=settings))
    names = ("local means", "related series", *models.estimators) if models else ()
    method = Method(("interpolation", *names), period, expected, unseen and unseen.error)
    return Plan(panels.keys, scale, screen, standard, models, blend, unseen, method), held_out


def _asks_for(panel: Panel, wanted: np.ndarray, series: np.ndarray) -> bool:
    return bool(series.any() and panel.unpacked(wanted)[series].any())

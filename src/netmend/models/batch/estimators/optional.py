"""Low-rank estimators, which suit some data only: a trial decides whether they stay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.interface import Estimator
from netmend.models.batch.estimators.lowrank import LowRank
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels
from netmend.models.cp.losses import Expectile, Poisson

RANK = 16
MANY_CELLS = 600_000  # past this a model grows less, and later has fewer sweeps
LENIENT = 0.6  # where low rank is what works, missed structure costs more than overfitting
MAX_MODES = 3


@dataclass(frozen=True)
class Decomposition:
    """A CP model of the values themselves, or else of their standard scores."""

    name: str
    model: LowRank
    of_values: bool

    def fitted(
        self, panels: Panels, standard: Standard, seed: int, afresh: bool
    ) -> "Decomposition":
        values_of: Callable = _values if self.of_values else standard.clipped
        if not afresh:
            return replace(self, model=self.model.fitted(panels, values_of, 1, seed))
        start = LowRank(self.model.keys, self.model.fold, self.model.loss, RANK)
        model = start.fitted(panels, values_of, 2 if panels.size < 3 * MANY_CELLS else 1, seed)
        if model.full and _keeps_up(*panels.total(partial(_sizes, model, values_of))):
            growth = 3 if panels.size < MANY_CELLS else 2
            grown = replace(model, rank=growth * RANK, strictness=LENIENT)
            model = grown.fitted(panels, values_of, growth, seed)
        return replace(self, model=model)

    def scores(self, panel: Panel, standard: Standard) -> np.ndarray:
        found = self.model.during(panel)
        if self.of_values:
            found = standard.scores(found, np.arange(len(found))[:, None])
        return np.clip(found, *standard.bounds[..., None], out=found)


def optional_estimators(
    keys: np.ndarray, signed: bool, calendar: Calendar | None
) -> list[Estimator]:
    """Those that the data's shape allows, not yet fitted."""
    found: list[Estimator] = [Decomposition("tensor CP", tensor_model(keys, signed), True)]
    if calendar:
        series = np.arange(len(keys), dtype=np.int32)[:, None]
        folded = LowRank(series, calendar.period, Expectile(), RANK)
        found.append(Decomposition("CP folded by period", folded, False))
    return found


def tensor_model(keys: np.ndarray, signed: bool) -> LowRank:
    """The data's own modes, such as origin × destination × time, under the loss that suits it."""
    modes = [np.unique(mode, return_inverse=True)[1] for mode in keys.T if np.ptp(mode)]
    if not 1 < len(modes) <= MAX_MODES:
        modes = [np.arange(len(keys))]
    numbered = np.stack(modes, axis=1, dtype=np.int32)
    return LowRank(numbered, 1, Expectile() if signed else Poisson(), RANK)


def _values(panel: Panel) -> np.ndarray:
    return panel.cells.values


def _sizes(model: LowRank, values_of: Callable, panel: Panel) -> np.ndarray:
    values = values_of(panel)
    missed = values - model.during(panel).take(panel.places(panel.spots))
    return np.array(
        [np.abs(part).sum(dtype=float) for part in (missed, panel.jumps(values), values)]
    )


def _keeps_up(missed: float, jumps: float, size: float) -> bool:
    """Whether a model explains something, and errs less than interpolation."""
    return missed < min(jumps, 0.7 * size)

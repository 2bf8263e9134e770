"""A stream of numbered series: one model, its clock, and the status of every cell."""

from statistics import NormalDist
from typing import Protocol

import numpy as np

from netmend.compute.jit import kernel
from netmend.errors import NetmendError
from netmend.models.online.growth import rearranged
from netmend.models.online.health import SeriesHealth
from netmend.models.online.settings import StreamSettings
from netmend.models.ranges import TOP_FIELDS, follow_tops, stream_ceilings
from netmend.models.result import Estimate
from netmend.status import Status

MAX_SERIES = 2_000_000


class OnlineModel(Protocol):
    """Estimates have shape (3, series): the values, and how far each bound lies from them."""

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        """Keep these series, in order, and add new ones up to `coords`, shape (series, modes)."""

    def step(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Learn from a slot's measurements, `rows` ascending, and estimate every series."""

    def predict(self, now: int) -> np.ndarray:
        """The estimates for this slot or a later one, from what is learned. Changes nothing."""

    def restart(self, rows: np.ndarray) -> None:
        """Forget the past of these series, whose scale has changed."""

    def rewind(self, now: int) -> None:
        """Take whatever was dated after slot `now` to have happened in it."""

    def supported(self) -> np.ndarray:
        """Which series some measurement bears on."""


class Tracker:
    """One value column. With `mortal`, a series that falls silent turns inactive.

    With `capped`, fills keep to a ceiling that the measurements show, as a full link does.
    """

    def __init__(
        self, settings: StreamSettings, model: OnlineModel, mortal: bool, capped: bool
    ) -> None:
        self.settings, self.model = settings, model
        # CP shares its factors among the series, so there one corrupt value would reach them all.
        self.health = SeriesHealth(any_size=settings.blended)
        self.deviations = NormalDist().inv_cdf(0.5 + settings.interval / 2)
        self.mortal, self.capped = mortal, capped
        self.tops, self.ceilings = np.zeros((0, TOP_FIELDS)), np.zeros(0)
        self.signed = False
        self.now = -1
        self.fills = np.zeros(0)  # The latest slot's estimates of the cells that it lacked.

    def rearrange(self, kept: np.ndarray, coords: np.ndarray) -> None:
        self.model.rearrange(kept, coords, self.now + 1)
        self.health.rearrange(kept, len(coords), self.now + 1)
        self.tops = rearranged(self.tops, kept, len(coords))
        self.ceilings = stream_ceilings(self.tops)
        self.fills = np.append(self.fills[kept], np.full(len(coords) - len(kept), np.nan))

    def screen(self, slot: np.ndarray, now: int) -> np.ndarray:
        """Begin slot number `now`. Returns it without the values that must not be learned."""
        self.now = now
        rows = np.flatnonzero(slot == slot)
        outliers, rescaled = self.health.note(now, rows, slot[rows])
        if rescaled.any():
            self.model.restart(rows[rescaled])
            self.tops[rows[rescaled]] = 0
        if outliers.any():
            slot = slot.copy()
            slot[rows[outliers]] = np.nan
        return slot

    def update(self, slot: np.ndarray, screened: np.ndarray) -> Estimate:
        """Learn from what `screen` made of the slot, and fill it."""
        rows = np.flatnonzero(slot == slot)
        values, outliers = slot[rows], np.isnan(screened[rows])
        usable = (rows[~outliers], values[~outliers]) if outliers.any() else (rows, values)
        self.signed = self.signed or bool(usable[1].min(initial=0) < 0)
        if self.capped:
            follow_tops(self.tops, *usable)
            self.ceilings = stream_ceilings(self.tops)
        estimates = self.model.step(self.now, *usable)
        suspect = outliers | self.health.suspects(rows, values, estimates, self.deviations)
        result = self._result(estimates, self.now)
        self.fills = result.values.copy()
        self.fills[rows] = np.nan
        _put_measured(result, rows, values, suspect)
        return result

    def overlook(self, slot: np.ndarray) -> Estimate:
        """The answer to a slot that came too late: its values, and the present for the rest."""
        result = self._result(self.model.predict(self.now), self.now)
        result.status[result.status == Status.FILLED] = Status.UNSUPPORTED
        rows = np.flatnonzero(slot == slot)
        _put_measured(result, rows, slot[rows], np.zeros(len(rows), bool))
        return result

    def rewind(self, now: int) -> None:
        self.now = now
        self.model.rewind(now)
        self.health.rewind(now)

    def fitted(self) -> np.ndarray:
        """Every cell of the latest slot, measured ones too, as the model now sees it."""
        learned = self._result(self.model.predict(self.now), self.now).values
        return np.where(np.isnan(self.fills), learned, self.fills)

    def forecast(self, steps: int) -> Estimate:
        """The next slots, shape (series, steps). A series is inactive only if it is so now."""
        slots = [self.model.predict(self.now + 1 + step) for step in range(steps)]
        results = [self._result(estimates, self.now) for estimates in slots]
        return Estimate(*(np.stack(part, axis=-1) for part in zip(*results, strict=True)))

    def patience(self) -> np.ndarray | float:
        """The slots of silence after which each series turns inactive."""
        if self.settings.max_gap is not None:
            return self.settings.max_gap
        return self.health.patience() if self.mortal else np.inf

    def _result(self, estimates: np.ndarray, now: int) -> Estimate:
        floor = -np.inf if self.signed else 0.0
        inactive = self.health.ages(now) > self.patience()
        return Estimate(
            *_bounded(estimates, floor, self.ceilings, self.model.supported(), inactive)
        )


def check_series_count(series: int) -> None:
    if series > MAX_SERIES:
        raise NetmendError(
            f"{series:,} series are past a stream's limit of {MAX_SERIES:,}; split them up"
        )


@kernel
def _bounded(
    estimates: np.ndarray,
    floor: float,
    ceilings: np.ndarray,
    supported: np.ndarray,
    inactive: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    out, status = np.empty_like(estimates), np.empty(len(supported), np.uint8)
    for row in range(len(status)):
        value, below, above = estimates[0, row], estimates[1, row], estimates[2, row]
        status[row] = Status.FILLED.value if supported[row] else Status.UNSUPPORTED.value
        if not supported[row]:
            below, above = max(below, abs(value)), max(above, 3 * abs(value))
        out[0, row] = max(value, floor)
        out[1, row] = max(value - max(below, 0.0), floor)
        out[2, row] = max(value + max(above, 0.0), floor)
        if supported[row] and out[2, row] > ceilings[row]:
            for part in range(3):
                out[part, row] = min(out[part, row], ceilings[row])
        if inactive[row]:
            out[:, row], status[row] = np.nan, Status.INACTIVE.value
    return out[0], out[1], out[2], status


@kernel
def _put_measured(
    result: Estimate, rows: np.ndarray, values: np.ndarray, suspect: np.ndarray
) -> None:
    for n, row in enumerate(rows):
        result.values[row] = result.lower[row] = result.upper[row] = values[n]
        result.status[row] = Status.SUSPECT.value if suspect[n] else Status.MEASURED.value

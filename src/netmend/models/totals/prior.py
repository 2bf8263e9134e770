"""What is believed of each cell before the totals are heard."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.result import Estimate, HeldOut
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple
from netmend.status import Status

USUAL_PERIOD = 96  # slots that count as a day in data with no cycle
PHASES = 12  # parts of a day
MEMORY_DAYS = 5
HINDSIGHT = 0.1  # the weight of later days, which a gap at the end lacks but its trial has
# Days from a measurement at which a series' habit counts as much as the fill: centre and spread.
HALF_WAY = (0.25, 0.5)
DOUBT = 0.5  # of its size, for a value that is suspect or was left empty


class Prior(NamedTuple):
    """Each cell's `centre`, and its standard deviation `spread`, which is 0 if it is measured.

    Both have shape (series, slots). `slots` numbers the columns, which need not be adjacent.
    """

    centre: np.ndarray
    spread: np.ndarray
    slots: np.ndarray

    def during(self, columns: np.ndarray | slice) -> "Prior":
        return Prior(self.centre[:, columns], self.spread[:, columns], self.slots[columns])


@dataclass(frozen=True)
class FillTraits:
    """How to read a fill: its values lie `lean` standard deviations above its means."""

    settings: Settings
    signed: bool
    lean: float

    @classmethod
    def of(cls, settings: Settings, signed: bool, trial: HeldOut | None = None) -> "FillTraits":
        """With no trial, the errors are taken to be normal."""
        if settings.expectile == 0.5:
            return cls(settings, signed, 0)
        if trial is not None and (width := trial.weight @ (trial.upper - trial.lower)):
            lean = trial.weight @ (trial.value - trial.truth) / width * _deviations(settings)
        else:
            errors = np.array([NormalDist().inv_cdf((n + 0.5) / 200) for n in range(200)])
            ones = np.ones(len(errors))
            lean = expectile_multiple(errors, ones, ones, settings.expectile)
        return cls(settings, signed, float(lean))

    def prior(self, estimate: Estimate, start: int) -> Prior:
        """From a fill of the slots from `start` on, and from the habits of its series."""
        centre, spread, slots = self.plain_prior(estimate)
        period, measured = self.settings.period, estimate.status == Status.MEASURED
        day = max(period or USUAL_PERIOD, 2)
        habit, wander = _habits(centre, measured, day, self.signed, period is not None)
        _move_to_habits(centre, spread, estimate.status, habit, wander, day, HALF_WAY)
        return Prior(centre, spread, slots + start)

    def plain_prior(self, estimate: Estimate) -> Prior:
        """Cells that a fill doubts or left empty stay uncertain, or others get their traffic."""
        centre = np.array(estimate.values, np.float64, order="C")
        spread = np.subtract(estimate.upper, estimate.lower, dtype=np.float64, order="C")
        spread /= _deviations(self.settings)
        if self.lean:
            centre = np.maximum(centre - self.lean * spread, -np.inf if self.signed else 0)
        if (suspect := estimate.status == Status.SUSPECT).any():
            spread[suspect] = DOUBT * np.abs(centre[suspect])
        if (empty := estimate.status == Status.INACTIVE).any():
            centre[empty] = 0
            size = np.abs(centre).sum(axis=1) / np.maximum(np.count_nonzero(~empty, axis=1), 1)
            np.copyto(spread, DOUBT * size[:, None], where=empty)
        return Prior(centre, spread, np.arange(centre.shape[1]))


def _deviations(settings: Settings) -> float:
    """The standard deviations from an interval's one bound to the other."""
    return 2 * NormalDist().inv_cdf(0.5 + settings.interval / 2)


def _habits(
    values: np.ndarray, measured: np.ndarray, period: int, signed: bool, cyclic: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' typical value in the nearby days, shape (series, days, phases), and how far it
    wanders from that, shape (series, days). Roots keep bursts from counting."""
    phases, slots = min(PHASES, period) if cyclic else 1, np.arange(values.shape[1])
    days = slots[-1] // period + 1
    bins = slots * phases // period
    starts = np.flatnonzero(np.diff(bins, prepend=-1))

    def nearby(cells: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(values), days * phases))
        sums[:, : len(starts)] = np.add.reduceat(cells, starts, axis=1, dtype=np.float64)
        return _decayed(sums.reshape(-1, days, phases), np.exp(-1 / MEMORY_DAYS), HINDSIGHT)

    counts = nearby(measured)
    daily = counts.sum(axis=2, keepdims=True) + 1e-300
    sums = nearby((values if signed else np.sqrt(np.sqrt(np.abs(values)))) * measured)
    flat = sums.sum(axis=2, keepdims=True) / daily
    habit = (sums + 0.2 / phases * daily * flat) / (counts + 0.2 / phases * daily)
    habit = habit if signed else habit**4
    misses = np.abs(values - habit.reshape(len(values), -1)[:, bins])
    wander = (nearby(np.sqrt(misses, out=misses) * measured).sum(axis=2) / daily[..., 0]) ** 2
    return habit, 1.5 * wander


@kernel
def _decayed(sums: np.ndarray, decay: float, hindsight: float) -> np.ndarray:
    """Add to each day the others, fading with their distance."""
    result, days = sums.copy(), sums.shape[1]
    for series in range(len(sums)):
        for phase in range(sums.shape[2]):
            earlier = later = 0.0
            for day in range(1, days):
                earlier = decay * (earlier + sums[series, day - 1, phase])
                later = decay * (later + sums[series, days - day, phase])
                result[series, day, phase] += earlier
                result[series, days - day - 1, phase] += hindsight * later
    return result


@kernel
def _move_to_habits(
    centre: np.ndarray,
    spread: np.ndarray,
    status: np.ndarray,
    habit: np.ndarray,
    wander: np.ndarray,
    period: int,
    half_way: tuple[float, float],
) -> None:
    """Deep in a gap, move to the habit: the totals will supply what series do together, which
    is what a fill knows there."""
    slots, phases = centre.shape[1], habit.shape[2]
    distance = np.empty(slots, np.int64)
    for series in range(len(centre)):
        last, typical = -slots, habit[series].ravel()
        for slot in range(slots):
            last = slot if status[series, slot] <= Status.SUSPECT.value else last
            distance[slot] = slot - last
        if last < 0:
            continue
        last = 2 * slots
        for slot in range(slots - 1, -1, -1):
            last = slot if status[series, slot] <= Status.SUSPECT.value else last
            if status[series, slot] != Status.FILLED.value:
                continue
            days = min(distance[slot], last - slot) / period
            place = min(max((slot + 0.5) * phases / period - 0.5, 0.0), len(typical) - 1.0)
            low, high = typical[int(place)], typical[min(int(place) + 1, len(typical) - 1)]
            usual = low + (place - int(place)) * (high - low)
            centre[series, slot] += (
                days**2 / (days**2 + half_way[0] ** 2) * (usual - centre[series, slot])
            )
            change = wander[series, slot // period] - spread[series, slot]
            spread[series, slot] += days / (days + half_way[1]) * change

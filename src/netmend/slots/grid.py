"""The time grid: how long a slot is, where slots lie, and which one each sample belongs to."""

from dataclasses import dataclass

import numpy as np

from netmend.compute.jit import kernel
from netmend.errors import NetmendError
from netmend.parsing.durations import MONTH, parse_duration
from netmend.parsing.options import Reading
from netmend.parsing.stamps import Stamps
from netmend.slots.calendar import WallClock
from netmend.slots.steps import BILLING_STEP, find_counter_step, find_step, is_round

FIRST_POLLS = 3  # These fix the grid's phase, so that a stream finds the same one as a file.
PHASE_MEMORY = 0.97
MOST_LAG = 0.7  # of a slot; past a half, so that jitter there does not move a series to and fro


@dataclass(frozen=True)
class Grid:
    """Slot k has the time `origin + k·step`, on the `calendar`'s clock if there is one.

    It takes the nearest poll of each series or, if `binned`, all polls up to the next slot's time.
    `poll` is the time between polls.
    """

    origin: int
    step: int
    poll: int
    binned: bool = False
    calendar: WallClock | None = None

    @classmethod
    def of(cls, stamps: Stamps, series: np.ndarray, reading: Reading) -> "Grid":
        """The grid that rows of these series keep to, or the one with the step asked for."""
        counting = bool(reading.counter) and stamps.clock
        poll = find_step(stamps.ticks, stamps.codes, series)
        step = poll
        if counting:
            step, poll = find_counter_step(stamps.ticks, stamps.codes, series, poll)
        if reading.step is not None:
            step = parse_duration(reading.step)
        binned = step is not None and (poll is None or step > 1.25 * poll)
        calendar = WallClock.of(stamps, step or MONTH, binned)
        ticks = calendar.even(stamps.ticks, stamps) if calendar else stamps.ticks
        if calendar and calendar.months and not binned:
            step = poll = MONTH * int(
                np.gcd.reduce(np.diff(np.unique(np.rint(ticks / MONTH).astype(int))))
            )
        if step is None:
            raise NetmendError(
                f"the times in column {stamps.given.name!r} keep to no regular interval; "
                "choose the length of a slot with --step, such as --step 5min"
            )
        origin = 0 if calendar else -stamps.offset % step
        if not binned:
            if counting and not (calendar or is_round(step)):
                origin = int(ticks.min()) % step  # With no round times, count from the first poll.
            origin = _phase(ticks, origin, step, free=not (counting or calendar))
        return cls(origin, step, poll or step, binned, calendar)

    @property
    def reach(self) -> int:
        """The time between polls up to which a counter can be read off between them."""
        return min(self.step, max(2 * self.poll, BILLING_STEP))

    def ticks_of(self, stamps: Stamps) -> np.ndarray:
        """Each row's time on the grid's clock."""
        even = self.calendar.even(stamps.ticks, stamps) if self.calendar else stamps.ticks
        return even[stamps.codes]

    def times(self, slots: np.ndarray, stamps: Stamps) -> np.ndarray:
        ticks = self.origin + self.step * slots
        return self.calendar.real(ticks, stamps) if self.calendar else ticks

    def slots(
        self, series: np.ndarray, ticks: np.ndarray, phases: np.ndarray | None = None
    ) -> np.ndarray:
        """Each sample's slot, allowing for the lag that its series has shown until then.

        A stream keeps `phases`, of shape (series, 3) and zero at first, from call to call.
        """
        slots, rest = np.divmod(ticks - self.origin, self.step)
        if self.binned or (phases is None and not rest.any()):
            return slots
        order = np.arange(len(ticks))
        if phases is None:
            phases, order = np.zeros((series.max() + 1, 3)), np.argsort(ticks, kind="stable")
        _snap(order, series.astype(np.int32, copy=False), rest / self.step, phases, slots)
        return slots


def _phase(ticks: np.ndarray, round_phase: int, step: int, free: bool) -> int:
    """That of the first polls if they share one, and otherwise that of the clock's round times.

    If `free`, polls that gather midway between round times get their slots there.
    """
    early = np.quantile(ticks, 0.01, method="higher") if len(ticks) > 3 else ticks.min()
    start = ticks[ticks >= early - max(500 * step, np.ptp(ticks[ticks >= early]))].min()
    phases = ticks[(ticks >= start) & (ticks < start + (FIRST_POLLS - 0.5) * step)] % step
    if (phases == phases[0]).all() and (len(phases) > 1 or (ticks % step == phases[0]).all()):
        return int(phases[0])
    midway = free and np.cos(2 * np.pi * (phases - round_phase) / step).mean() < -0.6
    return (round_phase + step // 2) % step if midway else round_phase


@kernel
def _snap(
    order: np.ndarray, series: np.ndarray, rest: np.ndarray, phases: np.ndarray, slots: np.ndarray
) -> None:
    """A series' lag is the running circular mean of its polls' phases, drawn a little to zero."""
    for row in order:
        own, angle = phases[series[row]], 2 * np.pi * rest[row]
        own[0] = PHASE_MEMORY * own[0] + np.cos(angle)
        own[1] = PHASE_MEMORY * own[1] + np.sin(angle)
        lag = np.arctan2(own[1], own[0] + 0.75) / (2 * np.pi)
        unbroken = lag + np.rint(own[2] - lag)
        own[2] = unbroken if abs(unbroken) < MOST_LAG else lag
        slots[row] += int(np.floor(rest[row] - own[2] + 0.5))

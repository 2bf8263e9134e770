"""Which slot of a stream a time belongs to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND
from netmend.slots.dataset import TimeAxis
from netmend.slots.steps import find_step

TIMES_TO_SETTLE = 8
MAX_JUMP = 1_000_000  # Slots.


@dataclass
class SlotClock:
    """The latest slot has the number `slot` and the time `tick`. Later ones are `step` apart.

    Until the step is settled, `early` holds the times so far, and every later time is a new slot.
    """

    step: int | None = None
    slot: int = -1
    tick: int = 0
    dated: bool = False
    timed: bool = False
    early: list[int] = field(default_factory=list)

    def ahead(self, tick: int | None, dated: bool) -> int:
        """How many slots this time lies after the latest one; 0 or less if that slot is closed."""
        if tick is None or self._is_first(dated):
            return 1
        if dated != self.dated:
            kind = "dates" if self.dated else "slot numbers"
            raise NetmendError(f"this stream's times are {kind}; give this slot's in the same way")
        step = self.step or self._likely_step([*self.early, tick] if dated else [])
        slots = (tick - self.tick + step // 2) // step
        if slots > MAX_JUMP:
            raise NetmendError(
                f"this time is {slots:,} slots after the last, past the limit of {MAX_JUMP:,}; "
                "correct it, or start a new stream"
            )
        return max(slots, 1) if dated and self.step is None and tick > self.tick else slots

    def catch_up(self, tick: int) -> None:
        """Shorten a leap that is known to be real, as when a device's clock is first set."""
        self.tick += max((tick - self.tick) // self.spacing - MAX_JUMP, 0) * self.spacing

    def advance(self, slots: int, tick: int | None, dated: bool) -> None:
        first = self._is_first(dated)
        self.slot += slots
        self.timed = self.timed or tick is not None
        if tick is not None and first:
            self.dated, self.tick = dated, tick
        elif tick is not None and dated and self.step is None:
            self.tick = tick
        else:
            self.tick += slots * self.spacing if self.slot else 0
        if self.step is None and tick is not None and dated:
            self.early.append(tick)
            if len(self.early) == TIMES_TO_SETTLE:
                self.step = self.spacing

    @property
    def spacing(self) -> int:
        return self.step or self._likely_step(self.early)

    @property
    def period(self) -> int | None:
        return self.axis(0, 1).period if self.dated and self.step else None

    def axis(self, ahead: int, slots: int, name: str = "time", labels: Any = None) -> TimeAxis:
        """`slots` slots from `ahead` after the latest."""
        step = self.spacing
        start = self.tick + ahead * step
        if labels is None:
            ticks = start + step * np.arange(slots)
            if self.dated:
                labels = ticks.astype("M8[us]")
            else:
                labels = ticks / SECOND if step % SECOND or start % SECOND else ticks // SECOND
        return TimeAxis(name, start, step, labels, self.dated)

    def _is_first(self, dated: bool) -> bool:
        """Slots that came with no time have the numbers 0, 1, …, but a first date may be any."""
        return not self.timed and (dated or self.slot < 0)

    @staticmethod
    def _likely_step(ticks: list[int]) -> int:
        if len(set(ticks)) < 2:
            return SECOND
        times = np.unique(ticks)
        found = find_step(times, np.arange(len(times)), np.zeros(len(times), int))
        return int(found or np.median(np.diff(times)))

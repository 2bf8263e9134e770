"""Days and months differ in length, so a grid of them lies on a clock on which they do not."""

from dataclasses import dataclass

import numpy as np

from netmend.parsing.durations import DAY, MONTH
from netmend.parsing.stamps import Stamps


@dataclass(frozen=True)
class WallClock:
    """Counts local time. With `months`, each lasts `MONTH`, and begins `shift` ticks in."""

    months: bool = False
    shift: int = 0

    @classmethod
    def of(cls, stamps: Stamps, step: int, binned: bool) -> "WallClock | None":
        """None where slots of this `step` all have one length."""
        if not stamps.clock or step < DAY:
            return None
        wall = cls().even(stamps.ticks, stamps)
        if step % MONTH == 0 if binned else _keep_to_months(wall, step):
            return cls(True, 0 if binned else _shift(wall))
        local = binned or len(np.unique(wall % DAY)) <= len(np.unique(stamps.ticks % DAY))
        return cls() if stamps.zoned and step % DAY == 0 and local else None

    def even(self, ticks: np.ndarray, stamps: Stamps) -> np.ndarray:
        wall = ticks + stamps.offsets_at(ticks)
        if not self.months:
            return wall
        month = _month_of(wall - self.shift)
        start, length = _start_of(month), _start_of(month + 1) - _start_of(month)
        return month * MONTH + ((wall - self.shift - start) / length * MONTH).astype(np.int64)

    def real(self, edges: np.ndarray, stamps: Stamps) -> np.ndarray:
        """The inverse of `even`, for the times of slots."""
        wall = _start_of(edges // MONTH) + self.shift if self.months else edges
        return wall - stamps.offsets_at(wall - stamps.offsets_at(wall))


def _keep_to_months(wall: np.ndarray, step: int) -> bool:
    days = np.unique(wall // DAY)
    months = _month_of(days * DAY)
    if (step < 27 * DAY and np.diff(days).min(initial=31) < 27) or len(days) < 2:
        return False
    ends = (_start_of(months + 1) // DAY - days == 1).all()
    return bool(ends or (np.ptp(days - _start_of(months) // DAY) <= 3 and np.diff(months).all()))


def _shift(wall: np.ndarray) -> int:
    """Rows at the ends of months lie before the next month's start, and others after their own."""
    after, before = (wall - _start_of(_month_of(wall) + n) for n in (0, 1))
    return int(np.quantile(min(after, before, key=np.ptp), 0.5, method="lower"))


def _month_of(wall: np.ndarray) -> np.ndarray:
    return wall.astype("M8[us]").astype("M8[M]").astype(np.int64)


def _start_of(month: np.ndarray) -> np.ndarray:
    return month.astype("M8[M]").astype("M8[us]").astype(np.int64)

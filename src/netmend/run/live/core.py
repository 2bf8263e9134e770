"""What `Stream` and `netmend stream` share: series by name, slots by time, and the checkpoint."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.online.joint import JointTracker
from netmend.models.online.settings import StreamSettings
from netmend.models.online.tracker import Tracker, check_series_count
from netmend.models.result import Estimate
from netmend.run.live.checkpoint import read_checkpoint, write_checkpoint
from netmend.run.live.clock import SlotClock
from netmend.run.live.names import Names, picked
from netmend.run.live.roster import Roster
from netmend.storage import PathLike

FORGET_AFTER = 2016  # Slots of silence, at least, after which a named series is dropped.
FORGET_EVERY = 64
log = logging.getLogger("netmend")


@dataclass
class StreamCounts:
    """Slots learned and skipped, and values that were measured, repeated in a slot, or late."""

    slots: int = 0
    skipped: int = 0
    measured: int = 0
    repeated: int = 0
    late: int = 0


class Core:
    """One tracker for each value column. The series are named by `roster`, or fill `shape`."""

    def __init__(self, settings: StreamSettings, step: int | None = None) -> None:
        self.settings = settings
        self.clock = SlotClock(step)
        self.roster = Roster()
        self.shape: tuple[int, ...] | None = None
        self.joint: JointTracker | None = None
        self.counts = StreamCounts()
        self.period: int | None = None
        self.leapt_at: int | None = None
        self.ceilings = True  # Whether fills keep to a ceiling that their series shows.

    @property
    def trackers(self) -> list[Tracker]:
        return self.joint.trackers if self.joint else []

    @property
    def coords(self) -> np.ndarray:
        """Each series' nodes, shape (series, modes)."""
        if self.shape is None:
            return self.roster.lineup.coords
        return np.indices(self.shape, np.int32).reshape(len(self.shape), -1).T

    def update_array(self, values: np.ndarray, tick: int | None, dated: bool) -> list[Estimate]:
        if self.trackers and self.shape is None:
            raise NetmendError("this stream's series have labels; pass a dict, Series or table")
        if not values.ndim or not values.size:
            raise NetmendError("a slot must be an array with a value or NaN for each series")
        if self.shape not in (None, values.shape):
            raise NetmendError(
                f"the slot has shape {values.shape}, but earlier ones had {self.shape}; for "
                "series that come and go, pass a dict, Series or table"
            )
        check_series_count(values.size)
        slot = values.astype(np.float64, copy=False).reshape(1, -1)
        ahead = self._checked(slot, tick, dated)
        if self.shape is None:
            self.shape, self.joint = values.shape, JointTracker(self.settings, capped=self.ceilings)
            self.joint.rearrange(np.arange(0), self.coords, self.clock.slot)
        return self._learn(slot, ahead, tick, dated) if ahead > 0 else self._overlook(slot, slot)

    def update_named(
        self, names: Names, values: np.ndarray, tick: int | None, dated: bool
    ) -> list[Estimate]:
        """`values` has shape (names, value columns). A name given twice keeps its last value."""
        if self.shape is not None:
            raise NetmendError("this stream began with arrays, which have no labels; pass an array")
        if len(values) != len(names):
            raise NetmendError("each series of a slot takes one number")
        ahead = self._checked(values, tick, dated)
        rows = self.roster.find(names)
        if ahead > 0:
            if len(new := np.flatnonzero(rows < 0)):
                rows[new] = self._add(picked(names, new), values.shape[1])
            if self._forget(self.clock.slot + ahead, rows):
                rows = self.roster.find(names)
        slot = np.full((len(self.trackers), len(self.roster)), np.nan)
        for column, given in zip(slot, values.T, strict=False):
            usable = (given == given) & (rows >= 0)
            column[rows[usable]] = given[usable]
        if ahead <= 0:
            return self._overlook(slot, values)
        self.counts.repeated += int(np.count_nonzero(values == values) - (slot == slot).sum())
        return self._learn(slot, ahead, tick, dated)

    def ages(self) -> list[np.ndarray]:
        """For each value column, the slots since each series was last measured."""
        return [tracker.health.ages(tracker.now) for tracker in self.trackers]

    def any_active(self) -> bool:
        """Whether an empty slot would still have something to fill."""
        return any((t.health.ages(t.now) <= t.patience()).any() for t in self.trackers)

    def rewind(self, tick: int) -> None:
        """Undo a false leap of the clock, so that the next slot has this earlier time."""
        back = 1 - self.clock.ahead(tick, self.clock.dated)
        if back > 0:
            self.clock.tick -= back * self.clock.spacing
            self.clock.slot = max(self.clock.slot - back, 0)
            self.counts.skipped = max(self.counts.skipped - back, 0)
            self.leapt_at = None
            if self.joint:
                self.joint.rewind(self.clock.slot)

    def _checked(self, values: np.ndarray, tick: int | None, dated: bool) -> int:
        self.settings.check_values(values)
        return self.clock.ahead(tick, dated)

    def _learn(self, slot: np.ndarray, ahead: int, tick: int | None, dated: bool) -> list[Estimate]:
        self.clock.advance(ahead, tick, dated)
        if self.period is None and self.joint and (period := self.clock.period):
            self.period = period
            self.joint.take_period(period)
        self.counts.slots += 1
        self.counts.skipped += ahead - 1
        self.counts.measured += int(np.count_nonzero(slot == slot))
        return self.joint.update(slot, self.clock.slot) if self.joint else []

    def _overlook(self, slot: np.ndarray, given: np.ndarray) -> list[Estimate]:
        late = int(np.count_nonzero(given == given))
        self.counts.late += late
        log.warning("%d values came for a slot that is closed, and were not learned.", late)
        return [t.overlook(values) for t, values in zip(self.trackers, slot, strict=True)]

    def _add(self, names: Names, columns: int) -> np.ndarray:
        kept, rows = np.arange(len(self.roster)), self.roster.add(names)
        self.joint = self.joint or JointTracker(
            self.settings, columns, mortal=True, capped=self.ceilings
        )
        self.joint.rearrange(kept, self.coords, self.clock.slot)
        return rows

    def _forget(self, now: int, present: np.ndarray) -> bool:
        """Drop the series that have long been inactive, so that churn does not fill the memory."""
        if now - self.clock.slot > FORGET_AFTER // 2:
            self.leapt_at = now  # The leap may yet prove false, and with it everyone's silence.
        due = now // FORGET_EVERY != self.clock.slot // FORGET_EVERY
        doubtful = self.leapt_at is not None and now - self.leapt_at < FORGET_AFTER
        if not self.joint or not due or doubtful:
            return False
        alive = np.zeros(len(self.roster), bool)
        alive[present] = True
        for tracker in self.trackers:
            ages = tracker.health.ages(self.clock.slot)
            alive |= ages <= np.maximum(4 * tracker.patience(), FORGET_AFTER)
        if alive.all() or not alive.any():
            return False
        self.roster.keep(kept := np.flatnonzero(alive))
        self.joint.rearrange(kept, self.coords, self.clock.slot)
        return True

    def save(self, path: PathLike, owner: dict[str, Any]) -> None:
        """`owner` is whatever the caller must find again, in values that JSON keeps, or arrays."""
        write_checkpoint(path, self, owner)

    @classmethod
    def load(cls, path: PathLike) -> tuple["Core", dict[str, Any]]:
        return read_checkpoint(path, cls)

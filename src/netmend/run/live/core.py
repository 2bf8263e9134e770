"""What `Stream` and `netmend stream` share: series by name, slots by time, and the checkpoint."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.online.settings import StreamSettings
from netmend.models.online.tracker import Tracker, check_series_count
from netmend.models.result import Estimate
from netmend.run.live.clock import Clock
from netmend.run.live.names import Names, picked
from netmend.run.live.roster import Roster
from netmend.storage import PathLike, load_archive, save_archive

FORMAT_VERSION = 1
FORGET_AFTER = 2016  # Slots of silence, at least, after which a named series is dropped.
FORGET_EVERY = 64
log = logging.getLogger("netmend")


@dataclass
class Counts:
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
        self.clock = Clock(step)
        self.roster = Roster()
        self.shape: tuple[int, ...] | None = None
        self.trackers: list[Tracker] = []
        self.counts = Counts()
        self.period: int | None = None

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
            self.shape, self.trackers = values.shape, [Tracker(self.settings)]
            coords = np.indices(self.shape, np.int32).reshape(values.ndim, -1).T
            self.trackers[0].rearrange(np.arange(0), coords)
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
        return [tracker.watch.ages(tracker.now) for tracker in self.trackers]

    def any_active(self) -> bool:
        """Whether an empty slot would still have something to fill."""
        return any((t.watch.ages(t.now) <= t.patience()).any() for t in self.trackers)

    def rewind(self, tick: int) -> None:
        """Undo a false leap of the clock, so that the next slot has this earlier time."""
        back = 1 - self.clock.ahead(tick, self.clock.dated)
        if back > 0:
            self.clock.tick -= back * self.clock.spacing
            self.clock.slot = max(self.clock.slot - back, 0)
            self.counts.skipped = max(self.counts.skipped - back, 0)
            for tracker in self.trackers:
                tracker.rewind(self.clock.slot)

    def _checked(self, values: np.ndarray, tick: int | None, dated: bool) -> int:
        self.settings.check_values(values)
        return self.clock.ahead(tick, dated)

    def _learn(self, slot: np.ndarray, ahead: int, tick: int | None, dated: bool) -> list[Estimate]:
        self.clock.advance(ahead, tick, dated)
        if self.period is None and self.trackers and (period := self.clock.period):
            self.period = period
            for tracker in self.trackers:
                tracker.take_period(period)
        self.counts.slots += 1
        self.counts.skipped += ahead - 1
        self.counts.measured += int(np.count_nonzero(slot == slot))
        return [t.update(v, self.clock.slot) for t, v in zip(self.trackers, slot, strict=True)]

    def _overlook(self, slot: np.ndarray, given: np.ndarray) -> list[Estimate]:
        late = int(np.count_nonzero(given == given))
        self.counts.late += late
        log.warning("%d values came for a slot that is closed, and were not learned.", late)
        return [t.overlook(values) for t, values in zip(self.trackers, slot, strict=True)]

    def _add(self, names: Names, columns: int) -> np.ndarray:
        kept, rows = np.arange(len(self.roster)), self.roster.add(names)
        self.trackers = self.trackers or [Tracker(self.settings, True) for _ in range(columns)]
        for tracker in self.trackers:
            tracker.now = self.clock.slot
            tracker.rearrange(kept, self.roster.lineup.coords)
        return rows

    def _forget(self, now: int, present: np.ndarray) -> bool:
        """Drop the series that have long been inactive, so that churn does not fill the memory."""
        if not self.trackers or now // FORGET_EVERY == self.clock.slot // FORGET_EVERY:
            return False
        alive = np.zeros(len(self.roster), bool)
        alive[present] = True
        for tracker in self.trackers:
            ages = tracker.watch.ages(self.clock.slot)
            alive |= ages <= np.maximum(4 * tracker.patience(), FORGET_AFTER)
        if alive.all() or not alive.any():
            return False
        self.roster.keep(kept := np.flatnonzero(alive))
        for tracker in self.trackers:
            tracker.rearrange(kept, self.roster.lineup.coords)
        return True

    def save(self, path: PathLike, owner: dict[str, Any]) -> None:
        """`owner` is whatever the caller must find again, in values that JSON keeps, or arrays."""
        plain: dict[str, Any] = {}
        arrays = {f"owner.{k}": v for k, v in owner.items() if isinstance(v, np.ndarray)}
        for number, tracker in enumerate(self.trackers):
            tracker.dump(f"{number}.", plain, arrays)
        header = {
            "settings": self.settings.to_plain(),
            "clock": asdict(self.clock),
            "roster": [self.roster.lineup.names, self.roster.lineup.nodes],
            "shape": self.shape,
            "counts": asdict(self.counts),
            "period": self.period,
            "trackers": len(self.trackers),
            "state": plain,
            "owner": {k: v for k, v in owner.items() if not isinstance(v, np.ndarray)},
        }
        save_archive(path, "checkpoint", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> tuple["Core", dict[str, Any]]:
        header, arrays = load_archive(path, "checkpoint", FORMAT_VERSION)
        try:
            core = cls(StreamSettings.from_plain(header["settings"]))
            core.clock, core.counts = Clock(**header["clock"]), Counts(**header["counts"])
            core.roster, core.period = Roster(*header["roster"]), header["period"]
            core.shape = header["shape"] and tuple(header["shape"])
            core.trackers = [Tracker(core.settings) for _ in range(header["trackers"])]
            for number, tracker in enumerate(core.trackers):
                tracker.restore(f"{number}.", header["state"], arrays)
            own = {k.removeprefix("owner."): v for k, v in arrays.items() if k.startswith("owner.")}
            return core, header["owner"] | own
        except (KeyError, TypeError, ValueError) as error:
            raise NetmendError(f"{path} is damaged: it lacks or misstates {error}") from error

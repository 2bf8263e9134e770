"""All the value columns of a stream: a tracker for each, and the ties that they share."""

import numpy as np

from netmend.compute.threads import serial_blas
from netmend.models.online.ensemble import HALF_LIFE, OnlineEnsemble
from netmend.models.online.newton import Newton
from netmend.models.online.settings import StreamSettings
from netmend.models.online.sgd import Sgd
from netmend.models.online.ties import OnlineTies
from netmend.models.online.tracker import OnlineModel, Tracker
from netmend.models.result import Estimate


class JointTracker:
    """Slots are numbered from 0. A CP model has no ties, and takes each column alone."""

    def __init__(
        self, settings: StreamSettings, columns: int = 1, mortal: bool = False, capped: bool = True
    ) -> None:
        self.ties = None
        models: list[OnlineModel]
        if settings.blended:
            self.ties = OnlineTies(columns, settings.half_life or HALF_LIFE)
            models = [OnlineEnsemble(settings, self.ties, column) for column in range(columns)]
        else:
            models = [
                (Sgd if settings.solver == "sgd" else Newton)(settings) for _ in range(columns)
            ]
        self.trackers = [Tracker(settings, model, mortal, capped) for model in models]

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        """After slot `now`, keep these series and add new ones up to `coords`."""
        if self.ties is not None:
            self.ties.rearrange(kept, len(coords))
        for tracker in self.trackers:
            tracker.now = now
            tracker.rearrange(kept, coords)

    def update(self, slot: np.ndarray, now: int) -> list[Estimate]:
        """Learn from slot `now`: checked float64s, shape (columns, series), NaN for missing."""
        columns = list(zip(self.trackers, slot, strict=True))
        screened = [tracker.screen(values, now) for tracker, values in columns]
        with serial_blas():
            if self.ties is not None:
                self.ties.observe(now, np.stack(screened, axis=1).ravel())
            return [t.update(given, own) for (t, given), own in zip(columns, screened, strict=True)]

    def rewind(self, now: int) -> None:
        if self.ties is not None:
            self.ties.measured_at = -1
        for tracker in self.trackers:
            tracker.rewind(now)

    def take_period(self, period: int) -> None:
        for tracker in self.trackers:
            if isinstance(tracker.model, OnlineEnsemble) and tracker.settings.period is None:
                tracker.model.seasons.take_day(period, len(tracker.fills), tracker.now + 1)

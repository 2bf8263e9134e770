"""The recent residuals, each in its own unit, and the quantiles and expectile that they show."""

from statistics import NormalDist

import numpy as np

from netmend.models.online.settings import StreamSettings

KEPT = 2048
A_SLOT = 64


class RecentResiduals:
    def __init__(self, settings: StreamSettings) -> None:
        self.tail = (1 - float(settings.interval)) / 2
        self.weight = float(settings.expectile)
        self.recent = np.zeros(KEPT)
        self.count = 0
        self.next_summary = 32
        self.reaches = np.full(2, NormalDist().inv_cdf(1 - self.tail))
        self.expectile = 0.0

    def add(self, residuals: np.ndarray, units: np.ndarray) -> None:
        stride = len(residuals) // A_SLOT + 1
        some = slice(self.count // A_SLOT % stride, None, stride)
        scaled = residuals[some] / (units[some] + 1e-150)
        self.recent.put(self.count + np.arange(len(scaled)), scaled, mode="wrap")
        self.count += len(scaled)
        if self.count >= self.next_summary:
            self.next_summary = self.count + min(self.count // 4, KEPT // 4)
            self._summarise(np.sort(self.recent[: self.count]))

    def _summarise(self, ordered: np.ndarray) -> None:
        beyond = int(self.tail * len(ordered))
        self.reaches = np.maximum([-ordered[beyond], ordered[-1 - beyond]], 0)
        if self.weight != 0.5:
            # A series' first residual has no unit to speak of, and must not own the mean.
            ordered = ordered.clip(-10, 10)
            for _ in range(6):
                weights = np.where(ordered > self.expectile, self.weight, 1 - self.weight)
                self.expectile = float(weights @ ordered / weights.sum())

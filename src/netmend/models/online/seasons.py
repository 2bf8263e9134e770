"""The daily and the weekly profile of each series, and where the length of a day comes from."""

import numpy as np

from netmend.models.online import memory as mem
from netmend.models.online.period_search import PeriodSearch
from netmend.models.online.profile import DAY, WEEK, SeasonalProfile

# Usual errors from the mean. One spike must not come back every day, but a weekly peak is rare.
DAILY_LIMIT, WEEKLY_LIMIT = 5, 20


class Seasons:
    def __init__(self, day: int | None, half_life: float) -> None:
        self.daily = SeasonalProfile(DAY, day, half_life)
        self.weekly = SeasonalProfile(WEEK, day, half_life)
        self.search = PeriodSearch(over=day is not None)

    def take_day(self, day: int, series: int, now: int) -> None:
        """Stop searching, because the clock tells the length of a day."""
        self.search = PeriodSearch(over=True)
        for profile in (self.daily, self.weekly):
            profile.start(day, series, now)

    def rearrange(self, kept: np.ndarray, before: int, series: int, now: int) -> None:
        for profile in (self.daily, self.weekly):
            profile.rearrange(kept, before, series, now)

    def restart(self, rows: np.ndarray) -> None:
        for profile in (self.daily, self.weekly):
            profile.restart(rows)

    def add(self, now: int, rows: np.ndarray, values: np.ndarray, memory: np.ndarray) -> None:
        means = memory[rows, mem.OFFSETS + mem.LONG_MEAN]
        sizes = memory[rows, mem.ERRORS + mem.LONG_MEAN] + mem.TINY
        varied, scores = sizes > mem.TINY, (values - means) / sizes
        if not self.search.over:
            level = (
                scores[varied].clip(-DAILY_LIMIT, DAILY_LIMIT).mean() if varied.any() else np.nan
            )
            if day := self.search.add(now, level):
                for profile in (self.daily, self.weekly):
                    profile.retune(day, len(memory), now)
        for profile, limit in ((self.daily, DAILY_LIMIT), (self.weekly, WEEKLY_LIMIT)):
            tamed = means + np.minimum(np.maximum(scores, -limit), limit) * sizes
            profile.add(now, rows, np.where(varied, tamed, values))

    def at(
        self, now: int, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The daily profile in fine and in broad strokes, then the weekly one."""
        broad = self.daily.smoothed(now, self.daily.reach, means)
        fine = self.daily.smoothed(now, self.daily.bins // 72, broad)
        week_broad = self.weekly.smoothed(now, self.weekly.reach, fine)
        return fine, broad, self.weekly.smoothed(now, 0, week_broad), week_broad

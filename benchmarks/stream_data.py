"""The streams that the benchmarks replay, and how a replay is scored."""

from dataclasses import dataclass

import numpy as np

from benchmarks import cases
from netmend import Stream

SCORED = range(140, 161)


def synthetic(draw, seen):
    """Section 4.1 of Ye and Mateos: the true rates and the counts, shape (400, 20, 15)."""
    rng = np.random.default_rng([0xDA7A, draw])
    rates = np.einsum("ir,jr,tr->tij", *(rng.random((n, 10)) for n in (20, 15, 400)))
    rates *= 100 / rates.mean()
    return rates, np.where(rng.random(rates.shape) < seen, rng.poisson(rates), np.nan)


def solar(seen=0.1):
    video, rng = cases.trace("solar_flare")["x"].astype(float), np.random.default_rng(1)
    noisy = np.where(rng.random(video.shape) < seen, rng.poisson(video), np.nan)
    return cases.Case(video, noisy, None)


@dataclass
class Replay:
    """Scores are over the hidden cells after the first fifth of the slots."""

    case: cases.Case
    values: np.ndarray
    held: np.ndarray | None = None
    suspect: np.ndarray | None = None

    @staticmethod
    def after_warm_up(case):
        return np.arange(case.truth.shape[-1]) >= case.truth.shape[-1] // 5

    def hidden(self):
        return self.case.hidden & self.after_warm_up(self.case)

    def error(self, norm=2):
        truth = self.case.truth[hidden := self.hidden()].astype(float)
        return np.linalg.norm(self.values[hidden] - truth, norm) / np.linalg.norm(truth, norm)

    def coverage(self):
        """Of all fills, and of the largest tenth."""
        held, values = self.held[hidden := self.hidden()], self.values[hidden]
        return held.mean(), held[values > np.quantile(values, 0.9)].mean()


def replay(case, stream):
    slots = []
    for slot, truth in zip(
        *(np.moveaxis(x, -1, 0) for x in (case.observed, case.truth)), strict=True
    ):
        filled = stream.update(slot)
        held = (filled.lower <= truth) & (truth <= filled.upper)
        slots.append((filled.values.astype(np.float32), held, filled.status == "suspect"))
    return Replay(case, *(np.moveaxis(np.stack(part), 0, -1) for part in zip(*slots, strict=True)))


def last_values(case):
    seen = ~np.isnan(case.observed)
    latest = np.maximum.accumulate(seen * np.arange(seen.shape[-1], dtype=np.int32), axis=-1)
    return np.take_along_axis(np.nan_to_num(case.observed), latest, axis=-1)


def baselines(case):
    """The errors of carrying the last value forward, and of the running mean."""
    seen, values = ~np.isnan(case.observed), np.nan_to_num(case.observed)
    mean = values.cumsum(axis=-1, dtype=float) / np.maximum(seen.cumsum(axis=-1), 1)
    return Replay(case, last_values(case)).error(), Replay(case, mean).error()


def backtest(truth, day, starts=8):
    """For a day and a week ahead: the mean L1 error of the stream, of last week's values and of
    the last value, and the stream's coverage. The first start has two weeks behind it."""
    week, stream, scores = 7 * day, Stream(period=day), []
    starts = np.linspace(2 * week, truth.shape[-1] - week, starts).astype(int)
    for t in range(starts[-1] + 1):
        if t in starts:
            future, ahead = truth[..., t : t + week], stream.forecast(week)
            guesses = ahead.values, truth[..., t - week : t], truth[..., t - 1 : t]
            errors = np.array([np.abs(guess - future) for guess in guesses])
            held = (ahead.lower <= future) & (future <= ahead.upper)
            for slots in (day, week):
                scored = ~np.isnan(errors).any(axis=0) & (np.arange(week) < slots)
                relative = errors[:, scored].sum(axis=1) / future[scored].sum()
                scores.append([*relative, held[scored].mean()])
        stream.update(truth[..., t])
    return np.reshape(scores, (-1, 2, 4)).mean(axis=0)

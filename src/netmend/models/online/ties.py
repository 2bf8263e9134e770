"""Ties between series, such as the two ends of a link: a Gaussian model learned by online EM.

Series are modelled by their square roots, as deviations from baselines that follow them at three
speeds. Within each block of related series the deviations have a full covariance, so those that
were measured in a slot tell of those that were not. Every value column is in the one model.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.threads import serial_blas
from netmend.models.online.conditioning import condition
from netmend.models.online.growth import rearranged
from netmend.models.online.relatives import RelativeSearch

RATES = np.array([0.02, 0.7, 0.15])  # The share of a deviation that each baseline takes up.
BASELINES = len(RATES)
MIXTURE = np.array([0.1, 0.4, 0.5])  # Each baseline's share in the covariance.
SPAN = 500  # Slots that the covariance averages over, at most.
REFIT_EVERY = 16
TAPER = 0.3  # A weak correlation, which is mostly chance, shrinks by this share; a strong one not.
RIDGE = 0.001
LONG_GAP = 5  # Times the usual one.
LIMIT = 10.0  # Standard deviations.


class TiedEstimates(NamedTuple):
    """What the other series say of each, in square roots, without its own value in this slot.

    `expected`, shape (series, BASELINES), is each baseline plus the news from the others, and
    `baselines` have since taken up the slot. `spread` is the share of a series' standard deviation
    that the others leave unexplained.
    """

    expected: np.ndarray
    spread: np.ndarray
    baselines: np.ndarray


class OnlineTies:
    """Column c of series s is number `s * columns + c`. `blocks` lists numbers, and -1 for none."""

    def __init__(self, columns: int, half_life: float) -> None:
        self.columns, self.span = columns, min(SPAN, half_life / np.log(2) + 1)
        self.baselines, self.expected = np.zeros((0, BASELINES)), np.zeros((0, BASELINES))
        self.counts, self.variances, self.spread, self.silences = (np.zeros(0) for _ in range(4))
        self.dropped = np.zeros(0, np.int8)
        self.relatives = RelativeSearch()
        self.blocks = np.zeros((0, 0), np.int32)
        self.covariances = np.zeros((0, 0, 0), np.float32)
        self.precisions = np.zeros((0, 0, 0), np.float32)
        self.slots, self.measured_at = 0, -1
        self.weight = 0.0  # The slots that the covariances are worth.
        # For `news_of`: with all relatives, and without those `dropped`.
        self.news, self.spreads = np.zeros((0, 2, BASELINES), np.float32), np.zeros((0, 2))

    def rearrange(self, kept: np.ndarray, series: int) -> None:
        kept = (kept[:, None] * self.columns + np.arange(self.columns)).ravel()
        if len(kept) < len(self.counts):
            stays = np.isin(self.blocks, kept)
            self.blocks = np.where(stays, np.searchsorted(kept, self.blocks), -1).astype(np.int32)
            self.covariances *= stays[:, :, None] & stays[:, None, :]
            self._refit()
        names = "baselines", "expected", "counts", "variances", "spread", "silences", "dropped"
        for name in names:
            setattr(self, name, rearranged(getattr(self, name), kept, series * self.columns))
        self.spread[len(kept) :] = 1
        self.relatives.rearrange(kept, series * self.columns)

    def restart(self, rows: np.ndarray, column: int) -> None:
        numbers = rows * self.columns + column
        self.counts[numbers] = self.variances[numbers] = self.baselines[numbers] = 0

    def observe(self, now: int, values: np.ndarray) -> None:
        """Learn from a slot that has a value or NaN for each number."""
        if (missing := np.isnan(values)).all():
            return
        self.slots, self.measured_at = self.slots + 1, now
        self.weight = min(self.weight + 1 / 3, self.span)
        # A series back from a long gap deviates by what it missed, which is no news of this slot.
        # Left out, it is also estimated as it was in the gap, and so shows how that went.
        recent = self.silences < LONG_GAP * len(values) / np.count_nonzero(~missing)
        known = ~missing & recent & (self.counts > 0)
        self.silences += 1
        self.silences *= missing
        deviations = np.sqrt(self.variances)  # From before the slot, or a value tells of itself.
        own = self.baselines, self.counts
        scores = _standardise(values, known, *own, self.variances, self.span)
        self.news = np.zeros((len(values), 2, BASELINES), np.float32)
        self.spreads = np.ones((len(values), 2))
        model = self.blocks, self.covariances, self.precisions, MIXTURE / (self.weight + 1)
        condition(*model, scores, known, self.dropped, self.news, self.spreads)
        self.spread[:] = self.spreads[:, 0]
        _advance(values, *own, deviations, self.news, self.expected)
        if (blocks := self.relatives.observe(scores, known)) is not None:
            self.blocks, self.covariances = blocks, self.relatives.covariances(blocks)
            self.weight = min(self.weight, self.relatives.slots / 2)
        if blocks is not None or self.slots % min(self.slots // 8 + 1, REFIT_EVERY) == 0:
            self._refit()

    def of_column(self, column: int, now: int) -> TiedEstimates:
        parts = self.expected, self.spread, self.baselines
        if now != self.measured_at:
            parts = self.baselines, np.ones_like(self.spread), self.baselines
        return TiedEstimates(*(np.ascontiguousarray(p[column :: self.columns]) for p in parts))

    def ask_without(self, series: np.ndarray, column: int, relatives: np.ndarray) -> None:
        """From the next slot on, also estimate these series without so many of their relatives."""
        self.dropped[column :: self.columns] = 0
        self.dropped[series[relatives > 0] * self.columns + column] = relatives[relatives > 0]

    def news_of(
        self, series: np.ndarray, column: int, without: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the latest slot said of these series beyond their baselines, and their spreads."""
        at = series * self.columns + column, without.astype(np.intp)
        return self.news[at], self.spreads[at]

    def _refit(self) -> None:
        with serial_blas():
            self.precisions = _precisions(self.covariances, 2 * self.weight + 1)


def _precisions(covariances: np.ndarray, slots: float) -> np.ndarray:
    """The inverses of the correlation matrices, shrunk for what `slots` slots cannot show."""
    size = covariances.shape[1]
    scales = np.sqrt(np.einsum("bii->bi", covariances), dtype=np.float64) + 1e-9
    correlations = covariances / (scales[:, :, None] * scales[:, None, :])
    correlations *= 1 - TAPER + TAPER * correlations**2
    np.einsum("bii->bi", correlations)[:] = 1 + RIDGE * max(size / slots, 0.1)
    return np.linalg.inv(correlations).astype(np.float32)


@kernel
def _root(value: float) -> float:
    return np.copysign(np.sqrt(abs(value)), value)


@kernel
def _standardise(
    values: np.ndarray,
    known: np.ndarray,
    baselines: np.ndarray,
    counts: np.ndarray,
    variances: np.ndarray,
    span: float,
) -> np.ndarray:
    """Update the variances, and return the known series' deviations in their units."""
    scores = np.zeros(baselines.shape, np.float32)
    for n, value in enumerate(values):
        if value != value or counts[n] == 0:
            continue
        root, square = _root(value), 0.0
        for k in range(BASELINES):
            square += MIXTURE[k] * (root - baselines[n, k]) ** 2
        variances[n] += (square - variances[n]) / min(counts[n], span)
        scale = known[n] / (np.sqrt(variances[n]) + 1e-7 * abs(root) + 1e-150)
        for k in range(BASELINES):
            scores[n, k] = min(max((root - baselines[n, k]) * scale, -LIMIT), LIMIT)
    return scores


@kernel
def _advance(
    values: np.ndarray,
    baselines: np.ndarray,
    counts: np.ndarray,
    deviations: np.ndarray,
    news: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Put the news in the series' units, and move the baselines to what is measured or expected."""
    for n, value in enumerate(values):
        measured = value == value
        for k in range(BASELINES):
            news[n, 0, k] *= deviations[n]
            news[n, 1, k] *= deviations[n]
            expected[n, k] = baselines[n, k] + news[n, 0, k]
            if measured:
                rate = max(RATES[k], 1 / (counts[n] + 1))
                baselines[n, k] += rate * (_root(value) - baselines[n, k])
            else:
                baselines[n, k] += RATES[k] * news[n, 0, k]
        counts[n] += measured

"""Each total's gain and noise, from how it compares with the sum of its series."""

from typing import NamedTuple

import numpy as np

from netmend.models.statistics import row_quantiles
from netmend.models.totals.prior import Prior
from netmend.models.totals.sums import Membership

NOISES = np.geomspace(0.001, 4, 25)  # the relative noises that are told apart
USUAL_NOISE = 0.01
USUAL_DISPERSION = 0.03  # of the gains in one source: framing overhead, sampling
FREEDOM = 5  # Student's degrees of freedom
ALIKE_SLOTS = 12  # errors last, so this many slots tell no more than one
MOST_SLOTS = 1000  # to learn the noise from
VAGUE = 0.15  # a gain in more doubt than this is no evidence of another unit
TOGETHER = 0.45  # the doubt in a slope, for each share of its total that is never measured
GIANT = 2  # times what a total has to spare is the doubt in its unmeasured series
SHARED = 1.5  # series err together, so a sum's variance is this many times the sum of theirs


class Tallies(NamedTuple):
    """Arrays of shape (totals, slots). `expected` is the sum of a total's series, filled or not,
    and `unseen` the part of it from series never measured. Each has its variance."""

    readings: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    unseen: np.ndarray
    unseen_variance: np.ndarray


def expectations(members: Membership, prior: Prior, unseen: np.ndarray) -> list[np.ndarray]:
    """All of a `Tallies` but the readings. `unseen` marks series."""
    variance = SHARED * prior.spread**2
    return [
        members.as_read(counted.add_up(cells, power), prior.slots)
        for counted in (members, members.only(unseen))
        for cells, power in ((prior.centre, 1), (variance, 2))
    ]


class Sensors(NamedTuple):
    """A total reads `gain` times the sum of its series, give or take the share `noise`.

    The gain is NaN for one that cannot be used. `usual_gain` is that of the others in its source,
    and `doubt` the relative standard error of its own.
    """

    gain: np.ndarray
    noise: np.ndarray
    usual_gain: np.ndarray
    doubt: np.ndarray

    def without(self, totals: np.ndarray) -> "Sensors":
        return self._replace(gain=np.where(totals, np.nan, self.gain))


def learn_sensors(tallies: Tallies, sources: np.ndarray) -> Sensors:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if not tallies.unseen_variance.any() or tallies.readings.shape[1] < 2:
            gain, doubt, usual = _pooled(*_by_level(tallies), sources)
            return Sensors(gain, _noises(tallies, gain), usual, doubt)
        level = _by_level(_with_unseen_free(tallies, np.full(len(sources), np.nan)))
        usual, (slope, error) = _pooled(*level, sources)[2], _by_changes(tallies, level[0])
        known = tallies.expected - tallies.unseen
        for _ in range(3):
            # Series rise together, so the more of a total is unmeasured, the steeper it seems.
            spare = row_quantiles(tallies.readings / usual[:, None] - known, 0.5)
            hidden = np.maximum(spare, tallies.unseen.mean(axis=1)) / known.mean(axis=1)
            changes = slope, np.fmin(np.hypot(error, TOGETHER * hidden), np.inf)
            level = _by_level(_with_unseen_free(tallies, usual))
            gain, doubt, usual = _pooled(*_combined(level, changes), sources)
        return Sensors(gain, _noises(_with_unseen_free(tallies, gain), gain), usual, doubt)


def _with_unseen_free(tallies: Tallies, gain: np.ndarray) -> Tallies:
    """A series never measured may be any size: whatever its total has to spare."""
    readings, expected, _, unseen, unseen_variance = tallies
    times = np.maximum(readings / gain[:, None], expected - unseen) / expected
    spare = np.nan_to_num(expected * np.maximum(times - 1, -np.log(times)), posinf=0)
    more = (GIANT * spare) ** 2 * (unseen_variance > 0) + unseen**2
    return tallies._replace(
        variance=tallies.variance + more, unseen_variance=tallies.unseen_variance + more
    )


def _by_level(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    """A robust weighted mean of the ratios, and its relative standard error."""
    readings, expected, variance, _, lasting = tallies
    ratios = np.where((readings != 0) & (expected != 0), readings / expected, np.nan)
    gain = row_quantiles(ratios, 0.5)[:, None]
    relative, noise = variance / expected**2, np.full_like(gain, USUAL_NOISE**2)
    for _ in range(4):
        misses = (ratios / gain - 1) ** 2
        noise = np.fmax(row_quantiles(2 * misses - relative, 0.5)[:, None], noise / 4)
        weights = np.nan_to_num(1 / (relative + noise + misses / FREEDOM))
        weight = weights.sum(axis=1, keepdims=True)
        gain = np.nansum(weights * ratios, axis=1, keepdims=True) / weight
    lasting = np.nansum(weights * lasting / expected**2, axis=1) / weight[:, 0]
    # Fills are means of lopsided errors, which a robust mean misses by about their variance.
    bias = np.nansum(weights * relative, axis=1) / weight[:, 0]
    return gain[:, 0], np.sqrt(ALIKE_SLOTS / weight[:, 0] + lasting + bias**2)


def _by_changes(tallies: Tallies, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An unmeasured series hides the gain in a total's level, but not in how the total follows
    the others from one slot to the next."""
    readings, expected, _, unseen, _ = tallies
    known = np.diff(expected - unseen)
    changes = np.diff(readings / gain[:, None])
    read = ~np.isnan(changes)
    # What all series do together, the unmeasured ones do too.
    causes = np.stack([known, np.diff(unseen), known.sum(axis=0) - known], axis=2)
    causes, changes = causes * read[..., None], np.nan_to_num(changes)
    sizes = np.abs(causes).mean(axis=1, keepdims=True) + 1e-300
    causes, misses = causes / sizes, changes - causes[..., 0]
    for _ in range(5):
        scale = row_quantiles(np.where(read, misses**2, np.nan), 0.5)[:, None] * 2
        weighted = causes / np.nan_to_num(scale + misses**2 / FREEDOM, nan=np.inf)[..., None]
        matrices = np.nan_to_num(weighted.mT @ causes, posinf=0, neginf=0)
        inverses = np.linalg.pinv(matrices, hermitian=True)
        slopes = inverses @ (weighted.mT @ changes[..., None])
        misses = changes - (causes @ slopes)[..., 0]
    slope = slopes[:, 0, 0] / sizes[:, 0, 0]
    error = np.sqrt(ALIKE_SLOTS * inverses[:, 0, 0]) / slopes[:, 0, 0]
    usable = (error > 0) & (error < 0.5)
    return gain * np.where(usable, slope, 1), np.where(usable, error, np.inf)


def _combined(*estimates: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    precision = sum(doubt**-2 for _, doubt in estimates)
    mean = sum(np.log(gain) * doubt**-2 for gain, doubt in estimates) / precision
    return np.exp(mean), precision**-0.5


def _pooled(gain: np.ndarray, doubt: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Gains, doubts and usual gains, source by source; NaN where no gain fits."""
    pooled = np.full((3, len(gain)), np.nan)
    for source in np.unique(sources):
        if (own := (sources == source) & (gain > 0) & (doubt < np.inf)).any():
            pooled[0, own], pooled[1, own], pooled[2, own] = _shrunk(gain[own], doubt[own])
    return pooled


def _shrunk(gain: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Draw doubtful gains to the usual one, unless they plainly differ from it."""
    logs, dispersion = np.log(gain), USUAL_DISPERSION**2
    usual = np.median(logs[doubt <= np.median(doubt)])
    for _ in range(5):
        weights = 1 / (dispersion + doubt**2 + (logs - usual) ** 2 / FREEDOM)
        usual = weights @ logs / weights.sum()
    surprise = np.maximum((logs - usual) ** 2 - FREEDOM * doubt**2, 0) * (doubt < VAGUE)
    leeway = np.sqrt(dispersion + surprise + 1 / weights.sum())
    return *_combined((gain, doubt), (np.exp(usual), leeway)), np.exp(usual)


def _noises(tallies: Tallies, gain: np.ndarray) -> np.ndarray:
    """By empirical Bayes: where gaps hide a total's noise, it is taken to be like the others'."""
    every = slice(None, None, tallies.readings.shape[1] // MOST_SLOTS + 1)
    readings, expected, variance = (part[:, every] for part in tallies[:3])
    readings = readings / gain[:, None]
    sizes = noise_sizes(readings, expected) ** 2
    misses, variance = (readings - expected) ** 2 / sizes, variance / sizes
    read = np.isfinite(misses + variance)
    misses, variance = (np.where(read, x, 1).astype(np.float32) for x in (misses, variance))
    fits = np.empty((len(gain), len(NOISES)))
    for fit, noise in zip(fits.T, NOISES.tolist(), strict=True):
        whole = variance + noise**2
        costs = np.log(whole) + (FREEDOM + 1) * np.log1p(misses / (FREEDOM * whole))
        fit[:] = -0.5 * np.where(read, costs, 0).sum(axis=1) / ALIKE_SLOTS
    fits = np.exp(fits - fits.max(axis=1, keepdims=True))
    usual = 1 / (1 + np.log(NOISES / USUAL_NOISE) ** 2) ** 2
    common = usual = usual / usual.sum()
    for _ in range(3):
        chances = fits * common / (fits @ common)[:, None]
        common = chances.sum(axis=0) + 5 * usual
    return np.exp(chances @ np.log(NOISES))


def noise_sizes(readings: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What a total's noise is a share of. One that falsely reads 0 must not seem exact."""
    return np.abs(readings) / 2 + np.abs(expected) / 2

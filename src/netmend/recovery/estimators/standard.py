"""Standard scores: each series' square roots, about their mean and in units of their noise."""

from typing import NamedTuple

import numpy as np

from netmend.recovery.panel import Panel

CLIP = 8.0  # mean deviations; a spike counts for no more when series inform one another
OVERSHOOT = 0.1  # how far past a series' measured range an estimate may go, as a share of it


class Standard(NamedTuple):
    """One number for each series. `mean` is of the values; the later ones are of their roots.

    Signed data is its own root.
    """

    signed: bool
    known: np.ndarray
    mean: np.ndarray
    centre: np.ndarray
    noise: np.ndarray
    reach: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, panel: Panel, signed: bool) -> "Standard":
        roots = _roots(panel.cells.values, signed)
        centre = panel.series_means(roots)
        spread = panel.series_means(np.abs(roots - panel.cells.spread(centre)))
        jumps = panel.series_means(np.abs(panel.jumps(roots)))
        # Few cells say little about noise, so one cell's worth of the level is added.
        doubt = (spread + 0.1 * np.abs(centre)) / (1 + panel.counts).astype(np.float32)
        noise = np.maximum(jumps, 0.1 * spread) + doubt + 1e-12
        low, high = (panel.cells.reduce(extreme, roots) for extreme in (np.minimum, np.maximum))
        margin = OVERSHOOT * (high - low)
        low = low - margin if signed else np.maximum(low - margin, 0)
        mean = panel.series_means(panel.cells.values)
        return cls(
            signed, panel.counts > 0, mean, centre, noise, CLIP * spread / noise, low, high + margin
        )

    def widened(self, panel: Panel) -> "Standard":
        """Take in another stretch of time, leaving the scores of known series as they are."""
        other = Standard.of(panel, self.signed)
        fields = [np.where(self.known, *pair) for pair in zip(self[2:], other[2:], strict=True)]
        *fields, low, high = fields
        low = np.where(other.known, np.minimum(low, other.low), low)
        high = np.where(other.known, np.maximum(high, other.high), high)
        return Standard._make([self.signed, self.known | other.known, *fields, low, high])

    def scores(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        return (_roots(values, self.signed) - self.centre.take(series)) / self.noise.take(series)

    def bounded_scores(self, estimates: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Scores of estimates that may be far outside their series' range."""
        roots = np.clip(
            _roots(estimates, self.signed), self.low.take(series), self.high.take(series)
        )
        return (roots - self.centre.take(series)) / self.noise.take(series)

    def clipped(self, panel: Panel) -> np.ndarray:
        """The scores of a panel's cells, with spikes cut down."""
        reach = panel.cells.spread(self.reach)
        return np.clip(self.scores(panel.cells.values, panel.spots.series), -reach, reach)

    def restore(self, scores: np.ndarray, series: np.ndarray) -> None:
        """Turn scores, of shape (…, cells), into values in place."""
        scores *= self.noise.take(series)
        scores += self.centre.take(series)
        np.maximum(scores, self.low.take(series), out=scores)
        np.minimum(scores, self.high.take(series), out=scores)
        if not self.signed:
            scores *= scores


def _roots(values: np.ndarray, signed: bool) -> np.ndarray:
    return values if signed else np.sqrt(np.maximum(values, 0))

"""Standard scores: each series' square roots, about their mean and in units of their noise."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels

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
    def of(cls, panels: Panels, signed: bool) -> "Standard":
        def roots(panel: Panel) -> np.ndarray:
            return _roots(panel.cells.values, signed)

        def extremes(panel: Panel) -> np.ndarray:
            """The highest root, and minus the lowest."""
            ends = [panel.cells.reduce(np.maximum, side * roots(panel)) for side in (1, -1)]
            return np.where(panel.counts > 0, ends, -np.inf)

        mean, centre, jumps = panels.series_means(
            lambda panel: panel.cells.values, roots, lambda panel: np.abs(panel.jumps(roots(panel)))
        )
        (spread,) = panels.series_means(lambda p: np.abs(roots(p) - p.cells.spread(centre)))
        # Few cells say little about noise, so one cell's worth of the level is added.
        doubt = (spread + 0.1 * np.abs(centre)) / (1 + panels.counts).astype(np.float32)
        noise, known = np.maximum(jumps, 0.1 * spread) + doubt + 1e-12, panels.counts > 0
        high, depth = np.where(known, reduce(np.maximum, panels.map(extremes)), 0)
        margin = OVERSHOOT * (high + depth)
        low = -depth - margin if signed else np.maximum(-depth - margin, 0)
        return cls(signed, known, mean, centre, noise, CLIP * spread / noise, low, high + margin)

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

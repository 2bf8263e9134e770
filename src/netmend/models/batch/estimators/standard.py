"""Standard scores: each series' square roots, about their mean and in units of their noise."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels

CLIP = 8.0  # mean deviations; a spike counts for no more in a profile or a low-rank model
HABIT = 0.035  # of the cells: peaks as common as one hour a day may be three times as high
WILDEST = 1e3  # a score past which sums of squares would lose all else
OVERSHOOT = 0.1  # how far past a series' measured range an estimate may go, as a share of it


class Standard(NamedTuple):
    """One number for each series. `mean` is of the values; the later ones are of their roots.

    A `signed` series is its own root.
    """

    signed: np.ndarray
    known: np.ndarray
    mean: np.ndarray
    centre: np.ndarray
    noise: np.ndarray
    reach: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, panels: Panels, signed: np.ndarray) -> "Standard":
        def sums(panel: Panel) -> np.ndarray:
            """Of values, roots and their jumps; then the highest root, and minus the lowest."""
            roots = _roots(panel.cells.values, signed, panel.spots.series)
            parts = panel.cells.values, roots, np.abs(panel.jumps(roots))
            ends = [panel.cells.reduce(np.maximum, side) for side in (roots, -roots)]
            return np.vstack(
                [*map(panel.series_sums, parts), np.where(panel.counts > 0, ends, -np.inf)]
            )

        def deviations(panel: Panel) -> np.ndarray:
            roots = _roots(panel.cells.values, signed, panel.spots.series)
            return np.abs(roots - panel.cells.spread(centre))

        counts, known = np.maximum(panels.counts, 1).astype(np.float32), panels.counts > 0
        found = reduce(
            lambda a, b: np.vstack([a[:3] + b[:3], np.maximum(a[3:], b[3:])]), panels.map(sums)
        )
        (mean, centre, jumps), (high, depth) = found[:3] / counts, np.where(known, found[3:], 0)
        (spread,) = panels.series_means(deviations)
        (spiky,) = panels.series_means(lambda p: deviations(p) > CLIP * p.cells.spread(spread))
        # Few cells say little about noise, so one cell's worth of the level is added.
        doubt = (spread + 0.1 * np.abs(centre)) / (1 + counts)
        noise = np.maximum(jumps, 0.1 * spread) + doubt + 1e-12
        reach = np.where(spiky < HABIT, CLIP * spread, 3 * CLIP * spread) / noise
        margin = OVERSHOOT * (high + depth)
        low = np.where(signed, -depth - margin, np.maximum(-depth - margin, 0))
        return cls(signed, known, mean, centre, noise, reach, low, high + margin)

    def scores(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        roots = _roots(values, self.signed, series)
        return (roots - self.centre.take(series)) / self.noise.take(series)

    def clipped(self, panel: Panel) -> np.ndarray:
        """The scores of a panel's cells, with spikes cut down."""
        reach = panel.cells.spread(self.reach)
        return np.clip(self.scores(panel.cells.values, panel.spots.series), -reach, reach)

    def matrix(self, panel: Panel) -> np.ndarray:
        """A panel's scores as series × slots, with NaN for missing; 0 in unknown series."""
        matrix = np.full((len(panel.keys), panel.slots), np.nan, np.float32)
        scores = self.scores(panel.cells.values, panel.spots.series)
        matrix.ravel()[panel.places(panel.spots)] = scores.clip(-WILDEST, WILDEST)
        matrix[~self.known] = 0
        return matrix

    @property
    def bounds(self) -> np.ndarray:
        """The least and the greatest score that an estimate may have, shape (2, series)."""
        return (np.array([self.low, self.high]) - self.centre) / self.noise

    def restore(self, scores: np.ndarray, series: np.ndarray) -> None:
        """Turn scores, of shape (…, cells), into values in place."""
        scores *= self.noise.take(series)
        scores += self.centre.take(series)
        np.maximum(scores, self.low.take(series), out=scores)
        np.minimum(scores, self.high.take(series), out=scores)
        np.square(
            scores, out=scores, where=~self.signed.take(series) if self.signed.any() else True
        )


def _roots(values: np.ndarray, signed: np.ndarray, series: np.ndarray) -> np.ndarray:
    roots = np.sqrt(np.maximum(values, 0))
    return np.where(signed.take(series), values, roots) if signed.any() else roots

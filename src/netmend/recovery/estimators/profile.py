"""Each series' own usual score at each slot of the period."""

from dataclasses import dataclass

import numpy as np

from netmend.recovery.panel import Panel, Spots


@dataclass(frozen=True)
class Profile:
    """`usual` has shape (series, period); the panel's slot 0 is slot `start` of all time."""

    usual: np.ndarray
    start: int

    @classmethod
    def of(cls, panel: Panel, scores: np.ndarray, period: int) -> "Profile":
        """Means by slot of the period, shrunk as far as the series fails to repeat itself."""
        shape = (len(panel.keys), period)
        places = _places(panel.spots, panel.start, period)
        sums, counts = (
            np.bincount(places, weights, shape[0] * period).reshape(shape)
            for weights in (scores, None)
        )
        variance = panel.series_means(scores**2)
        pairs = (counts * (counts - 1)).sum(axis=1)
        repeated = np.maximum((sums**2).sum(axis=1) - variance * panel.counts, 0) / (pairs + 1)
        shrinkage = np.maximum(variance - repeated, 0) / (repeated + 1e-9) + 1e-6
        return cls((sums / (counts + shrinkage[:, None])).astype(np.float32), panel.start)

    def at(self, spots: Spots) -> np.ndarray:
        return self.usual.take(_places(spots, self.start, self.usual.shape[1]))


def _places(spots: Spots, start: int, period: int) -> np.ndarray:
    return spots.series.astype(np.int64) * period + (spots.slots + start % period) % period

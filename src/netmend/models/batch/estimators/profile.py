"""Each series' own usual score at each slot of the period."""

from dataclasses import dataclass

import numpy as np

from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import OfCells, Panels


@dataclass(frozen=True)
class Profile:
    """`usual` has shape (series, period); the spots' slot 0 is slot `start` of all time."""

    usual: np.ndarray
    start: int = 0

    @classmethod
    def of(cls, panels: Panels, scores_of: OfCells, period: int) -> "Profile":
        """Resources by slot of the period, shrunk as far as the series fails to repeat itself."""
        shape = (len(panels.keys), period)

        def tables(panel: Panel) -> np.ndarray:
            places, both = _places(panel.spots, panel.start, period), np.zeros((2, *shape), "f4")
            np.add.at(both[0].ravel(), places, scores_of(panel))
            np.add.at(both[1].ravel(), places, np.float32(1))
            return both

        sums, counts = panels.total(tables)
        (variance,), cells = panels.series_means(lambda panel: scores_of(panel) ** 2), panels.counts
        squares, pairs = (np.einsum("sp,sp->s", x, x, dtype=float) for x in (sums, counts))
        repeated = np.maximum(squares - variance * cells, 0) / (pairs - cells + 1)
        counts += (np.maximum(variance - repeated, 0) / (repeated + 1e-9) + 1e-6)[:, None]
        return cls(sums / counts)

    def at(self, spots: Spots) -> np.ndarray:
        return self.usual.take(_places(spots, self.start, self.usual.shape[1]))


def _places(spots: Spots, start: int, period: int) -> np.ndarray:
    return spots.series.astype(np.int64) * period + (spots.slots + start % period) % period

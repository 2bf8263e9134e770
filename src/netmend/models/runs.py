"""Gaps, as runs of slots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.models.batch.panel import Panel


class Gaps(NamedTuple):
    series: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Gaps":
        edges = np.flatnonzero(np.diff(mask, axis=1, prepend=False, append=False))
        return cls(*np.divmod(edges[::2], mask.shape[1] + 1), edges[1::2] - edges[::2])

    @classmethod
    def joined(cls, parts: Sequence["Gaps"]) -> "Gaps":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def during(self, panel: Panel) -> "Gaps":
        """Of gaps in all time, the parts that lie in this panel."""
        ends = np.array([self.starts, self.starts + self.lengths])
        starts, stops = np.clip(ends - panel.start, 0, panel.slots)
        return Gaps(self.series, starts, stops - starts).pick(starts < stops)

    def covered(self, shape: tuple[int, ...]) -> np.ndarray:
        """The mask that is True in the gaps."""
        mask = np.zeros(shape, bool)
        mask.ravel()[run_cells(self.series * shape[1] + self.starts, self.lengths)] = True
        return mask

    def pick(self, which: np.ndarray) -> "Gaps":
        return Gaps(*(field[which] for field in self))


def run_cells(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The flat indices in runs, one run after another."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

"""A stream's samples while they wait for their slots to close."""

from dataclasses import replace

import numpy as np

from netmend.slots.samples import Samples, Slotted
from netmend.slots.slotter import Slotter


class Backlog:
    """`slots` has each sample's slot, and `phases` what the grid knows of each series."""

    def __init__(self, slotter: Slotter) -> None:
        self.slotter, self.slots, self.phases = slotter, np.arange(0), np.zeros((0, 3))
        self.samples = Samples(np.arange(0, dtype=np.int32), np.arange(0), {})

    def place(self, samples: Samples, learn: bool = True) -> np.ndarray:
        """The slots of samples that have just come."""
        more = max(samples.series.max(initial=-1) + 1 - len(self.phases), 0)
        self.phases = np.pad(self.phases, ((0, more), (0, 0)))
        phases = self.phases if learn else self.phases.copy()
        return self.slotter.grid.slots(samples.series, samples.ticks, phases)

    def add(self, samples: Samples, slots: np.ndarray) -> None:
        self.samples = self.samples.then(samples) if len(self.samples) else samples
        self.slots = np.append(self.slots, slots)

    def close(
        self, first: int, stop: int, series: np.ndarray | None = None
    ) -> tuple[list[Slotted], np.ndarray]:
        """These slots' values, and the samples to `keep`. `series` may renumber theirs."""
        samples = self.samples if series is None else replace(self.samples, series=series)
        columns, needed = self.slotter.close(samples, self.slots, first, stop)
        return columns, np.flatnonzero(needed)

    def keep(self, rows: np.ndarray) -> None:
        self.samples = replace(self.samples.take(rows), locate=Samples.locate)
        self.slots = self.slots[rows]

    def keep_series(self, kept: np.ndarray) -> None:
        """Renumber the series, leaving out those not marked, which have no sample here."""
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        self.samples = replace(self.samples, series=numbers[self.samples.series])
        self.phases = self.phases[kept[: len(self.phases)]]

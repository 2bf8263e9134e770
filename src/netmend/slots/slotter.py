"""The one way from samples to slots, for all the data at once or for a stream."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from netmend.parsing.durations import SECOND
from netmend.parsing.numbers import Numbers
from netmend.parsing.options import Reading, as_names
from netmend.slots.counters.increases import CLOSE, increases
from netmend.slots.counters.readings import RECENT
from netmend.slots.dataset import Measure
from netmend.slots.gauges import one_for_each_slot
from netmend.slots.grid import MOST_LAG, Grid
from netmend.slots.samples import Samples, Slotted

KEPT_READINGS = RECENT + 4  # of each counter in a stream: those that bear on its next slot
KEPT_SLOTS = 2016
log = logging.getLogger("netmend")


@dataclass(frozen=True)
class Slotter:
    """`counters` names the value columns that are counters, and `repeats` is as in `Reading`.

    In a wide table, `gauges` marks the series that are none.
    """

    grid: Grid
    counters: Collection[str] = ()
    repeats: str | None = None
    gauges: np.ndarray | None = None

    @classmethod
    def of(cls, grid: Grid, names: Collection[str], reading: Reading) -> "Slotter":
        return cls(grid, counters_among(names, reading), reading.repeats)

    @classmethod
    def of_columns(cls, grid: Grid, name: str, columns: list[str], reading: Reading) -> "Slotter":
        """For a wide table, whose series are `columns` and whose one measure has this `name`."""
        counters = counters_among(columns, reading)
        gauges = np.array([column not in counters for column in columns])
        mixed = counters and gauges.any()
        return cls(grid, [name] * bool(counters), reading.repeats, gauges if mixed else None)

    @property
    def horizon(self) -> int:
        """How long after a slot's time its samples may have been taken."""
        if self.counters:
            return max(int(CLOSE * self.grid.reach), self.grid.step * self.grid.binned)
        return self.grid.step if self.grid.binned else int(MOST_LAG * self.grid.step)

    def seconds(self, name: str) -> float | None:
        """As in `Measure`."""
        one_poll = self.grid.binned and name not in self.counters and self.repeats != "sum"
        return self.grid.poll / SECOND if one_poll else None

    def outline(self, name: str, series: int, dtype: np.dtype) -> Measure:
        """A value column as it will be once slotted, with no slots yet."""
        if name not in self.counters:
            return Measure(np.empty((series, 0), dtype), seconds=self.seconds(name))
        return Measure(np.empty((series, 0)), derived=("increase",), gauges=self.gauges)

    def whole(self, samples: Samples, name: str, slots: np.ndarray) -> Slotted:
        """One value column from all of its series' samples, which lie in these `slots`."""
        if self.gauges is not None:
            (counters, rows), (gauges, others) = self._apart(samples)
            return _joined(
                counters.whole(samples.take(rows), name, slots[rows]),
                gauges.whole(samples.take(others), name, slots[others]),
            )
        if name in self.counters:
            return increases(samples, name, self.grid, live=False)[0]
        slotted = one_for_each_slot(samples, name, slots, self.repeats)
        if not (self.repeats or self.grid.binned) and _averaged(samples, name, slotted):
            log.warning("%s: some slots hold several polls, which were averaged.", name)
        return slotted

    def close(
        self, samples: Samples, slots: np.ndarray, first: int, stop: int
    ) -> tuple[list[Slotted], np.ndarray]:
        """A stream's slots from `first` up to `stop`, for each value column.

        Also marks the samples that later slots need. Nothing depends on how many close at once.
        """
        needed, columns = slots >= stop, []
        if self.gauges is not None:
            for slotter, rows in self._apart(samples):
                (own,), needed[rows] = slotter.close(samples.take(rows), slots[rows], first, stop)
                columns.append(own)
            return [_joined(*columns)], needed
        inside = np.flatnonzero(~needed & (slots >= first))
        for name in samples.columns:
            if name in self.counters:
                slotted, kept = self._counted(samples, name, range(first, stop))
                needed[kept] = True
            else:
                taken = samples.take(inside)
                slotted = one_for_each_slot(taken, name, slots[inside], self.repeats, live=True)
            columns.append(slotted)
        return columns, needed

    def _apart(self, samples: Samples) -> list[tuple["Slotter", np.ndarray]]:
        """A slotter for the counters with their samples, and one for the gauges with theirs."""
        assert self.gauges is not None
        gauge = self.gauges[samples.series]
        return [
            (replace(self, gauges=None), np.flatnonzero(~gauge)),
            (replace(self, gauges=None, counters=()), np.flatnonzero(gauge)),
        ]

    def _counted(self, samples: Samples, name: str, slots: range) -> tuple[Slotted, np.ndarray]:
        """Each slot sees the readings up to its horizon, and the last few sound ones before it."""
        grid, parts, kept, come = self.grid, [], np.arange(0), 0
        order = np.argsort(samples.ticks, kind="stable")
        edges = grid.origin + grid.step * np.array(slots)
        horizons = np.searchsorted(samples.ticks[order], edges + int(CLOSE * grid.reach), "right")
        for slot, edge, horizon in zip(slots, edges, horizons, strict=True):
            rows, come = np.append(kept, order[come:horizon]), horizon
            (series, at, (floats, _), _), sound = increases(samples.take(rows), name, grid, True)
            parts.append((series[at == slot], at[at == slot], floats[at == slot]))
            ticks = samples.ticks[sound := rows[sound]]
            sound = sound[(ticks <= edge) & (ticks > edge - KEPT_SLOTS * grid.step)]
            owners = samples.series[sound]
            recent = np.searchsorted(owners, owners, "right") - np.arange(len(sound))
            kept = np.append(sound[recent <= KEPT_READINGS], rows[samples.ticks[rows] > edge])
        series, at, floats = map(np.concatenate, zip(*parts, strict=True))
        return Slotted(series, at, Numbers(floats)), np.append(kept, order[come:])


def counters_among(names: Collection[str], reading: Reading) -> frozenset[str]:
    if reading.counter is None or isinstance(reading.counter, bool):
        return frozenset(names if reading.counter else ())
    given = {name.casefold() for name in as_names(reading.counter)}
    return frozenset(name for name in names if name.casefold() in given)


def _joined(counted: Slotted, gauged: Slotted) -> Slotted:
    series, slots = map(np.append, counted[:2], gauged[:2])
    floats = np.append(counted.numbers.floats, gauged.numbers.floats)
    return Slotted(series, slots, Numbers(floats), counted.spans)


def _averaged(samples: Samples, name: str, slotted: Slotted) -> bool:
    floats = samples.columns[name].floats
    return len(slotted.series) < len(floats) and not np.isin(slotted.numbers.floats, floats).all()

"""The one labelled type that every input becomes: series × slots, and the way back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from netmend.models.result import Estimate
from netmend.parsing.durations import DAY, SECOND
from netmend.slots.shown import Shown

if TYPE_CHECKING:
    from netmend.slots.grid import Grid

LIMITS = ("minimum", "maximum", "speed")  # of a `Measure`


class Mode(NamedTuple):
    """A key column. `labels[i]` names index i: a Polars Series, or a NumPy array."""

    name: str
    labels: Any


@dataclass(frozen=True)
class TimeAxis:
    """Evenly spaced slots. On a `clock`, ticks are microseconds since 1970.

    Otherwise the input numbers its slots, and a tick is a millionth of its unit. `labels` has each
    slot's time as the input would spell it. `zoned` says that the ticks are known to be UTC.

    Days and months differ in length: `edges` then has each slot's tick, and one more at each end.
    `clock_changes` is as in `FillSettings`. `lengthened` makes the same axis with more slots.
    `grid` is the one that placed the samples.
    """

    name: str
    start: int
    step: int
    labels: Any
    clock: bool = False
    zoned: bool = False
    edges: np.ndarray | None = None
    clock_changes: tuple[tuple[int, int], ...] = ()
    lengthened: Callable[[int], "TimeAxis"] | None = None
    grid: "Grid | None" = None

    @classmethod
    def numbered(cls, slots: int, name: str = "time") -> "TimeAxis":
        return cls(name, 0, SECOND, np.arange(slots))

    @property
    def ticks(self) -> np.ndarray:
        if self.edges is not None:
            return self.edges[1:-1]
        return self.start + self.step * np.arange(len(self.labels))

    def during(self, first: int, stop: int) -> "TimeAxis":
        edges = None if self.edges is None else self.edges[first : stop + 2]
        start = self.start + first * self.step if edges is None else int(edges[1])
        return TimeAxis(
            self.name, start, self.step, self.labels[first:stop], self.clock, self.zoned, edges
        )

    def seconds(self, since_last: bool) -> np.ndarray:
        """The time from each slot to the next, or `since_last`; one number if all are equal."""
        if self.edges is None:
            return np.array([self.step / SECOND])
        return np.diff(self.edges)[slice(-1) if since_last else slice(1, None)] / SECOND

    @property
    def period(self) -> int | None:
        """Slots in a day, or in a week for daily data, where the timestamps say."""
        cycle = DAY if self.step < DAY else 7 * DAY
        return (
            cycle // self.step
            if self.clock and cycle % self.step == 0 < cycle - self.step
            else None
        )


class Spans(NamedTuple):
    """Runs of a counter's missing slots, from `first` up to `stop`, and its rise over each.

    Where a 32-bit counter `wraps`, the total is known only up to a multiple of 2^32. If it may
    have started again from zero instead, `restart` is its reading after the run, and otherwise NaN.
    """

    series: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    total: np.ndarray
    wraps: np.ndarray
    restart: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Spans"]) -> "Spans":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def pick(self, which: np.ndarray) -> "Spans":
        return Spans(*(part[which] for part in self))


@dataclass(frozen=True)
class Measure:
    """One value column. `values` has shape (series, slots), with NaN for missing.

    `exact` is there when floats cannot hold the measurements: integers of the same shape, which
    stand for the series marked in `exact_series`. `spans` is there for counters. `derived` says
    how the values differ from the input's: they are its "increase", or "summed", or both.

    Missing cells stay empty where `inactive`: outside `lifespans`, which has each series' first
    slot and its stop, in downtime, or where `unknown` for being in too long a gap.
    `minimum`, `maximum` and a counter's `speed`, in bit/s, broadcast to
    `values`, with NaN for no limit. `unit` is known only of rates.
    `gauges` marks the series that are no counters, where some are, and `shown` has what the
    measurements show about limits. `off_grid` says how far each counter's readings lay from the
    slots' times, in the mean and in slots. `seconds` is the time of which a value is the volume,
    where that is not its slot: a poll's for a mean of polls, and 1 for a rate.
    """

    values: np.ndarray
    inactive: np.ndarray | None = None
    exact: np.ndarray | None = None
    exact_series: np.ndarray | None = None
    spans: Spans | None = None
    derived: tuple[str, ...] = ()
    lifespans: np.ndarray | None = None
    minimum: np.ndarray | None = None
    maximum: np.ndarray | None = None
    speed: np.ndarray | None = None
    unit: str | None = None
    unknown: np.ndarray | None = None
    gauges: np.ndarray | None = None
    shown: Shown | None = None
    off_grid: np.ndarray | None = None
    seconds: float | None = None


Matrices = Mapping[str, np.ndarray]


class Layout(Protocol):
    def restore(self, dataset: "Dataset", matrices: Matrices) -> Any:
        """The input's own type, holding one (series, slots) matrix for each measure.

        A matrix holds floats, masked integers, or status codes (uint8) to be shown as words.
        """

    def during(self, first: int, stop: int) -> "Layout":
        """The layout for these slots, which may reach past the data's."""

    def summed(self) -> "Layout":
        """The layout for sums of the series, which have fewer keys."""

    def per_series(self, dataset: "Dataset", columns: Matrices) -> Any:
        """Named arrays of one number a series, labelled in the input's own way."""


@dataclass(frozen=True)
class Dataset:
    """`keys`, of shape (series, modes), holds each series' index into each of `modes`.

    `notes` says what was inferred in reading, and `warnings` what is in doubt, for the summary.
    """

    measures: dict[str, Measure]
    keys: np.ndarray
    modes: tuple[Mode, ...]
    time: TimeAxis
    layout: Layout
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    lead_in: int = 0  # The first slots, which a fill learns from and never returns.

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the dense tensor, time last."""
        return (*(len(mode.labels) for mode in self.modes), len(self.time.labels))

    @property
    def coords(self) -> np.ndarray:
        """`keys`, with a mode of length 1 for a table that has no key column."""
        return self.keys if self.modes else np.zeros((1, 1), np.int64)

    def series_names(self) -> list[str]:
        """Each series in a line, such as "a → b" for a pair of nodes."""
        labels = [[str(label) for label in mode.labels] for mode in self.modes]
        joint = " → " if len(labels) == 2 and labels[0] == labels[1] else " · "
        columns = (np.array(own, object)[at] for own, at in zip(labels, self.keys.T, strict=True))
        return list(map(joint.join, zip(*columns, strict=True))) or ["all"]

    def series_labels(self, series: int) -> tuple[str, ...]:
        indices = self.keys[series].tolist()
        return tuple(str(mode.labels[i]) for mode, i in zip(self.modes, indices, strict=True))


@dataclass(frozen=True)
class Mended:
    """A data set with an estimate for each measure: what the writers and the report take."""

    dataset: Dataset
    estimates: dict[str, Estimate]

    def part(self, name: str) -> dict[str, np.ndarray]:
        """`values`, `lower`, `upper` or `status` of each measure, with big integers put back."""
        matrices = {key: getattr(estimate, name) for key, estimate in self.estimates.items()}
        if name == "status":
            return matrices
        return {key: _exactly(m, self.dataset.measures[key]) for key, m in matrices.items()}


def _exactly(matrix: np.ndarray, measure: Measure) -> np.ndarray:
    """Masked integers; in a mix of integer and fractional series, masked Python numbers."""
    if measure.exact is None:
        return matrix
    limits = np.iinfo(measure.exact.dtype)
    empty = np.isnan(matrix)
    rounded = np.clip(np.rint(np.nan_to_num(matrix)), limits.min, np.nextafter(limits.max, 0))
    whole = np.where(np.isnan(measure.values), rounded.astype(limits.dtype), measure.exact)
    if measure.exact_series is not None and not measure.exact_series.all():
        whole = np.where(measure.exact_series[:, None], whole.astype(object), matrix.astype(object))
    return np.ma.masked_array(whole, empty)

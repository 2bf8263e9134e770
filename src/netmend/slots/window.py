"""The slots that are asked for, which may be fewer than the data has or reach past its end."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from netmend.cells import check_dense_size
from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.parsing.options import Reading
from netmend.slots.dataset import LIMITS, Dataset, Measure, Mended, TimeAxis
from netmend.slots.lengths import in_slots
from netmend.slots.lifespans import living
from netmend.slots.moments import tick_of

MOST_AHEAD = 10  # times the data's own length
_MATRICES = ("values", "inactive", "exact", "unknown", *LIMITS)


class Window(NamedTuple):
    """The slots from `first` up to `stop` are returned, and those from `ranked` on are ranked."""

    first: int
    stop: int
    ranked: int

    @classmethod
    def of(cls, dataset: Dataset, start: Any, end: Any, reading: Reading) -> "Window":
        """A forecast that is asked for by its length alone is ranked by itself."""
        slots = len(dataset.time.labels)
        first = 0 if start is None else _slot_of(start, "start", dataset, reading)
        first = max(first, dataset.lead_in)
        stop = slots if end is None else _slot_of(end, "end", dataset, reading)
        if first >= stop:
            labels = dataset.time.labels
            raise NetmendError(
                f"--start and --end leave no slot of the data, which runs from {labels[0]} to "
                f"{labels[-1]}"
            )
        if stop - slots > MOST_AHEAD * slots:
            raise NetmendError(
                f"--end lies {stop - slots:,} slots past the data, which has only {slots:,}; "
                f"a forecast may be {MOST_AHEAD} times as long as the data"
            )
        return cls(first, stop, slots if start is None and is_ahead(end) else first)


def is_ahead(moment: Any) -> bool:
    return isinstance(moment, str) and moment.strip().startswith("+")


def _slot_of(moment: Any, name: str, dataset: Dataset, reading: Reading) -> int:
    """The first slot from this time on. "+7d" and "30d" count on and back from the data's end."""
    time, slots = dataset.time, len(dataset.time.labels)
    if is_ahead(moment):
        length = moment.strip()[1:]
        return slots + (0 if length == "0" else in_slots(length, time, name))
    if isinstance(moment, str) and (back := re.fullmatch(r"-?(\d+\s*[a-z]+)", moment.strip())):
        return slots - in_slots(back[1], time, name)
    tick, ticks = tick_of(moment, dataset, reading, name), time.ticks
    # A counter's slot is named after its end, so the one at this very time lies before it.
    counted = any("increase" in measure.derived for measure in dataset.measures.values())
    tick += counted
    if tick <= ticks[-1]:
        return int(np.searchsorted(ticks, tick))
    # Days and months differ a little from the step.
    slack = time.step // 8 * (time.edges is not None) * (-1 if counted else 1)
    return slots - 1 - (int(ticks[-1]) + slack - tick) // time.step


def lengthened(dataset: Dataset, slots: int) -> Dataset:
    """With empty slots at the end, up to this many. Series that were alive stay so."""
    time = longer_axis(dataset.time, slots)
    check_dense_size((len(dataset.keys), slots))
    measures = {name: _padded(m, slots) for name, m in dataset.measures.items()}
    layout = dataset.layout.during(0, slots)
    return replace(dataset, measures=measures, time=time, layout=layout)


def longer_axis(time: TimeAxis, slots: int) -> TimeAxis:
    labels, more = time.labels, np.arange(1, slots - len(time.labels) + 1)
    if time.lengthened is not None:
        longer = time.lengthened(slots)
        return replace(
            longer, name=time.name, labels=labels.clone().append(longer.labels[len(labels) :])
        )
    if (labels := np.asarray(labels)).dtype.kind not in "iufM":
        raise NetmendError("slots that are named, not timed or numbered, cannot go past the --end")
    spacing = labels[-1] - labels[-2] if len(labels) > 1 else 1
    return replace(time, labels=np.append(labels, labels[-1] + more * spacing))


def longer_lives(lifespans: np.ndarray, before: int, slots: int) -> np.ndarray:
    return np.array([lifespans[0], np.where(lifespans[1] == before, slots, lifespans[1])])


def _padded(measure: Measure, slots: int) -> Measure:
    before = measure.values.shape[1]

    def padded(name: str, matrix: np.ndarray) -> np.ndarray:
        if name in LIMITS:
            return np.pad(matrix, ((0, 0), (0, (slots - before) * (matrix.shape[1] > 1))), "edge")
        empty = np.nan if name == "values" else 0
        return np.pad(matrix, ((0, 0), (0, slots - before)), constant_values=empty)

    longer = replace(measure, **_matrices(measure, padded))
    if measure.lifespans is None:
        return longer
    return living(longer, longer_lives(measure.lifespans, before, slots))


def cropped(dataset: Dataset, first: int, stop: int) -> Dataset:
    measures = {name: _cut(measure, first, stop) for name, measure in dataset.measures.items()}
    time, layout = dataset.time.during(first, stop), dataset.layout.during(first, stop)
    return replace(dataset, measures=measures, time=time, layout=layout)


def within(mended: Mended, first: int, stop: int) -> Mended:
    if (first, stop) == (0, len(mended.dataset.time.labels)):
        return mended
    estimates = {
        name: Estimate(*(part[:, first:stop] for part in estimate))
        for name, estimate in mended.estimates.items()
    }
    return Mended(cropped(mended.dataset, first, stop), estimates)


def _cut(measure: Measure, first: int, stop: int) -> Measure:
    def cut(_: str, matrix: np.ndarray) -> np.ndarray:
        return matrix[:, first:stop] if matrix.shape[1] == measure.values.shape[1] else matrix

    spans, lifespans = measure.spans, measure.lifespans
    if spans is not None:
        # The total of a run that crosses the cut is no longer known.
        spans = spans.pick((spans.first >= first) & (spans.stop <= stop))
        spans = spans._replace(first=spans.first - first, stop=spans.stop - first)
    if lifespans is not None:
        lifespans = np.clip(lifespans, first, stop) - first
    return replace(measure, spans=spans, lifespans=lifespans, **_matrices(measure, cut))


def _matrices(measure: Measure, change: Any) -> dict[str, Any]:
    own = ((name, getattr(measure, name)) for name in _MATRICES)
    return {name: change(name, matrix) for name, matrix in own if matrix is not None}

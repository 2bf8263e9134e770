"""Slotted values as matrices of series × slots, with what is known about their gaps."""

from dataclasses import replace
from typing import Any

import numpy as np

from netmend.parsing.options import Reading
from netmend.slots.counters.increases import off_grid
from netmend.slots.dataset import LIMITS, Measure, TimeAxis
from netmend.slots.lifespans import living, with_hindsight
from netmend.slots.samples import Samples, Slotted
from netmend.slots.slotter import Slotter


def to_measure(
    slotter: Slotter,
    samples: Samples,
    name: str,
    slots: np.ndarray,
    count: int,
    time: TimeAxis,
    reading: Reading,
) -> Measure:
    """One value column of `count` series, from all of their samples, which lie in `slots`."""
    shape = (count, len(time.labels))
    measure = dense(slotter.whole(samples, name, slots), shape)
    if reading.absent == "zero":
        absent = np.ones(shape, bool)
        absent[samples.series, slots] = False
        measure.values[absent & np.isnan(measure.values)] = 0
    limits: dict[str, Any] = {
        kind: held(samples.series, slots, samples.known[kind], shape)
        for kind in LIMITS
        if kind in samples.known and (kind != "speed" or measure.spans is not None)
    }
    measure = replace(measure, **limits, seconds=slotter.seconds(name))
    if measure.spans is not None:
        measure = replace(measure, off_grid=off_grid(samples, slotter.grid, count, slotter.gauges))
    if slotter.gauges is not None:
        inactive = ~slotter.gauges[:, None] & (np.arange(shape[1]) == 0)
        measure = replace(measure, inactive=inactive, gauges=slotter.gauges)
    if reading.extend:
        return measure
    return living(measure, with_hindsight(measure, time, reading.all_pairs))


def dense(slotted: Slotted, shape: tuple[int, int]) -> Measure:
    series, slots, (floats, exact), spans = slotted
    if spans is not None:
        # A counter is read off at times before its first poll's slot, and after its last.
        inside = (slots >= 0) & (slots < shape[1])
        series, slots, floats = series[inside], slots[inside], floats[inside]
        spans = spans.pick((spans.first > 0) & (spans.stop <= shape[1]))
    cells = np.multiply(series, shape[1], dtype=np.int64)
    cells += slots
    values = np.full(shape, np.nan, floats.dtype)
    values.ravel()[cells] = floats
    if spans is not None:
        first = np.broadcast_to(np.arange(shape[1]) == 0, shape)
        return Measure(values, first, spans=spans, derived=("increase",))
    if exact is None:
        return Measure(values)
    whole = np.zeros(shape, exact.dtype)
    whole.ravel()[cells] = exact
    return Measure(values, exact=whole)


def held(
    series: np.ndarray, slots: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """A column such as a port's speed, in which each value holds until the next is given.

    Of several for one slot, the last stands. If none ever changes, there is one for each series.
    """
    series, slots, values = (own[values == values] for own in (series, slots, values))
    steady = np.full((shape[0], 1), np.nan)
    steady[series, 0] = values
    if (steady[series, 0] == values).all():
        return steady
    matrix = np.full(shape, np.nan)
    matrix[series, slots] = values
    first = matrix[np.arange(len(matrix)), (matrix == matrix).argmax(axis=1)]
    matrix[:, 0] = first
    return carried_forward(matrix)


def carried_forward(matrix: np.ndarray) -> np.ndarray:
    slots = (matrix == matrix) * np.arange(matrix.shape[1], dtype=np.int32)
    return np.take_along_axis(matrix, np.maximum.accumulate(slots, axis=1), axis=1)

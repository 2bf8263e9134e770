"""An array whose slots have timestamps, or hold counters, put on the time grid like any table."""

from dataclasses import replace

import numpy as np
import polars as pl

from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset
from netmend.slots.measures import to_measure
from netmend.slots.placement import Placement, place
from netmend.slots.slotter import Slotter
from netmend.sources.samples import WIDE, matrix_samples


def regrid(dataset: Dataset, times: pl.Series | None, reading: Reading) -> Dataset:
    ((name, measure),) = dataset.measures.items()
    count, slots = measure.values.shape
    placement = place_times(times, slots, count, reading)
    if np.array_equal(placement.slots, np.arange(slots)) and not reading.counter:
        return replace(dataset, time=placement.axis)
    samples = matrix_samples(measure.values, measure.exact, placement.ticks)
    reading = replace(reading, extend=True, counter=bool(reading.counter))
    slotter, tiled = Slotter.of(placement.grid, [WIDE], reading), np.tile(placement.slots, count)
    measure = to_measure(slotter, samples, WIDE, tiled, count, placement.axis, reading)
    return replace(dataset, measures={name: measure}, time=placement.axis)


def place_times(times: pl.Series | None, slots: int, series: int, reading: Reading) -> Placement:
    """With no `times`, the slots are numbered."""
    times = pl.Series("time", np.arange(slots)) if times is None else times
    return place(times.to_frame(), times.name, np.zeros(slots, np.int32), series, reading)

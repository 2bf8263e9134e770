"""An array whose slots have timestamps, or hold counters, put on the time grid like any table."""

from dataclasses import replace

import numpy as np
import polars as pl

from netmend.parsing.numbers import Numbers
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset
from netmend.slots.grid import place
from netmend.slots.measures import to_measure


def regrid(dataset: Dataset, times: pl.Series | None, reading: Reading) -> Dataset:
    ((name, measure),) = dataset.measures.items()
    count, slots = measure.values.shape
    times = pl.Series("time", np.arange(slots)) if times is None else times
    placement = place(times.to_frame(), times.name, np.zeros(slots, np.int32), count, reading)
    if np.array_equal(placement.slots, np.arange(slots)) and not reading.counter:
        return replace(dataset, time=placement.axis)
    placement = replace(
        placement,
        table=pl.DataFrame(),
        stamps=replace(placement.stamps, codes=np.tile(placement.stamps.codes, count)),
        series=np.repeat(np.arange(count, dtype=np.int32), slots),
        slots=np.tile(placement.slots, count),
    )
    exact = None if measure.exact is None else measure.exact.ravel()
    reading = replace(reading, extend=True, counter=bool(reading.counter))
    measure = to_measure(name, Numbers(measure.values.ravel(), exact), placement, count, reading)
    return replace(dataset, measures={name: measure}, time=placement.axis)

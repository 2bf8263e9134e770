"""Scrapes as a long table, which then takes the same path as a file's."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import in_natural_order
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset, Mode
from netmend.sources.long import PARTS, from_long, long_layout
from netmend.sources.prometheus.samples import NAME, Scrapes
from netmend.sources.roles import Roles, pairs_first, resolve


def to_dataset(samples: Scrapes, name: str, step: int, reading: Reading) -> Dataset:
    """The values are called `name`. Every label is a key, unless `reading` names the keys."""
    labels = label_table(samples)
    if name in labels:
        raise NetmendError(f"a label is called {name!r} too; rename the metric with --name")
    time = "time"
    while time in (name, *labels.columns):
        time += "_"
    keys = key_order(labels) if reading.keys is None else resolve(reading.keys, labels.columns)
    if reading.keys is not None and (reading.repeats is None or reading.counter):
        _refuse_overlaps(samples, labels, keys)
    columns = [
        pl.Series(time, samples.ticks).cast(pl.Datetime("us", "UTC")),
        *(column.gather(samples.series) for column in _as_enums(labels, keys[:2])),
        pl.Series(name, samples.values),
    ]
    roles = Roles(time, keys, [name], [label for label in labels.columns if label not in keys])
    reading = replace(reading, step=timedelta(microseconds=step))
    dataset = from_long(pl.DataFrame(columns), roles, reading)
    modes = tuple(Mode(mode.name, mode.labels.cast(pl.String)) for mode in dataset.modes)
    layout = replace(long_layout(dataset), prefixed=not set(PARTS).isdisjoint(labels.columns))
    return replace(dataset, modes=modes, layout=layout)


def label_table(samples: Scrapes) -> pl.DataFrame:
    """A row for each series. To Prometheus, a label that is absent is one that is empty."""
    rows = [dict(labels) for labels in samples.labels]
    names = sorted({name for row in rows for name in row} - {NAME})
    return pl.DataFrame({name: [row.get(name, "") for row in rows] for name in names})


def key_order(labels: pl.DataFrame) -> list[str]:
    """Origin and destination come first, then the scraped device, and last what never varies."""
    varying = [name for name in labels.columns if labels[name].n_unique() > 1]
    varying = pairs_first(sorted(varying, key=lambda name: name != "instance"))
    return varying + [name for name in labels.columns if name not in varying]


def _as_enums(labels: pl.DataFrame, pair: list[str]) -> list[pl.Series]:
    """Text would be tidied as if people had typed it, but in a label every space counts."""

    def kinds(names: list[str]) -> pl.Enum:
        return pl.Enum(in_natural_order(pl.concat([labels[name] for name in names]).unique()))

    # Origins and destinations are seen to be the same nodes only if they have one type.
    return [c.cast(kinds(pair if c.name in pair else [c.name])) for c in labels.iter_columns()]


def _refuse_overlaps(samples: Scrapes, labels: pl.DataFrame, keys: list[str]) -> None:
    """Fewer keys may join a series to its renamed self, but not two that run side by side."""
    edges = samples.edges()
    firsts, lasts = samples.ticks[edges[:-1]], samples.ticks[edges[1:] - 1]
    rows = labels.select(keys).rows() if keys else [()] * len(firsts)
    busy_until: dict[tuple[str, ...], int] = {}
    for series in np.argsort(firsts):
        if firsts[series] <= busy_until.get(rows[series], -1):
            others = listed([name for name in labels.columns if name not in keys])
            raise NetmendError(
                f"series that run at the same time differ only in {others}; leave out --keys, "
                "and to add them up pass --sum-by"
            )
        busy_until[rows[series]] = lasts[series]

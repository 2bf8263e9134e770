"""What a live stream must know of its series before it starts, found from their latest samples."""

from dataclasses import dataclass

import numpy as np

from netmend.errors import NetmendError
from netmend.prometheus.scrapes import metric_name, slot_length
from netmend.prometheus.source import Prometheus
from netmend.tables.durations import DAY, SECOND
from netmend.tables.options import Reading

_WINDOWS = (60 * SECOND, 900 * SECOND, 7200 * SECOND, DAY)
_ENOUGH_SAMPLES = 12  # Of a series, to see its interval and whether it only rises.


@dataclass(frozen=True)
class Survey:
    """`keys` lists the labels, with those first that related series share."""

    metric: str
    step: int
    counter: bool
    keys: list[str]


def survey(source: Prometheus, reading: Reading, now: int, max_series: int) -> Survey:
    samples = source.samples(now - _WINDOWS[0], now)
    for window in _WINDOWS[1:]:
        if len(samples.labels) > max_series:
            break
        if not samples.labels or np.median(np.diff(samples.edges())) < _ENOUGH_SAMPLES:
            samples = source.samples(now - window, now)
    if not samples.labels:
        raise source.nothing_between(now - _WINDOWS[-1], now)
    if len(samples.labels) > max_series:
        raise NetmendError(
            f"the selector matches {len(samples.labels):,} series, past the limit of "
            f"{max_series:,}; narrow it, or raise --max-series"
        )
    step = slot_length(samples, reading)
    dataset = source.to_dataset(samples, step, reading)
    (measure,) = dataset.measures.values()
    keys = [mode.name for mode in dataset.modes]
    return Survey(metric_name(samples), step, measure.spans is not None, keys)

"""What a live stream must know of its series before it starts, found from their latest samples."""

from dataclasses import dataclass

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.durations import DAY, SECOND
from netmend.parsing.options import Reading
from netmend.slots.grid import Grid
from netmend.slots.slotter import Slotter
from netmend.sources.prometheus.samples import Scrapes
from netmend.sources.prometheus.scrapes import (
    STEADY_WAITS,
    metric_name,
    slot_length,
)
from netmend.sources.prometheus.source import Prometheus

_WINDOWS = (900 * SECOND, 7200 * SECOND, DAY)
_MOST_SAMPLES = 2_000_000


@dataclass(frozen=True)
class Survey:
    """The first four are the `Grid`'s. `keys` lists the labels, shared ones first.

    These names are the keys of a checkpoint.
    """

    origin: int
    step: int
    poll: int
    binned: bool
    metric: str
    counter: bool
    keys: list[str]
    samples_in_slot: int

    @property
    def slotter(self) -> Slotter:
        grid = Grid(self.origin, self.step, self.poll, self.binned)
        return Slotter(grid, [self.metric] * self.counter)


def survey(source: Prometheus, reading: Reading, now: int, max_series: int) -> Survey:
    # A look at one minute refuses a far too wide selector at little cost.
    _check_count(source.samples(now - 60 * SECOND, now), max_series)
    samples = _latest_samples(source, now)
    metric, step = metric_name(samples), slot_length(samples, reading)
    recent = samples.where(samples.ticks > samples.ticks.max() - 2 * step)
    _check_count(recent, max_series)
    dataset = source.to_dataset(samples, step, reading)
    (measure,) = dataset.measures.values()
    grid, keys = dataset.time.grid, [mode.name for mode in dataset.modes]
    assert grid is not None
    in_slot = max(len(recent.ticks) // 2, len(recent.labels) * step // grid.poll)
    counter = measure.spans is not None
    return Survey(
        dataset.time.start % step, step, grid.poll, grid.binned, metric, counter, keys, in_slot
    )


def _latest_samples(source: Prometheus, now: int) -> Scrapes:
    """Enough to show each series' interval, and whether it only rises, if that is not too many."""
    for window, wider in zip(_WINDOWS, (*_WINDOWS[1:], DAY), strict=True):
        samples = source.samples(now - window, now)
        if samples.labels and (
            np.diff(samples.edges()).min() > STEADY_WAITS
            or len(samples.ticks) * wider > _MOST_SAMPLES * window
        ):
            break
    if not samples.labels:
        raise source.nothing_between(now - DAY, now)
    return samples


def _check_count(samples: Scrapes, max_series: int) -> None:
    if len(samples.labels) > max_series:
        raise NetmendError(
            f"the selector matches {len(samples.labels):,} series, past the limit of "
            f"{max_series:,}; narrow it, or raise --max-series"
        )

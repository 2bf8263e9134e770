"""What samples say about their metric: its name, its kind, and how often it is scraped."""

from contextlib import suppress

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.durations import parse_duration, show_duration
from netmend.parsing.options import Reading, listed
from netmend.slots.steps import find_step
from netmend.sources.prometheus.client import Client, Unavailable
from netmend.sources.prometheus.samples import NAME, Scrapes

SLOWER = 1.25
STEADY_WAITS = 16
_SAMPLED_WAITS = 64


def metric_name(samples: Scrapes) -> str:
    names = sorted({dict(labels).get(NAME, "value") for labels in samples.labels})
    if len(names) > 1:
        raise NetmendError(f"the selector matches the metrics {listed(names)}; take one at a time")
    return names[0]


def is_counter(client: Client, metric: str) -> bool | None:
    """None where neither the name nor the server says, as for backfilled series."""
    kinds = set()
    try:
        with suppress(AttributeError, KeyError, TypeError):
            kinds = {one["type"] for one in client.get("metadata", {"metric": metric})[metric]}
    except Unavailable:
        raise
    except NetmendError:
        pass  # Some proxies and long-term stores serve queries only.
    if kinds in ({"counter"}, {"gauge"}):
        return kinds == {"counter"}
    return metric.endswith("_total") or None


def slot_length(samples: Scrapes, reading: Reading) -> int:
    """The step that was asked for, or else the scrape interval. No series gets false holes."""
    interval = scrape_interval(samples)
    if reading.step is None:
        if interval is None:
            raise NetmendError(
                "the samples are too few or too irregular to show a scrape interval; "
                "choose the length of a slot with --step, such as --step 5min"
            )
        return interval
    step = parse_duration(reading.step)
    if interval is not None and interval > SLOWER * step and len(_steady_intervals(samples)[0]):
        raise NetmendError(
            f"some series are scraped only every {show_duration(interval)}, so slots of "
            f"{show_duration(step)} would show false gaps; leave out --step, or lengthen it"
        )
    return step


def scrape_interval(samples: Scrapes) -> int | None:
    """That of the slowest job, where jobs differ."""
    if len(samples.ticks) == len(samples.labels):
        return None
    series, intervals = _steady_intervals(samples)
    if len(series) and intervals.max() > SLOWER * intervals.min():
        samples = samples.where(
            np.isin(samples.series, series[SLOWER * intervals > intervals.max()])
        )
    return find_step(samples.ticks, np.arange(len(samples.ticks)), samples.series)


def _steady_intervals(samples: Scrapes) -> tuple[np.ndarray, np.ndarray]:
    """The series that keep to an interval of their own, and that interval.

    A series with many lost scrapes has long waits too, but no one length prevails among them.
    """
    edges = samples.edges()
    counts = np.diff(edges) - 1
    series = np.flatnonzero(counts >= STEADY_WAITS)
    rows = edges[series, None] + counts[series, None] * np.arange(_SAMPLED_WAITS) // _SAMPLED_WAITS
    waits = samples.ticks[rows + 1] - samples.ticks[rows]
    usual = np.median(waits, axis=1)
    steady = np.mean(np.abs(waits - usual[:, None]) < 0.2 * usual[:, None], axis=1) >= 0.75
    steady &= np.quantile(waits, 0.02, axis=1) > 0.6 * usual
    return series[steady], usual[steady]

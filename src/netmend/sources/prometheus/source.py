"""`netmend.Prometheus`: a server, a selector and a range of time, as data to fill."""

import re
import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.durations import DAY, SECOND, parse_duration
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset
from netmend.slots.moments import as_tick
from netmend.slots.window import cropped
from netmend.sources.prometheus.client import Client
from netmend.sources.prometheus.credentials import Headers
from netmend.sources.prometheus.samples import Scrapes, fetch
from netmend.sources.prometheus.scrapes import is_counter, metric_name, slot_length
from netmend.sources.prometheus.selector import checked_selector
from netmend.sources.prometheus.table import to_dataset
from netmend.storage import PathLike

HOUR = 3600 * SECOND
USUAL_RANGE, LONGEST_RANGE = 7 * DAY, 3660 * DAY
_FOR_FILES = ("time", "values", "decimal", "flows_by", "variable", "format")
_AGO = r"(?:now\s*-\s*|-)?((?:\d+\.?\d*\s*(?!t\d)[a-z]+\s*)+?)(?:\s+ago)?"


class Prometheus:
    """Series on a Prometheus server. Pass it as the data of `fill`, `evaluate` or a stream.

    Args:
        url: The server's address, such as "http://localhost:9090".
        query: A series selector of one metric, such as 'ifHCInOctets{job="snmp"}'.
        start, end: Each a date and time, Unix seconds, or a length of time ago such as "30d".
            The range includes its start and not its end. Left out, it is a week up to now.
        name: What to call the values in results, in place of the metric's own name.
        token_file: Holds a bearer token. Left out, NETMEND_PROMETHEUS_TOKEN may hold one.
        user, password_file: For basic authentication. NETMEND_PROMETHEUS_PASSWORD may stand in
            for the file.
        ca_file: The certificates to trust, in place of the system's.
        timeout: The seconds that one request may take.
        retries: How often a request is repeated while the server is down or busy.
        header: More headers, such as a tenant's: a mapping, or lines like "X-Scope-OrgID: team".
            "@FILE" reads them from a file.
    """

    def __init__(
        self,
        url: str,
        query: str,
        start: Any = None,
        end: Any = None,
        *,
        name: str | None = None,
        token_file: PathLike | None = None,
        user: str | None = None,
        password_file: PathLike | None = None,
        ca_file: PathLike | None = None,
        timeout: float = 60,
        retries: int = 3,
        header: Headers = (),
    ) -> None:
        self.client = Client(
            url, token_file, user, password_file, ca_file, timeout, retries, header
        )
        self.selector = checked_selector(query)
        self.start, self.end, self.name = start, end, name

    def __repr__(self) -> str:
        return f"{self.selector} at {self.client.url}"

    def read_dataset(self, reading: Reading) -> Dataset:
        """What `fill` and the rest call on their data."""
        for option in _FOR_FILES:
            if getattr(reading, option) is not None:
                raise NetmendError(f"--{option.replace('_', '-')} is for files; leave it out")
        now = present()
        start, end = self._range(now, reading)
        inside = self.samples(start - 1, end - 1)
        if not inside.labels:
            raise self.nothing_between(start, end)
        step = slot_length(inside, reading)
        # Samples beyond the range complete its outer slots, and show whether a series that is
        # silent at an edge has a gap there or had yet to start.
        margin = max(2 * step, min(HOUR, (end - start) // 4))
        before = self.samples(start - margin, start - 1)
        samples = Scrapes.joined([before, inside, self.samples(end - 1, end + margin)])
        wanted = set(inside.labels)
        del inside
        if len(wanted) < len(samples.labels):
            samples = samples.where(np.array([x in wanted for x in samples.labels])[samples.series])
        # A slot that is still being scraped would seem to have gaps.
        dataset = self.to_dataset(samples, step, reading)
        ends = [start, max(start, min(end, now - step))]
        dataset = cropped(dataset, *np.searchsorted(dataset.time.ticks, ends).tolist())
        if not len(dataset.time.labels):
            raise NetmendError("the range holds no whole slot; lengthen it, or shorten --step")
        return dataset

    def samples(self, after: int, until: int) -> Scrapes:
        return fetch(self.client, self.selector, after, until)

    def to_dataset(self, samples: Scrapes, step: int, reading: Reading) -> Dataset:
        metric = metric_name(samples)
        if reading.counter is None:
            reading = replace(reading, counter=is_counter(self.client, metric))
        dataset = to_dataset(samples, self.name or metric, step, reading)
        kind = "a counter's increase in each slot" if reading.counter else "a gauge"
        return replace(dataset, notes=(f"{self!r} as {kind}",))

    def nothing_between(self, start: int, end: int) -> NetmendError:
        first, last = np.array([start, end], "M8[us]").astype("M8[s]")
        return NetmendError(
            f"{self!r} has no samples from {first}Z to {last}Z; check the selector and the range"
        )

    def _range(self, now: int, reading: Reading) -> tuple[int, int]:
        end = now if self.end is None else min(_tick(self.end, "--end", now, reading), now)
        start = end - USUAL_RANGE
        if self.start is not None:
            start = _tick(self.start, "--start", now, reading)
        if start >= end:
            raise NetmendError("--start must lie before --end, and in the past")
        if end - start > LONGEST_RANGE:
            raise NetmendError("the range is past the limit of ten years; check --start")
        return start, end


def present() -> int:
    return time.time_ns() // 1000


def _tick(moment: Any, flag: str, now: int, reading: Reading) -> int:
    if isinstance(moment, timedelta):
        return now - parse_duration(abs(moment), flag)
    if (text := str(moment).strip().lower()) == "now":
        return now
    try:
        if ago := re.fullmatch(_AGO, text):
            return now - parse_duration(ago[1], flag)
        tick, dated = as_tick(moment, reading)
    except NetmendError as error:
        if reading.timezone and reading.timezone in str(error):
            raise
        tick, dated = 0, False
    if not dated:
        raise NetmendError(
            f"{flag} must be a time like 2026-03-02T14:00Z, Unix seconds, or a length of time ago "
            f"like 30d, not {moment!r}"
        )
    return tick

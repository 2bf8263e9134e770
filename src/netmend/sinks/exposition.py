"""The /metrics page: the latest slot of every series, and the service's own health."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from netmend.errors import NetmendError, require
from netmend.models.result import Estimate
from netmend.parsing.durations import SECOND
from netmend.sinks.openmetrics import FAMILIES, relabelled
from netmend.sources.prometheus.source import present

_AGE = "The time from the last measured slot to the latest one."


class Latest(NamedTuple):
    """The last slot learned, with an entry for each series. `ages` are in seconds."""

    labels: list[dict[str, str]]
    estimate: Estimate
    ages: np.ndarray


@dataclass(frozen=True)
class Page:
    """All that a scrape shows. It is replaced whole, so that no scrape sees half a step.

    `tick` is the time of the latest slot, whose values are shown until `fresh_until`.
    """

    name: str = ""
    latest: Latest | None = None
    tick: int | None = None
    fresh_until: int = 0
    slots: int = 0
    measurements: int = 0
    series: int = 0
    refused: int = 0
    errors: int = 0
    failing: bool = False
    step_seconds: float = 0.0


class Exporter:
    """A collector for the official client library."""

    def __init__(self) -> None:
        self.page = Page()
        self._library = require("prometheus_client.core", "prometheus")

    def collect(self) -> Iterator[Any]:
        page, now = self.page, present()
        # Scraped now, an old slot would be stored as the present.
        fresh = page.latest is not None and now <= page.fresh_until
        yield from self._health(page, now, fresh)
        if fresh and page.latest is not None:
            parts = zip(
                [*FAMILIES.items(), ("_age_seconds", _AGE)], _columns(page.latest), strict=True
            )
            labels = relabelled(page.latest.labels)
            for (ending, text), column in parts:
                yield self._family(page.name + ending, text, labels, column)

    def _family(self, name: str, text: str, labels: list[dict[str, str]], column: list) -> Any:
        family, sample = self._library.Metric(name, text, "gauge"), self._library.Sample
        family.samples = [
            sample(name, own, x) for own, x in zip(labels, column, strict=True) if x == x
        ]
        return family

    def _health(self, page: Page, now: int, fresh: bool) -> Iterator[Any]:
        gauges = {
            "healthy": ("1 if polls succeed and the values are fresh.", fresh and not page.failing),
            "series": ("Series in the stream, inactive ones too.", page.series),
            "refused_series": ("Series in the last poll that were left out.", page.refused),
            "step_seconds": ("The time that the last poll and its slots took.", page.step_seconds),
        }
        if page.tick is not None:
            lag = (now - page.tick) / SECOND
            gauges["lag_seconds"] = ("The time since that of the latest slot.", lag)
            gauges["slot_timestamp_seconds"] = ("The time of the latest slot.", page.tick / SECOND)
        counters = {
            "slots": ("Slots learned, those before a restart too.", page.slots),
            "measurements": ("Values learned, those before a restart too.", page.measurements),
            "errors": ("Polls and checkpoints that failed.", page.errors),
        }
        for name, (text, value) in gauges.items():
            yield self._library.GaugeMetricFamily(f"netmend_serve_{name}", text, float(value))
        for name, (text, value) in counters.items():
            yield self._library.CounterMetricFamily(f"netmend_serve_{name}", text, value)

    @contextmanager
    def listening(self, address: str) -> Iterator[str]:
        """Serve on HOST:PORT, or on a PORT of the loopback interface. Yields the page's URL."""
        library = require("prometheus_client", "prometheus")
        registry = library.CollectorRegistry()
        registry.register(self)
        library.ProcessCollector(registry=registry)
        try:
            parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
            if parts.port is None:
                raise ValueError("it has no port")
            host = parts.hostname or "127.0.0.1"
            server, _ = library.start_http_server(parts.port, host, registry)
        except (OSError, ValueError) as error:
            raise NetmendError(
                f"cannot listen on {address}: {getattr(error, 'strerror', None) or error}; "
                "give --listen a free port, or HOST:PORT"
            ) from error
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
        finally:
            server.shutdown()
            server.server_close()


def _columns(latest: Latest) -> list[list[float]]:
    return [column.tolist() for column in (*latest.estimate, latest.ages)]

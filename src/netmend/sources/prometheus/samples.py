"""Raw samples, fetched in chunks. A range query would repeat old values into the gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from netmend import progress
from netmend.errors import NetmendError
from netmend.parsing.durations import DAY, SECOND
from netmend.sources.prometheus.client import Client, TooMuch
from netmend.sources.prometheus.selector import halves

Labels = tuple[tuple[str, str], ...]
NAME = "__name__"
MILLISECOND = SECOND // 1000
MAX_SAMPLES = 50_000_000
CHUNK_SAMPLES = 1_000_000
FIRST_CHUNK, LONGEST_CHUNK = 900 * SECOND, DAY


@dataclass(frozen=True)
class Scrapes:
    """Sample n belongs to `labels[series[n]]`. They are in order of series, then of time."""

    labels: list[Labels]
    series: np.ndarray
    ticks: np.ndarray
    values: np.ndarray

    @classmethod
    def joined(cls, parts: list["Scrapes"]) -> "Scrapes":
        """Of the `parts` that hold one series, each follows the last in time."""
        if len(parts) == 1:
            return parts[0]
        known: dict[Labels, int] = {}
        numbers = [[known.setdefault(own, len(known)) for own in part.labels] for part in parts]
        series = np.concatenate(
            [np.array(own, np.int32)[part.series] for own, part in zip(numbers, parts, strict=True)]
        )
        order = np.argsort(series, kind="stable")
        ticks = np.concatenate([part.ticks for part in parts])[order]
        values = np.concatenate([part.values for part in parts])[order]
        return cls(list(known), series[order], ticks, values)

    def where(self, kept: np.ndarray) -> "Scrapes":
        """The marked samples, and the labels of the series that still have some."""
        series = self.series[kept]
        occurs = np.bincount(series, minlength=len(self.labels)) > 0
        labels = [self.labels[number] for number in np.flatnonzero(occurs)]
        numbers = np.cumsum(occurs, dtype=np.int32) - 1
        return Scrapes(labels, numbers[series], self.ticks[kept], self.values[kept])

    def edges(self) -> np.ndarray:
        """Series s has the samples from `edges[s]` up to `edges[s + 1]`."""
        return np.searchsorted(self.series, np.arange(len(self.labels) + 1))


def fetch(
    client: Client, selector: str, after: int, until: int, length: int = FIRST_CHUNK
) -> Scrapes:
    """Each sample later than the tick `after` and no later than `until`, once.

    `length` is that of the first chunk.
    """
    parts, total, first = [], 0, after
    for part, stop in _chunks(client, selector, after, until, length):
        parts.append(part)
        total += len(part.ticks)
        ahead = len(part.ticks) * (until - stop) / (stop - first)
        # The pace so far is a rough guide, so it must point well past the limit.
        if total > MAX_SAMPLES or (total > CHUNK_SAMPLES and ahead > 3 * MAX_SAMPLES):
            raise NetmendError(
                f"the range holds about {round(total + ahead, -5):,.0f} samples, past the limit of "
                f"{MAX_SAMPLES:,}; narrow the selector, or fill it in parts with --start and --end"
            )
        first = stop
        progress.advance("Fetching", stop - after, until - after)
    return Scrapes.joined(parts)


def _chunks(
    client: Client, selector: str, after: int, until: int, length: int
) -> Iterator[tuple[Scrapes, int]]:
    """Each chunk with its last tick. Their length follows the density of the samples.

    What the server refuses is asked for in shorter ranges, and then in fewer series at a time,
    since some limits count series, or whole blocks of samples however short the range.
    """
    selectors, longest = [selector], LONGEST_CHUNK
    while after < until:
        stop, parts = min(after + length, until), list[Scrapes]()
        while len(parts) < len(selectors):
            at = len(parts)
            try:
                parts.append(_chunk(client, selectors[at], after, stop))
            except TooMuch:
                if stop - after <= FIRST_CHUNK and (
                    two := _halves(client, selectors[at], after, stop)
                ):
                    selectors[at : at + 1], longest = two, LONGEST_CHUNK
                    continue
                length = longest = (stop - after) // 2
                if length < SECOND:
                    raise
                stop, parts = after + length, []
        part = Scrapes.joined(parts)
        yield part, stop
        growth = min(CHUNK_SAMPLES / max(len(part.ticks), 1), 8)
        after, length = stop, min(max(int(length * growth), SECOND), longest)


def _halves(client: Client, selector: str, after: int, until: int) -> list[str]:
    span = {"start": f"{after / SECOND:.3f}", "end": f"{until / SECOND:.3f}"}
    try:
        return halves(selector, client.get("series", {"match[]": selector} | span))
    except (TooMuch, AttributeError, KeyError, TypeError):
        return []


def _chunk(client: Client, selector: str, after: int, until: int) -> Scrapes:
    # Prometheus 2 includes a range's first instant and 3 does not, so ask for more and cut.
    last = until // MILLISECOND
    query = f"{selector}[{last - after // MILLISECOND + 1}ms]"
    data = client.get("query", {"query": query, "time": f"{last / 1000:.3f}"}, _with_array)
    try:
        labels = [tuple(sorted(one["metric"].items())) for one in data["result"]]
        if any("histograms" in one for one in data["result"]):
            raise NetmendError(f"{selector} holds native histograms; select counters or gauges")
        arrays = [one["values"] for one in data["result"]]
        times, values = np.concatenate([np.empty((0, 2)), *arrays]).T
    except (AttributeError, KeyError, TypeError) as error:
        raise NetmendError(f"{client.url} did not answer with samples; check it") from error
    series = np.repeat(np.arange(len(arrays), dtype=np.int32), [len(own) for own in arrays])
    ticks = np.rint(times * 1000).astype(np.int64) * MILLISECOND
    # NaN and infinity say that nothing was measured.
    kept = (ticks > after) & (ticks <= until) & np.isfinite(values)
    return Scrapes(labels, series, ticks, values).where(kept)


def _with_array(item: dict[str, Any]) -> dict[str, Any]:
    """Converting each series as it is parsed takes a third of the time, and little memory."""
    if isinstance(pairs := item.get("values"), list):
        item["values"] = np.fromiter(map(float, chain.from_iterable(pairs)), float).reshape(-1, 2)
    return item

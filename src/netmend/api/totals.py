"""Whatever a user passes as totals, as sums for each value column of the data."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from netmend.api.inputs import as_dataset, as_reading, is_paths
from netmend.errors import NetmendError
from netmend.models.totals.sums import Sums
from netmend.parsing.durations import SECOND
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset, TimeAxis
from netmend.sources.files.paths import expand
from netmend.sources.totals.given import Totals, as_totals
from netmend.sources.totals.match import Match, by_weights, columns_summed, membership
from netmend.sources.totals.timing import Timed, by_position, by_time

# How the data was written, its totals most likely were too.
INHERITED = ("timezone", "date_order", "decimal", "encoding")


@dataclass(frozen=True)
class TotalsReader:
    """`routed` has the paths or the topology that were given for all the `sources`."""

    sources: list[Totals]
    routed: Totals
    reading: Reading

    @classmethod
    def of(cls, totals: Any, paths: Any, topology: Any, reading: Reading) -> "TotalsReader":
        sources = as_totals(totals, paths, topology)
        return cls(sources, Totals(None, paths=paths, topology=topology), reading)

    @property
    def files(self) -> list[Any]:
        """Those that no output may replace."""
        given = (x for t in (*self.sources, self.routed) for x in (t.values, t.paths, t.topology))
        return [file for paths in given if is_paths(paths) for file in expand(paths)]

    def __call__(self, data: Dataset, added: int = 0) -> tuple[dict[str, Sums], tuple[str, ...]]:
        """The sums of each value column that has any, and notes for the summary.

        Only the data's labels are read. Its last `added` slots are a forecast's.
        """
        found: dict[str, list[tuple[Match, Timed]]] = {}
        notes = []
        for number, given in enumerate(self.sources, 1):
            title = _title(given, number, len(self.sources))
            try:
                dataset = self._read(given, data.time)
                parts = list(self._parts(given, title, dataset, data, added))
            except NetmendError as error:
                raise NetmendError(f"in {title}, {error.args[0]}") from error
            for column, match, timed in parts:
                found.setdefault(column, []).append((match, timed))
            count = sum(len(match.names) for _, match, _ in parts)
            counters = any("increase" in m.derived for m in dataset.measures.values())
            notes.append(
                f"{title} as {count:,} total{'s' * (count > 1)}{' from counters' * counters}"
            )
        return {name: _sums(parts, len(data.keys)) for name, parts in found.items()}, tuple(notes)

    def _read(self, given: Totals, time: TimeAxis) -> Dataset:
        values, options = given.values, {"extend": True}
        if hasattr(values, "selector"):
            values = _during(values, time)
        elif is_paths(values) or not isinstance(values, np.ndarray | list | float | int):
            options |= {name: getattr(self.reading, name) for name in INHERITED}
        elif given.weights is None:
            raise NetmendError("an array has no labels; pass `netmend.Totals(values, weights)`")
        elif getattr(values, "ndim", None) == 1:
            values = np.atleast_2d(values)
        reading = as_reading(options | given.options)
        if reading.counter is not None or hasattr(values, "selector"):
            return as_dataset(values, reading)
        dataset = as_dataset(values, replace(reading, counter=False))
        rising = [_only_rises(measure.values) for measure in dataset.measures.values()]
        counters = all(rising) or [n for n, r in zip(dataset.measures, rising, strict=True) if r]
        return as_dataset(values, replace(reading, counter=counters)) if counters else dataset

    def _parts(
        self, given: Totals, title: str, totals: Dataset, data: Dataset, added: int
    ) -> Iterator[tuple[str, Match, Timed]]:
        """For each value column of the totals that is of use: the data's that it sums."""
        for name, column in columns_summed(list(totals.measures), list(data.measures)).items():
            readings = totals.measures[name].values.astype(float)
            if given.weights is not None:
                match = by_weights(given, len(readings), data.shape[:-1] or (1,), data.coords)
            else:
                from netmend.sources.totals.labels import Labels
                from netmend.sources.totals.matching import by_labels, side_of

                mine, theirs = map(Labels.of_series, (totals, data))
                match = by_labels(
                    mine, theirs, side_of(name, title), given, self.routed, self.reading
                )
            readings = match.merge(readings)
            if np.isnan(readings).all():
                raise NetmendError("there is no reading")
            if totals.time.clock == data.time.clock and not any(map(_unstamped, (totals, data))):
                yield (
                    column,
                    match,
                    by_time(readings, _covered(totals, name), _covered(data, column)),
                )
            else:
                yield column, match, by_position(readings, len(data.time.labels) - added, added)


def _title(given: Totals, number: int, count: int) -> str:
    if hasattr(given.values, "selector"):
        return str(given.values.selector)
    if is_paths(given.values):
        paths = given.values if isinstance(given.values, list | tuple) else [given.values]
        return repr(Path(paths[0]).name)
    return "the totals" if count == 1 else f"source {number} of the totals"


def _during(server: Any, time: TimeAxis) -> Any:
    """A Prometheus with no range of its own takes the data's, and a margin for lags."""
    if server.start is not None or server.end is not None or not time.clock:
        return server
    server, edges = copy.copy(server), (-2, len(time.labels) + 2)
    ticks = (time.start + slot * time.step for slot in edges)
    server.start, server.end = (datetime.fromtimestamp(tick / SECOND, UTC) for tick in ticks)
    return server


def _only_rises(values: np.ndarray) -> bool:
    """Like counters, of which those with 32 bits may wrap every few polls."""
    changes = np.diff(values)
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    return bool(rises >= 10 and rises > 5 * falls and np.nanmin(values) >= 0)


def _covered(dataset: Dataset, name: str) -> TimeAxis:
    """A slot's stamp is its start, except that a counter's increase is stamped at its end."""
    time = dataset.time
    return replace(
        time, start=time.start - time.step * ("increase" in dataset.measures[name].derived)
    )


def _unstamped(dataset: Dataset) -> bool:
    time = dataset.time
    return not time.clock and isinstance(time.labels, np.ndarray) and time.step == SECOND


def _sums(parts: list[tuple[Match, Timed]], series: int) -> Sums:
    members = membership([match for match, _ in parts], [timed.span for _, timed in parts], series)
    return Sums(members, np.concatenate([timed.readings for _, timed in parts]))

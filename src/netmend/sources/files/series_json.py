"""JSON with a list of points for each series: Graphite's render API and Prometheus's query API."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, usable_name
from netmend.parsing.options import Reading
from netmend.sources.files.guards import check_cells, refusing_damage
from netmend.sources.files.json_lines import column_of, documents
from netmend.sources.files.paths import RawFile
from netmend.sources.roles import pairs_first

# A series' labels, and its points as (time, value).
Series = tuple[dict[str, str], list[Any]]
_OWN = ("time", "value")


def read_graphite(source: RawFile, reading: Reading) -> pl.DataFrame:
    with refusing_damage(source.name, "Graphite's JSON"):
        series = [
            ({"target": item["target"]}, [(int(time), x) for x, time in item["datapoints"]])
            for _, document in documents(source, source.text(reading.encoding))
            for item in document
        ]
        steps = {_least_wait(points) for _, points in series if len(points) > 9}
        if len(steps) > 1 and reading.step is None:
            raise NetmendError(
                f"{source.name} has series with steps from {min(steps)} to {max(steps)} seconds; "
                f"fill each alone, or pass --step {max(steps)}s"
            )
        return _table(series, source)


def read_prometheus(source: RawFile, reading: Reading) -> pl.DataFrame:
    with refusing_damage(source.name, "an answer from Prometheus"):
        answers = documents(source, source.text(reading.encoding))
        return _table([one for _, answer in answers for one in _series_in(answer, source)], source)


def with_roles(table: pl.DataFrame, reading: Reading) -> Reading:
    """Every label that varies is a key."""
    labels = [name for name in data_columns(table) if name not in _OWN]
    keys = pairs_first([name for name in labels if table[name].n_unique() > 1])
    keys = keys if reading.keys is None else reading.keys  # type: ignore[assignment]
    return replace(reading, time="time", keys=keys, values="value")


def _least_wait(points: list[Any]) -> int:
    times = [time for time, _ in points]
    return min(later - time for time, later in zip(times, times[1:], strict=False))  # noqa: RUF007


def _series_in(answer: Any, source: RawFile) -> Iterator[Series]:
    """`answer` is the API's whole reply, or any part of it down to one series."""
    if isinstance(answer, dict):
        if answer.get("status") == "error":
            raise NetmendError(f"{source.name} holds Prometheus's error {answer.get('error')!r}")
        if answer.get("warnings") or answer.get("isPartial"):
            raise NetmendError(
                f"{source.name} may be incomplete: the server warned {answer.get('warnings')!r}; "
                "ask again, or delete the warning from the file"
            )
        answer = answer.get("data", answer)
        answer = answer.get("result", [answer])
    for item in answer:
        if "values" not in item and "value" not in item:
            raise NetmendError(f"{source.name} holds native histograms; query their sum or count")
        points = item["values"] if "values" in item else [item["value"]]
        # A ratio over nothing is infinite, and no measurement.
        yield item["metric"], [(t, None if str(x).endswith("Inf") else x) for t, x in points]


def _table(series: list[Series], source: RawFile) -> pl.DataFrame:
    names = dict.fromkeys(name for labels, _ in series for name in labels)
    points = [point for _, own in series for point in own]
    if not points:
        raise NetmendError(f"{source.name} holds no samples; check the query and its time range")
    check_cells(source.name, len(names) * max(len(points), len(series)), len(source.data))
    rows = [number for number, (_, own) in enumerate(series) for _ in own]
    at = pl.Series(rows, dtype=pl.UInt32)
    labels = [
        pl.Series(
            f"{name}_label" if name in _OWN else usable_name(name),
            [str(own.get(name, "")) for own, _ in series],
        ).gather(at)
        for name in names
    ]
    times, values = (column_of(name, [p[n] for p in points]) for n, name in enumerate(_OWN))
    return pl.DataFrame([times, *labels, values])

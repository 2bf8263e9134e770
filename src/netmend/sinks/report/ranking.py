"""The percentiles in a report: their tables, and the line that each series' chart has."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from netmend.sinks.markup import Html, joined, short, table, tag
from netmend.sinks.report.contents import Contents
from netmend.slots.dataset import Dataset
from netmend.slots.directions import pair_directions

DIGITS = 5  # A bill needs more than a chart.


@dataclass(frozen=True)
class Ranking:
    """`columns` has a row for each of `names`, and `row_of` has each series' row, or -1.

    With `max_of`, two series may share a row, and only the value columns in `ranked` take part.
    """

    percentile: float
    max_of: list[str]
    names: list[str]
    columns: Mapping[str, np.ndarray]
    row_of: np.ndarray
    ranked: list[str]

    @classmethod
    def of(
        cls,
        contents: Contents,
        percentile: float,
        max_of: list[str],
        rows: Dataset,
        columns: Mapping[str, np.ndarray],
    ) -> "Ranking":
        """`rows` and `columns` are those of `Filled.quantile_columns`."""
        dataset = contents.mended.dataset
        names, ranked = rows.series_names(), list(dataset.measures)
        row_of = np.arange(len(dataset.keys))
        if max_of and (len(ranked) > 1 or names != contents.names):
            _, sides = pair_directions(dataset, max_of)
            ranked = [column for column, _ in sides]
            row_of = np.max([own for _, own in sides], axis=0)
        # A row that also ranks a series which was not chosen would tell of that one.
        if contents.chosen:
            row_of = np.where(np.isin(row_of, np.delete(row_of, contents.rows)), -1, row_of)
        return cls(percentile, max_of, names, columns, row_of, ranked)

    def mark(self, series: int, column: str) -> float | None:
        values = self.columns.get(f"{column}_value", self.columns.get("value"))
        if values is None or column not in self.ranked or self.row_of[series] < 0:
            return None
        value = values[self.row_of[series]]
        return float(f"{value:.{DIGITS}g}") if math.isfinite(value) else None

    def tables(self, contents: Contents) -> Iterator[Html]:
        interval = f"{100 * contents.summary.interval:g}% interval"
        header = ("series", "value", interval, "measured only", "filled")
        rows, several = np.setdiff1d(self.row_of[contents.rows], [-1]), "value" not in self.columns
        for column in self.ranked if several else self.ranked[:1]:
            prefix, unit = f"{column}_" * several, contents.summary.columns[column].unit
            by_value = rows[np.argsort(-self.columns[prefix + "value"][rows])]
            subject = f" of the larger of {' and '.join(self.max_of)}" if self.max_of else ""
            yield tag(
                "h2", _ordinal(self.percentile), " percentile", subject, f" of {column}" * several
            )
            cells = (self._cells(row, prefix, unit) for row in by_value)
            yield tag("div", table(header, cells), class_="long percentiles")

    def _cells(self, row: int, prefix: str, unit: str | None) -> list[str]:
        value, lower, upper, measured = (
            short(self.columns[prefix + part][row], unit, DIGITS)
            for part in ("value", "lower", "upper", "measured")
        )
        share = self.columns[prefix + "estimated"][row]
        return [
            tag("a", self.names[row], href="#") if len(self.names) > 1 else self.names[row],
            tag("b", value),
            joined([tag("span", lower), " to ", tag("span", upper)]),
            measured,
            f"{share:.1%}" if math.isfinite(share) else "–",
        ]


def _ordinal(number: float) -> str:
    endings: dict[float, str] = {} if 10 < number < 20 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number:g}{endings.get(number % 10, 'th')}"

"""What a report may show. Where series are chosen, all that tells of the others ends here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from netmend.models.result import Method
from netmend.sinks.choice import chosen_rows, in_parts, largest_first
from netmend.sinks.summary import ColumnSummary, Summary
from netmend.slots.dataset import Mended
from netmend.status import WORDS

MOST_COLUMNS, MOST_CHARTS = 12, 12_000


@dataclass(frozen=True)
class Contents:
    """`rows` are the series to show, in the data's order, and `by_size` has the largest first.

    `summary` describes all the data, or only the chosen series.
    """

    mended: Mended
    summary: Summary
    names: list[str]
    rows: np.ndarray
    by_size: np.ndarray
    chosen: bool

    @classmethod
    def of(cls, mended: Mended, summary: Summary, series: Any = None) -> "Contents":
        dataset, names = mended.dataset, mended.dataset.series_names()
        rows = np.arange(len(dataset.keys))
        if series is not None:
            rows = chosen_rows(dataset, series)
            summary = _confined(summary, mended, rows, {names[row] for row in rows})
        mended = replace(mended, estimates=dict(list(mended.estimates.items())[:MOST_COLUMNS]))
        by_size = largest_first(mended, rows)[: MOST_CHARTS // len(mended.estimates)]
        return cls(mended, summary, names, np.sort(by_size), by_size, series is not None)


def _confined(summary: Summary, mended: Mended, rows: np.ndarray, names: set[str]) -> Summary:
    """Notes, warnings and totals may name any series, and trial errors show the others' sizes."""
    columns = {}
    for name, column in summary.columns.items():
        status = mended.estimates[name].status
        parts = in_parts(rows, summary.slots)
        counts = np.sum([np.bincount(status[p].ravel(), minlength=len(WORDS)) for p in parts], 0)
        relatives = {
            series: [relative for relative in own if relative.series in names]
            for series, own in column.relatives.items()
            if series in names
        }
        cells = dict(zip(WORDS, counts.tolist(), strict=True))
        columns[name] = ColumnSummary(cells, Method((), None, None), column.unit, relatives)
    return replace(summary, series=len(rows), columns=columns, notes=(), warnings=())

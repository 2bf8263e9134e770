"""A long table's data set, cut down to a range of time."""

from dataclasses import replace
from typing import Any

import numpy as np

from netmend.slots.dataset import Dataset, Measure, Spans
from netmend.sources.long import Carried, long_layout


def crop(dataset: Dataset, start: int, end: int) -> Dataset:
    """The slots from the tick `start` up to but not including `end`. There may be none."""
    time, layout = dataset.time, long_layout(dataset)
    first, stop = np.searchsorted(time.ticks, [start, max(start, end)]).tolist()
    carried = {
        name: own if own.rows.shape[1] == 1 else Carried(own.column, own.rows[:, first:stop])
        for name, own in layout.carried.items()
    }
    return replace(
        dataset,
        measures={name: _cut(measure, first, stop) for name, measure in dataset.measures.items()},
        time=replace(time, start=time.start + first * time.step, labels=time.labels[first:stop]),
        layout=replace(layout, carried=carried),
    )


def _cut(measure: Measure, first: int, stop: int) -> Measure:
    matrices: dict[str, Any] = {
        name: np.ascontiguousarray(matrix[:, first:stop])
        for name in ("values", "inactive", "exact")
        if (matrix := getattr(measure, name)) is not None
    }
    if (spans := measure.spans) is not None:
        # The total of a run that crosses the cut is no longer known.
        whole = (spans.first >= first) & (spans.stop <= stop)
        series, firsts, stops, totals = (part[whole] for part in spans)
        spans = Spans(series, firsts - first, stops - first, totals)
    return replace(measure, spans=spans, **matrices)

"""Series on Matplotlib's axes: measurements, fills, their intervals and the suspects."""

from typing import Any

import numpy as np

from netmend.errors import NetmendError, require
from netmend.models.result import Estimate
from netmend.parsing.durations import SECOND
from netmend.sinks.axes import is_fill, value_range, wall_ticks
from netmend.sinks.choice import chosen_rows, largest_first
from netmend.slots.dataset import Mended
from netmend.status import Status

LARGEST, MOST_PANELS = 4, 48
BLUE, ORANGE, PALE, RED = "#2b5c8a", "#e87722", "#f9dcc5", "#c81e3c"


def plot(mended: Mended, series: Any, interval: float) -> Any:
    """A figure with a panel for each value column of each series."""
    pyplot = require("matplotlib.pyplot", "plot")
    dataset, columns = mended.dataset, list(mended.estimates)
    if series is None:
        rows = largest_first(mended, np.arange(len(dataset.keys)))
        rows = rows[: max(LARGEST // len(columns), 1)]
    elif len(rows := chosen_rows(dataset, series)) > max(MOST_PANELS // len(columns), 1):
        raise NetmendError(
            f"{len(rows):,} series are too many for the {MOST_PANELS} panels of a figure; "
            "choose fewer, or write a report"
        )
    panels = [(row, column) for row in rows for column in columns]
    size = (10, 0.8 + 1.9 * len(panels))
    figure, grid = pyplot.subplots(
        len(panels), sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    ticks, zone = wall_ticks(dataset.time)
    times = ticks.astype("datetime64[us]") if dataset.time.clock else ticks / SECOND
    names = dataset.series_names()
    for axes, (row, column) in zip(grid[:, 0], panels, strict=True):
        _draw(axes, times, Estimate(*(part[row] for part in mended.estimates[column])), interval)
        unit = dataset.measures[column].unit
        axes.set_title(names[row], loc="left", fontsize="medium", parse_math=False)
        axes.set_ylabel(f"{column} ({unit})" if unit else column, parse_math=False)
    axes.set_xlabel(
        f"{dataset.time.name} ({zone})" if zone else dataset.time.name, parse_math=False
    )
    if dataset.time.clock:
        from matplotlib.dates import ConciseDateFormatter

        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False
    )
    return figure


def _draw(axes: Any, times: np.ndarray, series: Estimate, interval: float) -> None:
    from matplotlib.ticker import EngFormatter

    measured, suspect = series.status == Status.MEASURED, series.status == Status.SUSPECT
    fills = is_fill(series.status)
    # A fill's line and band reach the measurements on either side.
    joined = fills | (measured & (np.convolve(fills, [1, 1, 1])[1:-1] > 0))
    alone = measured & (np.convolve(measured, [1, 1, 1])[1:-1] == 1)
    low, high = value_range(series)
    dots = {"marker": ".", "markersize": 3, "markevery": alone, "zorder": 3}
    axes.plot(
        times, np.where(measured, series.values, np.nan), BLUE, lw=1, label="measured", **dots
    )
    axes.plot(times, np.where(joined, series.values, np.nan), ORANGE, lw=1, label="filled")
    band = f"{100 * interval:g}% interval"
    axes.fill_between(times, series.lower, series.upper, joined, color=PALE, lw=0, label=band)
    shown = np.clip(series.values[suspect], low, high)
    axes.plot(times[suspect], shown, "o", color=RED, markersize=4, label="suspect")
    axes.set_ylim(low, high + (high - low) / 20)
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    if high - low >= 1000:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))

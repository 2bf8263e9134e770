"""Rows placed on an even time grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from netmend.cells import MAX_DENSE_CELLS
from netmend.errors import NetmendError
from netmend.parsing.columns import is_text, locate
from netmend.parsing.durations import SECOND, parse_duration, show_duration
from netmend.parsing.options import Reading
from netmend.parsing.stamps import Stamps, parse_stamps
from netmend.slots.dataset import TimeAxis
from netmend.slots.steps import find_step


@dataclass(frozen=True)
class Placement:
    """Row r of `table` belongs to `series[r]` and `slots[r]`.

    `poll` is the rows' own interval, None if they have none. `binned` says that a slot spans
    several polls, from its own time up to the next slot's.
    """

    table: pl.DataFrame
    stamps: Stamps
    axis: TimeAxis
    series: np.ndarray
    slots: np.ndarray
    poll: int | None
    binned: bool

    def ticks(self, rows: np.ndarray) -> np.ndarray:
        return self.stamps.ticks[self.stamps.codes[rows]]


def place(
    table: pl.DataFrame, name: str, series: np.ndarray, count: int, reading: Reading
) -> Placement:
    """Put the time column `name` on a grid that will hold `count` series."""
    stamps = parse_stamps(table, name, reading, series)
    poll = find_step(stamps.ticks, stamps.codes, series)
    step = poll if reading.step is None else parse_duration(reading.step)
    if step is None:
        raise NetmendError(
            f"the times in column {name!r} keep to no regular interval; "
            "choose the length of a slot with --step, such as --step 5min"
        )
    _refuse_strays(table, name, stamps, step)
    binned = poll is None or step > 1.25 * poll
    if binned:
        phase = -stamps.offset % step
        first, slots = _counted_from_first((stamps.ticks - phase) // step, stamps.codes)
    else:
        phase, first, slots = _snapped(stamps, series, step)
    length = int(slots.max()) + 1
    _refuse_size(count, length, step, stamps, len(table) * max(count // (int(series.max()) + 1), 1))
    start = phase + first * step
    labels = stamps.spell(start + step * np.arange(length))
    labels = _as_given(labels, stamps, slots, start, step, snapped=not binned)
    axis = TimeAxis(name, start, step, labels, stamps.clock, stamps.zoned)
    return Placement(table, stamps, axis, series, slots, poll, binned)


def _counted_from_first(numbers: np.ndarray, rows: Any) -> tuple[int, np.ndarray]:
    first = int(numbers.min())
    return first, (numbers - first)[rows]


def _snapped(stamps: Stamps, series: np.ndarray, step: int) -> tuple[int, int, np.ndarray]:
    """The grid's phase, its first slot, and each row's nearest, allowing for its series' phase."""
    phases = stamps.ticks % step
    if (phases == phases[0]).all():
        return int(phases[0]), *_counted_from_first(stamps.ticks // step, stamps.codes)
    angles = 2 * np.pi * phases / step
    pulls = np.bincount(series, np.cos(angles)[stamps.codes]) + 1j * np.bincount(
        series, np.sin(angles)[stamps.codes]
    )
    local = -stamps.offset % step
    shared = pulls.sum() * np.exp(-2j * np.pi * local / step)
    phase = local
    if abs(shared) > 0.5 * len(series) and abs(np.angle(shared)) > np.pi / 2:
        unit = SECOND if step > 4 * SECOND else 1
        phase = (local + round(np.angle(shared) / (2 * np.pi) * step / unit) * unit) % step
    lags = np.angle(pulls * np.exp(-2j * np.pi * phase / step)) / (2 * np.pi) * step
    ticks = stamps.ticks[stamps.codes] - phase - lags.astype(np.int64)[series]
    return phase, *_counted_from_first((ticks + step // 2) // step, ...)


def _as_given(
    labels: pl.Series, stamps: Stamps, slots: np.ndarray, start: int, step: int, snapped: bool
) -> pl.Series:
    """Keep the input's own stamp where it is on the grid, or is the only one in its slot."""
    slot_of = np.zeros(len(stamps.ticks), np.int64)
    slot_of[stamps.codes] = slots
    kept = stamps.ticks == start + step * slot_of
    if snapped:
        kept |= np.bincount(slot_of)[slot_of] == 1
    source = np.arange(len(labels))
    source[slot_of[kept]] = len(labels) + np.flatnonzero(kept)
    given = stamps.given.cast(pl.String).str.strip_chars() if is_text(labels) else stamps.given
    return pl.concat([labels, given.cast(labels.dtype).alias(labels.name)]).gather(source)


def _refuse_strays(table: pl.DataFrame, name: str, stamps: Stamps, step: int) -> None:
    """A few stamps far outside the span of the rest are mistakes, such as an unset clock."""
    ticks = np.sort(stamps.ticks)
    if len(ticks) < 4:
        return
    few = max(len(ticks) // 100, 1 if len(ticks) < 10 else 2)
    low, high = int(ticks[few]), int(ticks[-1 - few])
    reach = max(2 * (high - low), 500 * step)
    stray = (stamps.ticks < low - reach) | (stamps.ticks > high + reach)
    if stray.any():
        row = int(stray[stamps.codes].argmax())
        start, end = stamps.spell(np.array([low, high]))
        raise NetmendError(
            f"{locate(table, row)}: the time {table[name][row]} is far from the others, which "
            f"run from about {start} to {end}; correct or delete that row"
        )


def _refuse_size(count: int, length: int, step: int, stamps: Stamps, cells: int) -> None:
    size = count * length
    if size > MAX_DENSE_CELLS or size > max(5_000_000, 2000 * cells):
        start, end = stamps.given.gather(stamps.ticks.argsort()[[0, -1]])
        raise NetmendError(
            f"{count:,} series over {length:,} slots of {show_duration(step)} ({start} to {end}) "
            f"make {size:,} cells from {cells:,} values, past the limit of {MAX_DENSE_CELLS:,} "
            "cells or 2,000 a value; check the times and --keys, or pass a longer --step"
        )

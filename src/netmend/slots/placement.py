"""A table's rows on the time grid, and the slots' times in the table's own spelling."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from netmend.cells import MAX_DENSE_CELLS
from netmend.errors import NetmendError
from netmend.parsing.columns import is_text, locate
from netmend.parsing.durations import show_duration
from netmend.parsing.options import Reading
from netmend.parsing.stamps import Stamps, parse_stamps
from netmend.slots.dataset import TimeAxis
from netmend.slots.grid import Grid


@dataclass(frozen=True)
class Placement:
    """Row r has the time `ticks[r]` on the grid's clock, and lies in the axis's slot `slots[r]`."""

    grid: Grid
    axis: TimeAxis
    ticks: np.ndarray
    slots: np.ndarray


def place(
    table: pl.DataFrame, name: str, series: np.ndarray, count: int, reading: Reading
) -> Placement:
    """Put the time column `name` on a grid that will hold `count` series."""
    stamps = parse_stamps(table, name, reading, series)
    grid = Grid.of(stamps, series, reading)
    refuse_strays(table, name, stamps, grid.step)
    slots = grid.slots(series, ticks := grid.ticks_of(stamps))
    first, length = int(slots.min()), int(np.ptp(slots)) + 1
    values = len(table) * max(count // (int(series.max()) + 1), 1)
    refuse_size(count, length, grid.step, stamps, values)
    slots -= first
    grid = replace(grid, origin=grid.origin + first * grid.step)
    axis = time_axis(name, grid, stamps, length)
    return Placement(grid, as_given(axis, grid, stamps, slots, reading), ticks, slots)


def time_axis(name: str, grid: Grid, stamps: Stamps, length: int) -> TimeAxis:
    """The grid's first slots, spelled in the manner of `stamps`."""
    edges = grid.times(np.arange(-1, length + 1), stamps)
    ticks, local = edges[1:-1], stamps.offsets_at(edges[1:-1]) // grid.step
    changes = np.flatnonzero(np.diff(local) * (grid.calendar is None)) + 1
    return TimeAxis(
        name,
        int(ticks[0]),
        grid.step,
        stamps.spell(ticks),
        stamps.clock,
        stamps.zoned,
        edges if grid.calendar else None,
        tuple(zip(changes.tolist(), (local[changes] - local[0]).tolist(), strict=True)),
        partial(time_axis, name, grid, replace(stamps, codes=stamps.codes[:0].copy())),
        grid,
    )


def as_given(
    axis: TimeAxis, grid: Grid, stamps: Stamps, slots: np.ndarray, reading: Reading
) -> TimeAxis:
    """Keep the input's own stamp where it is on the grid, or is the only one in its slot."""
    slot_of = np.full(len(stamps.ticks), -1)
    slot_of[stamps.codes] = slots
    inside = (slot_of >= 0) & (slot_of < len(axis.labels))
    slot_of[~inside] = len(axis.labels)
    on_grid = stamps.ticks == np.append(axis.ticks, 0)[slot_of]
    # A counter is read off at the slot's own time, whenever it was polled.
    alone = (np.bincount(slot_of)[slot_of] == 1) & (not (grid.binned or reading.counter))
    kept, labels = inside & (on_grid | alone), axis.labels
    source = np.arange(len(labels))
    source[slot_of[kept]] = len(labels) + np.flatnonzero(kept)
    given = stamps.given.cast(pl.String).str.strip_chars() if is_text(labels) else stamps.given
    both = pl.concat([labels, given.cast(labels.dtype).alias(labels.name)])
    return replace(axis, labels=both.gather(source))


def strays(ticks: np.ndarray, step: int) -> np.ndarray:
    """A few distinct times far outside the span of the rest are mistakes, as of an unset clock."""
    if len(ticks) < 4:
        return np.zeros(len(ticks), bool)
    few = max(len(ticks) // 100, 1 if len(ticks) < 10 else 2)
    low, high = np.sort(ticks)[[few, -1 - few]].tolist()
    reach = max(2 * (high - low), 500 * step)
    return (ticks < low - reach) | (ticks > high + reach)


def refuse_strays(table: pl.DataFrame, name: str, stamps: Stamps, step: int) -> None:
    if (stray := strays(stamps.ticks, step)).any():
        row, rest = int(stray[stamps.codes].argmax()), stamps.ticks[~stray]
        start, end = stamps.spell(np.array([rest.min(), rest.max()]))
        raise NetmendError(
            f"{locate(table, row)}: the time {table[name][row]} is far from the others, which "
            f"run from {start} to {end}; correct or delete that row"
        )


def refuse_size(count: int, length: int, step: int, stamps: Stamps, cells: int) -> None:
    size = count * length
    if size > MAX_DENSE_CELLS or size > max(5_000_000, 2000 * cells):
        start, end = stamps.given.gather(stamps.ticks.argsort()[[0, -1]])
        raise NetmendError(
            f"{count:,} series over {length:,} slots of {show_duration(step)} ({start} to {end}) "
            f"make {size:,} cells from {cells:,} values, past the limit of {MAX_DENSE_CELLS:,} "
            "cells or 2,000 a value; check the times and --keys, or pass a longer --step"
        )

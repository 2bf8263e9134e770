"""Closed slots through the online model and the finishing step, as rows for the output."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from netmend.models.result import Estimate
from netmend.parsing.stamps import parse_stamps
from netmend.run.live.core import Core
from netmend.run.live.names import Names, picked
from netmend.run.live.roster import Lineup
from netmend.run.live.tables import names_of
from netmend.run.pipe.gatherer import CELLS_AT_ONCE, Closed
from netmend.run.pipe.schema import Schema
from netmend.slots.dataset import LIMITS, Dataset, Layout, Mode
from netmend.slots.finish import Finishing
from netmend.slots.lifespans import recently_retired
from netmend.slots.measures import carried_forward
from netmend.slots.placement import as_given, time_axis
from netmend.sources.long import Carried, LongLayout, to_long
from netmend.sources.samples import WIDE
from netmend.sources.wide import WideLayout, series_of_columns, to_wide
from netmend.status import WORDS, Status


class _Slot(NamedTuple):
    """One slot's fill, and the roster's row for each of the closed `samples` that lie in it."""

    number: int
    lineup: Lineup
    estimates: list[Estimate]
    ages: list[np.ndarray]
    samples: np.ndarray
    rows: np.ndarray
    known: int


class Filler:
    """A wide input stays wide and holds the values only, unless `long`. `tally` counts cells."""

    def __init__(self, core: Core, schema: Schema, finishing: Finishing, long: bool) -> None:
        self.core, self.schema, self.finishing, self.long = core, schema, finishing, long
        self.tally: Counter[str] = Counter()
        self.limits: dict[str, np.ndarray] = {}  # Rows of each series' last limit, and its nodes.

    def tables(self, closed: Closed) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """Rows, and the slot of each."""
        run: list[_Slot] = []
        for slot in self._filled(closed):
            if run and not _continues(run, slot):
                yield self._table(run, closed)
                run = []
            run.append(slot)
        if run:
            yield self._table(run, closed)

    def _filled(self, closed: Closed) -> Iterator[_Slot]:
        core, schema, grid, names = self.core, self.schema, self.schema.grid, self._names(closed)
        count = len(names)
        cells = [(own.slots - closed.first) * count + own.series for own in closed.columns]
        given = (closed.slots - closed.first) * count + closed.series
        listed = np.unique(np.concatenate([given, *cells]))
        values = np.full((len(listed), len(cells)), np.nan)
        for column, (own, slotted) in enumerate(zip(cells, closed.columns, strict=True)):
            values[np.searchsorted(listed, own), column] = slotted.numbers.floats
        order = np.argsort(given, kind="stable")
        places = np.searchsorted(listed, given[order])
        number, at = closed.first, 0
        while number < closed.stop:
            stop = int(np.searchsorted(listed, (number - closed.first + 1) * count))
            # Slots with no rows are filled too, for as long as any series is active.
            if stop == at and not core.any_active():
                number = (
                    closed.first + int(listed[at] // count) if at < len(listed) else closed.stop
                )
                continue
            own, known, tick = (
                picked(names, listed[at:stop] % count),
                len(core.roster),
                grid.origin + number * grid.step,
            )
            if core.counts.slots:
                core.clock.catch_up(tick)
                core.rewind(tick)
            estimates = core.update_named(own, values[at:stop], tick, schema.dated)
            samples = slice(*np.searchsorted(places, [at, stop]))
            rows = (
                core.roster.find(own)[places[samples] - at] if schema.roles.others else places[:0]
            )
            ages = core.ages() if self.finishing.sum_by is not None else []
            yield _Slot(number, core.roster.lineup, estimates, ages, order[samples], rows, known)
            number, at = number + 1, stop

    def _names(self, closed: Closed) -> Names:
        roles = self.schema.roles
        if roles.wide or not roles.keys:
            return roles.values if roles.wide else [""]
        return names_of(closed.labels, roles, coded=True)

    def _table(self, run: list[_Slot], closed: Closed) -> tuple[pl.DataFrame, np.ndarray]:
        schema, count = self.schema, len(run[-1].lineup.coords)
        born = np.arange(count)[:, None] < [len(slot.lineup.coords) for slot in run]
        new = np.arange(count)[:, None] >= [slot.known for slot in run]
        chunk, estimates, missed = self._chunk(run, closed), {}, {}
        filled = {
            name: _stacked([slot.estimates[n] for slot in run], count)
            for n, name in enumerate(chunk.measures)
        }
        for name, estimate in filled.items():
            measured = estimate.status <= Status.SUSPECT
            values, measure = np.where(measured, estimate.values, np.nan), chunk.measures[name]
            # A counter's first reading has no increase.
            first = (
                new
                & ("increase" in measure.derived)
                & (measure.gauges is None or ~measure.gauges[:, None])
            )
            chunk.measures[name] = replace(measure, values=values, inactive=first)
        chunk = self.finishing.prepare(chunk)
        for column, (name, estimate) in enumerate(filled.items()):
            if self.finishing.sum_by is not None:
                ages = _padded([slot.ages[column] for slot in run], count, np.inf)
                missed[name] = recently_retired(estimate.status, ages, schema.grid.step)
            measure = chunk.measures[name]
            empty = measure.inactive & np.isnan(measure.values)
            # A fallback says nothing before any measurement, and with no status would pass for one.
            fallback = estimate.status == Status.UNSUPPORTED
            empty |= fallback & (self._is_wide | (estimate.values == 0))
            estimates[name] = _emptied(estimate, empty)
        mended, numbers = (
            self.finishing.finish(chunk, estimates, missed or None),
            np.array([s.number for s in run]),
        )
        if self.finishing.sum_by is not None:
            members, born = born, np.zeros((len(mended.dataset.keys), len(run)), bool)
            np.logical_or.at(born, self.finishing.sums(chunk)[1], members)
        for estimate in mended.estimates.values():
            self.tally.update(
                dict(zip(WORDS, np.bincount(estimate.status[born]).tolist(), strict=False))
            )
        if self._is_wide:
            return to_wide(mended), numbers
        return to_long(mended).filter(born.T.ravel()), np.repeat(numbers, born.sum(axis=0))

    @property
    def _is_wide(self) -> bool:
        return self.schema.roles.wide and not self.long and self.finishing.sum_by is None

    def _chunk(self, run: list[_Slot], closed: Closed) -> Dataset:
        """The labels, the times and the extra columns of these slots, with measures yet to fill."""
        schema, roles, lineup, first = self.schema, self.schema.roles, run[-1].lineup, run[0].number
        samples, shape = (
            np.concatenate([slot.samples for slot in run]),
            (len(lineup.coords), len(run)),
        )
        rows, slots = closed.rows[samples], closed.slots[samples] - first
        # The last row lends its manner to times that no row has.
        times = closed.table.select(roles.time)[np.append(rows, len(closed.table) - 1)]
        stamps = parse_stamps(times, roles.time, schema.reading)
        grid = replace(schema.grid, origin=schema.grid.origin + first * schema.grid.step)
        axis = time_axis(roles.time, grid, stamps, len(run))
        axis = as_given(axis, grid, replace(stamps, codes=stamps.codes[:-1]), slots, schema.reading)
        sources, series = np.full(shape, -1), np.concatenate([slot.rows for slot in run])
        if roles.others:
            sources[series, slots] = rows
        carried = {name: Carried(closed.table[name], sources) for name in roles.others}
        names = [WIDE] if roles.wide else roles.values
        limits = self._limits(run, closed, series, slots, samples)
        outlines = {name: schema.slotter.outline(name, shape[0], np.dtype(float)) for name in names}
        measures = {name: replace(own, **limits) for name, own in outlines.items()}
        layout: Layout
        if self._is_wide:
            carried = {
                n: Carried(own.column, sources.max(axis=0, keepdims=True))
                for n, own in carried.items()
            }
            layout = WideLayout(tuple(schema.columns), tuple(lineup.names), carried)
        else:
            columns = [roles.time, *roles.others] if roles.wide else schema.columns
            layout = LongLayout(tuple(columns), carried)
        modes, keys = lineup.once("modes", lambda: self._modes(lineup))
        return Dataset(measures, keys, modes, axis, layout)

    def _limits(
        self,
        run: list[_Slot],
        closed: Closed,
        series: np.ndarray,
        slots: np.ndarray,
        samples: np.ndarray,
    ) -> dict[str, Any]:
        """A limit from a column holds until the series' next row gives another."""
        coords, limits = run[-1].lineup.coords, {}
        for kind in set(LIMITS) & set(closed.known):
            last = self.limits.get(kind, np.zeros((0, 1 + coords.shape[1])))
            rows = run[-1].lineup.rows_at(last[:, 1:].astype(np.int32))
            matrix = np.full((len(coords), len(run) + 1), np.nan)
            matrix[rows[rows >= 0], 0], matrix[series, slots + 1] = (
                last[rows >= 0, 0],
                closed.known[kind][samples],
            )
            limits[kind] = carried_forward(matrix)[:, 1:]
            self.limits[kind] = np.column_stack([limits[kind][:, -1], coords])
        return limits

    def _modes(self, lineup: Lineup) -> tuple[tuple[Mode, ...], np.ndarray]:
        roles, rules = self.schema.roles, self.finishing
        if roles.wide and (rules.sum_by is not None or rules.exclude is not None):
            modes, keys, order = series_of_columns(lineup.names)
            return modes, keys[np.argsort(order)]
        if len(roles.keys) > 1:
            labels = (pl.Series(own, strict=False) for own in lineup.nodes)
            return tuple(map(Mode, roles.keys, labels)), lineup.coords
        names = ["series"] if roles.wide else roles.keys
        modes = tuple(Mode(name, pl.Series(lineup.names, strict=False)) for name in names)
        return modes, np.arange(len(lineup.coords))[:, None][:, : len(modes)]


def _continues(run: list[_Slot], slot: _Slot) -> bool:
    """Whether the slot is the next, and its series begin with those of the last."""
    last, coords = run[-1].lineup, slot.lineup.coords
    same = slot.lineup is last or np.array_equal(coords[: len(last.coords)], last.coords)
    return same and slot.number == run[-1].number + 1 and len(run) * len(coords) < CELLS_AT_ONCE


def _stacked(estimates: list[Estimate], count: int) -> Estimate:
    """Shape (series, slots), inactive before a series is known."""
    *numbers, status = zip(*estimates, strict=True)
    values, lower, upper = (_padded(own, count, np.nan) for own in numbers)
    return Estimate(values, lower, upper, _padded(status, count, np.uint8(Status.INACTIVE)))


def _padded(columns: Any, count: int, empty: Any) -> np.ndarray:
    matrix = np.full((len(columns), count), empty)
    for row, column in zip(matrix, columns, strict=True):
        row[: len(column)] = column
    return matrix.T


def _emptied(estimate: Estimate, cells: np.ndarray) -> Estimate:
    for part in estimate:
        part[cells] = Status.INACTIVE if part.dtype == np.uint8 else np.nan
    return estimate

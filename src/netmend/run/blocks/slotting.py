"""Samples past memory, in any order, put through the slotter a few whole series at a time.

Each series is then slotted with all of its samples in view, exactly as it is in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from netmend.parsing.numbers import Numbers
from netmend.parsing.options import Reading
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.source import Shelved, needs_one_piece
from netmend.slots.dataset import LIMITS, Dataset, Measure, Spans
from netmend.slots.measures import held, to_measure
from netmend.slots.samples import Samples, as_integers
from netmend.slots.slotter import Slotter

DENSE_SHARE = 0.25  # what a cell of a matrix takes, beside a sample
SAMPLE_BYTES = 100  # while it is slotted


class Facts(NamedTuple):
    """What a `Measure` holds beside its values. `limits` lists where each kind changes: the series,
    the slots and the new values."""

    lifespans: np.ndarray | None
    spans: Shelf | None
    limits: dict[str, tuple[np.ndarray, ...]]
    off_grid: np.ndarray | None = None

    def limits_during(self, series: int, start: int, stop: int) -> dict[str, Any]:
        return {
            kind: held(
                own[at < stop],
                np.maximum(at[at < stop] - start, 0),
                values[at < stop],
                (series, stop - start),
            )
            for kind, (own, at, values) in self.limits.items()
        }


@dataclass(frozen=True)
class Slotting:
    """`known` names what the samples have beside their values.

    The cells that it gives have a column for each measure, then one of integers for each measure
    that is `exact`, then one of codes for each of the `extras`, which change within a series.
    """

    outline: Dataset
    slotter: Slotter
    reading: Reading
    known: tuple[str, ...] = ()
    extras: tuple[Any, ...] = ()

    def packed(self, samples: Samples, entries: Sequence[np.ndarray] = ()) -> Piece:
        """A piece that is in order of series, which takes the place of time."""
        columns = [numbers.floats for numbers in samples.columns.values()]
        columns += [
            samples.known[kind] if kind in samples.known else np.full(len(samples), np.nan)
            for kind in self.known
        ]
        for name, numbers in zip(self.outline.measures, samples.columns.values(), strict=True):
            if (kind := self._integers(name)) is not None:
                columns.append(as_integers(numbers, kind))
            elif numbers.exact is not None:
                raise _past_floats(name)
        return Piece(samples.series, samples.ticks, (*columns, *entries)).in_order()

    def shelve(self, runner: Runner, pieces: list[Handle], with_facts: bool) -> Shelved:
        slots = len(self.outline.time.labels)
        by_series = Shelf.of(runner, pieces, len(self.outline.keys))
        longest = int(by_series.cells_in_slot.max())
        what = f"slotting the {longest:,} rows of one series"
        runner.budget.require(longest * SAMPLE_BYTES, what, "name every key column with --keys")
        groups = by_series.stretches(DENSE_SHARE * slots * with_facts)
        task = Slotting._measured if with_facts else Slotting._slotted
        shared = [runner.share(self)] * len(groups)
        results = runner.derive(task, shared, [by_series.window(*own) for own in groups], groups)
        del by_series
        cells = Shelf.of(runner, [runner.defer(itemgetter(0), own) for own in results], slots)
        lasts, *columns = zip(*runner.map(_small_part, results), strict=True)
        if not with_facts:
            return Shelved(cells, int(max(lasts)) + 1)
        facts = []
        for number, (name, column) in enumerate(zip(self.outline.measures, columns, strict=True)):
            lifespans, limits, offsets = zip(*column, strict=True)
            spans = off_grid = None
            if name in self.slotter.counters:
                off_grid = np.concatenate(offsets)
                spans = Shelf.of(
                    runner, [runner.defer(_spans_part, r, number) for r in results], slots
                )
            changes = {
                kind: tuple(map(np.concatenate, zip(*(own[kind] for own in limits), strict=True)))
                for kind in limits[0]
            }
            facts.append(
                Facts(
                    None if self.reading.extend else np.hstack(lifespans), spans, changes, off_grid
                )
            )
        return Shelved(cells, int(max(lasts)) + 1, tuple(facts))

    def _integers(self, name: str) -> np.dtype | None:
        """The type that holds a value column's numbers where floats do not."""
        if name in self.slotter.counters:
            return np.dtype(np.uint64)
        return getattr(self.outline.measures[name].exact, "dtype", None)

    def _unpacked(
        self, pieces: list[Piece], group: tuple[int, int]
    ) -> tuple[Slotter, Samples, np.ndarray, list[np.ndarray]]:
        """The group's slotter and samples, and the samples' slots and entries."""
        series, ticks, columns = Piece.joined(pieces)
        series -= group[0]
        names, rest = list(self.outline.measures), iter(columns[len(self.outline.measures) :])
        known = {kind: next(rest) for kind in self.known}
        values = {
            name: Numbers(floats, None if self._integers(name) is None else next(rest))
            for name, floats in zip(names, columns, strict=False)
        }
        labels, slotter = self.outline.time.labels, self.slotter
        slots = np.clip(slotter.grid.slots(series, ticks), 0, len(labels) - 1).astype(np.int32)
        if slotter.gauges is not None:
            slotter = replace(slotter, gauges=slotter.gauges[slice(*group)])

        def locate(row: int) -> str:
            # The rows' numbers are lost by now.
            return (
                f"{labels[int(slots[row])]} in {self.outline.series_labels(series[row] + group[0])}"
            )

        return slotter, Samples(series, ticks, values, known, locate), slots, list(rest)

    def _slotted(self, pieces: list[Piece], group: tuple[int, int]) -> tuple[Piece, int]:
        """The one value column of a model, which may be far too sparse for a matrix."""
        slotter, samples, slots, _ = self._unpacked(pieces, group)
        last = int(slots.max(initial=0))
        series, slots, (floats, _), _ = slotter.whole(samples, next(iter(samples.columns)), slots)
        piece = Piece(slots.astype(np.int32, copy=False), series + np.int32(group[0]), (floats,))
        if slotter.counters:
            piece = piece.pick((slots > 0) & (slots < len(self.outline.time.labels)))
        return piece.in_order(), last

    def _measured(self, pieces: list[Piece], group: tuple[int, int]) -> tuple:
        """The cells, the last slot, and each value column's lifespans, limits and spans."""
        (slotter, samples, slots, entries), (first, stop) = self._unpacked(pieces, group), group
        time = self.outline.time
        measures = [
            to_measure(slotter, samples, name, slots, stop - first, time, self.reading)
            for name in samples.columns
        ]
        listed = np.logical_or.reduce([m.values == m.values for m in measures])
        matrices = [m.values for m in measures]
        for (name, outlined), measure in zip(self.outline.measures.items(), measures, strict=True):
            if outlined.exact is not None:
                matrices.append(_exact(name, measure, outlined.exact.dtype))
        for own in entries:
            matrices.append(np.full(listed.shape, -1, np.int64))
            matrices[-1][samples.series, slots], listed[samples.series, slots] = own, True
        series, at = np.divmod(cells := np.flatnonzero(listed), listed.shape[1])
        values = tuple(matrix.ravel()[cells] for matrix in matrices)
        piece = Piece(at.astype(np.int32), (series + first).astype(np.int32), values).in_order()
        facts = [
            (m.lifespans, _changes(m, first), m.off_grid, _spans_piece(m.spans, first))
            for m in measures
        ]
        return piece, slots.max(initial=0), *facts


def _exact(name: str, measure: Measure, kind: np.dtype) -> np.ndarray:
    if measure.exact is not None:
        return measure.exact
    if (measure.values == measure.values).any():  # Their sums have outgrown 64 bits.
        raise _past_floats(name)
    return np.zeros(measure.values.shape, kind)


def _past_floats(name: str) -> Exception:
    what = f"a whole number past 2^53 in {name!r}"
    return needs_one_piece(what, "save it as floats, or as 64-bit integers in a long table")


def _changes(measure: Measure, first: int) -> dict[str, tuple[np.ndarray, ...]]:
    changes: dict[str, tuple[np.ndarray, ...]] = {}
    for kind in LIMITS:
        if (matrix := getattr(measure, kind)) is not None:
            series, slots = np.nonzero((np.diff(matrix, prepend=np.nan) != 0) & (matrix == matrix))
            changes[kind] = (series + first, slots, matrix[series, slots])
    return changes


def _spans_piece(spans: Spans | None, first: int) -> Piece | None:
    return None if spans is None else Piece(spans.first, spans.series + first, spans[2:]).in_order()


def spans_in(pieces: list[Piece]) -> Spans:
    first, series, rest = Piece.joined(pieces)
    return Spans(series, first, *rest)


def _small_part(result: tuple) -> tuple:
    return result[1], *(
        (None if own is None else np.array(own), limits, off) for own, limits, off, _ in result[2:]
    )


def _spans_part(result: tuple, column: int) -> Piece:
    return result[2 + column][3]

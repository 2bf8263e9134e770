"""A first pass over a Parquet table, which finds its series and its time grid."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend import progress
from netmend.parsing.columns import FILE, LINE, data_columns
from netmend.parsing.options import Reading, listed
from netmend.parsing.pinning import pinned
from netmend.parsing.stamps import parse_stamps
from netmend.run.blocks.lookup import Lookup, distinct
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.run.blocks.slotting import Slotting
from netmend.run.blocks.source import needs_one_piece
from netmend.slots.counters.detection import refuse_cumulative, refuse_cumulative_columns
from netmend.slots.dataset import Dataset, Layout, Mode
from netmend.slots.labels import Spellings, describe, respelled, usual_spellings, variants
from netmend.slots.placement import Placement, place
from netmend.slots.series import index_series
from netmend.slots.slotter import Slotter
from netmend.slots.window import longer_axis
from netmend.sources.files import atlas, flows
from netmend.sources.long import Carried, LongLayout
from netmend.sources.roles import Roles, find_roles
from netmend.sources.samples import WIDE, known_columns, long_samples, wide_samples
from netmend.sources.wide import WideLayout, series_of_columns

WATCHED_SERIES = 24  # whose rows show the polling interval, and whether values are counters
WATCHED_ROWS = 200_000
LABEL_BYTES = 250  # for each distinct series or time, while they are collected and numbered
TICK = "#tick"


@dataclass(frozen=True)
class Codebook:
    """`series` gives the rows of a long table theirs. In a wide one, `roles.values` lists them."""

    roles: Roles
    series: Lookup | None
    slotting: Slotting


class _Found(NamedTuple):
    """One row for each distinct series, one for each distinct time, and the watched series'."""

    series: pl.DataFrame
    stamps: pl.DataFrame
    watched: pl.DataFrame


def survey(scan: Scan, reading: Reading, runner: Runner, carry: bool) -> Codebook:
    """With `carry`, the columns that have no role are kept for the output."""
    sample = scan.sample()
    roles = _roles(sample, reading)
    reading = pinned(reading, sample, roles.time, roles.values)
    known = known_columns(sample, roles, reading)
    # Uptimes and limits may change from row to row, and are used up in the fill.
    others = [name for name in roles.others if carry and name not in known.values()]
    found = _collect(scan, sample, roles._replace(others=others), reading, runner)
    notes, usual, series_of = [roles.describe()], {}, None
    if roles.wide:
        modes, keys, order = series_of_columns(roles.values)
        roles, notes[0] = (
            roles._replace(values=[roles.values[i] for i in order]),
            f"{notes[0]} (a column for each series)",
        )
        series, watched = np.zeros(1, np.int32), np.zeros(len(found.watched), np.int32)
    else:
        modes, keys, series = index_series(found.series, roles.keys, reading.all_pairs)
        if usual := _spellings(scan, roles, modes, runner):
            modes, keys, series = index_series(
                respelled(found.series, usual), roles.keys, reading.all_pairs
            )
        series_of = Lookup(found.series.select(roles.keys), series)
        watched = np.unique(series_of(found.watched), return_inverse=True)[1].astype(np.int32)
    placement = _place(found, roles, reading, watched)
    rows = np.full((1 if roles.wide else len(keys), 1), -1, np.int32)
    rows[series, 0] = np.arange(len(series))
    _refuse_varying(found.series.select(others), rows[series, 0])
    carried = {name: Carried(found.series[name], rows) for name in others}
    columns = tuple(n for n in data_columns(sample) if n in others or n not in roles.others)
    ticks = placement.ticks[: len(watched)]
    layout: Layout
    if roles.wide:
        samples = wide_samples(found.watched, roles, ticks, reading)
        slotter = Slotter.of_columns(placement.grid, WIDE, roles.values, reading)
        layout = WideLayout(columns, tuple(roles.values), carried)
        if reading.counter is None:
            matrix = samples.columns[WIDE].floats.reshape(len(keys), -1)
            refuse_cumulative_columns(matrix[:, np.argsort(ticks)], roles.values)
    else:
        samples = long_samples(found.watched, roles, watched, ticks, reading)
        slotter, layout = (
            Slotter.of(placement.grid, roles.values, reading),
            LongLayout(columns, carried),
        )
        for name in roles.values if reading.counter is None else ():
            refuse_cumulative(samples, name)
    measures = {
        name: slotter.outline(name, len(keys), own.floats.dtype)
        for name, own in samples.columns.items()
    }
    outline = Dataset(
        measures, keys, modes, placement.axis, layout, tuple(notes), tuple(describe(usual))
    )
    return Codebook(roles, series_of, Slotting(outline, slotter, reading, tuple(known)))


def _roles(sample: pl.DataFrame, reading: Reading) -> Roles:
    records = reading.keys is None and (flows.find_dialect(sample) or atlas.is_ping(sample))
    if records or reading.flows_by:
        raise needs_one_piece("flow or ping records", "add them up into a row a series and slot")
    if reading.path_key:
        raise needs_one_piece("--path-key", "name the folders key=label instead")
    return find_roles(sample, reading)


def _collect(
    scan: Scan, sample: pl.DataFrame, roles: Roles, reading: Reading, runner: Runner
) -> _Found:
    width = len(roles.values) if roles.wide else 1
    batches = scan.batches(runner.budget.piece_cells // width + 1)
    watched = sample.select(roles.keys).unique(maintain_order=True)
    watched = watched.gather_every(len(watched) // WATCHED_SERIES + 1)
    most = (WATCHED_ROWS * min(WATCHED_SERIES, width) // width) // len(batches) + 100 // width + 2
    task = partial(_find, roles=roles, reading=reading, watched=watched, most=most)
    found: list[_Found] = []
    for done, more in enumerate(runner.map(task, batches), 1):
        found.append(more)
        # Waiting until the new rows outnumber the old keeps the work in proportion to the rows.
        sizes = [len(each.series) + len(each.stamps) for each in found]
        if sum(sizes) > 2 * sizes[0] or done == len(batches):
            series, stamps, rows = map(pl.concat, zip(*found, strict=True))
            stamps = _thinned(
                distinct(stamps, [roles.time]), max(runner.budget.piece_cells // 4, WATCHED_ROWS)
            )
            found = [_Found(_distinct_series(series, roles), stamps, rows)]
            what = f"numbering {len(found[0].series):,} or more series"
            runner.budget.require(len(found[0].series) * LABEL_BYTES, what, "name fewer --keys")
        progress.advance("listing series and times", done, len(batches))
    return found[0]


def _find(batch: Batch, roles: Roles, reading: Reading, watched: pl.DataFrame, most: int) -> _Found:
    table = rows = batch.read()
    if roles.keys:
        rows = table.join(watched, roles.keys, "semi", nulls_equal=True, maintain_order="left")
    series = _distinct_series(table.select(LINE, FILE, *roles.keys, *roles.others), roles)
    times = distinct(table.select(LINE, FILE, roles.time), [roles.time])
    stamps = parse_stamps(times, roles.time, reading)
    return _Found(
        series, times.with_columns(pl.Series(TICK, stamps.ticks[stamps.codes])), rows.head(most)
    )


def _distinct_series(table: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    series = distinct(table, roles.keys + roles.others)
    if roles.others and len(series) > len(distinct(series, roles.keys)):
        raise _varying(roles.others)
    return series


def _thinned(stamps: pl.DataFrame, most: int) -> pl.DataFrame:
    """Where every row has its own time, the first, the last and some between show the grid."""
    if len(stamps) <= most:
        return stamps
    stamps = stamps.sort(TICK)
    between = stamps[most // 4 : -1].gather_every(2 * len(stamps) // most + 1)
    return pl.concat([stamps.head(most // 4), between, stamps.tail(1)])


def _place(found: _Found, roles: Roles, reading: Reading, series: np.ndarray) -> Placement:
    """Of the watched rows, and then of the distinct times, each taken as a series of its own."""
    stamps = found.stamps.drop(TICK)
    table = pl.concat([found.watched.select(stamps.columns), stamps])
    owners = np.concatenate([series, series.max(initial=0) + 1 + np.arange(len(stamps))])
    placement = place(table, roles.time, owners.astype(np.int32), 1, reading)
    grid, axis = placement.grid, placement.axis
    if grid.binned or not ((placement.ticks - grid.origin) % grid.step).any():
        return placement
    # A series that is polled early may put its last poll in the next slot.
    return replace(placement, axis=longer_axis(axis, len(axis.labels) + 1))


def _spellings(scan: Scan, roles: Roles, modes: tuple[Mode, ...], runner: Runner) -> Spellings:
    """Takes another pass, if any label is written in two ways."""
    if not (doubtful := {name: own for name, labels in modes if (own := variants(labels))}):
        return {}
    task, parts = partial(_rows_with, labels=doubtful, columns=[roles.time, *roles.keys]), []
    for part in runner.map(task, scan.batches(runner.budget.piece_cells)):
        parts.append(part)
        what = f"comparing the spellings {listed(next(iter(doubtful.values())), 2)}"
        runner.budget.require(
            sum(map(len, parts)) * LABEL_BYTES / 2, what, "spell each label one way"
        )
    return usual_spellings(pl.concat(parts), roles.time, modes)


def _rows_with(batch: Batch, labels: dict[str, list[str]], columns: list[str]) -> pl.DataFrame:
    chosen = (pl.col(name).str.strip_chars().is_in(own) for name, own in labels.items())
    return batch.read().select(columns).filter(pl.any_horizontal(chosen))


def _refuse_varying(others: pl.DataFrame, chosen: np.ndarray) -> None:
    if others.columns and not others[chosen].equals(others):
        raise _varying(others.columns)


def _varying(names: list[str]) -> Exception:
    what = f"an extra column that changes within a series (one of {listed(names)})"
    return needs_one_piece(what, "drop it, or name it in --keys or --values")

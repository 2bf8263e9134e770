"""A first pass over a long Parquet table, which finds its series and its time grid."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend import progress
from netmend.parsing.columns import FILE, LINE, data_columns
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, listed
from netmend.run.blocks.lookup import Lookup, distinct
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.run.blocks.source import needs_one_piece
from netmend.slots.dataset import Dataset, Measure, Mode
from netmend.slots.grid import Placement, place
from netmend.slots.labels import has_twins
from netmend.slots.measures import refuse_cumulative
from netmend.slots.series import index_series
from netmend.sources.files import atlas, flows
from netmend.sources.long import Carried, LongLayout
from netmend.sources.roles import Roles, find_roles

WATCHED_SERIES = 24  # whose rows show the polling interval, and whether values are counters
WATCHED_ROWS = 200_000
LABEL_BYTES = 250  # for each distinct series or time, while they are collected and numbered


@dataclass(frozen=True)
class Codebook:
    """Gives rows their series and their stamp, which is a row of `placement`."""

    roles: Roles
    reading: Reading
    series: Lookup
    stamps: Lookup
    placement: Placement


class _Found(NamedTuple):
    """One row for each distinct series, one for each distinct time, and the watched series'."""

    series: pl.DataFrame
    stamps: pl.DataFrame
    watched: pl.DataFrame


def survey(scan: Scan, reading: Reading, runner: Runner, carry: bool) -> tuple[Dataset, Codebook]:
    """With `carry`, the columns that have no role are kept for the output."""
    sample = scan.sample()
    roles = _roles(sample, reading)
    note, others = roles.describe(), roles.others if carry else []
    found = _collect(scan, sample, roles._replace(others=others), runner)
    modes, keys, series = index_series(found.series, roles.keys, reading.all_pairs)
    _refuse_twins(modes)
    series_of = Lookup(found.series.select(roles.keys), series)
    stamp_of = Lookup(found.stamps.select(roles.time), np.arange(len(found.stamps)))
    placement = _place(found, roles, reading, series_of(found.watched), stamp_of)
    dtypes = {
        name: parse_numbers(sample, name, reading.decimal).floats.dtype for name in roles.values
    }
    measures = {name: Measure(np.empty((len(keys), 0), dtype)) for name, dtype in dtypes.items()}
    rows = np.full((len(keys), 1), -1, np.int32)
    rows[series, 0] = np.arange(len(series))
    _refuse_varying(found.series.select(others), rows[series, 0])
    carried = {name: Carried(found.series[name], rows) for name in others}
    layout = LongLayout(tuple(data_columns(sample)), carried)
    outline = Dataset(measures, keys, modes, placement.axis, layout, (note,))
    return outline, Codebook(roles, reading, series_of, stamp_of, placement)


def _roles(sample: pl.DataFrame, reading: Reading) -> Roles:
    records = reading.keys is None and (flows.find_dialect(sample) or atlas.is_ping(sample))
    if records or reading.flows_by:
        raise needs_one_piece("flow or ping records", "add them up into a row a series and slot")
    roles = find_roles(sample, reading)
    if roles.wide:
        raise needs_one_piece("a wide table", "save it with a row for each series and time")
    return roles


def _collect(scan: Scan, sample: pl.DataFrame, roles: Roles, runner: Runner) -> _Found:
    batches = scan.batches(runner.budget.piece_cells)
    watched = sample.select(roles.keys).unique(maintain_order=True)
    watched = watched.gather_every(len(watched) // WATCHED_SERIES + 1)
    task = partial(_find, roles=roles, watched=watched, most=WATCHED_ROWS // len(batches) + 100)
    found: list[_Found] = []
    for done, more in enumerate(runner.map(task, batches), 1):
        found.append(more)
        # Waiting until the new rows outnumber the old keeps the work in proportion to the rows.
        sizes = [len(each.series) + len(each.stamps) for each in found]
        if sum(sizes) > 2 * sizes[0] or done == len(batches):
            found = [_distinct(_Found(*map(pl.concat, zip(*found, strict=True))), roles)]
            series, stamps = map(len, found[0][:2])
            what = f"numbering {series:,} or more series and {stamps:,} or more times"
            runner.budget.require(
                (series + stamps) * LABEL_BYTES, what, "round the times, or name fewer --keys"
            )
        progress.advance("listing series and times", done, len(batches))
    return found[0]


def _find(batch: Batch, roles: Roles, watched: pl.DataFrame, most: int) -> _Found:
    table = rows = batch.read()
    if roles.keys:
        rows = table.join(watched, roles.keys, "semi", nulls_equal=True, maintain_order="left")
    series = table.select(LINE, FILE, *roles.keys, *roles.others)
    return _distinct(_Found(series, table.select(LINE, FILE, roles.time), rows.head(most)), roles)


def _distinct(found: _Found, roles: Roles) -> _Found:
    named = roles.keys + roles.others
    series = distinct(found.series, named)
    if roles.others and len(series) > len(distinct(series, roles.keys)):
        raise _varying(roles.others)
    return _Found(series, distinct(found.stamps, [roles.time]), found.watched)


def _place(
    found: _Found, roles: Roles, reading: Reading, series: np.ndarray, stamp_of: Lookup
) -> Placement:
    """The placement of the distinct times, each taken as a series of its own."""
    stamps, count = found.stamps, len(found.stamps)
    series = np.unique(series, return_inverse=True)[1]
    table = pl.concat([found.watched.select(stamps.columns), stamps])
    owners = np.concatenate([series, series.max(initial=0) + 1 + np.arange(count)])
    both = place(table, roles.time, owners.astype(np.int32), 1, reading)

    def part(rows: slice) -> Placement:
        own = replace(both.stamps, codes=both.stamps.codes[rows])
        return replace(
            both, table=table[rows], stamps=own, series=owners[rows], slots=both.slots[rows]
        )

    watched, each = part(slice(len(series))), part(slice(len(series), None))
    if not np.array_equal(each.slots[stamp_of(found.watched)], watched.slots):
        raise needs_one_piece(
            "a time that falls in different slots for different rows", "round the times, in UTC"
        )
    for name in roles.values if reading.counter is None and len(series) else ():
        refuse_cumulative(name, parse_numbers(found.watched, name, reading.decimal), watched)
    return each


def _refuse_twins(modes: tuple[Mode, ...]) -> None:
    for name, labels in modes:
        if has_twins(labels):
            what = f"column {name!r}, with labels that differ only in letter case or punctuation,"
            raise needs_one_piece(what, "spell each label one way")


def _refuse_varying(others: pl.DataFrame, chosen: np.ndarray) -> None:
    if others.columns and not others[chosen].equals(others):
        raise _varying(others.columns)


def _varying(names: list[str]) -> Exception:
    what = f"an extra column that changes within a series (one of {listed(names)})"
    return needs_one_piece(what, "drop it, or name it in --keys or --values")

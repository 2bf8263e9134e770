"""What a Parquet table's census shows: its series, its time grid, and how to read its rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from netmend.parsing.columns import data_columns
from netmend.parsing.options import Reading, listed
from netmend.parsing.pinning import pinned
from netmend.run.blocks.census import LABEL_BYTES, TICK, Census, changing, take_census
from netmend.run.blocks.extras import extras_of
from netmend.run.blocks.lookup import Lookup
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


@dataclass(frozen=True)
class Codebook:
    """`series` gives the rows of a long table theirs. In a wide one, `roles.values` lists them."""

    roles: Roles
    series: Lookup | None
    slotting: Slotting


def survey(scan: Scan, reading: Reading, runner: Runner, carry: bool) -> Codebook:
    """With `carry`, the columns that have no role are kept for the output."""
    sample = scan.sample()
    roles = _roles(sample, reading)
    reading = pinned(reading, sample, roles.time, roles.values)
    known = known_columns(sample, roles, reading)
    others = roles.others if carry else []
    found = take_census(scan, sample, roles._replace(others=others), reading, runner)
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
        series_of = Lookup(found.series, roles.keys, series)
        watched = np.unique(series_of(found.watched), return_inverse=True)[1].astype(np.int32)
    placement = _place(found, roles, reading, watched)
    rows = np.full((1 if roles.wide else len(keys), 1), -1, np.int32)
    rows[series, 0] = np.arange(len(series))
    respelt = changing(found.series, others, rows[:, 0], series)
    steady = [name for name in others if name in found.series and name not in respelt]
    carried = {name: Carried(found.series[name], rows) for name in steady}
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
    for name, kind in found.past_floats().items():
        if name in measures and name not in slotter.counters:
            measures[name] = replace(measures[name], exact=np.empty((len(keys), 0), kind))
    outline = Dataset(
        measures, keys, modes, placement.axis, layout, tuple(notes), tuple(describe(usual))
    )
    extras = extras_of(scan, sample.select(n for n in others if n not in steady), runner)
    return Codebook(roles, series_of, Slotting(outline, slotter, reading, tuple(known), extras))


def _roles(sample: pl.DataFrame, reading: Reading) -> Roles:
    records = reading.keys is None and (flows.find_dialect(sample) or atlas.is_ping(sample))
    if records or reading.flows_by:
        raise needs_one_piece("flow or ping records", "add them up into a row a series and slot")
    if reading.path_key:
        raise needs_one_piece("--path-key", "name the folders key=label instead")
    return find_roles(sample, reading)


def _place(found: Census, roles: Roles, reading: Reading, series: np.ndarray) -> Placement:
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

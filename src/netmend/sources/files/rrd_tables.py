"""Archives of one function and step, from many RRD files, as one table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import DOWN
from netmend.parsing.durations import SECOND, parse_duration, show_duration
from netmend.parsing.options import Reading, as_names, listed
from netmend.slots.dataset import Dataset
from netmend.slots.rates import of_rates
from netmend.sources.files.path_keys import PATH
from netmend.sources.files.rrd import FUNCTIONS, Archive, Database
from netmend.sources.files.rrd_history import needs_history, with_history
from netmend.sources.table import from_table

SOURCE = "ds"


class Member(NamedTuple):
    """One file's archive. `path` is the file's label."""

    path: str
    database: Database
    archive: Archive


def read_archives(databases: dict[str, Database], reading: Reading, lead_in: bool) -> Dataset:
    """The longest archive of each file at one step, which is the finest unless one is asked for."""
    function = (reading.variable or "AVERAGE").upper()
    wanted = None if reading.step is None else parse_duration(reading.step) // SECOND
    members = [Member(path, db, _choose(db, function, wanted)) for path, db in databases.items()]
    steps = sorted({member.archive.step for member in members})
    if len(steps) > 1 and wanted is None:
        raise NetmendError(
            f"the files have steps from {steps[0]} to {steps[-1]} seconds; pass --step "
            f"{steps[-1]}s, or mend copies with -o FOLDER"
        )
    together = max(overlapping(members), key=len)
    dataset = to_dataset(together, reading, len(members) > 1 or bool(reading.path_key), lead_in)
    if dataset is None:
        raise NetmendError("the RRD archives hold no known value; see --step and --values")
    note = f"the {function} archive with {show_duration(steps[-1] * SECOND)} rows"
    warnings = dataset.warnings
    if apart := sorted(set(databases) - {member.path for member in together}):
        warnings += (f"left out {listed(apart, 3)}, whose rows are from another time",)
    return replace(dataset, notes=(note,), warnings=warnings)


def _choose(database: Database, function: str, step: int | None) -> Archive:
    finest = min(database.archives, key=lambda archive: archive.step)
    own = [a for a in database.archives if a.function == function or a.step == database.step]
    if not own or function not in FUNCTIONS:
        raise NetmendError(
            f"{database.file.name} has no {function} archive; choose one with --variable, "
            f"such as {finest.function}"
        )
    own = [archive for archive in own if archive.function == function] or own
    return min(own, key=lambda archive: (archive.step != step, archive.step, -len(archive.values)))


def overlapping(members: Sequence[Member]) -> list[list[Member]]:
    """Groups that share most of their times, newest first. A dead device's file ends long ago."""
    groups: list[list[Member]] = []
    for member in sorted(members, key=lambda member: -member.archive.end):
        archive = member.archive
        lag = groups[-1][0].archive.end - archive.end if groups else np.inf
        if lag > archive.step * len(archive.values):
            groups.append([])
        groups[-1].append(member)
    return groups


def to_dataset(
    members: Sequence[Member], reading: Reading, keyed: bool = True, lead_in: bool = False
) -> Dataset | None:
    """A series for each file and data source that has a known value here, or None if none has.

    With `lead_in`, short archives with long gaps get earlier days to be learned from.
    """
    wanted = None if reading.values is None else set(as_names(reading.values))
    series = [
        (member, at, name)
        for member in members
        for at, name in enumerate(member.database.sources)
        if (wanted is None or name in wanted) and np.isfinite(member.archive.values[:, at]).any()
    ]
    if not series:
        return None
    archives = {path: archive for path, _, archive in members}
    start = min(archive.times[0] for archive in archives.values())
    if lead_in and reading.step is None and any(map(needs_history, archives.values())):
        archives = {path: with_history(db, archive) for path, db, archive in members}
    living = {path: alive(db, archives[path], reading.extend) for path, db, _ in members}
    times = np.unique(np.concatenate([archive.times for archive in archives.values()]))
    values = np.full((len(series), len(times)), np.nan)
    active = np.zeros(values.shape, bool)
    for number, ((path, _, own), at, _) in enumerate(series):
        # Made-up rows must not reach into the slots that are returned.
        longer = archives[path]
        kept = (longer.times < start) | (longer.times >= own.times[0])
        slots = np.searchsorted(times, longer.times[kept])
        values[number, slots] = longer.values[kept, at]
        active[number, slots] = living[path][kept, at]
    active[:, times < start] = np.isfinite(values[:, times < start])
    # An infinite value is neither a gap nor anything to learn from.
    active[np.isinf(values)], values[np.isinf(values)] = False, np.nan
    first, last = np.flatnonzero(active.any(axis=0))[[0, -1]]
    window = slice(first, last + 1)
    rows = np.repeat(np.arange(len(series), dtype=np.uint32), last + 1 - first)
    labels = {PATH: [m.path for m, _, _ in series]} if keyed else {}
    labels[SOURCE] = [name for _, _, name in series]
    ticks = np.tile(times[window], len(series)) * SECOND
    table = pl.DataFrame(
        {
            "time": pl.Series(ticks).cast(pl.Datetime("us", "UTC")),
            # As an enum, a label is kept exactly, and not tidied as if someone had typed it.
            **{key: pl.Series(x, dtype=pl.Enum(sorted(set(x))))[rows] for key, x in labels.items()},
            "value": values[:, window].ravel(),
            DOWN: ~active[:, window].ravel(),
        }
    )
    step = reading.step or timedelta(seconds=members[0].archive.step)
    roles: dict[str, Any] = {"time": "time", "keys": list(labels), "values": "value", "step": step}
    counter = reading.counter or False
    dataset = of_rates(from_table(table, replace(reading, **roles, counter=counter, extend=True)))
    made_up = int(np.count_nonzero(times[window] < start))
    return replace(dataset, lead_in=made_up) if made_up else dataset


def alive(database: Database, archive: Archive, extend: bool) -> np.ndarray:
    """Which of an archive's values lie within the life of their data source.

    A new file is full of unknown rows for the years before it was made, and those are no gaps.
    Nor are the last rows of a source that has been unknown for most of its finest archive.
    """
    if extend:
        return np.ones(archive.values.shape, bool)
    born = np.full(len(database.sources), np.inf)
    latest = -born
    archives = sorted(database.archives, key=lambda own: (own.step, -len(own.values)))
    for own in archives:
        known, times = np.isfinite(own.values), own.times[:, None]
        first = np.where(known, times, np.inf).min(axis=0)
        # A coarse row may be known from a part of its time, so it counts only if wholly earlier.
        born = np.where(first <= born, first - own.step, born)
        last = np.where(known, times, -np.inf).max(axis=0)
        latest = np.where(last - own.step >= latest, last, latest)
    finest, times = archives[0].times, archive.times[:, None]
    died = np.where(latest >= finest[len(finest) // 3], np.inf, latest)
    return ((times - archive.step >= born) & (times <= died)) | np.isfinite(archive.values)

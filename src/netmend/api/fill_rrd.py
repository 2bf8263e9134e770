"""`fill` for RRD files whose copies are wanted: every archive is mended, the finest first."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from netmend.api.filled import Filled
from netmend.errors import NetmendError
from netmend.parsing.options import Reading, as_names
from netmend.sinks.files.rrd import write_copies
from netmend.slots.dataset import Dataset
from netmend.sources.files.paths import Paths, format_of
from netmend.sources.files.read import read_databases
from netmend.sources.files.rrd import FUNCTIONS, Archive, Database
from netmend.sources.files.rrd_tables import Member, alive, overlapping, to_dataset
from netmend.storage import PathLike

_CONSOLIDATE: dict[str, Callable[..., np.ndarray]] = {"AVERAGE": np.mean, "MAX": np.max}
_CONSOLIDATE |= {"MIN": np.min, "LAST": lambda rows, axis: rows[:, -1]}


def mend_copies(
    paths: Paths, reading: Reading, out: PathLike, fill: Callable[[Dataset], Filled]
) -> Filled:
    """Write mended copies to `out`, and return the fill of the finest archives.

    A coarse row is consolidated from the finer rows under it, as rrdtool would have done, so that
    graphs agree at every zoom. Rows older than those are filled from their own archive.
    """
    if reading.step or reading.counter or reading.variable or reading.absent:
        raise NetmendError(
            "mended copies keep every archive as it is laid out; leave out --step, --counter, "
            "--variable and --absent"
        )
    originals = read_databases(paths)
    if format_of(out) == "rrd" and [db.header_size is None for db in originals.values()] != [False]:
        raise NetmendError(f"{out} can be the copy of one .rrd file only; name a folder")
    mended = {path: _editable(database) for path, database in originals.items()}
    results: list[Filled] = []
    for members in _alike(originals):
        for path, _, archive in members:
            _consolidate(mended[path], archive.function, archive.step, reading)
        for group in overlapping(members):
            if results and not any(_has_gaps(mended[m.path], m.archive, reading) for m in group):
                continue
            # Archives keep to UTC, whichever zone --exclude is written in.
            dataset = to_dataset(group, replace(reading, timezone=None), lead_in=True)
            if dataset is not None:
                filled = fill(dataset)
                _put_back(filled, mended, group[0].archive)
                results = results or [filled]
    if not results:
        raise NetmendError("the RRD archives hold no known value")
    write_copies(originals, {p: [a.values for a in db.archives] for p, db in mended.items()}, out)
    note = (
        f"{len(originals):,} RRD file{'s' * (len(originals) > 1)}, and filled "
        f"{_unknown(originals) - _unknown(mended):,} unknown values over all archives; "
        "what follows is about the finest"
    )
    (finest,) = results
    finest.mended = replace(finest.mended, dataset=replace(finest.mended.dataset, notes=(note,)))
    return finest


def _editable(database: Database) -> Database:
    archives = [replace(archive, values=archive.values.copy()) for archive in database.archives]
    return replace(database, archives=archives)


def _alike(databases: dict[str, Database]) -> list[list[Member]]:
    """For each step and function, the longest such archive of each file that has one."""
    groups: dict[tuple[int, int], dict[str, Member]] = defaultdict(dict)
    for path, database in databases.items():
        for archive in sorted(database.archives, key=lambda archive: len(archive.values)):
            kind = (archive.step, FUNCTIONS.index(archive.function))
            groups[kind][path] = Member(path, database, archive)
    return [list(groups[kind].values()) for kind in sorted(groups)]


def _matching(database: Database, function: str, step: int) -> list[Archive]:
    return [a for a in database.archives if (a.function, a.step) == (function, step)]


def _consolidate(database: Database, function: str, step: int, reading: Reading) -> None:
    """Unknown rows that a finer archive covers whole, from the finest that does."""
    finer = [
        archive
        for archive in sorted(database.archives, key=lambda archive: archive.step)
        if archive.step < step
        and step % archive.step == 0
        and (archive.function == function or archive.step == database.step)
    ]
    for coarse in _matching(database, function, step):
        for fine in finer:
            last = (coarse.times - fine.times[0]) // fine.step
            if len(rows := np.flatnonzero(last >= step // fine.step - 1)):
                under = fine.values[last[rows, None] - np.arange(step // fine.step)[::-1]]
                new, old = _CONSOLIDATE[function](under, axis=1), coarse.values[rows]
                coarse.values[rows] = np.where(np.isnan(old) & _wanted(database, reading), new, old)


def _wanted(database: Database, reading: Reading) -> np.ndarray:
    return np.isin(database.sources, as_names(reading.values or database.sources))


def _has_gaps(database: Database, like: Archive, reading: Reading) -> bool:
    return any(
        (np.isnan(a.values) & alive(database, a, reading.extend) & _wanted(database, reading)).any()
        for a in _matching(database, like.function, like.step)
    )


def _put_back(filled: Filled, databases: dict[str, Database], like: Archive) -> None:
    """Into the rows that are still unknown, within each data source's limits."""
    dataset, (estimate,) = filled.mended.dataset, filled.mended.estimates.values()
    times = dataset.time.ticks // 1_000_000
    for series, row in enumerate(estimate.values):
        path, source = dataset.series_labels(series)
        database = databases[path]
        at = database.sources.index(source)
        least, most = database.limits[:, at]
        row = np.where(row < least, least, np.where(row > most, most, row))
        for archive in _matching(database, like.function, like.step):
            _, slots, rows = np.intersect1d(times, archive.times, True, return_indices=True)
            old = archive.values[rows, at]
            archive.values[rows, at] = np.where(np.isnan(old), row[slots], old)


def _unknown(databases: dict[str, Database]) -> int:
    return sum(int(np.isnan(a.values).sum()) for db in databases.values() for a in db.archives)

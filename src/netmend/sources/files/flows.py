"""Flow records from nfdump, pmacct and goflow2, binned into a traffic matrix."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE, LINE, encode
from netmend.parsing.durations import DAY
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, as_names, listed
from netmend.slots.dataset import Dataset
from netmend.slots.series import index_series
from netmend.sources.files.flow_dialects import Dialect, find_dialect
from netmend.sources.files.flow_keys import flow_keys, labels
from netmend.sources.files.flow_sampling import sampling_rates
from netmend.sources.files.flow_silence import dropouts, silent_slots
from netmend.sources.files.flow_times import Pieces, cut_into_slots
from netmend.sources.long import from_long
from netmend.sources.roles import Roles

__all__ = ["find_dialect", "from_flows"]


def from_flows(table: pl.DataFrame, dialect: Dialect, reading: Reading) -> Dataset:
    """Each flow is spread over the slots that it lasts.

    A pair with no flow in a slot had no traffic, as long as each exporter that ever reports the
    pair was heard in that slot. Otherwise the cell is missing.
    """
    flows = dialect.fields(table).drop_nulls("bytes")  # pmacct's marker lines have none.
    if flows.is_empty():
        raise NetmendError(f"the {dialect.collector} output holds no flow records")
    keys, grouping = flow_keys(flows, dialect, reading.flows_by)
    series = index_series(keys, keys.columns, reading.all_pairs)[2]
    pieces, exporters = cut_into_slots(flows, reading), _exporters(flows)
    ticks = pieces.times.dt.epoch("us").to_numpy()
    owners = series if exporters is None else exporters
    rates, unsampled = sampling_rates(flows, owners, ticks[pieces.last], dialect.collector)
    dataset = _summed(flows, keys, series, pieces, rates, reading)

    slots = np.searchsorted(dataset.time.ticks, ticks, side="right") - 1
    cells, shape = (series[pieces.flows], slots), (len(dataset.keys), len(dataset.time.ticks))
    lost, doubtful = np.zeros(shape, bool), np.zeros(shape, bool)
    if reading.absent == "missing":
        lost = _counted(cells, shape) == 0
    elif reading.absent is None:
        lost = _unheard(
            cells, shape, pieces, np.zeros_like(series) if exporters is None else exporters
        )
        if exporters is None:
            doubtful = _dropped_out(cells, dataset, lost.sum(axis=0) < len(lost), pieces.step)
    lost[tuple(own[np.isnan(rates)[pieces.flows]] for own in cells)] = True
    note = f"{len(flows):,} {dialect.collector} flow records, binned by {grouping}"
    warnings = _warnings(dialect, unsampled, int(doubtful.sum()))
    dataset = _with_gaps(dataset, lost, doubtful, reading.extend)
    return replace(dataset, notes=(note,), warnings=dataset.warnings + warnings)


def _exporters(flows: pl.DataFrame) -> np.ndarray | None:
    """Each flow's exporter by number, unless the records do not name any."""
    routers = labels(flows, "src_router")
    if routers is None or routers.is_in(["", "0.0.0.0", "::"]).all():
        return None
    return encode(routers)[1]


def _summed(
    flows: pl.DataFrame,
    keys: pl.DataFrame,
    series: np.ndarray,
    pieces: Pieces,
    rates: np.ndarray,
    reading: Reading,
) -> Dataset:
    """The traffic in each cell, which is zero where there is no flow."""
    names, known = (
        as_names(reading.values or "bytes"),
        [n for n in ("bytes", "packets") if n in flows],
    )
    if unknown := [name for name in names if name not in known]:
        raise NetmendError(f"flows have the values {listed(known)}, not {listed(unknown)}")
    counts = {
        name: np.nan_to_num(parse_numbers(flows, name).floats * rates)[pieces.flows] * pieces.shares
        for name in names
    }
    parts = pl.DataFrame(
        {"time": pieces.times, "series": series[pieces.flows], "row": pieces.flows} | counts
    )
    sums = parts.group_by("time", "series", maintain_order=True).agg(
        pl.first("row"), pl.sum(*counts)
    )
    origin = keys.with_columns(flows[name] for name in (LINE, FILE) if name in flows)
    table = pl.DataFrame([sums["time"], *origin[sums["row"]], *sums.select(list(counts))])
    step = timedelta(microseconds=pieces.step)
    reading = replace(reading, step=step, absent="zero", extend=True, counter=False, repeats="sum")
    return from_long(table, Roles("time", keys.columns, list(counts), []), reading)


def _counted(cells: tuple[np.ndarray, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(np.ravel_multi_index(cells, shape), minlength=np.prod(shape)).reshape(shape)


def _unheard(
    cells: tuple[np.ndarray, np.ndarray],
    shape: tuple[int, int],
    pieces: Pieces,
    exporters: np.ndarray,
) -> np.ndarray:
    """The cells of each exporter's pairs while it was silent, and every cell while all were."""
    series, slots = cells
    lost, nobody = np.zeros(shape, bool), np.ones(shape[1], bool)
    senders = exporters[pieces.flows]
    for own in np.split(np.argsort(senders, kind="stable"), np.cumsum(np.bincount(senders))[:-1]):
        flowing, ending = (
            np.bincount(slots[x], minlength=shape[1]) for x in (own, own[pieces.last[own]])
        )
        silent = silent_slots(flowing, ending)
        lost[np.unique(series[own])] |= silent
        nobody &= silent
    return lost | nobody


def _dropped_out(
    cells: tuple[np.ndarray, np.ndarray], dataset: Dataset, heard: np.ndarray, step: int
) -> np.ndarray:
    """Steady pairs that fall silent, and all the pairs of a steady origin that does."""
    (series, slots), origins = cells, dataset.keys[:, 0]
    pairs = _counted(cells, (len(origins), len(heard)))
    whole = _counted((origins[series], slots), (origins.max() + 1, len(heard)))
    return dropouts(pairs, heard, DAY // step) | dropouts(whole, heard, DAY // step)[origins]


def _with_gaps(dataset: Dataset, lost: np.ndarray, doubtful: np.ndarray, extend: bool) -> Dataset:
    """A pair that drops out for good may really have ended, so nothing is invented there."""
    gaps = lost | doubtful
    begun, goes_on = (
        np.logical_or.accumulate(~gaps[:, ::way], axis=1)[:, ::way] for way in (1, -1)
    )
    inactive = doubtful & ~(begun & goes_on | extend)
    measures = {
        name: replace(measure, values=np.where(gaps, np.nan, measure.values), inactive=inactive)
        for name, measure in dataset.measures.items()
    }
    return replace(dataset, measures=measures)


def _warnings(dialect: Dialect, unsampled: int, doubtful: int) -> tuple[str, ...]:
    warnings = {
        f"{unsampled:,} records come from exporters that never state a sampling rate, while others "
        "do; they count as unsampled": unsampled,
        f"steady traffic drops to nothing in {doubtful:,} cells, which were taken as a silent "
        f"exporter's; to be sure, export {dialect.columns['src_router'][0]!r} too, or pass "
        "--absent zero": doubtful,
    }
    return tuple(text for text, count in warnings.items() if count)

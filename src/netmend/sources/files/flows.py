"""Flow records from nfdump, pmacct and goflow2, binned into a traffic matrix."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE, LINE, encode
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, as_names, listed
from netmend.slots.dataset import Dataset
from netmend.slots.series import index_series
from netmend.sources.files.flow_dialects import Dialect, find_dialect
from netmend.sources.files.flow_keys import flow_keys, labels
from netmend.sources.files.flow_sampling import sampling_rates
from netmend.sources.files.flow_silence import FlowCells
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
    senders = None if exporters is None else exporters[pieces.flows]
    cells = FlowCells(dataset, series[pieces.flows], slots, pieces, senders)
    absence = cells.absence(reading.absent, reading.extend)
    absence.missing[cells.counted(np.isnan(rates)[pieces.flows]) > 0] = True
    measures = {
        name: replace(
            own, values=np.where(absence.missing, np.nan, own.values), inactive=absence.inactive
        )
        for name, own in dataset.measures.items()
    }
    note = f"{len(flows):,} {dialect.collector} flow records, binned by {grouping}"
    warnings = dataset.warnings + _warnings(dialect, unsampled, absence.guessed)
    return replace(dataset, measures=measures, notes=(note,), warnings=warnings)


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
        name: np.nan_to_num(parse_numbers(flows, name, reading.decimal).floats * rates)[
            pieces.flows
        ]
        * pieces.shares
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


def _warnings(dialect: Dialect, unsampled: int, doubtful: int) -> tuple[str, ...]:
    warnings = {
        f"{unsampled:,} records come from exporters that never state a sampling rate, while others "
        "do; they count as unsampled": unsampled,
        f"steady traffic drops to nothing in {doubtful:,} cells, which were taken as a silent "
        f"exporter's; to be sure, export {dialect.columns['src_router'][0]!r} too, or pass "
        "--absent zero": doubtful,
    }
    return tuple(text for text, count in warnings.items() if count)

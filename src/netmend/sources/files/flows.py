"""Flow records from nfdump, pmacct and goflow2, binned into a traffic matrix."""

import ipaddress
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import encode_labels, locate
from netmend.parsing.durations import SECOND, parse_duration
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, as_names, listed
from netmend.parsing.stamps import parse_stamps
from netmend.slots.dataset import Dataset, Measure
from netmend.slots.grid import place
from netmend.slots.series import index_series
from netmend.slots.steps import find_step
from netmend.sources.long import LongLayout


class Dialect(NamedTuple):
    """A collector's column names. `routers` are the exporter and the next hop."""

    collector: str
    time: str
    counts: tuple[str, str]
    addresses: tuple[str, str]
    systems: tuple[str, str]
    routers: tuple[str, str]


_COUNTS = ("bytes", "packets")
_PMACCT = (_COUNTS, ("ip_src", "ip_dst"), ("as_src", "as_dst"), ("peer_ip_src", "peer_ip_dst"))
_GOFLOW = (_COUNTS, ("src_addr", "dst_addr"), ("src_as", "dst_as"), ("sampler_address", "next_hop"))
_NFDUMP = (_COUNTS, ("srcAddr", "dstAddr"), ("srcAS", "dstAS"), ("routerIP", "nextIP"))
DIALECTS = (
    Dialect("nfdump", "ts", ("ibyt", "ipkt"), ("sa", "da"), ("sas", "das"), ("ra", "nh")),
    Dialect("nfdump", "firstSeen", *_NFDUMP),
    Dialect("pmacct", "stamp_inserted", *_PMACCT),
    Dialect("pmacct", "timestamp_start", *_PMACCT),
    Dialect("goflow2", "time_flow_start_ns", *_GOFLOW),
)
DEFAULT_STEP = 300 * SECOND


def find_dialect(table: pl.DataFrame) -> Dialect | None:
    return next((d for d in DIALECTS if d.time in table and d.counts[0] in table), None)


def from_flows(table: pl.DataFrame, dialect: Dialect, reading: Reading) -> Dataset:
    """A flow counts in the slot where it starts.

    A pair with no flow in a slot had no traffic, as long as each exporter that ever reports the
    pair sent something in that slot. Otherwise the cell is missing.
    """
    table = _records(table, dialect)
    table, names, grouping = _with_keys(table, dialect, reading.flows_by)
    modes, keys, series = index_series(table, names, reading.all_pairs)
    table, step = _with_slot_times(table, dialect, reading)
    placement = place(table, "time", series, len(keys), Reading(step=step / SECOND))
    shape = (len(keys), len(placement.axis.labels))
    cells = series.astype(np.int64) * shape[1] + placement.slots
    if reading.absent is None:
        missing = _unreported(table, dialect.routers[0], series, placement.slots, shape)
    else:
        missing = np.full(shape, reading.absent == "missing")
        missing.ravel()[cells] = False
    measures = {}
    for name, counts in _counts(table, dialect, reading).items():
        totals = np.bincount(cells, counts, missing.size).reshape(shape)
        measures[name] = Measure(np.where(missing, np.nan, totals))
    note = f"{len(table):,} {dialect.collector} flow records, binned by {grouping}"
    return Dataset(measures, keys, modes, placement.axis, LongLayout(), (note,))


def _records(table: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    """Without pmacct's marker lines. A flow with no time cannot be placed."""
    table = table.drop_nulls(dialect.counts[0])
    if table.is_empty():
        raise NetmendError(f"the {dialect.collector} output holds no flow records")
    unset = table[dialect.time].cast(pl.String).str.contains(r"^\s*(0000-|1970-01-01|0$)")
    if unset.any():
        raise NetmendError(
            f"{locate(table, unset.arg_true()[0])}: the flow's time is unset, as it is in "
            f"{unset.sum():,} records; filter them out, or have the exporter send start times"
        )
    return table


def _with_keys(
    table: pl.DataFrame, dialect: Dialect, by: str | None
) -> tuple[pl.DataFrame, list[str], str]:
    if by is None:
        numbered = any(
            name in table and set(_labels(table[name]).unique()) - {"0"} for name in dialect.systems
        )
        by = "as" if numbered else "prefix" if dialect.addresses[0] in table else "router"
    prefix = re.fullmatch(r"(?:prefix)?(?:/?(\d+)(?:,/?(\d+))?)?", by.lower())
    sources = {"as": dialect.systems, "router": dialect.routers}.get(by.lower(), dialect.addresses)
    if not (prefix or by.lower() in ("as", "router")):
        raise NetmendError(f"--flows-by takes as, router, prefix or a length like /16, not {by!r}")
    keys = {
        key: _labels(table[name])
        for key, name in zip(("origin", "destination"), sources, strict=True)
        if name in table
    }
    if not keys:
        raise NetmendError(f"the flows have no column {listed(sources)}; choose another --flows-by")
    if prefix:
        lengths = {4: int(prefix[1] or 24), 6: int(prefix[2] or 48)}
        keys = {key: _networks(addresses, lengths) for key, addresses in keys.items()}
        by = f"/{lengths[4]} prefix (/{lengths[6]} for IPv6)"
    return table.with_columns(**keys), list(keys), "AS" if by == "as" else by


def _labels(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().fill_null("")


def _networks(addresses: pl.Series, lengths: dict[int, int]) -> pl.Series:
    def network(text: str) -> str:
        length = lengths[6 if ":" in text else 4]
        return str(ipaddress.ip_network((text, length), strict=False)) if text else "none"

    distinct, codes = encode_labels(addresses)
    try:
        return pl.Series([network(text) for text in distinct]).gather(codes)
    except ValueError as error:
        raise NetmendError(f"cannot bin by prefix: {error}; for nfdump, add -6") from error


def _with_slot_times(
    table: pl.DataFrame, dialect: Dialect, reading: Reading
) -> tuple[pl.DataFrame, int]:
    stamps = parse_stamps(table, dialect.time, reading)
    step = DEFAULT_STEP
    if reading.step is not None:
        step = parse_duration(reading.step)
    elif dialect.time == "stamp_inserted" and len(stamps.ticks) > 1:
        step = find_step(stamps.ticks, stamps.codes, np.zeros(len(table), np.int32)) or step
    starts = stamps.ticks - (stamps.ticks + stamps.offset) % step
    zone = (reading.timezone or "UTC") if stamps.zoned else None
    times = pl.Series(starts).cast(pl.Datetime("us", zone)).gather(stamps.codes)
    return table.with_columns(time=times), step


def _counts(table: pl.DataFrame, dialect: Dialect, reading: Reading) -> dict[str, np.ndarray]:
    """goflow2 alone leaves its counts unscaled by the sampling rate."""
    columns = {new: old for new, old in zip(_COUNTS, dialect.counts, strict=True) if old in table}
    wanted = as_names(reading.values or "bytes")
    if unknown := [name for name in wanted if name not in columns]:
        raise NetmendError(f"flows have the values {listed(list(columns))}, not {listed(unknown)}")
    scale = np.ones(1)
    if dialect.collector == "goflow2" and "sampling_rate" in table:
        scale = np.fmax(parse_numbers(table, "sampling_rate").floats, 1)
    return {name: parse_numbers(table, columns[name]).floats * scale for name in wanted}


def _unreported(
    table: pl.DataFrame, column: str, series: np.ndarray, slots: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    exporters = encode_labels(table[column])[1] if column in table else np.zeros_like(series)
    reporting = np.zeros((exporters.max() + 1, shape[1]), bool)
    reporting[exporters, slots] = True
    carries = np.zeros((len(reporting), shape[0]), bool)
    carries[exporters, series] = True
    missing = np.zeros(shape, bool)
    missing[:, ~reporting.any(axis=0)] = True
    for pairs, sent in zip(carries, reporting, strict=True):
        missing[pairs] |= ~sent
    return missing

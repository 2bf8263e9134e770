"""Simulated traffic as other tools write it, and a bare library's reading of the same files."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl

from benchmarks import rrd
from benchmarks.interface_forms import simulated

START, STEP, NODES = 1772409600, 300, 12
PAIRS = NODES**2


class Tool(NamedTuple):
    """`write(folder, records)` makes files of about that many; `parse` is a library on one."""

    write: Callable[[Path, int], None]
    parse: Callable[[Path], object]


def _slots(records, series=PAIRS):
    return max(records // series, 12)


def _xml(folder, records):
    for slot, matrix in enumerate(simulated((NODES, NODES, _slots(records)), 1).T):
        stamp = datetime.fromtimestamp(START + STEP * slot, UTC).strftime("%Y%m%d-%H%M")
        demands = "".join(
            f"<demand><source>n{a}</source><target>n{b}</target>"
            f"<demandValue>{value:.6f}</demandValue></demand>\n"
            for (a, b), value in np.ndenumerate(matrix)
        )
        meta = f"<meta><granularity>5min</granularity><time>{stamp}</time><unit>M</unit></meta>"
        (folder / f"{stamp}.xml").write_text(
            f"<network>{meta}<demands>{demands}</demands></network>"
        )


def _abilene(folder, records):
    slots = _slots(records)
    values = simulated((PAIRS, slots), 1).T.repeat(5, axis=1)
    for week, start in enumerate(range(0, slots, 2016), 1):
        pl.DataFrame(values[start : start + 2016]).write_csv(
            folder / f"X{week:02}", separator=" ", include_header=False, float_precision=4
        )


def _flow_records(records):
    rng = np.random.default_rng(0xF10)
    packets = 1 + rng.geometric(0.02, records)
    return pl.DataFrame(
        {
            "ms": 1000 * START + np.sort(rng.integers(0, 1000 * STEP * 288, records)),
            "duration": rng.exponential(20, records).round(3),
            "src_as": 64500 + rng.integers(0, NODES, records),
            "dst_as": 64500 + rng.integers(0, NODES, records),
            "host": rng.integers(1, 255, records),
            "packets": packets,
            "bytes": packets * rng.integers(64, 1500, records),
        }
    ).with_columns(
        pl.format("10.{}.0.{}", pl.col(f"{side}_as") % 100, "host").alias(f"{side}_addr")
        for side in ("src", "dst")
    )


def _nfdump(folder, records):
    first = pl.from_epoch("ms", "ms").dt.to_string("%Y-%m-%d %H:%M:%S%.3f")
    names = {"srcAddr": "src_addr", "dstAddr": "dst_addr", "srcAS": "src_as", "dstAS": "dst_as"}
    _flow_records(records).select(
        first.alias("firstSeen"), "duration", "packets", "bytes", **names
    ).write_csv(folder / "flows.csv")


def _goflow2(folder, records):
    start = pl.col("ms") * 10**6
    _flow_records(records).select(
        pl.exclude("ms", "duration", "host"),
        time_flow_start_ns=start,
        time_flow_end_ns=start + (pl.col("duration") * 1e9).cast(pl.Int64),
        sampling_rate=100,
    ).write_ndjson(folder / "flows.jsonl")


def _atlas(folder, records):
    lines = (
        json.dumps(
            {
                "prb_id": 6000 + probe,
                "dst_addr": f"192.0.2.{target}",
                "timestamp": START + STEP * slot + (7 * probe + slot % 3) % 60,
                "result": [{"rtt": round(rtt + n, 3)} for n in (-0.1, 0, 0.1)],
                "avg": round(rtt, 3),
            }
        )
        for (probe, target, slot), rtt in np.ndenumerate(
            simulated((NODES, NODES, _slots(records)), 1)
        )
    )
    (folder / "ping.jsonl").write_text("\n".join(lines))


def _mrtg(folder, records):
    """A log has 600 rows at the finest step, which is the one that is read."""
    steps = np.repeat([300, 1800, 7200, 86400], [600, 600, 600, 730])
    times = START - np.cumsum([0, *steps[:-1]])
    for port, rates in enumerate(1000 * simulated((records // 1200 + 1, 2, len(times)), 1)):
        rows = pl.DataFrame(np.column_stack([times, *rates, *rates]).astype(np.int64))
        text = rows.write_csv(separator=" ", include_header=False)
        (folder / f"port{port}.log").write_text(f"{START} 1 1\n{text}")


def _rrd(folder, records):
    rng = np.random.default_rng(0)
    for port in range(records // 12_000 + 1):
        rrd.create(folder / f"port{port}.rrd", rng)


TOOLS = {
    "SNDlib XML": Tool(_xml, ElementTree.parse),
    "Abilene": Tool(_abilene, np.loadtxt),
    "nfdump CSV": Tool(_nfdump, lambda path: pl.read_csv(path, try_parse_dates=True)),
    "goflow2 JSON": Tool(_goflow2, pl.read_ndjson),
    "RIPE Atlas": Tool(_atlas, pl.read_ndjson),
    "MRTG": Tool(_mrtg, lambda path: np.loadtxt(path, np.int64, skiprows=1)),
    "RRD": Tool(_rrd, lambda path: rrd.rrdtool("fetch", path, "AVERAGE")),
}

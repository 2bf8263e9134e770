"""Bill a month of 50 ports from their SNMP counters, against the true slots.

The ports carry Abilene's `links`, or its far burstier `pairs` of routers, and are polled badly. The
traffic is even within each five minutes or, where `restless`, varies from minute to minute.
"""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import netmend
from benchmarks.cases import trace
from benchmarks.harness import Line, parser_for, report, simulated_traffic

STEP, DAY, START = 300, 288, 1_772_323_200  # 1 March 2026
LATE = 120
PORTS_A_DEVICE = 5
DIRECTIONS = ["in", "out"]


class Month(NamedTuple):
    """`octets` has the true slots, shape (2, ports, slots), and `polls` what the poller wrote.

    `reset` marks the rebooted ports, and `busy` those that wrap dozens of times in an outage.
    """

    octets: np.ndarray
    polls: pl.DataFrame
    reset: np.ndarray
    busy: np.ndarray


def abilene_ports(kind: str, seed: int, ports: int = 50, days: int = 31) -> np.ndarray:
    """Octets in a slot, in and out. Odd seeds take May 2004, and even ones July.

    The "links" are both ends of the backbone's, each router's edge, and as many of the largest
    "pairs" of routers as make up the number.
    """
    first = 10080 if seed % 2 else 27648
    x = trace("abilene")["x"][..., first : first + days * DAY].astype(float) * 1000 / 8 * STEP
    a, b = np.triu_indices(len(x), 1)
    pairs = np.array([x[a, b], x[b, a]])
    pairs = pairs[:, np.argsort(-pairs.sum(axis=(0, 2)))]
    if kind == "pairs":
        return pairs[:, :ports]
    network = trace("abilene_routing")
    loads, ends = np.tensordot(network["routing"], x, 2), network["ends"].tolist()
    links = np.array([loads, loads[[ends.index(own[::-1]) for own in ends]]])
    return np.hstack([links, [x.sum(axis=1), x.sum(axis=0)], pairs])[:, :ports]


def poll(octets: np.ndarray, seed: int, restless: bool = False, late: int = LATE) -> Month:
    """Ten devices' polls. Every fourth port has 32-bit counters, at 10 and 100 Mbit/s in turn."""
    rng, (_, ports, slots) = np.random.default_rng(seed), octets.shape
    narrow, busy = np.arange(ports) % 4 == 3, np.arange(ports) % 8 == 7
    most = 0.9 * np.where(busy, 1e8, 1e7)[:, None] / 8 * STEP
    scale = most / 3 / np.quantile(octets, 0.95, axis=2, keepdims=True).max(axis=0)
    octets = np.where(narrow[:, None], np.minimum(octets * scale, most), octets)
    counted = np.pad(_minutes(octets, rng, restless).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    tables, reset = [], np.zeros(ports, bool)
    for port in range(ports):
        device = port // PORTS_A_DEVICE
        if port % PORTS_A_DEVICE == 0:
            due, reboot = _schedule(device, slots, rng)
        times = np.minimum(due + rng.integers(late + 1, size=len(due)), slots * STEP)
        failed, kept = rng.random(len(due)) < 0.002, rng.random(len(due)) > 0.01
        columns = {"time": START + times, "port": f"port{port:02}", "customer": f"c{port % 12:02}"}
        for name, own in zip(DIRECTIONS, counted[:, port], strict=True):
            true = np.interp(np.append(times, reboot), 60 * np.arange(len(own)), own).astype(int)
            shown = true[:-1] + np.where(times < reboot, rng.integers(10**15), -true[-1])
            shown = np.where(failed, 0, shown % 2**32 if narrow[port] else shown)
            columns |= {name: shown}
        tables.append(pl.DataFrame(columns | {"failed": failed}).filter(kept))
        reset[port] = reboot < np.inf
    return Month(octets, pl.concat(tables).sort("time"), reset, busy)


def _minutes(octets: np.ndarray, rng: np.random.Generator, restless: bool) -> np.ndarray:
    """Restless minutes follow the slots' trend, with noise that would explain a slot's own."""
    shares = np.ones((*octets.shape, 5))
    if restless:
        logs = np.log1p(octets)
        noise = np.median(np.abs(np.diff(logs)), axis=2)[..., None, None] * 5**0.5
        trend = np.clip(np.gradient(logs, axis=2), -1, 1)[..., None] * np.linspace(-0.4, 0.4, 5)
        shares = np.exp(trend + noise * rng.normal(size=shares.shape))
    minutes = octets[..., None] * shares / shares.sum(axis=3, keepdims=True)
    return minutes.reshape(*octets.shape[:2], -1)


def _schedule(device: int, slots: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The seconds at which a device's polls are due, and that of its reboot."""
    polls, day = np.arange(slots + 1), slots // 31
    lost, reboot = np.zeros(len(polls), bool), np.inf
    for length in (day // 24, day // 8, day // 2):
        first = rng.integers(day, slots - 3 * day)
        lost[first : first + length] = True
    if device == 1:
        reboot = rng.uniform(0.2, 0.8) * slots * STEP
    elif device == 2:
        reboot = (first + length / 2) * STEP
    elif device == 3:
        lost[-2 * day :] = True
    elif device == 4:
        lost[2 * slots // 3 + 1 :: 2] = True  # The last third is polled every ten minutes.
    return STEP * polls[~lost], reboot


def billed(octets: np.ndarray) -> np.ndarray:
    """The 95th percentile of the larger direction, in bit/s."""
    return np.quantile(octets.max(axis=0), 0.95, axis=-1, method="inverted_cdf") * 8 / STEP


def by_raw_differences(polls: pl.DataFrame, timed: bool) -> np.ndarray:
    """Each poll's difference from the last, as one slot's or over the time between the two.

    A 32-bit fall is taken for a wrap, and zeros and other falls are left out.
    """
    rates = []
    for _, port in (
        polls.filter(pl.col("in") > 0).sort("port", "time").group_by("port", maintain_order=True)
    ):
        counts, waits = port[DIRECTIONS].to_numpy().T, np.diff(port["time"])
        rises = np.diff(counts) % 2**32 if counts.max() < 2**32 else np.diff(counts)
        seconds = waits if timed else STEP * np.maximum(np.rint(waits / STEP), 1)
        rates.append(billed((rises * STEP / seconds)[:, (rises >= 0).all(axis=0)]))
    return np.array(rates)


def bill(month: Month) -> Iterator[Line]:
    table, began = month.polls.select("time", "port", *DIRECTIONS), time.process_time()
    filled = netmend.fill(
        table, counter=True, rate="bit/s", end=START + STEP * month.octets.shape[2]
    )
    found, truth = filled.quantile(0.95, max_of=DIRECTIONS), billed(month.octets)
    seconds = time.process_time() - began
    errors = 100 * (found["value"].to_numpy() / truth - 1)
    raw, timed = (
        np.abs(by_raw_differences(month.polls, t) / truth - 1) * 100 for t in (False, True)
    )
    volumes = _volume_errors(month, filled)
    yield Line("worst error of a volume, %", volumes[~month.reset & ~month.busy].max(), "<", 0.1)
    yield Line("  of a busy 32-bit port", volumes[~month.reset & month.busy].max())
    yield Line("  of a rebooted port", volumes[month.reset].max())
    yield Line("mean error of the percentiles, %", np.abs(errors).mean(), "<", 0.5)
    yield Line("  with its sign", errors.mean())
    yield Line("  worst", np.abs(errors).max())
    yield Line("  of raw differences", raw.mean())
    yield Line("  of differences over the time between polls", timed.mean())
    yield Line(
        "  ours over the better of those",
        np.abs(errors).mean() / min(raw.mean(), timed.mean()),
        "<",
        1,
    )
    held = (found["lower"].to_numpy() <= truth) & (truth <= found["upper"].to_numpy())
    yield Line("share of ports whose bounds hold the truth", held.mean(), "≥", 0.85)
    yield Line(
        "median width of the bounds, %", 100 * np.median((found["upper"] - found["lower"]) / truth)
    )
    yield Line("CPU seconds", seconds)


def _volume_errors(month: Month, filled: netmend.Filled) -> np.ndarray:
    """Over the slots between a port's first and last sound polls."""
    sound = month.polls.filter(~pl.col("failed")).group_by("port")
    ends = sound.agg(first=pl.col("time").min(), last=pl.col("time").max()).sort("port")
    first, last = (ends["first", "last"].to_numpy().T[..., None] - START) / STEP
    slots = np.arange(month.octets.shape[2])
    inside = (slots >= first) & (slots + 1 <= last)
    rates = filled.values.sort("port", "time")[DIRECTIONS].to_numpy().T
    ours = rates.reshape(*month.octets.shape[:2], -1)[..., 1:] * STEP / 8
    errors = ours.sum(axis=2, where=inside) / month.octets.sum(axis=2, where=inside) - 1
    return 100 * np.abs(errors).max(axis=0)


def ports(kind: str, restless: bool, seed: int, quick: bool) -> Iterator[Line]:
    if quick:
        octets = 1e8 * simulated_traffic(8, 31 * 24).astype(float).reshape(2, 32, -1)[:, :25]
    return bill(poll(octets if quick else abilene_ports(kind, seed), seed, restless))


def real(seed: int, quick: bool) -> Iterator[Line]:
    """Cisco's testbed counters, against each one's last reading less its first."""
    if quick:
        return
    path = Path(os.environ["NETMEND_DATA"], "raw", "counters", "cisco_telemetry.csv.gz")
    table, keys = pl.read_csv(path).sort("time"), ["Producer", "interface-name"]
    counters = pl.exclude("time", *keys)
    truth = table.group_by(keys).agg(counters.last() - counters.first()).sort(keys).drop(keys)
    sums = netmend.fill(path, counter=True).values.group_by(keys).agg(counters.sum())
    ours = sums.sort(keys)[truth.columns].to_numpy()
    errors = np.abs(ours - truth.to_numpy()) / np.maximum(truth.to_numpy(), 1)
    yield Line("worst error of a volume, %", 100 * errors.max(), "<", 0.1)


PARTS = {
    f"{kind}{'-restless' * restless}": partial(ports, kind, restless)
    for kind in ("links", "pairs")
    for restless in (False, True)
} | {"real": real}


def main(arguments: list[str] | None = None) -> int:
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    args, misses = parser.parse_args(arguments), 0
    for name in args.parts:
        print(name)
        seeds = args.seeds[:1] if args.quick or name == "real" else args.seeds
        misses += report([list(PARTS[name](seed, args.quick)) for seed in seeds], not args.quick)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Write counters.csv.gz: a SIMULATED month of SNMP counters, from four ports of two customers.

Nothing in it was measured. Polls are up to a minute late, and some are lost or read 0. One router
reboots inside an outage, one port has 32-bit counters, and one is dark for the last two days.
"""

import gzip
from pathlib import Path

import numpy as np

DAY, STEP = 288, 300
SLOTS = 31 * DAY
# The port, its customer, its speed in Mbit/s, and its mean load in and out.
PORTS = [
    ("ams:xe-0/0/1", "acme", 1000, (210, 140)),
    ("fra:xe-0/0/4", "acme", 1000, (90, 160)),
    ("ams:fe-1/0/2", "birch", 100, (6, 4)),
    ("fra:xe-0/0/7", "birch", 1000, (55, 60)),
]


def simulate(means: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Mbit/s in each minute, in and out, with a daily cycle and quieter weekends."""
    days = np.arange(5 * SLOTS) / (5 * DAY)
    cycle = 1 + 0.6 * np.cos(2 * np.pi * (days - rng.uniform(0.5, 0.85, (2, 1))))
    week = np.where(np.isin(days.astype(int) % 7, (0, 6)), 0.75, 1)
    return np.array(means)[:, None] * cycle * week * rng.lognormal(0, 0.1, cycle.shape)


def main() -> None:
    rng, rows, start = np.random.default_rng(7), [], np.datetime64("2026-03-01T00:00:00")
    for number, (port, customer, speed, means) in enumerate(PORTS):
        octets = simulate(means, rng) * 1e6 / 8 * 60
        counted = np.pad(octets.cumsum(axis=1), ((0, 0), (1, 0)))
        polls = np.arange(SLOTS + 1)
        seconds = STEP * polls + rng.integers(60, size=len(polls))
        boot = 1_000_000 if port.startswith("fra") else -9_000_000
        uptime = np.where(seconds > boot, seconds - boot, seconds + 5_000_000)
        counts = np.array(
            [np.interp([*seconds, boot], 60 * np.arange(len(own)), own) for own in counted]
        ).astype(np.int64)
        counts = counts[:, :-1] + np.where((seconds > boot) & (boot > 0), -counts[:, -1:], 10**12)
        counts = counts % 2**32 if speed == 100 else counts
        counts[:, rng.random(len(polls)) < 0.001] = 0
        kept = (rng.random(len(polls)) > 0.01) & (np.abs(seconds - boot) > 3 * 3600)
        kept[-2 * DAY :] &= number != 3
        rows += [
            f"{start + at}Z,{port},{customer},{speed},{100 * up},{into},{out}\n"
            for at, up, into, out in np.array([seconds, uptime, *counts]).T[kept]
        ]
        larger = octets.reshape(2, -1, 5).sum(axis=2).max(axis=0) * 8 / STEP
        print(f"{port}: truly {np.quantile(larger, 0.95, method='inverted_cdf'):.0f} bit/s")
    text = "time,port,customer,ifHighSpeed,sysUpTime,ifInOctets,ifOutOctets\n" + "".join(
        sorted(rows)
    )
    Path(__file__).with_name("counters.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()

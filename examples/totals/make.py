"""Write this folder's tables: SIMULATED traffic between five cities, and its SNMP totals.

Nothing in them was measured. London's flow exporter is down for most of the third day, and misses
a burst to Madrid. The totals are counters of octets, read 4% high, and lose a few polls. One link
also carries traffic that the flow data never sees.
"""

from itertools import pairwise, permutations
from pathlib import Path

import numpy as np

CITIES = ["Amsterdam", "London", "Madrid", "Milan", "Paris"]
RING = ["Amsterdam", "London", "Madrid", "Paris", "Milan"]
DAY, SLOTS = 96, 4 * 96
OCTETS = 1e6 * 900 / 8  # in a slot at 1 Mbit/s
FOLDER = Path(__file__).parent

Flows = dict[tuple[str, str], np.ndarray]


def simulate(rng: np.random.Generator) -> Flows:
    """Mbit/s: a gravity model with a daily cycle, slow noise, and one burst."""
    size, flows = dict(zip(CITIES, rng.lognormal(3, 0.4, len(CITIES)), strict=True)), {}
    cycle = 1 + 0.6 * np.cos(2 * np.pi * (np.arange(SLOTS) / DAY - 0.65))
    for pair in permutations(CITIES, 2):
        drift = np.convolve(rng.normal(0, 0.05, SLOTS), 0.93 ** np.arange(60))[:SLOTS]
        noise = rng.normal(0, 0.03, SLOTS)
        flows[pair] = size[pair[0]] * size[pair[1]] * cycle * np.exp(drift + noise)
    flows["London", "Madrid"][2 * DAY + 40 : 2 * DAY + 52] += 2000
    return flows


def link_loads(flows: Flows) -> Flows:
    """Traffic goes the short way round the ring."""
    loads: Flows = {}
    for (origin, destination), values in flows.items():
        first = RING.index(origin)
        hops = (RING.index(destination) - first + 2) % len(RING) - 2
        path = [RING[(first + np.sign(hops) * hop) % len(RING)] for hop in range(abs(hops) + 1)]
        for link in pairwise(path):
            loads[link] = loads.get(link, 0) + values
    return loads


def polled(rate: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A counter's readings at the start of every slot, and at the end of the last."""
    octets = 1.04 * OCTETS * rate * rng.normal(1, 0.005, SLOTS)
    readings = rng.integers(10**14) + np.append(0, octets.cumsum())
    return np.where(rng.random(len(readings)) < 0.01, np.nan, readings)


def write(name: str, header: str, series: dict, digits: int) -> None:
    times = np.datetime64("2026-03-02T00:00") + 15 * np.arange(SLOTS + 1)
    rows = sorted(
        f"{times[slot]}Z,{','.join(labels)},{value:.{digits}f}\n"
        for labels, values in series.items()
        for slot, value in enumerate(values)
        if value == value
    )
    (FOLDER / name).write_text(f"time,{header}\n" + "".join(rows), newline="\n")


def main() -> None:
    rng = np.random.default_rng(15)
    flows = simulate(rng)
    for side, (name, key) in enumerate([("ingress", "origin"), ("egress", "destination")]):
        sums = {
            (city,): sum(x for pair, x in flows.items() if pair[side] == city) for city in CITIES
        }
        write(f"{name}.csv", f"{key},octets", {c: polled(x, rng) for c, x in sums.items()}, 0)
    loads = link_loads(flows)
    loads["Paris", "Milan"] = loads["Paris", "Milan"] + 900 * (np.arange(SLOTS) % DAY < 24)
    write("links.csv", "from,to,octets", {link: polled(x, rng) for link, x in loads.items()}, 0)
    links = "".join(f"{a},{b},10\n" for a, b in pairwise([*RING, RING[0]]))
    (FOLDER / "topology.csv").write_text("from,to,weight\n" + links, newline="\n")
    for (origin, _), values in flows.items():
        values[rng.random(SLOTS) < 0.03] = np.nan
        if origin == "London":
            values[2 * DAY + 16 : 2 * DAY + 80] = np.nan
    write("traffic.csv", "origin,destination,mbps", flows, 1)


if __name__ == "__main__":
    main()

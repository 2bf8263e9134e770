"""The accuracy cases: real data sets, ways of losing cells, and the scores.

A case is named "<data set>/<pattern>". Time is the last axis, NaN is missing, and zero is a
measurement. A method sees `Case.observed` and `Case.period`, and nothing else.
"""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import simulated_traffic
from netmend.evaluation.gaps import GapPattern

RANDOM = ("sample10", "sample30", "sample90", "outage", "blackout")
FIELD = ("sample30", "sample90", "outage", "tail", "long", "busy", "rota")
# Slots per day (None where the source has no clock), slots that one outage lasts, and patterns.
TRACES = {
    "geant": (96, 48, (*RANDOM, "pairs")),
    "abilene": (288, 144, (*RANDOM, "pairs")),
    "nyc_taxi": (24, 12, (*RANDOM, "pairs")),
    "hangzhou_metro": (108, 54, (*RANDOM, "tail", "long")),
    "seattle_rtt": (None, 24, (*RANDOM, "pairs")),
    "meta_pod_b": (None, 100, (*RANDOM, "pairs")),
    "geant_ports": (96, 48, FIELD),
    "cesnet": (24, 24, FIELD),
    "esnet": (24, 24, FIELD),
    "mobile": (24, 24, FIELD),
    "servers": (288, 72, FIELD),
}
PERIOD = {name: period for name, (period, _, _) in TRACES.items()}
OUTAGE_SLOTS = {name: slots for name, (_, slots, _) in TRACES.items()}
CASES = [f"{name}/{pattern}" for name, (_, _, patterns) in TRACES.items() for pattern in patterns]

# Collector faults. Ten cells of slot 2187 alone hold 93% of the trace's sum of squares.
GEANT_CORRUPT_SLOTS = [2187, *range(5136, 5149)]
GEANT_FORTNIGHT = slice(7300, 8644)


@dataclass(frozen=True)
class Case:
    truth: np.ndarray
    observed: np.ndarray
    period: int | None

    @property
    def hidden(self) -> np.ndarray:
        return np.isnan(self.observed) & ~np.isnan(self.truth)

    def score(self, estimate: np.ndarray) -> dict[str, float]:
        """Errors over the hidden cells: relative L2, the same on the top decile, relative L1."""
        hidden = self.hidden
        truth = self.truth[hidden].astype(np.float64)
        error = truth - estimate[hidden]
        big = truth > min(np.nanquantile(self.truth, 0.9), np.quantile(truth, 0.99))
        return {
            "ter": float(np.linalg.norm(error) / np.linalg.norm(truth)),
            "ter_big": float(np.linalg.norm(error[big]) / np.linalg.norm(truth[big])),
            "nmae": float(np.abs(error).sum() / truth.sum()),
        }


def trace(name: str) -> np.lib.npyio.NpzFile:
    """A trace as published: `x`, and for some also `origins`, `destinations` and `times`."""
    if "NETMEND_DATA" not in os.environ:
        sys.exit("set NETMEND_DATA to the folder of real traces (see docs/benchmarks.md)")
    return np.load(Path(os.environ["NETMEND_DATA"], f"{name}.npz"))


def load(name: str) -> np.ndarray:
    if name == "geant_ports":
        return geant_ports()[0]
    x = trace(name)["x"].astype(np.float32)
    if name == "geant":
        x[..., GEANT_CORRUPT_SLOTS] = np.nan
    elif name == "abilene":
        x = x[..., 10080:18144]  # four weeks with no break in the clock
    elif name == "hangzhou_metro":
        x = x.transpose(0, 2, 1).reshape(80, -1)  # station x time
    return np.ascontiguousarray(x)


@cache
def geant_ports() -> tuple[np.ndarray, np.ndarray]:
    """What GÉANT's interfaces would count, shape (ports, slots), and each port's router.

    Derived, not measured: a fortnight's matrices sent over the real topology. Both ends count each
    link, routers are polled up to 0.3 of a slot apart, and readings have 0.5% noise.
    """
    network, rng = trace("geant_routing"), np.random.default_rng(5)
    matrices = np.nan_to_num(load("geant")[..., GEANT_FORTNIGHT])
    carried, nodes = np.tensordot(network["routing"].astype(np.float32), matrices), range(23)
    loads = np.vstack([carried, carried, matrices.sum(axis=1), matrices.sum(axis=0)])
    routers = np.concatenate([*network["ends"].T, nodes, nodes])
    delays = rng.uniform(0, 0.3, len(nodes))[routers, None]
    following = np.column_stack([loads[:, 1:], loads[:, -1]])
    readings = (loads + delays * (following - loads)) * (1 + 0.005 * rng.normal(size=loads.shape))
    order = rng.permutation(len(readings))
    return readings[order].astype(np.float32), routers[order]


def kept(
    shape: tuple[int, ...], pattern: str, outage_slots: int, seed: int, devices=None
) -> np.ndarray:
    """Which cells stay observed. `devices` groups the first mode, whose indices they are otherwise.

    sampleN   each cell is kept with probability N%
    outage    each device is dark for a fifth of the time, `outage_slots` at a stretch
    blackout  everything is dark for a fifth of the time, a sixth of `outage_slots` at a stretch
    pairs     a fifth of the series are never measured
    tail      half of the devices are dark for the last two `outage_slots`
    long      a third of the devices are each dark for one quarter of the time
    rota      each series is polled in every fourth slot, in turns
    """
    rng, slots = np.random.default_rng(seed), np.arange(shape[-1])
    device = np.indices(shape[:-1])[0].ravel()
    device = device if devices is None else devices[device]
    count = device.max() + 1
    if pattern == "rota":
        lost = slots % 4 != rng.integers(4, size=(len(device), 1))
    elif pattern == "tail":
        lost = (rng.permutation(count) % 2 == 1)[device, None] & (slots[::-1] < 2 * outage_slots)
    elif pattern == "long":
        quarters = rng.integers(4, size=(count, 1)) == slots * 4 // len(slots)
        lost = (quarters & (rng.permutation(count) % 3 == 0)[:, None])[device]
    elif pattern.startswith("sample"):
        gaps = GapPattern("sample", 1 - int(pattern.removeprefix("sample")) / 100)
        lost = gaps.draw(device, len(slots), rng)
    else:
        length = {"outage": outage_slots, "blackout": outage_slots // 6}.get(pattern)
        lost = GapPattern(pattern, 0.2, length).draw(device, len(slots), rng)
    return ~lost.reshape(shape)


def kept_under_load(truth: np.ndarray, seed: int) -> np.ndarray:
    """`busy`: a cell is lost with a chance from 0 to 50%, rising with its rank in its series."""
    rng = np.random.default_rng(seed)
    ranks = np.lexsort((rng.random(truth.shape), np.nan_to_num(truth))).argsort()
    return rng.random(truth.shape) >= 0.5 * (ranks / truth.shape[-1]) ** 2


def make(case: str, seed: int = 1) -> Case:
    name, pattern = case.split("/")
    truth, devices = load(name), geant_ports()[1] if name == "geant_ports" else None
    if pattern == "busy":
        keep = kept_under_load(truth, seed)
    else:
        keep = kept(truth.shape, pattern, OUTAGE_SLOTS[name], seed, devices)
    return Case(truth, np.where(keep, truth, np.float32("nan")), PERIOD[name])


def simulated(pattern: str = "sample30", seed: int = 1, nodes: int = 6, slots: int = 240) -> Case:
    """A small case that needs no real data, as `--quick` uses."""
    truth = simulated_traffic(nodes, slots, period=24)
    return Case(truth, np.where(kept(truth.shape, pattern, 6, seed), truth, np.float32("nan")), 24)


def twin_ports(links: int, slots: int = 672, seed: int = 1) -> Case:
    """Simulated links, each counted at both ends with 0.5% noise; a tenth of the cells is lost."""
    rng = np.random.default_rng(seed)
    day = np.sin(2 * np.pi * np.arange(slots) / 96 + rng.normal(0, 0.5, (links, 1)))
    loads = rng.lognormal(5, 1, (links, 1)) * rng.lognormal(0.5 * day, 0.2)
    truth = (np.tile(loads, (2, 1)) * rng.normal(1, 0.005, (2 * links, slots))).astype(np.float32)
    return Case(truth, np.where(rng.random(truth.shape) < 0.9, truth, np.float32("nan")), 96)


def with_corrupt_slots(seed: int = 1) -> Case:
    """geant/sample30 with the corrupt slots in the input. They are still not scored."""
    raw = trace("geant")["x"]
    keep = kept(raw.shape, "sample30", OUTAGE_SLOTS["geant"], seed)
    return Case(load("geant"), np.where(keep, raw, np.float32("nan")), PERIOD["geant"])

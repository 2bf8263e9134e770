"""The accuracy cases: real data sets, ways of losing cells, and the scores.

A case is named "<data set>/<pattern>". Time is the last axis, NaN is missing, and zero is a
measurement. A method sees `Case.observed` and `Case.period`, and nothing else.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import simulated_traffic
from netmend.evaluation.gaps import GapPattern

# Slots per day (None where the source has no clock), and slots that one outage lasts.
PERIOD = {
    "geant": 96,
    "abilene": 288,
    "nyc_taxi": 24,
    "hangzhou_metro": 108,
    "seattle_rtt": None,
    "meta_pod_b": None,
}
OUTAGE_SLOTS = {
    "geant": 48,
    "abilene": 144,
    "nyc_taxi": 12,
    "hangzhou_metro": 54,
    "seattle_rtt": 24,
    "meta_pod_b": 100,
}
PATTERNS = ("sample10", "sample30", "sample90", "outage", "blackout", "pairs")
CASES = [
    f"{name}/{pattern}"
    for name in PERIOD
    for pattern in PATTERNS
    if (name, pattern) != ("hangzhou_metro", "pairs")
]

# Collector faults. Ten cells of slot 2187 alone hold 93% of the trace's sum of squares.
GEANT_CORRUPT_SLOTS = [2187, *range(5136, 5149)]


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
        big = truth > np.nanquantile(self.truth, 0.9)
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
    x = trace(name)["x"].astype(np.float32)
    if name == "geant":
        x[..., GEANT_CORRUPT_SLOTS] = np.nan
    elif name == "abilene":
        x = x[..., 10080:18144]  # four weeks with no break in the clock
    elif name == "hangzhou_metro":
        x = x.transpose(0, 2, 1).reshape(80, -1)  # station x time
    return np.ascontiguousarray(x)


def kept(shape: tuple[int, ...], pattern: str, outage_slots: int, seed: int) -> np.ndarray:
    """Which cells stay observed.

    sampleN   each cell is kept with probability N%
    outage    each origin is dark for a fifth of the time, `outage_slots` at a stretch
    blackout  everything is dark for a fifth of the time, a sixth of `outage_slots` at a stretch
    pairs     a fifth of the series are never measured
    """
    if pattern.startswith("sample"):
        gaps = GapPattern("sample", 1 - int(pattern.removeprefix("sample")) / 100)
    else:
        gaps = GapPattern(
            pattern, 0.2, {"outage": outage_slots, "blackout": outage_slots // 6}.get(pattern)
        )
    origins = np.indices(shape[:-1])[0].ravel()
    return ~gaps.draw(origins, shape[-1], np.random.default_rng(seed)).reshape(shape)


def make(case: str, seed: int = 1) -> Case:
    name, pattern = case.split("/")
    truth = load(name)
    keep = kept(truth.shape, pattern, OUTAGE_SLOTS[name], seed)
    return Case(truth, np.where(keep, truth, np.float32("nan")), PERIOD[name])


def simulated(pattern: str = "sample30", seed: int = 1, nodes: int = 6, slots: int = 240) -> Case:
    """A small case that needs no real data, as `--quick` uses."""
    truth = simulated_traffic(nodes, slots, period=24)
    return Case(truth, np.where(kept(truth.shape, pattern, 6, seed), truth, np.float32("nan")), 24)


def with_corrupt_slots(seed: int = 1) -> Case:
    """geant/sample30 with the corrupt slots in the input. They are still not scored."""
    raw = trace("geant")["x"]
    keep = kept(raw.shape, "sample30", OUTAGE_SLOTS["geant"], seed)
    return Case(load("geant"), np.where(keep, raw, np.float32("nan")), PERIOD["geant"])

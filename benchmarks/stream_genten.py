"""GenTen's `online_gcp` on the fully observed synthetic stream (it takes no missing cells).

It needs a warm start, and gets a batch fit of the first 20 slots, which is not timed. It returns
only its last factors, so it is run once up to each of three slots.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np

import netmend
from benchmarks.stream_data import SCORED, synthetic

WARM = 20
DRAWS = 2
# The best of eight tried for speed, for balance and for error: the slot's rate and epochs, the
# factors' rate and epochs, and the cells sampled for a gradient.
TUNINGS = {
    "fastest": (30.0, 1, 1e-4, 1, 300),
    "balanced": (10.0, 10, 1e-4, 2, 300),
    "closest": (10.0, 30, 1e-4, 1, 1000),
}


def compare():
    if find_spec("pygenten") is None:
        return print("GenTen: not installed (pip install pygenten)")
    # In a process of its own, since it prints from C++ and starts OpenMP.
    threads = {"OMP_NUM_THREADS": "1", "OMP_PROC_BIND": "false"}
    command = [sys.executable, "-m", "benchmarks.stream_genten"]
    run = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)
    lines = [line for line in run.stdout.splitlines() if line.startswith("100% seen")]
    print("\n".join(lines) or f"GenTen failed: {run.stderr[-300:]}")


def _sparse(array):
    import pyttb

    tensor = pyttb.tensor(np.asfortranarray(array)).to_sptensor()
    tensor.subs = np.ascontiguousarray(tensor.subs)
    return tensor


def _run(draw, last, tuning):
    """The relative error at slot `last`, and slots a second."""
    import pygenten
    import pyttb

    rates, counts = (np.moveaxis(x, 0, -1) for x in synthetic(draw, 1.0))
    warm = counts[..., :WARM]
    fit = netmend.decompose(warm, rank=10, loss=netmend.Poisson(), ridge=0.01, smooth=0)
    start = pyttb.ktensor(fit.model.factors).normalize().redistribute(2)
    slots = [_sparse(counts[..., t : t + 1]) for t in range(WARM, last + 1)]
    slot_rate, slot_epochs, rate, epochs, samples = tuning
    shared = {"sampling": "uniform", "fnzs": 300, "gnzs": samples, "hash": True, "fuse": True}
    shared |= {"fails": 3, "epochiters": 10, "printitn": 0}
    temporal = shared | {"rate": slot_rate, "maxiters": slot_epochs}
    spatial = shared | {"rate": rate, "maxiters": epochs}
    options = {"streaming-solver": "sgd", "type": "poisson", "rank": 10, "printitn": 0}
    began = time.perf_counter()
    model = pygenten.online_gcp(slots, _sparse(warm), start, temporal, spatial, **options)[0]
    seconds, truth = time.perf_counter() - began, rates[..., last]
    error = np.linalg.norm(model.full().data[..., -1] - truth) / np.linalg.norm(truth)
    return error, len(slots) / seconds


if __name__ == "__main__":
    for name, tuning in TUNINGS.items():
        runs = [_run(draw, last, tuning) for draw in range(DRAWS) for last in SCORED[::10]]
        error, rate = np.mean(runs, axis=0)
        print(f"100% seen, GenTen, {name}: error {error:.4f}, {rate:,.0f} slots/s", flush=True)

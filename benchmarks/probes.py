"""Measurements that need a fresh process. They import no other library's solver."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import netmend
from benchmarks.meters import peak_bytes

ROOT = Path(__file__).parents[1]


def plain_fit(observed, rank, loss, sweeps, seed):
    """No ridge, no smoothing and no early stop, as the other libraries run."""
    return netmend.decompose(
        observed, rank, loss=loss, ridge=0, smooth=0, max_sweeps=sweeps, tol=0, seed=seed
    )


def run_python(*arguments, **environment) -> tuple[float, subprocess.CompletedProcess]:
    """The seconds that a new interpreter takes with these arguments, and its output."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began, done


def fresh_fit(path, rank, sweeps, seed, **environment) -> tuple[float, float]:
    """The seconds and peak megabytes of a warm fit of an .npy file. Rank 0 leaves all to choose."""
    return _in_new_process("decompose", path, rank, sweeps, seed, **environment)


def fresh_fill(path, period) -> tuple[float, float]:
    """The same for the default fill."""
    return _in_new_process("fill", path, period)


def _in_new_process(*arguments, **environment) -> tuple[float, float]:
    seconds, megabytes = map(
        float, run_python("-m", __name__, *arguments, **environment)[1].stdout.split()
    )
    return seconds, megabytes


def _decompose(observed, rank, sweeps, seed):
    if rank:
        return plain_fit(observed, rank, netmend.Expectile(0.9), sweeps, seed)
    return netmend.decompose(observed, loss=netmend.Expectile(0.9), max_sweeps=sweeps, seed=seed)


def _fill(observed, period):
    return netmend.fill(observed, period=period)


def main(job, path, *numbers):
    run, observed = {"decompose": _decompose, "fill": _fill}[job], np.load(path)
    run(observed[..., :50], *map(int, numbers))  # loads the kernels
    began = time.perf_counter()
    run(observed, *map(int, numbers))
    seconds = time.perf_counter() - began
    print(seconds, peak_bytes() / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Measurements of the engine that need a fresh process. They import no other library's solver."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import netmend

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
    _, done = run_python("-m", __name__, path, rank, sweeps, seed, **environment)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def main(path, *numbers):
    rank, sweeps, seed = map(int, numbers)
    observed, loss = np.load(path), netmend.Expectile(0.9)
    plain_fit(observed[..., :50], 2, loss, 2, seed)  # loads the kernels
    began = time.perf_counter()
    if rank:
        plain_fit(observed, rank, loss, sweeps, seed)
    else:
        netmend.decompose(observed, loss=loss, max_sweeps=sweeps, seed=seed)
    seconds = time.perf_counter() - began
    # getrusage would report the parent's peak, which a child inherits.
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(seconds, int(kibibytes) * 1024 / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Mend a folder of RRD files with a day's outage, and check the copies with rrdtool.

python -m benchmarks.rrd [FILES]. The traffic is simulated, and the files are laid out as Cacti's.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

START, DAY, DAYS = 1772409600, 288, 14
END = START + 300 * DAY * DAYS
OUTAGE = slice(-DAY - 100, -100)
SIZES = ("1:600", "6:700", "24:775", "288:797")
LAYOUT = [f"DS:{name}:COUNTER:600:0:U" for name in ("traffic_in", "traffic_out")]
LAYOUT += [f"RRA:{function}:0.5:{size}" for function in ("AVERAGE", "MAX") for size in SIZES]


def rrdtool(*words: object) -> str:
    command = ["rrdtool", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def create(path: Path, rng: np.random.Generator) -> np.ndarray:
    """Returns the true rates, of shape (slots, 2)."""
    hours = np.arange(DAY * DAYS)[:, None] / DAY + rng.normal(0, 0.05, 2)
    rates = rng.lognormal(14, 1.5, 2) * (1.5 + np.sin(2 * np.pi * hours))
    rates = np.rint(rates * rng.lognormal(0, 0.1, rates.shape)).astype(int)
    polls = [f"{START + 300 * n}:{a}:{b}" for n, (a, b) in enumerate(300 * rates.cumsum(0), 1)]
    del polls[OUTAGE]
    rrdtool("create", path, "--start", START - 1, "--step", 300, *LAYOUT)
    rrdtool("update", path, f"{START}:0:0", *polls)
    return rates


def fetch(path: Path, function: str, step: int, rows: int) -> np.ndarray:
    text = rrdtool("fetch", path, function, "-r", step, "-s", END - rows * step, "-e", END - 1)
    return np.array([line.split()[1:] for line in text.splitlines()[2:]], float)


def check(original: Path, copy: Path, scratch: Path) -> None:
    old, new = np.fromfile(original), np.fromfile(copy)
    assert np.isnan(old[old.view(np.int64) != new.view(np.int64)]).all(), "a known value changed"
    for function in ("AVERAGE", "MAX"):
        for step, rows in ((300, 590), (1800, 600), (7200, 160), (86400, 13)):
            assert not np.isnan(fetch(copy, function, step, rows)).any(), "a gap is left"
    line = [f"DEF:x={copy}:traffic_in:AVERAGE", "LINE:x#000000"]
    rrdtool("graph", scratch / "graph.png", "-s", START, "-e", END, *line)
    rrdtool("update", copy, f"{END + 300}:{2**62}:{2**62}")


def main(count: int = 200) -> None:
    with TemporaryDirectory() as name:
        scratch, rng = Path(name), np.random.default_rng(0)
        (scratch / "rra").mkdir()
        truths = {f"port{n}.rrd": create(scratch / f"rra/port{n}.rrd", rng) for n in range(count)}
        before = {path: path.read_bytes() for path in (scratch / "rra").iterdir()}
        began = time.perf_counter()
        command = [sys.executable, "-m", "netmend", "fill", scratch / "rra", "-o", scratch / "out"]
        subprocess.run(command, check=True)
        seconds, began = time.perf_counter() - began, time.perf_counter()
        for path in before:
            rrdtool("dump", path, scratch / "dump.xml")
            rrdtool("restore", "-f", scratch / "dump.xml", scratch / "restored.rrd")
        peer = time.perf_counter() - began
        assert all(path.read_bytes() == data for path, data in before.items()), (
            "an original changed"
        )
        errors = np.zeros(3)
        for file, truth in truths.items():
            fills = fetch(scratch / "out" / file, "AVERAGE", 300, 590)[OUTAGE]
            line = np.linspace(truth[OUTAGE.start - 1], truth[OUTAGE.stop + 1], DAY)
            errors += [abs(guess - truth[OUTAGE]).sum() for guess in (fills, line, 0)]
            check(scratch / "rra" / file, scratch / "out" / file, scratch)
    print(f"{count} files in {seconds:.1f} s: {seconds / peer:.2f} times a bare dump and restore")
    print(f"L1 error {errors[0] / errors[2]:.1%}; interpolation's {errors[1] / errors[2]:.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

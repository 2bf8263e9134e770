"""The streams whose checkpoints are stored in run/live.

`python tests/stored_streams.py 1` stores them, if the netmend on the path writes format 1. Each
keeps in its metadata what that netmend made of the slots that came next.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from netmend import Poisson, Stream

SETTINGS = {
    "blend": {"period": 3},
    "blend-array": {"expectile": 0.8},
    "newton": {"rank": 2, "loss": Poisson()},
    "sgd": {"rank": 2, "solver": "sgd"},
}
STORED_AFTER, NEXT = 8, range(8, 12)


def path_of(name, version):
    return Path(__file__).parent / "run" / "live" / f"checkpoint-format-{version}-{name}.npz"


def fill(stream, name, t):
    """The values, lower and upper bounds of slot `t`. A table has two value columns."""
    cells = np.array([[10.0, 30.0], [20.0, 40.0]]) + t % 3
    cells[t % 2, t // 2 % 2] = np.nan
    time = np.datetime64("2026-03-02T00") + t
    if name == "blend-array":
        filled = stream.update(cells, time)
        return np.array([filled.values, filled.lower, filled.upper])
    pairs = pl.DataFrame(list(product("ab", "ab")), ["src", "dst"], orient="row")
    table = pairs.with_columns(bits=800 * cells.ravel(), packets=cells.ravel())
    filled = stream.update(table, time)
    parts = filled.values, filled.lower, filled.upper
    return np.array([part.select("bits", "packets").to_numpy() for part in parts])


def started(name):
    columns = {} if name == "blend-array" else {"values": ["bits", "packets"]}
    stream = Stream(every="1h", **columns, **SETTINGS[name])
    for t in range(STORED_AFTER):
        fill(stream, name, t)
    return stream


if __name__ == "__main__":
    for name in SETTINGS:
        stream, ahead, path = started(name), started(name), path_of(name, sys.argv[1])
        stream.metadata["next"] = [fill(ahead, name, t).tolist() for t in NEXT]
        stream.save(path)
        np.savez_compressed(path, **dict(np.load(path)))

"""Yin Zhang's Abilene files X01 to X24: a week of 5-minute slots each, with no labels inside."""

import io
import re
from collections.abc import Iterable
from pathlib import PurePath

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.sources.files.guards import refusing_damage
from netmend.sources.files.paths import RawFile

_NODES = ["ATLA-M5", "ATLAng", "CHINng", "DNVRng", "HSTNng", "IPLSng"]
_NODES += ["KSCYng", "LOSAng", "NYCMng", "SNVAng", "STTLng", "WASHng"]
_FIRST_DAYS = ["03-01", "03-08", "04-02", "04-09", "04-22", "05-01", "05-08", "05-15"]
_FIRST_DAYS += ["05-22", "05-29", "06-05", "06-12", "06-19", "06-26", "07-03", "07-10"]
_FIRST_DAYS += ["07-17", "07-24", "07-31", "08-07", "08-13", "08-21", "08-28", "09-04"]
_PAIRS = len(_NODES) ** 2


def read_all(sources: Iterable[RawFile]) -> tuple[pl.DataFrame, str, str]:
    """The long table, its unit and its step. Where two weeks share a day, the later has it."""
    table = pl.concat(
        [_read(source) for source in sorted(sources, key=lambda file: PurePath(file.name).name)]
    )
    table = table.unique(["time", "origin", "destination"], keep="last", maintain_order=True)
    return table, "Abilene traffic in units of 100 bytes per 5 minutes", "5min"


def _read(source: RawFile) -> pl.DataFrame:
    week = re.match(r"(?i)x(\d\d)", PurePath(source.name).name)
    if not (week and 1 <= int(week[1]) <= len(_FIRST_DAYS)):
        raise NetmendError(f"{source.name} must be named X01 to X24, which gives its dates")
    with refusing_damage(source.name, "720 numbers on each line"):
        # Each measured column is followed by four models' estimates of it.
        values = np.loadtxt(io.BytesIO(source.data), ndmin=2, usecols=range(0, 5 * _PAIRS, 5))
    start = np.datetime64(f"2004-{_FIRST_DAYS[int(week[1]) - 1]}", "us")
    slot, origin, destination = np.indices((len(values), len(_NODES), len(_NODES))).reshape(3, -1)
    nodes = pl.Series(_NODES)
    return pl.DataFrame(
        {
            "time": start + slot * np.timedelta64(5, "m"),
            "origin": nodes.gather(origin),
            "destination": nodes.gather(destination),
            "value": values.ravel(),
        }
    )

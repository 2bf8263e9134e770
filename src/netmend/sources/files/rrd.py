"""A round-robin database, from an .rrd file or from `rrdtool dump`, with every archive in it."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np

from netmend.errors import NetmendError
from netmend.sources.files.guards import refusing_damage
from netmend.sources.files.paths import RawFile

# The other kinds of archive hold Holt-Winters forecasts, and no measurements.
FUNCTIONS = ("AVERAGE", "MAX", "MIN", "LAST")
_LAST_SECOND = 2**35


@dataclass(frozen=True)
class Archive:
    """`values` has shape (rows, data sources), oldest first, with NaN for unknown.

    A row's time is the end of the `step` seconds that it covers. `places` says which of the
    file's stored numbers each value is.
    """

    function: str
    step: int
    end: int
    values: np.ndarray
    places: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return self.end - self.step * np.arange(len(self.values))[::-1]


@dataclass(frozen=True)
class Database:
    """`limits`, of shape (2, data sources), has the least and the most that each allows, or NaN.

    In an .rrd file the numbers follow `header_size` bytes; a dump has None there.
    """

    file: RawFile
    step: int
    sources: list[str]
    limits: np.ndarray
    archives: list[Archive]
    header_size: int | None


def read(source: RawFile) -> Database:
    with refusing_damage(source.name, "an RRD file or dump"):
        is_dump = b"<rrd>" in source.data[:1000]
        database = _from_dump(source) if is_dump else _from_binary(source)
        if len(set(database.sources)) < len(database.sources) or not database.sources:
            raise ValueError("its data sources have no names of their own")
    if not database.archives:
        raise NetmendError(f"{source.name} has no archive of measurements")
    return database


def _from_binary(source: RawFile) -> Database:
    """rrdtool gives the layout. The numbers are read in place, since it prints only 11 digits."""
    info = dict(re.findall(r'(?m)^(\S+) = "?(.*?)"?$', _info(source)))
    names = [found[1] for key in info if (found := re.fullmatch(r"ds\[(.*)\]\.type", key))]
    limits = [[float(info[f"ds[{name}].{end}"]) for name in names] for end in ("min", "max")]
    step, header_size = int(info["step"]), int(info["header_size"])
    numbers = np.frombuffer(source.data, float, (len(source.data) - header_size) // 8, header_size)
    archives, first = [], 0
    for rra in (key.removesuffix(".cf") for key in info if re.fullmatch(r"rra\[\d+\]\.cf", key)):
        size = int(info[f"{rra}.rows"]) * len(names)
        if first + size > len(numbers):
            raise ValueError("it is cut short")
        # An archive is a ring, whose newest row is `cur_row`.
        ring = np.arange(first, first + size).reshape(-1, len(names))
        places = np.roll(ring, -1 - int(info[f"{rra}.cur_row"]), axis=0)
        layout = (info[f"{rra}.cf"], int(info[f"{rra}.pdp_per_row"]), step, info["last_update"])
        archives += _archive(*layout, numbers[places], places)
        first += size
    return Database(source, step, names, np.array(limits), archives, header_size)


def _info(source: RawFile) -> str:
    if (program := shutil.which("rrdtool")) is None:
        raise NetmendError(
            f"reading {source.name} needs the rrdtool program; install it, as with `apt install "
            "rrdtool`, or pass the output of `rrdtool dump`"
        )
    # rrdtool gets a copy, so a poller cannot change the file between its reading and ours.
    with TemporaryDirectory(prefix="netmend-") as folder:
        Path(folder, "copy.rrd").write_bytes(source.data)
        settings = {key: x for key, x in os.environ.items() if key != "RRDCACHED_ADDRESS"}
        done = subprocess.run(
            [program, "info", "copy.rrd"],
            cwd=folder,
            env=settings | {"LC_ALL": "C"},
            capture_output=True,
            timeout=60,
        )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").replace("'copy.rrd'", "it").strip()
        remedy = "; run `rrdtool dump` where it was made" if "architecture" in cause else ""
        raise NetmendError(f"rrdtool cannot read {source.name}: {cause or 'it is damaged'}{remedy}")
    return done.stdout.decode(errors="replace")


def _from_dump(source: RawFile) -> Database:
    root = ElementTree.fromstring(source.data)
    step, last = int(root.findtext("step", "")), root.findtext("lastupdate", "")
    names = [ds.findtext("name", "").strip() for ds in root.iterfind("ds")]
    limits = [[ds.findtext(end, "NaN") for ds in root.iterfind("ds")] for end in ("min", "max")]
    archives, first = [], 0
    for rra in root.iterfind("rra"):
        rows = [[cell.text for cell in row] for row in rra.iterfind("database/row")]
        values = np.array(rows, float).reshape(len(rows), len(names))
        places = first + np.arange(values.size).reshape(values.shape)
        function, points = rra.findtext("cf", "").strip(), int(rra.findtext("pdp_per_row", ""))
        archives += _archive(function, points, step, last, values, places)
        first += values.size
    return Database(source, step, names, np.array(limits, float), archives, None)


def _archive(
    function: str, points: int, step: int, last: str, values: np.ndarray, places: np.ndarray
) -> list[Archive]:
    """The archive, if it holds measurements. Each row consolidates `points` steps."""
    if function not in FUNCTIONS or not len(values):
        return []
    seconds, end = points * step, int(last)
    if not (points > 0 < step and 0 <= end < _LAST_SECOND and seconds * len(values) < _LAST_SECOND):
        raise ValueError("its times are out of range")
    # With one step to a row, every function gives the same.
    function = "AVERAGE" if points == 1 else function
    return [Archive(function, seconds, end - end % seconds, values, places)]

"""Copies of RRD files or dumps, which differ from the originals in unknown values alone."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from netmend.sources.files.paths import COMPRESSORS, format_of
from netmend.sources.files.rrd import Database
from netmend.storage import PathLike, atomic_folder, atomic_path

# A dump's values, in the order that they were read. A comment might hold anything.
_VALUE = re.compile(rb"(?s)<!--.*?-->|<v>([^<]*)</v>")


def write_copies(
    databases: Mapping[str, Database], filled: Mapping[str, Sequence[np.ndarray]], target: PathLike
) -> None:
    """`filled` has the new values of each database's archives. All copies appear, or none."""
    if format_of(target) == "rrd":
        ((name, database),) = databases.items()
        with atomic_path(target) as scratch:
            _write(database, filled[name], scratch)
        return
    with atomic_folder(target) as folder:
        for name, database in databases.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _write(database, filled[name], folder / name)


def _write(database: Database, filled: Sequence[np.ndarray], path: Path) -> None:
    places, values = [], []
    for archive, new in zip(database.archives, filled, strict=True):
        changed = np.isnan(archive.values) & np.isfinite(new)
        places.append(archive.places[changed])
        values.append(new[changed])
    data = _patched(database, np.concatenate(places), np.concatenate(values))
    compressor = COMPRESSORS.get(path.suffix.lower())
    with path.open("wb") as file:
        file.write(compressor.compress(data) if compressor else data)
        file.flush()
        os.fsync(file.fileno())
    # The poller must be able to go on updating a copy that takes the original's place.
    with suppress(OSError, AttributeError):
        original = Path(database.file.name).stat()
        path.chmod(original.st_mode & 0o777)
        os.chown(path, original.st_uid, original.st_gid)


def _patched(database: Database, places: np.ndarray, values: np.ndarray) -> bytes:
    if (start := database.header_size) is not None:
        data = bytearray(database.file.data)
        np.frombuffer(data, float, (len(data) - start) // 8, start)[places] = values
        return bytes(data)
    new, place = dict(zip(places.tolist(), values.tolist(), strict=True)), count()

    def mended(found: re.Match[bytes]) -> bytes:
        value = None if found[1] is None else new.get(next(place))
        return found[0] if value is None else b"<v>%.10e</v>" % value

    return _VALUE.sub(mended, database.file.data)

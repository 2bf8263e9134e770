"""Earlier days for a fine archive to be learned from, out of the file's coarser ones.

Cacti and MRTG keep two days of 5-minute rows. After a day's outage that is too little to show
the daily cycle, or to try a gap as long, while the 30-minute archive holds two weeks.
"""

from dataclasses import replace

import numpy as np

from netmend.sources.files.rrd import Archive, Database

_FORTNIGHT, _COARSEST = 14 * 86400, 7200  # seconds
_MOST_GROWTH = 7
_SHORT_GAP = 12  # rows, which their neighbours fill well enough


def needs_history(archive: Archive) -> bool:
    """Whether a series has a long gap."""
    known = np.isfinite(archive.values)
    rows = np.arange(len(known))[:, None]
    last_known = np.maximum.accumulate(np.where(known, rows, -1), axis=0)
    return bool(((rows - last_known > _SHORT_GAP) & known.any(axis=0)).any())


def with_history(database: Database, archive: Archive) -> Archive:
    """The archive, led in by made-up rows that are never written or returned.

    They follow the next coarser archive, and scatter about it as the archive's own rows do, so
    that trial gaps among them are as hard as real ones.
    """
    coarser = [
        other
        for other in database.archives
        if other.function == archive.function
        and archive.step < other.step <= _COARSEST
        and other.times[0] < archive.times[0]
    ]
    own = len(archive.values)
    count = min(_FORTNIGHT // archive.step, _MOST_GROWTH * own) - own
    if not coarser or count <= 0:
        return archive
    coarse = min(coarser, key=lambda other: (other.step, -len(other.values)))
    longer = replace(archive, values=np.pad(archive.values, ((count, 0), (0, 0))))
    middles = longer.times - archive.step / 2, coarse.times - coarse.step / 2
    for values, means in zip(longer.values.T, coarse.values.T, strict=True):
        level = np.interp(*middles, np.where(np.isinf(means), np.nan, means), np.nan, np.nan)
        usable = np.isfinite(values[count:]) & (level[count:] > 0)
        scatter = values[count:][usable] / level[count:][usable] if usable.any() else [1.0]
        values[:count] = level[:count] * np.resize(scatter, count)
    return longer

"""Leave out corrupt cells, which would own the loss and the scale that penalties are set on.

Only a value far beyond the usual peaks of *every* series can do that, so a large series, a
surge or a spike of a small series is never taken for one.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from netmend.errors import NetmendError
from netmend.models.cp.blocks import Block, Blocks, Tally

# A series' top is its largest size but for this many of its non-zero cells, and this share.
TOP_CELLS, TOP_SHARE = 2, 0.02
POOLED_TOP_SHARE = 1e-4  # the same for the series too short for a top, taken as one
WILD = 10.0  # times the largest top: corrupt, unless it lasts for three measurements
ABSURD = 1000.0  # times the largest top: corrupt even if it lasts
SMALLEST = 1e-42  # float32 keeps fewer than three digits of a smaller value


class _Sizes(NamedTuple):
    top: float
    peak: float
    resolved: int  # cells that the division by the scale has left above `SMALLEST`


def screened(blocks: Blocks) -> tuple[Blocks, np.ndarray]:
    """The blocks without their corrupt cells, and those cells' coordinates, shape (n, order)."""
    tally, nothing = blocks.tally, np.empty((0, len(blocks.shape)), np.int64)
    tops, peaks, resolved = zip(*blocks.map(_sizes, blocks.parts), strict=True)
    if 2 * sum(resolved) < tally.nonzero:
        raise NetmendError(
            f"a value of size {max(peaks) * tally.scale:.3g} is over 1e42 times most of the "
            "others, which are lost beside it; if it is corrupt, blank it"
        )
    top = max(tops)
    if not 0 < WILD * top < max(peaks):
        return blocks, nothing
    survey = partial(_survey, top=top, scale=tally.scale)
    found, tallies = zip(*blocks.map(survey, blocks.parts, blocks.cuts[:-1].tolist()), strict=True)
    corrupt = np.concatenate(found)
    # What happens more often than this is a habit of the data.
    if not 0 < len(corrupt) <= TOP_CELLS + TOP_SHARE * tally.nonzero:
        return blocks, nothing
    sound = Tally.combined(tallies)
    parts = blocks.derive(partial(_without, top=top, gain=tally.scale / sound.scale), blocks.parts)
    return replace(blocks, parts=list(parts), tally=sound), np.unique(corrupt, axis=0)


def _sizes(block: Block) -> _Sizes:
    cells = block.by_series._replace(values=np.abs(block.by_series.values))
    cells = cells if cells.values.all() else cells.where(cells.values > 0)
    peaks, short = cells.reduce(np.maximum, cells.values), cells.lengths <= TOP_CELLS
    top = _top(cells.values[cells.spread(short)], POOLED_TOP_SHARE)
    longer = np.flatnonzero(~short)
    for series in longer[np.argsort(-peaks[longer])]:
        if peaks[series] <= top:
            break
        top = max(top, _top(cells.values[slice(*cells.starts[series : series + 2])], TOP_SHARE))
    return _Sizes(top, float(peaks.max(initial=0)), int(np.count_nonzero(cells.values > SMALLEST)))


def _top(sizes: np.ndarray, share: float) -> float:
    place = len(sizes) - 1 - TOP_CELLS - int(share * len(sizes))
    return float(np.partition(sizes, place)[place]) if place >= 0 else 0.0


def _corrupt(block: Block, top: float) -> np.ndarray:
    """Whether each cell of `by_series` is corrupt."""
    sizes, owners = np.abs(block.by_series.values), block.by_series.owners()
    threes = np.minimum(np.minimum(sizes[:-2], sizes[1:-1]), sizes[2:])
    threes *= owners[:-2] == owners[2:]
    # The highest level that each cell holds together with two next to it in its series.
    held = np.full_like(sizes, top)
    for shift in range(3):
        part = held[shift : shift + len(threes)]
        np.maximum(part, threes, out=part)
    return (sizes / ABSURD > top) | (sizes / WILD > held)


def _survey(block: Block, start: int, top: float, scale: float) -> tuple[np.ndarray, Tally]:
    """The coordinates of the corrupt cells, and the tally of the others."""
    cells, corrupt = block.by_series, _corrupt(block, top)
    coords = np.column_stack([block.series[cells.owners()[corrupt]], cells.columns[corrupt]])
    coords[:, -1] += start
    return coords.astype(np.int64), Tally.of(cells.values[~corrupt].astype(np.float64) * scale)


def _without(block: Block, top: float, gain: float) -> Block:
    kept = block.by_series.where(~_corrupt(block, top))
    np.multiply(kept.values, gain, out=kept.values, dtype=np.float64, casting="unsafe")
    return block.with_cells(kept)

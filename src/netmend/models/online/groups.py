"""Series that share a node: what their levels and their innovations say of one another.

Each series is in four groups: the whole stream, its first label's, its last label's, and the
small block of series beside it, which tells something wherever labels come in a telling order.
"""

import numpy as np

from netmend.compute.distinct import distinct_rows
from netmend.compute.jit import kernel

GROUPS = 4
BLOCK = 4  # Labels on a side.
BLOCK_DECAY = 0.85


def groups_of(coords: np.ndarray) -> np.ndarray:
    """The groups' numbers, shape (series, GROUPS), from coords of shape (series, modes)."""
    first, last = coords[:, 0], coords[:, -1]
    lengths = [int(first.max()) + 1, int(last.max()) + 1]
    tiles = [length // BLOCK + 1 for length in lengths]
    blocks = distinct_rows([first // BLOCK, last // BLOCK], tiles, len(coords))[1]
    starts = np.cumsum([0, 1, *lengths], dtype=np.int32)
    return np.stack([0 * first, first, last, blocks], axis=1, dtype=np.int32) + starts


@kernel
def _tally(groups: np.ndarray, rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The sum and the count of `amounts` in each group but the blocks, shape (groups, 2)."""
    totals = np.zeros((groups.max() + 1, 2))
    for n, row in enumerate(rows):
        for g in range(GROUPS - 1):
            totals[groups[row, g], 0] += amounts[n]
            totals[groups[row, g], 1] += 1
    return totals


@kernel
def gravity(groups: np.ndarray, known: np.ndarray, means: np.ndarray, signed: bool) -> np.ndarray:
    """Each series' level as origin's × destination's / everyone's; a sum, for signed data."""
    totals = _tally(groups, known, means[known])
    overall = totals[0, 0] / max(totals[0, 1], 1)
    levels = (totals[:, 0] + overall) / (totals[:, 1] + 1)
    out = np.empty(len(groups))
    for row in range(len(groups)):
        first, last = levels[groups[row, 1]], levels[groups[row, 2]]
        out[row] = first + last - overall if signed or overall <= 0 else first * (last / overall)
    return out


@kernel
def pool_innovations(
    groups: np.ndarray, rows: np.ndarray, innovations: np.ndarray, decayed: np.ndarray
) -> np.ndarray:
    """The sum and count of the other series' innovations in each group, shape (series, GROUPS, 2).

    A block is too small to say much in one slot, so it adds up `decayed`: each series' decaying
    sum and count of innovations, which this updates.
    """
    totals = _tally(groups, rows, innovations)
    decayed *= BLOCK_DECAY
    for n, row in enumerate(rows):
        decayed[row, 0] += innovations[n]
        decayed[row, 1] += 1
    for row in range(len(groups)):
        for part in range(2):
            totals[groups[row, GROUPS - 1], part] += decayed[row, part]
    peers = np.empty((len(groups), GROUPS, 2), np.float32)
    for row in range(len(groups)):
        for part in range(2):
            for g in range(GROUPS):
                peers[row, g, part] = totals[groups[row, g], part]
            peers[row, GROUPS - 1, part] -= decayed[row, part]
    for n, row in enumerate(rows):
        for g in range(GROUPS - 1):
            peers[row, g, 0] -= innovations[n]
            peers[row, g, 1] -= 1
    return peers

"""What each series remembers of its past, and the sixteen simple estimates made from it.

Each estimate is a reference curve plus an offset: a decaying mean of how far the series lay
from that curve. A series' memory is one row of numbers, so that a trial can freeze a copy.
"""

import numpy as np

from netmend.compute.jit import kernel

# The reference curves: none, the daily profile in fine and in broad strokes, the low-rank model,
# and the level that the series' origin and destination suggest.
FLAT, FINE, BROAD, COMMON, GRAVITY = range(5)
CURVES = 5

# Each estimate's curve, and its offset's half-life in slots. 0 keeps the last value alone, inf
# stands for the stream's own half-life, and None means no offset.
RECIPES = (
    (FLAT, np.inf),
    (FLAT, 0),
    (FLAT, 2),
    (FLAT, 8),
    (FLAT, 48),
    (FINE, None),
    (FINE, 0),
    (FINE, 16),
    (BROAD, None),
    (BROAD, 3),
    (COMMON, None),
    (COMMON, 0),
    (COMMON, 3),
    (COMMON, 24),
    (GRAVITY, None),
    (FLAT, 16),
)
ESTIMATES = len(RECIPES)
CURVE_OF = np.array([curve for curve, _ in RECIPES])
HAS_OFFSET = np.array([float(life is not None) for _, life in RECIPES])
LONG_MEAN, LAST, SHORT_MEAN, MIDDLE_MEAN = 0, 1, 3, 4
ROBUST = 15  # This one moves by at most its usual error, so it follows the median.

RANK = 12  # Of the low-rank model, its intercept included.

# The columns of a row.
OFFSETS, WEIGHTS, ERRORS, SQUARES, LOADINGS = range(0, 5 * ESTIMATES, ESTIMATES)
COLUMNS = LOADINGS + RANK + 8
COUNT, SEEN_AT, USUAL_GAP, USUAL_MISS, RECENT_MISS, COMMON_NOISE = range(COLUMNS - 8, COLUMNS - 2)
PULL_SUMS = COLUMNS - 2

ERROR_MEMORY = 48  # Measurements over which a series' usual miss is averaged.
OLDEST = 2047  # Gaps longer than this decay the offsets no further.
TINY = 1e-150


def decay_table(half_life: float) -> np.ndarray:
    """What is left of each offset's weight after a gap, shape (OLDEST + 1, ESTIMATES)."""
    lives = np.array([half_life if life == np.inf else life or 1e-3 for _, life in RECIPES])
    return 0.5 ** (np.arange(OLDEST + 1)[:, None] / np.minimum(lives, half_life))


@kernel
def estimate(
    memory: np.ndarray, row: int, curves: np.ndarray, cell: int, typical: float, out: np.ndarray
) -> tuple[float, float]:
    """Put a series' estimates in `out`; return their consensus, and the size of a usual miss.

    `typical` is the size of a value in this stream: all that a new series has to go on.
    """
    count = memory[row, COUNT]
    if count == 0:
        out[:] = curves[cell, GRAVITY]
        return out[0], abs(out[0]) + 0.3 * typical + TINY
    for k in range(ESTIMATES):
        out[k] = curves[cell, CURVE_OF[k]] + memory[row, OFFSETS + k]
    usual = memory[row, USUAL_MISS] + TINY
    total = shift = spread = 0.0
    for k in range(ESTIMATES):
        weight = (usual / (memory[row, ERRORS + k] + 0.1 * usual)) ** 4 + 1e-30
        apart = out[k] - out[LONG_MEAN]
        total += weight
        shift += weight * apart
        spread += weight * apart * apart
    shift /= total
    consensus = out[LONG_MEAN] + shift
    disagreement = np.sqrt(max(spread / total - shift * shift, 0.0))
    doubt = (0.3 * abs(consensus) + 0.03 * typical) / count**2 + 1e-9 * abs(consensus)
    return consensus, (usual + memory[row, RECENT_MISS]) / 2 + disagreement + doubt


@kernel
def absorb(
    memory: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    curves: np.ndarray,
    consensus: np.ndarray,
    now: int,
    decay: np.ndarray,
) -> None:
    """Learn that series `rows[n]` measured `values[n]` when `consensus[n]` was expected."""
    misses = np.empty(ESTIMATES)
    for n, row in enumerate(rows):
        count, value = memory[row, COUNT], values[n]
        memory[row, COUNT] += 1
        gap = min(int(now - memory[row, SEEN_AT]), OLDEST)
        memory[row, SEEN_AT] = now
        if count == 0:
            for k in range(ESTIMATES):
                memory[row, OFFSETS + k] = value if CURVE_OF[k] == FLAT else 0.0
                memory[row, WEIGHTS + k] = 1.0
            continue
        for k in range(ESTIMATES):
            misses[k] = value - curves[n, CURVE_OF[k]] - memory[row, OFFSETS + k]
        rate = 1 / min(count, ERROR_MEMORY)
        for k in range(ESTIMATES):
            memory[row, ERRORS + k] += (abs(misses[k]) - memory[row, ERRORS + k]) / min(count, 16)
            memory[row, SQUARES + k] += (misses[k] ** 2 - memory[row, SQUARES + k]) / min(
                count, 200
            )
        reach = memory[row, ERRORS + ROBUST]
        misses[ROBUST] = min(max(misses[ROBUST], -reach), reach)
        for k in range(ESTIMATES):
            weight = memory[row, WEIGHTS + k] * decay[gap, k] + 1
            memory[row, WEIGHTS + k] = weight
            memory[row, OFFSETS + k] += HAS_OFFSET[k] * misses[k] / weight
        miss = abs(value - consensus[n])
        memory[row, USUAL_MISS] += rate * (miss - memory[row, USUAL_MISS])
        memory[row, RECENT_MISS] += max(rate, 0.3) * (miss - memory[row, RECENT_MISS])
        memory[row, USUAL_GAP] += rate * (gap - memory[row, USUAL_GAP])

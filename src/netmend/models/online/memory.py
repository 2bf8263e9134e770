"""What each series remembers of its past, and the simple estimates made from it.

Each estimate is a reference curve plus an offset: a decaying mean of how far the series lay
from that curve. A series' memory is one row of numbers, so that a holdout can freeze a copy.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.ties import BASELINES

# The reference curves: none, the daily profile in fine and in broad strokes, the low-rank model,
# the level that the series' origin and destination suggest, the weekly profile in the same two
# ways, and what the ties say from each of their baselines.
FLAT, FINE, BROAD, LOW_RANK, GRAVITY, WEEK_FINE, WEEK_BROAD, TIED = range(8)
SPREAD = TIED + BASELINES  # No curve, but kept beside them: see `TiedEstimates.spread`.
CURVES = SPREAD + 1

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
    (LOW_RANK, None),
    (LOW_RANK, 0),
    (LOW_RANK, 3),
    (LOW_RANK, 24),
    (GRAVITY, None),
    (FLAT, 16),
    (WEEK_FINE, None),
    (WEEK_FINE, 6),
    (WEEK_BROAD, 64),
    *((TIED + k, None) for k in range(BASELINES)),
)
ESTIMATES = len(RECIPES)
CURVE_OF = np.array([curve for curve, _ in RECIPES])
HAS_OFFSET = np.array([float(life is not None) for _, life in RECIPES])
LONG_MEAN, LAST, SHORT_MEAN, MIDDLE_MEAN = 0, 1, 3, 4
BY_NODES = 14
ROBUST = 15  # This one moves by at most its usual error, so it follows the median.
UNTIED = ESTIMATES - BASELINES

RANK = 12  # Of the low-rank model, its intercept included.

# The columns of a row.
OFFSETS, WEIGHTS, ERRORS, SQUARES, LOADINGS = range(0, 5 * ESTIMATES, ESTIMATES)
COLUMNS = LOADINGS + RANK + 8
COUNT, SEEN_AT, USUAL_GAP, USUAL_ERROR, RECENT_ERROR, LOW_RANK_NOISE = range(
    COLUMNS - 8, COLUMNS - 2
)
PERSISTENCE = COLUMNS - 2

ERROR_MEMORY = 48  # Measurements over which a series' usual error is averaged.
OLDEST = 2047  # Gaps longer than this decay the offsets no further.
TINY = 1e-150


def decay_table(half_life: float) -> np.ndarray:
    """What is left of each offset's weight after a gap, shape (OLDEST + 1, ESTIMATES)."""
    lives = np.array([half_life if life == np.inf else life or 1e-3 for _, life in RECIPES])
    return 0.5 ** (np.arange(OLDEST + 1)[:, None] / np.minimum(lives, half_life))


@kernel
def errors_now(memory: np.ndarray, row: int, spread: float, out: np.ndarray) -> float:
    """Put each estimate's usual error in `out`. Returns the share of the least that ties leave.

    A tied estimate is as good as the relatives that happen to be measured, so its errors are
    kept in units of its `spread`. The series' own are kept as they would be without ties.
    """
    untied = least = np.inf
    for k in range(UNTIED):
        out[k] = memory[row, ERRORS + k] + TINY
        untied = min(untied, out[k])
    for k in range(UNTIED, ESTIMATES):
        # With no relative to go by, it is no better than the others, whatever it was with them.
        out[k] = max(memory[row, ERRORS + k] * spread, untied * spread**4) + TINY
        least = min(least, out[k])
    return min(max(least / untied, 0.02), 1.0)


@kernel
def estimate(
    memory: np.ndarray,
    row: int,
    curves: np.ndarray,
    cell: int,
    typical: float,
    tied: bool,
    out: np.ndarray,
) -> tuple[float, float]:
    """Put a series' estimates and their errors in `out`; return their consensus and its error.

    `typical` is the size of a value in this stream: all that a new series has to go on.
    Without `tied`, the consensus leaves out the ties.
    """
    count, estimates, errors = memory[row, COUNT], out[0], out[1]
    left = errors_now(memory, row, curves[cell, SPREAD], errors)
    left, used = (left, ESTIMATES) if tied else (1.0, UNTIED)
    if count == 0:
        estimates[:] = curves[cell, GRAVITY]
        return estimates[0], abs(estimates[0]) + 0.3 * typical + TINY
    for k in range(ESTIMATES):
        estimates[k] = curves[cell, CURVE_OF[k]] + memory[row, OFFSETS + k]
    usual = left * memory[row, USUAL_ERROR] + TINY
    # The other series may be of any size, so they count only until this one has shown its own.
    own = abs(estimates[LONG_MEAN]) + usual
    others = min(typical, 100 * own) if own > 2 * TINY else typical * 0.7**count
    if own > 2 * TINY:
        estimates[BY_NODES] = min(max(estimates[BY_NODES], -30 * own), 30 * own)
    total = shift = spread = 0.0
    for k in range(used):
        weight = (usual / (errors[k] + 0.1 * usual)) ** 4 + TINY
        apart = estimates[k] - estimates[LONG_MEAN]
        total += weight
        shift += weight * apart
        spread += weight * apart * apart
    shift /= total
    consensus = estimates[LONG_MEAN] + shift
    disagreement = np.sqrt(max(spread / total - shift * shift, 0.0))
    doubt = (0.3 * abs(consensus) + 0.03 * others) / count**2 + 1e-9 * abs(consensus)
    return consensus, (usual + left * memory[row, RECENT_ERROR]) / 2 + disagreement + doubt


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
    residuals = np.empty(ESTIMATES)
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
        error = abs(value - consensus[n]) / errors_now(memory, row, curves[n, SPREAD], residuals)
        for k in range(ESTIMATES):
            residuals[k] = value - curves[n, CURVE_OF[k]] - memory[row, OFFSETS + k]
        if count == 1:  # That consensus trusted every estimate alike, however far off.
            error = min(error, abs(value) + abs(memory[row, OFFSETS + LAST]))
        for k in range(UNTIED, ESTIMATES):
            residuals[k] /= curves[n, SPREAD]
        quick, slow = 1 / min(count, 16), 1 / min(count, 200)
        for k in range(ESTIMATES):
            memory[row, ERRORS + k] += quick * (abs(residuals[k]) - memory[row, ERRORS + k])
            memory[row, SQUARES + k] += slow * (residuals[k] ** 2 - memory[row, SQUARES + k])
        reach = memory[row, ERRORS + ROBUST]
        residuals[ROBUST] = min(max(residuals[ROBUST], -reach), reach)
        for k in range(ESTIMATES):
            weight = memory[row, WEIGHTS + k] * decay[gap, k] + 1
            memory[row, WEIGHTS + k] = weight
            memory[row, OFFSETS + k] += HAS_OFFSET[k] * residuals[k] / weight
        rate = 1 / min(count, ERROR_MEMORY)
        memory[row, USUAL_ERROR] += rate * (error - memory[row, USUAL_ERROR])
        memory[row, RECENT_ERROR] += max(rate, 0.3) * (error - memory[row, RECENT_ERROR])
        memory[row, USUAL_GAP] += rate * (gap - memory[row, USUAL_GAP])

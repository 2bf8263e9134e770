"""Each series' equation: a stepwise regression on its own past and on a few other series."""

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.models.batch.estimators.smoothing import PAD

FORCED = 2  # regressors that every equation has: the constant, and the series' last slot
MOST_TERMS = 30
MOST_SLOTS = 2000


@kernel
def regress(
    rows: np.ndarray,
    missing: np.ndarray,
    sources: np.ndarray,
    lags: np.ndarray,
    hurdles: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Fit each series where it was measured, on the regressors whose t² passes their hurdle.

    Regressor k of series s is row `sources[s, k]`, or none if that is negative, `lags[k]` slots
    earlier. Regressor 0 is the series itself, and gets the weight 1 in its innovation.
    `variances` comes in as a prior guess of the innovations' variance.
    """
    flat, slots = rows.ravel(), np.empty(missing.shape[1], np.uint32)
    design = np.empty((len(lags), min(missing.shape[1], MOST_SLOTS)), np.float32)
    for series in range(len(sources)):
        count = 0
        for slot in range(1, missing.shape[1]):
            slots[count] = slot
            count += not missing[series, slot]
        stride = count // MOST_SLOTS + 1
        count //= stride
        if count < 4 * FORCED:
            continue
        used = np.flatnonzero(sources[series] >= 0)
        gram = np.empty((len(used), len(used)))
        for i, k in enumerate(used):
            source, column = flat[sources[series, k] * rows.shape[1] + PAD - lags[k] :], design[i]
            for n in range(count):
                column[n] = source[slots[np.uintp(n * stride)]]
            for j in range(i + 1):
                other, total = design[j], np.float32(0)
                for n in range(count):
                    total += column[n] * other[n]
                gram[i, j] = gram[j, i] = total
        found = _stepwise(gram, count, hurdles[used])
        squares, terms = 0.0, 0
        for i, k in enumerate(used):
            weights[series, k] = found[i]
            terms += found[i] != 0
            for j in range(len(used)):
                squares += found[i] * gram[i, j] * found[j]
        # The error on new slots is larger than on those fitted.
        squares = max(squares, 0) * (count + terms) / max(count - terms, 1)
        variances[series] = (squares + 1e-2 * variances[series]) / count


@inlined
def _stepwise(gram: np.ndarray, count: int, hurdles: np.ndarray) -> np.ndarray:
    size, table = len(gram), gram.copy()
    chosen, weights = np.zeros(size, np.bool_), np.zeros(size)
    for k in range(1, size):
        table[k, k] += 1e-5 * gram[k, k] + 1e-3 * count
    for step in range(MOST_TERMS):
        best, most = step + 1 if step < FORCED else 0, 1.0
        for k in range(FORCED + 1, size if step >= FORCED else 0):
            merit = (
                (count - step) * table[0, k] ** 2 / (abs(table[k, k]) * table[0, 0] * hurdles[k])
            )
            if chosen[k] and merit < 0.9:
                best = k
                break
            if not chosen[k] and merit > most:
                best, most = k, merit
        if not best:
            break
        _sweep(table, best, chosen[best], weights)
        chosen[best] = not chosen[best]
    for k in range(size):
        weights[k] = -table[0, k] if chosen[k] else k == 0
    return weights


@inlined
def _sweep(table: np.ndarray, pivot: int, undo: bool, column: np.ndarray) -> None:
    """Goodnight's sweep operator, which takes one regressor in or out."""
    size, inverse = len(table), 1 / table[pivot, pivot]
    for i in range(size):
        column[i] = table[pivot, i]
    for i in range(size):
        factor, row = column[i] * inverse, table[i]
        for j in range(size):
            row[j] -= factor * column[j]
    for i in range(size):
        table[i, pivot] = table[pivot, i] = column[i] * (-inverse if undo else inverse)
    table[pivot, pivot] = -inverse
    table[0, 0] = max(table[0, 0], 1e-9)

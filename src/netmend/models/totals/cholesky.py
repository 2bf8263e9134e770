"""Cholesky factors of many matrices at once, one in each lane: S = L Lᵀ.

A matrix has shape (size, size, lanes), a size that is a multiple of `ROWS`, and a diagonal of 1.
"""

import numpy as np

from netmend.compute.jit import inlined
from netmend.compute.lanes import WIDTH, add_product, load, splat, store, times

# Totals are redundant: all that enters a network leaves it. This keeps S invertible in float32.
JITTER = 2e-5
ROWS = 4  # that are eliminated together, to share each load of the factor
ZERO, ONE = np.float32(0), np.float32(1)


@inlined
def factorise(matrix: np.ndarray, pivots: np.ndarray) -> None:
    """The lower triangle of S becomes L, and `pivots` the reciprocals of its diagonal."""
    for top in range(0, len(matrix), ROWS):
        _eliminate(matrix, top, 0, top + ROWS, matrix, pivots, True)


@inlined
def substitute(rows: np.ndarray, count: int, factor: np.ndarray, pivots: np.ndarray) -> None:
    """Multiply the first of the `rows`, of `count` entries, by S⁻¹. The others must be zero."""
    _eliminate(rows, 0, 0, count, factor, pivots, False)
    for i in range(count - 1, -1, -1):
        store(rows, i * WIDTH, times(load(rows, i * WIDTH), load(pivots, i * WIDTH)))
        against = times(load(rows, i * WIDTH), splat(-ONE))
        for j in range(i):
            entry = load(factor, (i * len(factor) + j) * WIDTH)
            store(rows, j * WIDTH, add_product(load(rows, j * WIDTH), against, entry))


@inlined
def invert(
    factor: np.ndarray,
    pivots: np.ndarray,
    scales: np.ndarray,
    slot: int,
    inverse: np.ndarray,
    of_totals: np.ndarray,
) -> None:
    """The upper triangle of L⁻ᵀ with the scaling undone, and its rows' sums of squares."""
    (totals, slots), size = scales.shape, len(factor)
    for top in range(0, size, ROWS):
        inverse[top : top + ROWS, top:] = 0
        for i in range(top, min(top + ROWS, totals)):
            store(inverse, (i * size + i) * WIDTH, load(scales, i * slots + slot))
        _eliminate(inverse, top, top, size, factor, pivots, False)
        for i in range(top, min(top + ROWS, totals)):
            precision = splat(ZERO)
            for j in range(i, size):
                entry = load(inverse, (i * size + j) * WIDTH)
                precision = add_product(precision, entry, entry)
            store(of_totals, (totals + i) * slots + slot, precision)


@inlined
def _eliminate(
    rows: np.ndarray,
    top: int,
    first: int,
    stop: int,
    factor: np.ndarray,
    pivots: np.ndarray,
    factoring: bool,
) -> None:
    """Multiply four rows, which are zero before column `first`, by L⁻ᵀ. Done to S, that gives L."""
    stride = len(factor) * WIDTH
    for j in range(first, stop):
        a = b = c = d = splat(ZERO)
        for k in range(first, j):
            entry, at = load(factor, j * stride + k * WIDTH), top * stride + k * WIDTH
            a = add_product(a, entry, load(rows, at))
            b = add_product(b, entry, load(rows, at + stride))
            c = add_product(c, entry, load(rows, at + 2 * stride))
            d = add_product(d, entry, load(rows, at + 3 * stride))
        at, minus = top * stride + j * WIDTH, splat(-ONE)
        store(rows, at, add_product(load(rows, at), minus, a))
        store(rows, at + stride, add_product(load(rows, at + stride), minus, b))
        store(rows, at + 2 * stride, add_product(load(rows, at + 2 * stride), minus, c))
        store(rows, at + 3 * stride, add_product(load(rows, at + 3 * stride), minus, d))
        if factoring and j >= top:
            for lane in range(WIDTH):
                pivots[0, j, lane] = 1 / np.sqrt(max(rows[j, j, lane], JITTER))
        for row in range(ROWS):
            store(
                rows,
                at + row * stride,
                times(load(rows, at + row * stride), load(pivots, j * WIDTH)),
            )

"""Condition independent Gaussian cells on noisy sums of them, slot by slot.

With shares A, the cells' variances V and the totals' N, the totals have the covariance
S = A V Aᵀ + N, and a residual r moves the cells by V Aᵀ S⁻¹ r. Each lane of a vector register
holds one slot's matrix, which is ten times quicker than a LAPACK call for each.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lanes import WIDTH, add_product, aligned_zeros, load, splat, store, times
from netmend.compute.rows import Rows
from netmend.compute.threads import thread_map
from netmend.models.totals.sums import Membership

# Totals are redundant: all that enters a network leaves it. This keeps S invertible in float32.
JITTER = 2e-5
ROWS = 4  # that are eliminated together, to share each load of the factor
TASK_SLOTS = 128
ZERO, ONE = np.float32(0), np.float32(1)


class Belief(NamedTuple):
    """Means and variances in float32, with a column for each slot."""

    mean: np.ndarray
    variance: np.ndarray


def condition(
    members: Membership, cells: Belief, residuals: np.ndarray, noise: np.ndarray
) -> tuple[Belief, Belief]:
    """The cells and the totals' own errors, given the totals. The slots must fill whole lanes.

    `residuals` is what each total reads, NaN if nothing, and `noise` its variance.
    """
    left, whole = residuals - members.add_up(cells.mean), noise + members.add_up(cells.variance, 2)
    read = (left == left) & (whole > 1e-30)
    scales = np.where(read, np.maximum(whole, 1e-30) ** -0.5, 0).astype(np.float32)
    left = np.where(read, left * scales, 0).astype(np.float32)
    of_cells = np.zeros((2, *cells.mean.shape), np.float32)
    of_totals = np.zeros((2, *noise.shape), np.float32)
    slots, size = left.shape[1], -(-len(left) // ROWS) * ROWS

    def task(start: int) -> None:
        # S, then its Cholesky factor L; the identity, then L⁻ᵀ; and a few rows to work in.
        work = (aligned_zeros(rows, size, WIDTH) for rows in (size, size, ROWS, 1))
        stop = min(start + TASK_SLOTS, slots)
        _solve(
            members.shares, cells.variance, left, scales, of_cells, of_totals, start, stop, *work
        )

    list((thread_map if slots > TASK_SLOTS else map)(task, range(0, slots, TASK_SLOTS)))
    return _after(cells, *of_cells), _after(Belief(np.zeros_like(noise), noise), *of_totals)


def _after(before: Belief, pull: np.ndarray, precision: np.ndarray) -> Belief:
    """For the column a of shares, `pull` is aᵀ S⁻¹ r and `precision` is aᵀ S⁻¹ a."""
    mean, variance = before
    return Belief(
        mean + variance * pull, variance * np.maximum(1 - variance * precision, JITTER / 4)
    )


@kernel
def _solve(
    shares: Rows,
    variance: np.ndarray,
    left: np.ndarray,
    scales: np.ndarray,
    of_cells: np.ndarray,
    of_totals: np.ndarray,
    start: int,
    stop: int,
    factor: np.ndarray,
    inverse: np.ndarray,
    spare: np.ndarray,
    pivots: np.ndarray,
) -> None:
    (totals, slots), size = left.shape, len(factor)
    for slot in range(start, stop, WIDTH):
        _covariance(shares, variance, scales, slot, factor)
        for top in range(0, size, ROWS):
            _eliminate(factor, top, 0, top + ROWS, factor, pivots, True)
        for top in range(0, size, ROWS):
            for i in range(top, top + ROWS):
                for j in range(top, size):
                    store(inverse, (i * size + j) * WIDTH, splat(ZERO))
                if i < totals:
                    store(inverse, (i * size + i) * WIDTH, load(scales, i * slots + slot))
            _eliminate(inverse, top, top, size, factor, pivots, False)
        for j in range(totals):
            store(spare, j * WIDTH, load(left, j * slots + slot))
        _eliminate(spare, 0, 0, totals, factor, pivots, False)
        for i in range(totals):
            pull = precision = splat(ZERO)
            for j in range(i, totals):
                entry = load(inverse, (i * size + j) * WIDTH)
                pull = add_product(pull, entry, load(spare, j * WIDTH))
                precision = add_product(precision, entry, entry)
            store(of_totals, i * slots + slot, pull)
            store(of_totals, (totals + i) * slots + slot, precision)
        _of_cells(shares, variance, slot, inverse, of_totals, of_cells, spare[1])


@inlined
def _covariance(
    shares: Rows, variance: np.ndarray, scales: np.ndarray, slot: int, matrix: np.ndarray
) -> None:
    """The lower triangle of S, scaled so that its diagonal is 1."""
    (starts, columns, weights), (totals, slots), size = shares, scales.shape, len(matrix)
    for i in range(size):
        for j in range(i - i % ROWS + ROWS):
            store(matrix, (i * size + j) * WIDTH, splat(ZERO))
    for series in range(len(variance)):
        if _any(variance, series, slot):
            for a in range(starts[series], starts[series + 1]):
                part = times(splat(weights[a]), load(variance, series * slots + slot))
                for b in range(starts[series], starts[series + 1]):
                    if columns[b] < columns[a]:
                        at = (columns[a] * size + columns[b]) * WIDTH
                        store(matrix, at, add_product(load(matrix, at), part, splat(weights[b])))
    for i in range(size):
        for j in range(i if i < totals else 0):
            scaled = times(load(matrix, (i * size + j) * WIDTH), load(scales, i * slots + slot))
            store(matrix, (i * size + j) * WIDTH, times(scaled, load(scales, j * slots + slot)))
        store(matrix, (i * size + i) * WIDTH, splat(np.float32(1 + JITTER)))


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
    """Multiply four rows, which are zero before column `first`, by L⁻ᵀ. Done to S, that gives L.

    `pivots` has the reciprocals of L's diagonal, which `factoring` finds on its way.
    """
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


@inlined
def _of_cells(
    shares: Rows,
    variance: np.ndarray,
    slot: int,
    inverse: np.ndarray,
    of_totals: np.ndarray,
    of_cells: np.ndarray,
    row: np.ndarray,
) -> None:
    """As a sum of squares, the precision loses no digits to cancellation. `row` stays zero."""
    (starts, columns, weights), (count, slots), size = shares, variance.shape, len(inverse)
    for series in range(count):
        if _any(variance, series, slot):
            pull = precision = splat(ZERO)
            first = size
            for a in range(starts[series], starts[series + 1]):
                weight, total = splat(weights[a]), columns[a]
                pull = add_product(pull, weight, load(of_totals, total * slots + slot))
                first = min(first, total)
                for j in range(total, size):
                    entry = load(inverse, (total * size + j) * WIDTH)
                    store(row, j * WIDTH, add_product(load(row, j * WIDTH), weight, entry))
            for j in range(first, size):
                precision = add_product(precision, load(row, j * WIDTH), load(row, j * WIDTH))
                store(row, j * WIDTH, splat(ZERO))
            store(of_cells, series * slots + slot, pull)
            store(of_cells, (count + series) * slots + slot, precision)


@inlined
def _any(variance: np.ndarray, series: int, slot: int) -> bool:
    total = ZERO
    for lane in range(WIDTH):
        total += variance[series, slot + lane]
    return total > 0

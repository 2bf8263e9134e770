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
from netmend.models.totals.cholesky import JITTER, ROWS, ZERO, factorise, invert, substitute
from netmend.models.totals.sums import Membership

PANEL = 32  # columns
TASK_SLOTS = 64


class Belief(NamedTuple):
    """Means and variances in float32, with a column for each slot."""

    mean: np.ndarray
    variance: np.ndarray


def condition(
    members: Membership,
    cells: Belief,
    residuals: np.ndarray,
    noise: np.ndarray,
    variances: bool = True,
) -> tuple[Belief, Belief]:
    """The cells and the totals' own errors, given the totals. The slots must fill whole lanes.

    `residuals` is what each total reads, NaN if nothing, and `noise` its variance. Without
    `variances`, which are most of the work, those returned are the ones given.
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
            members.shares,
            cells.variance,
            left,
            scales,
            of_cells,
            of_totals,
            start,
            stop,
            variances,
            *work,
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
    variances: bool,
    factor: np.ndarray,
    inverse: np.ndarray,
    spare: np.ndarray,
    pivots: np.ndarray,
) -> None:
    for slot in range(start, stop, WIDTH):
        _covariance(shares, variance, scales, slot, factor)
        factorise(factor, pivots)
        _pulls(shares, factor, pivots, left, scales, slot, spare, of_cells, of_totals)
        if variances:
            invert(factor, pivots, scales, slot, inverse, of_totals)
            _precisions(shares, variance, slot, inverse, of_cells)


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
def _pulls(
    shares: Rows,
    factor: np.ndarray,
    pivots: np.ndarray,
    left: np.ndarray,
    scales: np.ndarray,
    slot: int,
    rows: np.ndarray,
    of_cells: np.ndarray,
    of_totals: np.ndarray,
) -> None:
    """S⁻¹ r, and its sum over each series' totals."""
    (starts, columns, weights), (totals, slots) = shares, left.shape
    for i in range(totals):
        store(rows, i * WIDTH, load(left, i * slots + slot))
    substitute(rows, totals, factor, pivots)
    for i in range(totals):
        store(rows, i * WIDTH, times(load(rows, i * WIDTH), load(scales, i * slots + slot)))
        store(of_totals, i * slots + slot, load(rows, i * WIDTH))
    for series in range(len(starts) - 1):
        pull = splat(ZERO)
        for a in range(starts[series], starts[series + 1]):
            pull = add_product(pull, splat(weights[a]), load(rows, columns[a] * WIDTH))
        store(of_cells, series * slots + slot, pull)


@inlined
def _precisions(
    shares: Rows, variance: np.ndarray, slot: int, inverse: np.ndarray, of_cells: np.ndarray
) -> None:
    """‖L⁻¹ a‖², which loses no digits to cancellation; by panels that stay in the cache."""
    (starts, columns, weights), (count, slots), size = shares, variance.shape, len(inverse)
    for panel in range(0, size, PANEL):
        for series in range(count):
            if not _any(variance, series, slot):
                continue
            precision = load(of_cells, (count + series) * slots + slot)
            for j in range(panel, min(panel + PANEL, size), ROWS):
                a = b = c = d = splat(ZERO)
                for entry in range(starts[series], starts[series + 1]):
                    if columns[entry] < j + ROWS:
                        weight, at = splat(weights[entry]), (columns[entry] * size + j) * WIDTH
                        a = add_product(a, weight, load(inverse, at))
                        b = add_product(b, weight, load(inverse, at + WIDTH))
                        c = add_product(c, weight, load(inverse, at + 2 * WIDTH))
                        d = add_product(d, weight, load(inverse, at + 3 * WIDTH))
                precision = add_product(add_product(precision, a, a), b, b)
                precision = add_product(add_product(precision, c, c), d, d)
            store(of_cells, (count + series) * slots + slot, precision)


@inlined
def _any(variance: np.ndarray, series: int, slot: int) -> np.bool_:
    total = ZERO
    for lane in range(WIDTH):
        total += variance[series, slot + lane]
    return total > 0

"""Kernels that add up each row's loss and normal equations.

A row is a slot or a series. Its cell in column j has the model value m = `design[j] · points[i]`,
where row i of `points` belongs to row `first + i` of the cells. Both matrices come from
`in_lanes`. Hessians have shape (rank, rows, width), so that the solver reads them in order.
"""

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lanes import LINE, WIDTH, add_product, load, repeat, splat, store, times, total
from netmend.compute.logarithm import log
from netmend.compute.prefetch import prefetch
from netmend.compute.rows import Rows
from netmend.models.cp.losses import RATE_FLOOR, LossCode

RUN = 64  # cells at a time: their design rows stay in the first-level cache
CACHED = 250_000  # numbers in a design that the second-level cache can hold
SHORT = 20  # cells in a row; with fewer, the row's own set-up would cost more than its sums


@inlined
def _dot(design: np.ndarray, column: int, points: np.ndarray, row: int) -> float:
    width = design.shape[1]
    products = times(load(design, column * width), load(points, row * width))
    for lane in range(WIDTH, width, WIDTH):
        products = add_product(
            products, load(design, column * width + lane), load(points, row * width + lane)
        )
    return total(products)


@inlined
def model_values(
    columns: np.ndarray, design: np.ndarray, points: np.ndarray, row: int, out: np.ndarray
) -> None:
    for cell in range(len(columns)):
        out[cell] = _dot(design, columns[cell], points, row)


@kernel
def loss_sum(loss: LossCode, values: np.ndarray, fitted: np.ndarray) -> float:
    """Σ ℓ(x, m), less its least possible value: under Poisson, half the deviance."""
    result = 0.0
    if loss.poisson:
        for cell in range(len(values)):
            result += _deviance(values[cell], fitted[cell])
    else:
        for cell in range(len(values)):
            result += _weighted_square(loss.weight, values[cell], fitted[cell])
    return result


@inlined
def _deviance(value: float, fitted: float) -> float:
    x, m = np.float64(value), max(np.float64(fitted), RATE_FLOOR)
    return m - x - x * log(m / x) if x > 0 else np.float64(fitted)


@inlined
def _weighted_square(weight: float, value: float, fitted: float) -> float:
    miss = np.float64(value - fitted)
    return 0.5 * (weight if miss > 0 else 1 - weight) * miss * miss


@kernel
def loss_slopes(
    loss: LossCode, values: np.ndarray, fitted: np.ndarray, slope: np.ndarray, curve: np.ndarray
) -> None:
    """Write dℓ/dm into `slope` and a positive curvature into `curve`."""
    if loss.poisson:
        for cell in range(len(values)):
            m = max(fitted[cell], np.float32(RATE_FLOOR))
            ratio = values[cell] / m
            slope[cell] = np.float32(1) - ratio
            # Halfway between the true curvature, which is 0 where x is, and its expectation.
            curve[cell] = (np.float32(1) + ratio) / (m + m)
    else:
        under, over = np.float32(loss.weight), np.float32(1 - loss.weight)
        for cell in range(len(values)):
            excess = fitted[cell] - values[cell]
            curve[cell] = under if excess < 0 else over
            slope[cell] = curve[cell] * excess


@kernel
def row_losses(
    cells: Rows, first: int, design: np.ndarray, points: np.ndarray, loss: LossCode
) -> np.ndarray:
    """Each row's `loss_sum`."""
    losses, fitted = np.zeros(len(points)), np.empty(RUN, np.float32)
    for row in range(len(points)):
        end = cells.starts[first + row + 1]
        for start in range(cells.starts[first + row], end, RUN):
            stop = min(start + RUN, end)
            model_values(cells.columns[start:stop], design, points, row, fitted)
            losses[row] += loss_sum(loss, cells.values[start:stop], fitted)
    return losses


@kernel
def row_equations(
    cells: Rows,
    first: int,
    design: np.ndarray,
    points: np.ndarray,
    loss: LossCode,
    hessians: np.ndarray,
    gradients: np.ndarray,
) -> np.ndarray:
    """Write each row's Σ curve·z·zᵀ and Σ slope·z, z being a design row; return `row_losses`."""
    rank, width = len(hessians), design.shape[1]
    if rank and cells.starts[first + len(points)] - cells.starts[first] < SHORT * len(points):
        return _short_row_equations(cells, first, design, points, loss, hessians, gradients)
    losses = np.zeros(len(points))
    spare = np.empty((3 * RUN + (RUN + width) * width + LINE), np.float32)
    spare = spare[-np.intp(spare.ctypes.data) % 64 // 4 :]
    fitted, slope, curve = spare[:RUN], spare[RUN : 2 * RUN], spare[2 * RUN : 3 * RUN]
    weighted, gram = spare[3 * RUN :], spare[3 * RUN + RUN * width :]
    for row in range(len(points)):
        for lane in range(0, (rank + 7) // 8 * 8 * width, WIDTH):  # tiles have up to 8 rows
            store(gram, lane, splat(0))
        for lane in range(0, width, WIDTH):
            store(gradients, row * width + lane, splat(0))
        end = cells.starts[first + row + 1]
        for start in range(cells.starts[first + row], end, RUN):
            stop = min(start + RUN, end)
            columns, values = cells.columns[start:stop], cells.values[start:stop]
            model_values(columns, design, points, row, fitted)
            losses[row] += loss_sum(loss, values, fitted)
            loss_slopes(loss, values, fitted, slope, curve)
            if design.size > CACHED:
                for column in cells.columns[stop : stop + RUN]:
                    for lane in range(0, width, LINE):
                        prefetch(design, column * width + lane)
            for lane in range(0, rank or width, WIDTH):
                # Four sums take turns, since each must wait for its last addition.
                g0, g1, g2, g3 = load(gradients, row * width + lane), splat(0), splat(0), splat(0)
                for cell in range(len(columns)):
                    z = load(design, columns[cell] * width + lane)
                    g0, g1, g2, g3 = g1, g2, g3, add_product(g0, z, repeat(slope, cell))
                    if rank:
                        store(weighted, cell * width + lane, times(z, repeat(curve, cell)))
                for more in (g1, g2, g3):
                    g0 = add_product(g0, more, splat(1))
                store(gradients, row * width + lane, g0)
            _add_lower_tiles(columns, design, weighted, rank, gram)
        for r in range(rank):
            for s in range(r // WIDTH * WIDTH + WIDTH, rank):
                gram[np.uintp(r * width + s)] = gram[np.uintp(s * width + r)]
        for r in range(rank):
            for lane in range(0, width, WIDTH):
                place = (r * hessians.shape[1] + row) * width + lane
                store(hessians, place, load(gram, r * width + lane))
    return losses


@inlined
def _short_row_equations(
    cells: Rows,
    first: int,
    design: np.ndarray,
    points: np.ndarray,
    loss: LossCode,
    hessians: np.ndarray,
    gradients: np.ndarray,
) -> np.ndarray:
    """`row_equations` with the cells of many rows weighed at once, and no use of symmetry."""
    rank, count, width = hessians.shape
    losses = np.empty(len(points))
    for top in range(0, len(points), RUN):
        starts = cells.starts[first + top : first + min(top + RUN, len(points)) + 1]
        columns = cells.columns[starts[0] : starts[-1]]
        values = cells.values[starts[0] : starts[-1]]
        fitted, slope, curve = np.empty_like(values), np.empty_like(values), np.empty_like(values)
        # With each cell's row at hand, no loop's length is left for the processor to guess.
        rows = np.zeros(len(values) + 1, np.int32)
        for row in range(len(starts) - 1):
            rows[np.uintp(starts[row] - starts[0])] = row
        row = 0
        for cell in range(len(values)):
            row = max(row, rows[cell])
            fitted[cell] = _dot(design, columns[cell], points, top + row)
        loss_slopes(loss, values, fitted, slope, curve)
        of_cells = np.empty(len(values))
        if loss.poisson:
            for cell in range(len(values)):
                of_cells[cell] = _deviance(values[cell], fitted[cell])
        else:
            for cell in range(len(values)):
                of_cells[cell] = _weighted_square(loss.weight, values[cell], fitted[cell])
        for row in range(len(starts) - 1):
            start, stop = np.uintp(starts[row] - starts[0]), np.uintp(starts[row + 1] - starts[0])
            for lane in range(0, width, WIDTH):
                at = (top + row) * width + lane
                for r in range(0, rank, 8):
                    summed = 0.0
                    g = s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
                    for cell in range(start, stop):
                        column = columns[cell] * width
                        z = load(design, column + lane)
                        summed, g = summed + of_cells[cell], add_product(g, z, repeat(slope, cell))
                        y = times(z, repeat(curve, cell))
                        s0 = add_product(s0, y, repeat(design, column + r))
                        s1 = add_product(s1, y, repeat(design, column + r + 1))
                        s2 = add_product(s2, y, repeat(design, column + r + 2))
                        s3 = add_product(s3, y, repeat(design, column + r + 3))
                        s4 = add_product(s4, y, repeat(design, column + r + 4))
                        s5 = add_product(s5, y, repeat(design, column + r + 5))
                        s6 = add_product(s6, y, repeat(design, column + r + 6))
                        s7 = add_product(s7, y, repeat(design, column + r + 7))
                    losses[top + row] = summed
                    store(gradients, at, g)
                    for down, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                        if r + down < rank:
                            store(hessians, (r + down) * count * width + at, sums)
    return losses


@inlined
def _add_lower_tiles(
    columns: np.ndarray, design: np.ndarray, weighted: np.ndarray, rank: int, gram: np.ndarray
) -> None:
    """gram += design[columns]ᵀ · weighted, in the tiles that reach the diagonal or lie below.

    A tile is two quads of 4 rows by one lane, side by side or one above the other.
    """
    for top in range(0, rank, 4):
        for lane in range(0, top - WIDTH + 1, 2 * WIDTH):
            _add_tile(columns, design, weighted, top, lane, 0, WIDTH, gram)
        if top // WIDTH % 2 == 0 and top % 8 == 0:
            _add_tile(columns, design, weighted, top, top // WIDTH * WIDTH, 4, 0, gram)


@inlined
def _add_tile(
    columns: np.ndarray,
    design: np.ndarray,
    weighted: np.ndarray,
    top: int,
    lane: int,
    down: int,
    across: int,
    gram: np.ndarray,
) -> None:
    width = design.shape[1]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
    for cell in range(len(columns)):
        y, z = load(weighted, cell * width + lane), load(weighted, cell * width + lane + across)
        at = columns[cell] * width + top
        s0 = add_product(s0, y, repeat(design, at))
        s1 = add_product(s1, y, repeat(design, at + 1))
        s2 = add_product(s2, y, repeat(design, at + 2))
        s3 = add_product(s3, y, repeat(design, at + 3))
        s4 = add_product(s4, z, repeat(design, at + down))
        s5 = add_product(s5, z, repeat(design, at + down + 1))
        s6 = add_product(s6, z, repeat(design, at + down + 2))
        s7 = add_product(s7, z, repeat(design, at + down + 3))
    for row, first, second in ((0, s0, s4), (1, s1, s5), (2, s2, s6), (3, s3, s7)):
        at = (top + row) * width + lane
        store(gram, at, add_product(load(gram, at), first, splat(1)))
        at += down * width + across
        store(gram, at, add_product(load(gram, at), second, splat(1)))

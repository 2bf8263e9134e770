"""Kernels that add up each row's loss and normal equations.

A row is a slot or a series. Its cell in column j has the model value m = `design[j] · points[i]`,
where row i of `points` belongs to row `first + i` of the cells. Both matrices come from
`in_lanes`. Hessians have shape (rank, rows, width), so that the solver reads them in order.
"""

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lanes import LINE, WIDTH, add_product, load, repeat, splat, store, times, total
from netmend.compute.logarithm import log
from netmend.compute.rows import Rows
from netmend.models.cp.losses import RATE_FLOOR, LossCode

RUN = 64  # cells at a time: their design rows stay in the first-level cache


@inlined
def _model_values(
    columns: np.ndarray, design: np.ndarray, points: np.ndarray, row: int, out: np.ndarray
) -> None:
    width = design.shape[1]
    for cell in range(len(columns)):
        at = columns[cell] * width
        products = times(load(design, at), load(points, row * width))
        for lane in range(WIDTH, width, WIDTH):
            products = add_product(
                products, load(design, at + lane), load(points, row * width + lane)
            )
        out[cell] = total(products)


@kernel
def loss_sum(loss: LossCode, values: np.ndarray, fitted: np.ndarray) -> float:
    """Σ ℓ(x, m), less its least possible value: under Poisson, half the deviance."""
    result = 0.0
    if loss.poisson:
        for cell in range(len(values)):
            x, m = np.float64(values[cell]), max(np.float64(fitted[cell]), RATE_FLOOR)
            result += m - x - x * log(m / x) if x > 0 else np.float64(fitted[cell])
    else:
        for cell in range(len(values)):
            miss = np.float64(values[cell] - fitted[cell])
            result += 0.5 * (loss.weight if miss > 0 else 1 - loss.weight) * miss * miss
    return result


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
            _model_values(cells.columns[start:stop], design, points, row, fitted)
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
            _model_values(columns, design, points, row, fitted)
            losses[row] += loss_sum(loss, values, fitted)
            loss_slopes(loss, values, fitted, slope, curve)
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


@kernel
def row_gradient_parts(
    cells: Rows, design: np.ndarray, points: np.ndarray, loss: LossCode
) -> np.ndarray:
    """Each row's gradient as two non-negative sums, `parts[0] − parts[1]`; shape (2, rows, width).

    Expectile: Σ p·m·z and Σ p·x·z, with p the cell's weight. Poisson: Σ z and Σ (x / m)·z.
    """
    width = design.shape[1]
    parts = np.zeros((2, len(points), width), np.float32)
    fitted, slope = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    push, pull = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    for row in range(len(points)):
        for start in range(cells.starts[row], cells.starts[row + 1], RUN):
            stop = min(start + RUN, cells.starts[row + 1])
            columns, values = cells.columns[start:stop], cells.values[start:stop]
            _model_values(columns, design, points, row, fitted)
            loss_slopes(loss, values, fitted, slope, push)
            for cell in range(len(values)):
                if loss.poisson:
                    push[cell], pull[cell] = 1, values[cell] / max(fitted[cell], RATE_FLOOR)
                else:
                    push[cell], pull[cell] = push[cell] * fitted[cell], push[cell] * values[cell]
            for lane in range(0, width, WIDTH):
                up, down = row * width + lane, (len(points) + row) * width + lane
                pushed, pulled = load(parts, up), load(parts, down)
                for cell in range(len(columns)):
                    z = load(design, columns[cell] * width + lane)
                    pushed = add_product(pushed, z, repeat(push, cell))
                    pulled = add_product(pulled, z, repeat(pull, cell))
                store(parts, up, pushed)
                store(parts, down, pulled)
    return parts


@kernel
def fold_equations(
    hessians: np.ndarray,
    gradients: np.ndarray,
    moves: np.ndarray,
    others: np.ndarray,
    owners: np.ndarray,
    mode_hessians: np.ndarray,
    mode_gradients: np.ndarray,
) -> None:
    """Add series' equations to those of one mode's rows.

    Series s has the point `others[s] * factor[owners[s]]`, which has moved by `moves[s]` since its
    equations were added up.
    """
    rank, count, width = hessians.shape
    for series in range(len(owners)):
        owner, at = owners[series], series * width
        for lane in range(0, width, WIDTH):
            z, gradient = load(others, at + lane), load(gradients, at + lane)
            for r in range(rank):
                curvature = load(hessians, r * count * width + at + lane)
                gradient = add_product(gradient, curvature, repeat(moves, at + r))
                place = (r * mode_hessians.shape[1] + owner) * width + lane
                outer = times(z, repeat(others, at + r))
                store(
                    mode_hessians, place, add_product(load(mode_hessians, place), curvature, outer)
                )
            place = owner * width + lane
            store(mode_gradients, place, add_product(load(mode_gradients, place), gradient, z))

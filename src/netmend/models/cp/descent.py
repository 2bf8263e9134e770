"""Kernels that solve rows' normal equations, by coordinate descent within bounds.

Descent needs no factorisation, so singular equations and float32 rounding do it no harm. Rows
form a chain: `springs[i]` ties row i to row i + 1 of `chain`, whose first and last rows are fixed
anchors. One component of the whole chain is solved at a time, as a tridiagonal system.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lane_arithmetic import if_above, larger, minus, plus, zeros_on_a_line
from netmend.compute.lanes import (
    WIDTH,
    add_product,
    aligned_zeros,
    load,
    repeat,
    splat,
    store,
    times,
)
from netmend.compute.rows import Rows
from netmend.models.cp.equations import row_equations, row_losses
from netmend.models.cp.losses import LossCode
from netmend.models.cp.tridiagonal import empty_systems, set_rows, solved

MAX_HALVINGS = 8
NEGLIGIBLE = 1e-6  # of data scaled to about 1; smaller entries may drop straight to zero
VANISHING = 1e-15  # smaller entries become zero, before products of them turn denormal and slow
NO_CURVATURE, RIGID = 1e-25, 1e22


class Descent(NamedTuple):
    """`keep` is the share of itself below which an entry may not fall; negative frees its sign."""

    ridge: float
    keep: float
    passes: int
    guarded: bool = True


def keep_share(loss: LossCode, nonnegative: bool) -> float:
    # A rate sent to zero in one step would put a count under log 0.
    return 0.1 if loss.poisson else 0.0 if nonnegative else -1.0


def solve_rows(
    hessians: np.ndarray, gradients: np.ndarray, points: np.ndarray, descent: Descent
) -> np.ndarray:
    """Move independent rows towards the minimum of their equations. Uses up `gradients`."""
    chain = aligned_zeros(len(points) + 2, points.shape[1])
    chain[1:-1] = points
    solve_chain(hessians, gradients, chain, np.zeros(len(points) + 1), descent)
    return chain[1:-1]


@kernel
def solve_chain(
    hessians: np.ndarray,
    gradients: np.ndarray,
    chain: np.ndarray,
    springs: np.ndarray,
    descent: Descent,
) -> None:
    """Move `chain[1:-1]` in place. `gradients` leaves out the penalties, and is used up."""
    rank, width, count = len(hessians), chain.shape[1], len(chain) - 2
    span = -(-count // WIDTH) * WIDTH
    # Each component along the chain, so that a lane holds neighbouring rows. Those that only fill
    # the last lane are given a rigid curvature, and so stay where they are.
    points, lowest, curvatures = _by_component(hessians, chain, descent, span)
    ties, slopes = zeros_on_a_line(span + 1), zeros_on_a_line(span)
    for row in range(count + 1):
        ties[row] = springs[row]
    systems, moves = empty_systems(span), zeros_on_a_line(span)
    zero, ridge = splat(0), splat(descent.ridge)
    for _ in range(descent.passes):
        for r in range(rank):
            for row in range(count):
                slopes[row] = gradients[row, r]
            strongest, first = zero, _first(r, span)
            for row in range(0, span, WIDTH):
                u, left, right = load(points, first + row), load(ties, row), load(ties, row + 1)
                slope = add_product(load(slopes, row), ridge, u)
                slope = add_product(slope, left, minus(u, load(points, first + row - 1)))
                slope = add_product(slope, right, minus(u, load(points, first + row + 1)))
                # An entry pressed on its bound is held there in the same way.
                curvature = load(curvatures, r * span + row)
                pressed = if_above(slope, zero, splat(RIGID), curvature)
                curvature = if_above(u, load(lowest, r * span + row), curvature, pressed)
                tie = set_rows(systems, 0, row, left, right, curvature, minus(zero, slope))
                strongest = larger(strongest, tie)
            steps = solved(systems, strongest)
            for row in range(0, span, WIDTH):
                u = load(points, first + row)
                moved = larger(plus(u, load(systems, steps + row)), load(lowest, r * span + row))
                moved = if_above(larger(moved, minus(zero, moved)), splat(VANISHING), moved, zero)
                store(moves, row, minus(moved, u))
                store(points, first + row, moved)
            for lane in range(0, rank, WIDTH):
                for row in range(count):
                    at = row * width + lane
                    column = load(hessians, r * hessians.shape[1] * width + at)
                    store(
                        gradients, at, add_product(load(gradients, at), column, repeat(moves, row))
                    )
    for r in range(rank):
        for row in range(count):
            chain[row + 1, r] = points[np.uintp(_first(r, span) + row)]


@inlined
def _first(r: int, span: int) -> int:
    """Where component r's entries start. A lane between components has room for the anchors."""
    return r * (span + WIDTH) + WIDTH


@inlined
def _by_component(
    hessians: np.ndarray, chain: np.ndarray, descent: Descent, span: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chain's entries, their lower bounds and their curvatures, component after component."""
    rank, count = len(hessians), len(chain) - 2
    points = zeros_on_a_line(_first(rank, span))
    lowest, curvatures = zeros_on_a_line(rank * span), zeros_on_a_line(rank * span)
    ridge = np.float32(descent.ridge + NO_CURVATURE)
    for r in range(rank):
        for row in range(count + 2):
            points[np.uintp(_first(r, span) - 1 + row)] = chain[row, r]
        for row in range(count):
            curvatures[np.uintp(r * span + row)] = hessians[r, row, r] + ridge
        for row in range(count, span):
            curvatures[np.uintp(r * span + row)] = RIGID
        for row in range(0, span, WIDTH):
            u = load(points, _first(r, span) + row)
            bound = if_above(u, splat(NEGLIGIBLE), times(u, splat(descent.keep)), splat(0))
            store(lowest, r * span + row, splat(-np.inf) if descent.keep < 0 else bound)
    return points, lowest, curvatures


@kernel
def newton_step(
    cells: Rows,
    first: int,
    design: np.ndarray,
    chain: np.ndarray,
    springs: np.ndarray,
    loss: LossCode,
    descent: Descent,
    hessians: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Move `chain[1:-1]`, rows `first` onward, by a Newton step. A guarded one never goes uphill.

    `hessians` and `gradients` are scratch space. Rows are stepped in chunks that fill all but one
    of its rows: the odd one keeps the Hessians' parts from sharing the cache's sets.
    """
    count, chunk = len(chain) - 2, max(len(gradients) - 1, 1)
    for start in range(0, count, chunk):
        stop = min(start + chunk, count)
        links, ties = chain[start : stop + 2], springs[start : stop + 1]
        before = links.copy() if descent.guarded else links
        losses = row_equations(cells, first + start, design, links[1:-1], loss, hessians, gradients)
        solve_chain(hessians, gradients, links, ties, descent)
        if descent.guarded:
            _guard(cells, first + start, design, before, links, ties, loss, descent.ridge, losses)


@inlined
def _guard(
    cells: Rows,
    first: int,
    design: np.ndarray,
    before: np.ndarray,
    chain: np.ndarray,
    springs: np.ndarray,
    loss: LossCode,
    ridge: float,
    losses: np.ndarray,
) -> None:
    """Halve the move from `before`, where the rows had `losses`, until it goes downhill."""
    start = 0
    # Each stretch of rows that springs join is guarded as one.
    for stop in range(1, len(losses) + 1):
        if stop < len(losses) and springs[stop] > 0:
            continue
        old, new, ties = (
            before[start : stop + 2],
            chain[start : stop + 2],
            springs[start : stop + 1],
        )
        objective = _penalised(losses[start:stop], old, ties, ridge)
        for halvings in range(MAX_HALVINGS + 1):
            trial = row_losses(cells, first + start, design, new[1:-1], loss)
            if _penalised(trial, new, ties, ridge) <= objective * (1 + 1e-6):
                break
            for row in range(1, len(new) - 1):
                for r in range(new.shape[1]):
                    halved = 0.5 * (new[row, r] + old[row, r])
                    new[row, r] = halved if halvings < MAX_HALVINGS else old[row, r]
        start = stop


@inlined
def _penalised(losses: np.ndarray, chain: np.ndarray, springs: np.ndarray, ridge: float) -> float:
    result = 0.0
    for row in range(len(chain) - 1):
        size = change = 0.0
        for r in range(chain.shape[1]):
            size += np.float64(chain[row, r]) ** 2
            change += np.float64(chain[row + 1, r] - chain[row, r]) ** 2
        result += 0.5 * springs[row] * change
        if row > 0:
            result += 0.5 * ridge * size + losses[row - 1]
    return result

"""Kernels that solve rows' normal equations, by coordinate descent within bounds.

Descent needs no factorisation, so singular equations and float32 rounding do it no harm. Rows
form a chain: `springs[i]` ties row i to row i + 1 of `chain`, whose first and last rows are fixed
anchors. One component of the whole chain is solved at a time, as a tridiagonal system.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lanes import WIDTH, add_product, aligned_zeros, load, repeat, store
from netmend.compute.rows import Rows
from netmend.models.cp.equations import row_equations, row_losses
from netmend.models.cp.losses import LossCode

MAX_HALVINGS = 8
NEGLIGIBLE = 1e-6  # of data scaled to about 1; smaller entries may drop straight to zero
VANISHING = 1e-15  # smaller entries become zero, before products of them turn denormal and slow
NO_CURVATURE = 1e-25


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
    rank, width = len(hessians), chain.shape[1]
    count = len(chain) - 2
    tied = False
    for spring in springs:
        tied |= spring > 0
    lowest = np.empty((rank, count), np.float32)
    for r in range(rank):
        for row in range(count):
            u = chain[row + 1, r]
            lowest[r, row] = -np.inf if descent.keep < 0 else descent.keep * u * (u > NEGLIGIBLE)
    steps, carry = np.zeros(count + 1), np.zeros(count + 1)
    moves = np.empty(count, np.float32)
    for _ in range(descent.passes):
        for r in range(rank):
            if tied:
                _chain_steps(hessians, gradients, chain, springs, descent, r, lowest, steps, carry)
            else:
                for row in range(count):
                    slope = gradients[row, r] + descent.ridge * chain[row + 1, r]
                    steps[row] = -slope / (hessians[r, row, r] + descent.ridge + NO_CURVATURE)
            for row in range(count):
                moved = max(np.float32(chain[row + 1, r] + steps[row]), lowest[r, row])
                moved *= np.float32(abs(moved) > VANISHING)
                moves[row] = moved - chain[row + 1, r]
                chain[row + 1, r] = moved
            for lane in range(0, rank, WIDTH):
                for row in range(count):
                    at = row * width + lane
                    column = load(hessians, r * hessians.shape[1] * width + at)
                    store(
                        gradients, at, add_product(load(gradients, at), column, repeat(moves, row))
                    )


@kernel
def _chain_steps(
    hessians: np.ndarray,
    gradients: np.ndarray,
    chain: np.ndarray,
    springs: np.ndarray,
    descent: Descent,
    r: int,
    lowest: np.ndarray,
    steps: np.ndarray,
    carry: np.ndarray,
) -> None:
    """Component r's Newton steps by the Thomas algorithm; entries pressed on their bound stay."""
    count = len(chain) - 2
    step = share = 0.0
    for row in range(count):
        u, left, right = np.float64(chain[row + 1, r]), springs[row], springs[row + 1]
        pull = left * (u - chain[row, r]) + right * (u - chain[row + 2, r])
        slope = gradients[row, r] + descent.ridge * u + pull
        diagonal = hessians[r, row, r] + descent.ridge + left + right + NO_CURVATURE
        free = np.float64((u > lowest[r, row]) | (slope <= 0))
        inverse = free / max(diagonal - left * share, 1e-12 * diagonal)
        step, share = (left * step - slope) * inverse, right * inverse
        steps[row], carry[row] = step, share
    for row in range(count - 2, -1, -1):
        step = steps[row] + carry[row] * step
        steps[row] = step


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

    `hessians` and `gradients` are scratch space for at least that many rows.
    """
    points, before = chain[1:-1], chain.copy()
    losses = row_equations(cells, first, design, points, loss, hessians, gradients)
    solve_chain(hessians, gradients, chain, springs, descent)
    if not descent.guarded:
        return
    start = 0
    # Each stretch of rows that springs join is guarded as one.
    for stop in range(1, len(points) + 1):
        if stop < len(points) and springs[stop] > 0:
            continue
        old, new, ties = (
            before[start : stop + 2],
            chain[start : stop + 2],
            springs[start : stop + 1],
        )
        objective = _penalised(losses[start:stop], old, ties, descent.ridge)
        for halvings in range(MAX_HALVINGS + 1):
            trial = row_losses(cells, first + start, design, new[1:-1], loss)
            if _penalised(trial, new, ties, descent.ridge) <= objective * (1 + 1e-6):
                break
            for row in range(1, len(new) - 1):
                for r in range(new.shape[1]):
                    halved = 0.5 * (new[row, r] + old[row, r])
                    new[row, r] = halved if halvings < MAX_HALVINGS else old[row, r]
        start = stop


@kernel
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

"""A cell's situation, put as the gate reads it: bounded numbers, free of units."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.groups import GROUPS
from netmend.models.online.memory import (
    BROAD,
    COUNT,
    CURVES,
    ESTIMATES,
    FINE,
    GRAVITY,
    LOADINGS,
    LONG_MEAN,
    LOW_RANK,
    MIDDLE_MEAN,
    RANK,
    RECENT_ERROR,
    SEEN_AT,
    SHORT_MEAN,
    SPREAD,
    SQUARES,
    TIED,
    TINY,
    UNTIED,
    USUAL_ERROR,
    USUAL_GAP,
    WEEK_BROAD,
    WEEK_FINE,
    estimate,
)
from netmend.models.online.ties import BASELINES

# A description holds the gate's inputs, and then the moves that the gate chooses among: each
# estimate's distance from the consensus, each group's mean innovation, and the series' trend.
INPUTS = 3 * ESTIMATES + 12 + 2 * GROUPS
MOVES = ESTIMATES + GROUPS + 1
RECENT_ERRORS, DISTANCES, LASTING_ERRORS, CIRCUMSTANCES = range(0, 4 * ESTIMATES, ESTIMATES)
FRESHNESS = CIRCUMSTANCES + 1
INNOVATION_LIMIT = 3.0


class SlotContext(NamedTuple):
    """What is known of the whole stream in one slot. The arrays have one entry a series."""

    now: int
    typical: float
    fine: np.ndarray
    broad: np.ndarray
    week_fine: np.ndarray
    week_broad: np.ndarray
    gravity: np.ndarray


@kernel
def curves_at(
    context: SlotContext,
    series: np.ndarray,
    memory: np.ndarray,
    rows: np.ndarray,
    coefficients: np.ndarray,
    tied: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """The reference curves, (cells, CURVES). `coefficients` has one row a cell, or one for all.

    `series` numbers the cells in the context, and `rows` in the memory and the ties' estimates.
    """
    curves = np.zeros((len(rows), CURVES))
    for n, row in enumerate(rows):
        own, low_rank = min(n, len(coefficients) - 1), 0.0
        for r in range(RANK):
            low_rank += memory[row, LOADINGS + r] * coefficients[own, r]
        curves[n, LOW_RANK] = low_rank
        curves[n, FINE] = context.fine[series[n]]
        curves[n, BROAD] = context.broad[series[n]]
        curves[n, WEEK_FINE] = context.week_fine[series[n]]
        curves[n, WEEK_BROAD] = context.week_broad[series[n]]
        curves[n, GRAVITY] = context.gravity[series[n]]
        for k in range(BASELINES):
            curves[n, TIED + k] = tied[row, k] * abs(tied[row, k])
        curves[n, SPREAD] = spread[row]
    return curves


@kernel
def innovations(
    context: SlotContext,
    memory: np.ndarray,
    rows: np.ndarray,
    curves: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """How far each value lies from its consensus, in usual errors, within a limit.

    Ties are left out: through them, a series would find its own value in the others' innovations.
    """
    out, estimates = np.empty(len(rows)), np.empty((2, ESTIMATES))
    for n, row in enumerate(rows):
        consensus, unit = estimate(memory, row, curves, n, context.typical, False, estimates)
        out[n] = min(max((values[n] - consensus) / unit, -INNOVATION_LIMIT), INNOVATION_LIMIT)
    return out


@kernel
def features_of(
    context: SlotContext,
    memory: np.ndarray,
    rows: np.ndarray,
    curves: np.ndarray,
    peers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's description, consensus and unit.

    `peers`, shape (cells, GROUPS, 2), sums and counts the innovations of the others in its groups.
    """
    out = np.empty((len(rows), INPUTS + MOVES), np.float32)
    centres, units, scratch = np.empty(len(rows)), np.empty(len(rows)), np.empty((3, ESTIMATES))
    estimates, errors, squares = scratch[0], scratch[1], scratch[2]
    for n, row in enumerate(rows):
        consensus, unit = estimate(memory, row, curves, n, context.typical, True, scratch)
        centres[n], units[n] = consensus, unit
        usual, size = memory[row, USUAL_ERROR] + TINY, abs(consensus) + TINY
        least = best = np.inf
        for k in range(UNTIED):
            squares[k] = memory[row, SQUARES + k] + TINY
            least = min(least, squares[k])
        share = curves[n, SPREAD] ** 2
        for k in range(UNTIED, ESTIMATES):
            squares[k] = max(memory[row, SQUARES + k] * share, least * share**4) + TINY
        for k in range(ESTIMATES):
            least, best = min(least, squares[k]), min(best, errors[k])
        per_unit, per_best, per_least = 1 / unit, 1 / best, 1 / least
        for k in range(ESTIMATES):
            move = min(max((estimates[k] - consensus) * per_unit, -20.0), 20.0)
            out[n, DISTANCES + k] = out[n, INPUTS + k] = move
            out[n, RECENT_ERRORS + k] = min(errors[k] * per_best - 1, 1e9)
            out[n, LASTING_ERRORS + k] = min(squares[k] * per_least - 1, 1e9)
        at, gap = CIRCUMSTANCES, max(context.now - memory[row, SEEN_AT], 1.0)
        out[n, at] = 1.0
        out[n, FRESHNESS] = 2 / gap - 1
        out[n, at + 2] = _balance(gap, 8.0)
        out[n, at + 3] = _balance(gap, 64.0)
        out[n, at + 4] = _balance(memory[row, USUAL_GAP], 3.0)
        out[n, at + 5] = _balance(memory[row, COUNT], 16.0) - 1
        out[n, at + 6] = _balance(3 * unit, size)
        out[n, at + 7] = _balance(unit, 0.3 * context.typical)
        out[n, at + 8] = _balance(size, abs(estimates[LONG_MEAN]))
        out[n, at + 9] = _balance(memory[row, RECENT_ERROR], usual)
        trend = out[n, INPUTS + SHORT_MEAN] - out[n, INPUTS + MIDDLE_MEAN]
        out[n, INPUTS + MOVES - 1] = trend / 2
        for g in range(GROUPS):
            innovation = peers[n, g, 0] / (peers[n, g, 1] + 2)
            out[n, at + 10 + g] = _balance(peers[n, g, 1], 3.0)
            out[n, at + 10 + GROUPS + g] = 2 * innovation
            out[n, INPUTS + ESTIMATES + g] = innovation
        out[n, INPUTS - 2] = _balance(curves[n, SPREAD], 0.5)
        out[n, INPUTS - 1] = _balance(unit, usual)
    _squash(out, CIRCUMSTANCES)
    return out, centres, units


@kernel
def _squash(features: np.ndarray, columns: int) -> None:
    """Bring the first columns between -2 and 2. A loop of its own vectorises the division."""
    for n in range(len(features)):
        for k in range(columns):
            features[n, k] *= np.float32(2) / (np.float32(1) + abs(features[n, k]))


@kernel
def _balance(one: float, other: float) -> float:
    """Like a logarithm of one / other, but between -2 and 2, and quicker."""
    return 2 * (one - other) / (one + other + TINY)

"""A cell's situation, put as the gate reads it: bounded numbers, free of units."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.groups import GROUPS
from netmend.models.online.memory import (
    BROAD,
    COMMON,
    COUNT,
    CURVES,
    ERRORS,
    ESTIMATES,
    FINE,
    GRAVITY,
    LOADINGS,
    LONG_MEAN,
    MIDDLE_MEAN,
    RANK,
    RECENT_MISS,
    SEEN_AT,
    SHORT_MEAN,
    SQUARES,
    TINY,
    USUAL_GAP,
    USUAL_MISS,
    estimate,
)

# A description holds the gate's inputs, and then the moves that the gate chooses among: each
# estimate's distance from the consensus, each group's mean surprise, and the series' trend.
INPUTS = 3 * ESTIMATES + 10 + 2 * GROUPS
MOVES = ESTIMATES + GROUPS + 1
RECENT_ERRORS, DISTANCES, LASTING_ERRORS, CIRCUMSTANCES = range(0, 4 * ESTIMATES, ESTIMATES)
SURPRISE_LIMIT = 3.0


class Scene(NamedTuple):
    """What is known of the whole stream in one slot. The arrays have one entry a series."""

    now: int
    typical: float
    fine: np.ndarray
    broad: np.ndarray
    gravity: np.ndarray


@kernel
def curves_at(
    scene: Scene, series: np.ndarray, memory: np.ndarray, rows: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """The reference curves, (cells, CURVES). `coefficients` has one row a cell, or one for all."""
    curves = np.zeros((len(rows), CURVES))
    for n, row in enumerate(rows):
        own, common = min(n, len(coefficients) - 1), 0.0
        for r in range(RANK):
            common += memory[row, LOADINGS + r] * coefficients[own, r]
        curves[n, COMMON] = common
        curves[n, FINE] = scene.fine[series[n]]
        curves[n, BROAD] = scene.broad[series[n]]
        curves[n, GRAVITY] = scene.gravity[series[n]]
    return curves


@kernel
def surprises(
    scene: Scene, memory: np.ndarray, rows: np.ndarray, curves: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """How far each value lies from its consensus, in usual misses, within a limit."""
    out, estimates = np.empty(len(rows)), np.empty(ESTIMATES)
    for n, row in enumerate(rows):
        consensus, unit = estimate(memory, row, curves, n, scene.typical, estimates)
        out[n] = min(max((values[n] - consensus) / unit, -SURPRISE_LIMIT), SURPRISE_LIMIT)
    return out


@kernel
def describe(
    scene: Scene, memory: np.ndarray, rows: np.ndarray, curves: np.ndarray, peers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's description, consensus and unit.

    `peers`, shape (cells, GROUPS, 2), sums and counts the surprises of the others in its groups.
    """
    out = np.empty((len(rows), INPUTS + MOVES), np.float32)
    centres, units, estimates = np.empty(len(rows)), np.empty(len(rows)), np.empty(ESTIMATES)
    for n, row in enumerate(rows):
        consensus, unit = estimate(memory, row, curves, n, scene.typical, estimates)
        centres[n], units[n] = consensus, unit
        usual, size = memory[row, USUAL_MISS] + TINY, abs(consensus) + TINY
        least = best = np.inf
        for k in range(ESTIMATES):
            least = min(least, memory[row, SQUARES + k] + TINY)
            best = min(best, memory[row, ERRORS + k] + TINY)
        per_unit, per_best, per_least = 1 / unit, 1 / best, 1 / least
        for k in range(ESTIMATES):
            move = min(max((estimates[k] - consensus) * per_unit, -20.0), 20.0)
            out[n, DISTANCES + k] = out[n, INPUTS + k] = move
            out[n, RECENT_ERRORS + k] = min((memory[row, ERRORS + k] + TINY) * per_best - 1, 1e9)
            out[n, LASTING_ERRORS + k] = min((memory[row, SQUARES + k] + TINY) * per_least - 1, 1e9)
        at, gap = CIRCUMSTANCES, max(scene.now - memory[row, SEEN_AT], 1.0)
        out[n, at] = 1.0
        out[n, at + 1] = 2 / gap - 1
        out[n, at + 2] = _balance(gap, 8.0)
        out[n, at + 3] = _balance(gap, 64.0)
        out[n, at + 4] = _balance(memory[row, USUAL_GAP], 3.0)
        out[n, at + 5] = _balance(memory[row, COUNT], 16.0) - 1
        out[n, at + 6] = _balance(3 * unit, size)
        out[n, at + 7] = _balance(unit, 0.3 * scene.typical)
        out[n, at + 8] = _balance(size, abs(estimates[LONG_MEAN]))
        out[n, at + 9] = _balance(memory[row, RECENT_MISS], usual)
        trend = out[n, INPUTS + SHORT_MEAN] - out[n, INPUTS + MIDDLE_MEAN]
        out[n, INPUTS + MOVES - 1] = trend / 2
        for g in range(GROUPS):
            surprise = peers[n, g, 0] / (peers[n, g, 1] + 2)
            out[n, at + 10 + g] = _balance(peers[n, g, 1], 3.0)
            out[n, at + 10 + GROUPS + g] = 2 * surprise
            out[n, INPUTS + ESTIMATES + g] = surprise
    _squash(out, CIRCUMSTANCES)
    return out, centres, units


@kernel
def _squash(described: np.ndarray, columns: int) -> None:
    """Bring the first columns between -2 and 2. A loop of its own vectorises the division."""
    for n in range(len(described)):
        for k in range(columns):
            described[n, k] *= np.float32(2) / (np.float32(1) + abs(described[n, k]))


@kernel
def _balance(one: float, other: float) -> float:
    """Like a logarithm of one / other, but between -2 and 2, and quicker."""
    return 2 * (one - other) / (one + other + TINY)

"""The cells given the totals, when errors have heavy tails and last a while.

With Gaussian errors a burst would be smeared over all the series of its totals. Here each pass
widens the cells that the last one moved far, until the burst is the one cell's that explains
every total. A total's own errors are treated alike, so that a false reading is set aside.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.totals.solve import Belief, condition
from netmend.models.totals.sums import Membership

TINY = np.float32(1e-30)
# Much of a large series' error is shared with the others, and so says little of whose it is.
SPREAD_POWER = 0.8
CORE = 0.5  # of a cell's variance, without the tails
AT_FIRST = 4  # times that, so that a burst goes to the cells before it is taken for noise
FREEDOM = 3  # Student's degrees of freedom, of the cells' errors
NOISE_FREEDOM = 40
FALLS = 0.3  # a move down says less of a burst than a move up
# In each pass after the first, the share of its neighbours' error that a cell expects. It starts
# low, or the first pass's smear would be kept.
LASTING, LASTING_DECAY = (0.0, 0.5, 0.9, 0.9), 0.4
TURMOIL, TURMOIL_DECAY = 1.0, 0.6  # the same for the logarithm of its variance


class Conditions(NamedTuple):
    """Float32 arrays with a column for each slot, in a unit that keeps their squares in range.

    `residuals` has what the totals read beyond the sums of `centre`, and `noise` their standard
    deviations. `follows` says whether a slot comes right after the one before.
    """

    centre: np.ndarray
    spread: np.ndarray
    residuals: np.ndarray
    noise: np.ndarray
    follows: np.ndarray


def posterior(members: Membership, problem: Conditions, signed: bool) -> tuple[Belief, np.ndarray]:
    """Each cell's move from its centre, and the variance that the last pass began with."""
    centre, spread, residuals, noise, follows = problem
    noise = np.nan_to_num(noise)
    gaps, read = spread > 0, noise > 0
    usual = CORE * _evened(spread) ** 2
    cells, usual_noise = Belief(np.zeros_like(usual), AT_FIRST * usual), noise**2
    moves, errors = condition(members, cells, residuals, usual_noise)
    left = moves.variance / (cells.variance + TINY), errors.variance / (usual_noise + TINY)
    for number, lasting in enumerate(LASTING, 1):
        last = number == len(LASTING)
        expected = lasting * _nearby(moves.mean, gaps, follows, LASTING_DECAY)
        scale = usual * _turmoil(moves, usual, gaps, follows)
        surprise = moves.mean - expected
        if not signed:
            size = np.abs(centre) + spread + TINY
            scale *= np.clip(1 + moves.mean / size, 0.1, 1e3)
            surprise = np.maximum(surprise, FALLS**0.5 * -surprise)
        variance = (FREEDOM * scale + surprise**2 + moves.variance) / (FREEDOM + 1)
        noise = NOISE_FREEDOM * usual_noise * _turmoil(errors, usual_noise, read, follows)
        noise = (noise + errors.mean**2 + errors.variance) / (NOISE_FREEDOM + 1)
        cells = Belief(expected, variance)
        moves, errors = condition(members, cells, residuals, noise, variances=last)
        if not last:  # The share that the totals leave of a variance changes little.
            moves.variance[:] *= left[0]
            errors.variance[:] *= left[1]
    return moves, cells.variance


def _evened(spread: np.ndarray) -> np.ndarray:
    """Spreads that differ less within each slot, and add up to the same."""
    flatter = spread**SPREAD_POWER
    return flatter * (spread.sum(axis=0) / (flatter.sum(axis=0) + 1e-30))


def _turmoil(
    errors: Belief, usual: np.ndarray, present: np.ndarray, follows: np.ndarray
) -> np.ndarray:
    """How many times their usual variance the neighbours in time have."""
    ratio = np.minimum((errors.mean**2 + errors.variance) / (usual + TINY), 1e12)
    return np.exp(TURMOIL * _nearby(np.log(0.5 + 0.5 * ratio), present, follows, TURMOIL_DECAY))


@kernel
def _nearby(
    values: np.ndarray, present: np.ndarray, follows: np.ndarray, decay: float
) -> np.ndarray:
    """The fading mean of the other slots in each run of `present` ones; beyond it lie zeros."""
    result, slots = np.zeros_like(values), values.shape[1]
    fade, weight = np.float32(decay), np.float32((1 - decay) / 2)
    for row in range(len(values)):
        earlier = later = np.float32(0)
        for slot in range(slots):
            back = slots - 1 - slot
            earlier *= np.float32(present[row, slot] & follows[slot])
            later *= np.float32(present[row, back])
            result[row, slot] += weight * earlier
            result[row, back] += weight * later
            earlier = (fade * earlier + values[row, slot]) * np.float32(present[row, slot])
            later = (fade * later + values[row, back]) * np.float32(
                present[row, back] & follows[back]
            )
    return result

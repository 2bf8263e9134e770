"""One pass along each series that has gaps: its local means, and each estimator's local errors."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lanes import WIDTH, add_product, load, padded, splat, store, times
from netmend.compute.rows import Rows
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Neighbours, Spots

# In measurements, not slots, so that they suit any sampling rate. Reach 1 is interpolation.
REACHES = np.array([1, 2.5, 8, 40], np.float32)
MEMORY = 160  # measurements; the longest reach has forgotten older ones
# What is averaged. Each estimator's residual and its size follow.
VALUE, ROUGHNESS, RESIDUALS = range(3)


class LocalMeans(NamedTuple):
    """Two-sided exponential means around some spots, which run along the last axis.

    `values` and `roughness` have a row for each reach. `modelled` has shape (estimators, reaches,
    spots): each estimator's value with its mean residual added back, but bare at the second reach.
    `misses`, (estimators, spots), has its residuals' size, as a score.
    """

    values: np.ndarray
    roughness: np.ndarray
    modelled: np.ndarray
    misses: np.ndarray


def local_means(
    cells: Rows,
    jumps: np.ndarray,
    standard: Standard,
    fitted: np.ndarray,
    spots: Spots,
    near: Neighbours,
) -> LocalMeans:
    """`fitted` has scores of shape (estimators, series, slots). A spot's own cell is left out."""
    count, size = len(fitted), len(spots.slots)
    shapes = [(len(REACHES),), (len(REACHES),), (count, len(REACHES)), (count,)]
    found = LocalMeans(*(np.empty((*shape, size), np.float32) for shape in shapes))
    means = np.empty((size, len(REACHES), padded(RESIDUALS + 2 * count)), np.float32)
    _local_means(cells, jumps, standard, fitted, spots, near, means, found)
    return found


@kernel
def _local_means(
    cells: Rows,
    jumps: np.ndarray,
    standard: Standard,
    fitted: np.ndarray,
    spots: Spots,
    near: Neighbours,
    means: np.ndarray,
    found: LocalMeans,
) -> None:
    first = 0
    while first < len(spots.slots):
        # A run of spots in one series, whose neighbourhoods overlap.
        series, stop = spots.series[first], first + 1
        while (
            stop < len(spots.slots)
            and spots.series[stop] == series
            and near.left[stop] - near.right[stop - 1] < MEMORY
        ):
            stop += 1
        low = max(near.left[first] - MEMORY, cells.starts[series])
        high = min(near.right[stop - 1] + MEMORY + 1, cells.starts[series + 1])
        tracks = np.zeros((max(high - low, 0) + 1, means.shape[2]), np.float32)
        signed, centre = standard.signed[series], standard.centre[series]
        per_noise = np.float32(1) / standard.noise[series]
        for cell in range(low, high):
            value, track = cells.values[cell], tracks[cell - low]
            score = ((value if signed else np.sqrt(max(value, np.float32(0)))) - centre) * per_noise
            track[VALUE], track[ROUGHNESS] = value, jumps[cell]
            for k in range(len(fitted)):
                residual = score - fitted[k, series, np.uintp(cells.columns[cell])]
                track[RESIDUALS + 2 * k], track[RESIDUALS + 2 * k + 1] = residual, abs(residual)
        _add_side(tracks, low, near.left, near.before, near.after, first, stop, 1, means)
        _add_side(tracks, low, near.right, near.after, near.before, stop - 1, first - 1, -1, means)
        first = stop
    for j in range(len(REACHES)):
        for spot in range(len(spots.slots)):
            found.values[j, spot] = means[spot, j, VALUE]
            found.roughness[j, spot] = means[spot, j, ROUGHNESS]
    for k in range(len(fitted)):
        for spot in range(len(spots.slots)):
            bare = fitted[k, np.uintp(spots.series[spot]), np.uintp(spots.slots[spot])]
            for j in range(len(REACHES)):
                found.modelled[k, j, spot] = bare + (j != 1) * means[spot, j, RESIDUALS + 2 * k]
            found.misses[k, spot] = means[spot, 2, RESIDUALS + 2 * k + 1]


@inlined
def _add_side(
    tracks: np.ndarray,
    low: int,
    neighbour: np.ndarray,
    distance: np.ndarray,
    opposite: np.ndarray,
    first: int,
    stop: int,
    way: int,
    means: np.ndarray,
) -> None:
    """Run exponential means from one end of `tracks`, which starts at cell `low`, to each spot."""
    width, last, one = tracks.shape[1], len(tracks) - 2, np.float32(1)
    state, cell, taken = np.zeros((len(REACHES), width), np.float32), 0 if way > 0 else last, 0
    for spot in range(first, stop, way):
        while (neighbour[spot] - low - cell) * way >= 0 and 0 <= cell <= last:
            taken += 1
            for j in range(len(REACHES)):
                rate = one / min(REACHES[j], np.float32(taken))
                for lane in range(0, width, WIDTH):
                    kept = times(load(state, j * width + lane), splat(one - rate))
                    new = add_product(kept, load(tracks, cell * width + lane), splat(rate))
                    store(state, j * width + lane, new)
            cell += way
        for j in range(len(REACHES)):
            lag = REACHES[j] - one
            weight = splat((opposite[spot] + lag) / (distance[spot] + opposite[spot] + lag + lag))
            for lane in range(0, width, WIDTH):
                at = (spot * len(REACHES) + j) * width + lane
                so_far = splat(0) if way > 0 else load(means, at)
                store(means, at, add_product(so_far, load(state, j * width + lane), weight))

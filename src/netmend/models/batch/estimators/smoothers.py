"""Resources of a series' measurements around a spot, over short and long reaches."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lanes import WIDTH, add_product, load, splat, store, times
from netmend.models.batch.panel import Neighbours, Panel, Spots

# In measurements, not slots, so that they suit any sampling rate. Reach 1 is interpolation.
REACHES = np.array([1, 2.5, 8, 40], np.float32)
MEMORY = 200  # measurements; the longest reach has forgotten older ones


def local_means(
    panel: Panel, tracks: np.ndarray, count: int, spots: Spots, near: Neighbours
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth the first `count` columns of `tracks`, whose rows are whole lanes.

    Returns two-sided means (reaches, count, spots), and column 0's one-sided means
    (2, reaches, spots). A measured spot's own cell is left out.
    """
    size = len(spots.slots)
    means = np.zeros((len(REACHES), count, size), np.float32)
    sided = np.empty((2, len(REACHES), size), np.float32)
    first, last = panel.cells.starts[:-1], panel.cells.starts[1:] - 1
    _add_side(tracks, spots.series, first, near.left, near.before, near.after, 1, means, sided[0])
    _add_side(tracks, spots.series, last, near.right, near.after, near.before, -1, means, sided[1])
    return means, sided


@kernel
def _add_side(
    tracks: np.ndarray,
    series: np.ndarray,
    edge: np.ndarray,
    neighbour: np.ndarray,
    distance: np.ndarray,
    opposite: np.ndarray,
    way: int,
    means: np.ndarray,
    sided: np.ndarray,
) -> None:
    """Run exponential means from each series' `edge` up to each spot's `neighbour`."""
    state, one = np.zeros((len(REACHES), tracks.shape[1]), np.float32), np.float32(1)
    current = cell = taken = -1
    for step in range(len(series)):
        spot = np.uintp(step if way > 0 else len(series) - 1 - step)
        if series[spot] != current or (neighbour[spot] - cell) * way > MEMORY:
            current, taken = series[spot], 0
            cell = neighbour[spot] - way * min(MEMORY, (neighbour[spot] - edge[current]) * way)
        while (neighbour[spot] - cell) * way >= 0:
            taken += 1
            for j in range(len(REACHES)):
                rate = one / min(REACHES[j], np.float32(taken))
                for lane in range(0, tracks.shape[1], WIDTH):
                    at, new = (
                        j * tracks.shape[1] + lane,
                        load(tracks, cell * tracks.shape[1] + lane),
                    )
                    kept = times(load(state, at), splat(one - rate))
                    store(state, at, add_product(kept, new, splat(rate)))
            cell += way
        for j in range(len(REACHES)):
            lag = REACHES[j] - one
            weight = (opposite[spot] + lag) / (distance[spot] + opposite[spot] + lag + lag)
            sided[j, spot] = state[j, 0]
            for track in range(means.shape[1]):
                means[j, track, spot] += weight * state[j, track]

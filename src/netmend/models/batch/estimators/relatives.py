"""What a series' relatives were doing: its reverse pair, and the series of its origin or target."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.rows import Rows
from netmend.models.batch.panel import Neighbours, Panel, Spots, mirrors

CLOCK_ROUNDS = 3


class Mirror:
    """The series (j, i), for each series (i, j)."""

    def __init__(self, panel: Panel, scores: np.ndarray) -> None:
        self.panel, self.scores = panel, scores
        mirror = mirrors(panel.keys)
        self.exists = ((mirror >= 0) & (panel.counts[mirror] > 0)).astype(np.float32)
        self.series = np.maximum(mirror, 0).astype(np.int32)

    def at(self, spots: Spots) -> tuple[np.ndarray, np.ndarray]:
        """Its interpolated score, and how near that is to a measurement. Both are 0 without one."""
        exists = self.exists.take(spots.series)
        near = self.panel.neighbours(Spots(self.series.take(spots.series), spots.slots), True)
        nearness = 2 / (1 + np.minimum(near.before, near.after))
        return exists * near.interpolate(self.scores), exists * nearness


class Groups:
    """One way of grouping the series, and what each group did in each slot."""

    def __init__(
        self, panel: Panel, group: np.ndarray, scores: np.ndarray, surprises: np.ndarray
    ) -> None:
        """`surprises`, of shape (kinds, cells), is averaged over the group's cells in each slot."""
        self.rows, self.slots = group * panel.slots, panel.cells.columns
        shape = (int(group.max()) + 1, panel.slots)
        places = panel.cells.spread(self.rows) + self.slots
        counts = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)
        presence = counts / (counts.mean(axis=1, keepdims=True) + 1e-9) - 1
        means = [
            np.bincount(places, kind, counts.size) / (counts.ravel() + 1) for kind in surprises
        ]
        self.table = np.array([presence.ravel(), *means], np.float32)
        self.clock = _clock(panel, group, scores, shape)

    def hints(self, spots: Spots) -> np.ndarray:
        return self.table.take(self.rows.take(spots.series) + spots.slots, axis=1)

    def right_share(self, spots: Spots, near: Neighbours) -> np.ndarray:
        """How far each spot is from its left neighbour to its right, by its group's clock."""
        rows = self.rows.take(spots.series)
        start, stop = (self.clock.take(rows + self.slots.take(side)) for side in near[:2])
        share = (self.clock.take(rows + spots.slots) - start) / (stop - start + 1e-9)
        return np.clip(share.astype(np.float32), 0, 1)


def _clock(panel: Panel, group: np.ndarray, scores: np.ndarray, shape: tuple) -> np.ndarray:
    """Each group's own time, which runs fast through the slots in which its series change.

    A poller refreshes, and a route moves, many series at once. Each change between two
    measurements is shared among the slots between them in proportion to their pace, as in EM.
    """
    steps = np.abs(np.diff(scores))
    changes, pace = steps / (steps + 0.5), np.ones(shape)
    for _ in range(CLOCK_ROUNDS):
        edges = np.zeros((2, shape[0], shape[1] + 1))
        _mark_changes(panel.cells, changes, group, pace.cumsum(axis=1), edges)
        rate, cover = edges.cumsum(axis=2)[..., :-1]
        pace *= rate
        usual = pace.sum(axis=1, keepdims=True) / (cover.sum(axis=1, keepdims=True) + 1e-9) + 1e-9
        pace = (pace / usual + 0.5) / (cover + 0.5)
    return pace.cumsum(axis=1)


@kernel
def _mark_changes(
    cells: Rows, changes: np.ndarray, group: np.ndarray, clock: np.ndarray, edges: np.ndarray
) -> None:
    """Mark where each change's rate, and each pair of measurements, starts and stops applying."""
    for series in range(len(group)):
        row = group[series]
        for cell in range(cells.starts[series], cells.starts[series + 1] - 1):
            start, stop = cells.columns[cell], cells.columns[cell + 1]
            rate = changes[cell] / (clock[row, stop] - clock[row, start])
            edges[0, row, start + 1] += rate
            edges[0, row, stop + 1] -= rate
            edges[1, row, start + 1] += 1
            edges[1, row, stop + 1] -= 1

"""Group clocks: when the series of a group change together, as when one poller refreshes them."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.rows import Rows
from netmend.models.batch.panel import Neighbours, Panel, Spots
from netmend.models.batch.panels import Panels

CLOCK_ROUNDS = 3
HELD_SHARE, FAR_OFF = 0.15, 25  # of successive values; and cells apart, where chance alone repeats


def holds_values(panels: Panels) -> bool:
    """Whether values are often held for a few slots. Counts that repeat by chance are not."""

    def repeats(panel: Panel) -> np.ndarray:
        values, beside = panel.cells.values, np.diff(panel.cells.columns) == 1
        beside &= values[1:] != 0
        same, far = (values[lag:] == values[:-lag] for lag in (1, FAR_OFF))
        return np.array([beside.sum(), (same & beside).sum(), (far & beside[: len(far)]).sum()])

    pairs, same, by_chance = panels.total(repeats)
    return bool(same - by_chance > HELD_SHARE * pairs)


def held_for(panel: Panel) -> list[np.ndarray]:
    """For each cell, the log of the slots for which its value has held, and of those it will."""
    values, slots, cells = panel.cells.values, panel.cells.columns, np.arange(panel.size)
    changes = (np.diff(values) != 0) | (np.diff(panel.spots.series) != 0)
    run = np.concatenate([[0], changes.cumsum()])[: panel.size]
    firsts, lasts = cells[np.diff(run, prepend=-1) > 0], cells[np.diff(run, append=-1) != 0]
    return [
        np.log1p(np.abs(slots - slots[ends][run]), dtype=np.float32) for ends in (firsts, lasts)
    ]


class Clock:
    """For one way of grouping the series."""

    def __init__(self, panel: Panel, group: np.ndarray, scores: np.ndarray) -> None:
        self.rows, self.slots = group * panel.slots, panel.cells.columns
        self.clock = _clock(panel, group, scores, (int(group.max()) + 1, panel.slots))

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

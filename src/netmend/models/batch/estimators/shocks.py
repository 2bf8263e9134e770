"""Shocks: factors by which all series leave their course together, for a slot or two.

A collector that loses or doubles its records does that. Interpolating between values with their
shocks taken out, and putting the gap's own back in, carries one to the cells not measured.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.rows import Rows
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Neighbours, Panel, Spots

PASSES, DAMPING = 3, 0.8  # a cell's shock also shows, reversed, in its neighbours
DOUBT = 2.0  # cells' worth of belief that there was no shock
GREATEST_WEIGHT = 20.0  # a series counts as the square of its level over its noise, up to this


class Shocks:
    """`factors` has one for each slot. They are found on square roots, where noise is tamer."""

    def __init__(self, panel: Panel, standard: Standard) -> None:
        self.panel, self.signed = panel, standard.signed
        weights = (
            np.minimum(standard.centre / standard.noise, GREATEST_WEIGHT) ** 2 * ~standard.signed
        )
        per_root = (weights / (np.abs(standard.centre) + 1e-12)).astype(np.float32)
        roots = panel.cells._replace(values=np.sqrt(np.abs(panel.cells.values)))
        factors = np.ones(panel.slots, np.float32)
        for _ in range(PASSES):
            excess, expected = np.zeros((2, panel.slots), np.float32)
            _add_up(roots, 1 / factors, per_root, excess, expected)
            factors *= np.clip(
                1 + DAMPING * excess / (expected + DOUBT * weights.mean() + 1e-9), 0.3, 3
            )
        self.factors = factors**2

    def interpolate(self, spots: Spots, near: Neighbours) -> np.ndarray:
        """Signed series are not scaled by shocks."""
        cells, scaled = self.panel.cells, ~self.signed.take(spots.series)
        ratios = self.factors.take(spots.slots) / self.factors.take(cells.columns.take(near[:2]))
        left, right = cells.values.take(near[:2]) * np.where(scaled, ratios, 1)
        return left + near.right_share * (right - left)


@kernel
def _add_up(
    roots: Rows, undo: np.ndarray, weights: np.ndarray, excess: np.ndarray, expected: np.ndarray
) -> None:
    """For each slot, its cells' excess over the lines between their neighbours, and those lines."""
    for series in range(len(weights)):
        own = slice(roots.starts[series], roots.starts[series + 1])
        slots, values = roots.columns[own].view(np.uint32), roots.values[own]
        for k in range(len(slots) - 2):
            before, slot, after = slots[k], slots[k + 1], slots[k + 2]
            left, right = values[k] * undo[before], values[k + 2] * undo[after]
            line = left + np.float32(slot - before) / np.float32(after - before) * (right - left)
            # One spike is no shock.
            excess[slot] += weights[series] * min(values[k + 1] * undo[slot] - line, line)
            expected[slot] += weights[series] * line

"""The day and the week, in local time."""

from typing import NamedTuple

import numpy as np

DAYS_A_WEEK = 7


class Calendar(NamedTuple):
    """`period` counts the slots of a day, or of whatever cycle the data has.

    Each of `clock_changes` is a slot, and the slots that local time has gained from there on.
    """

    period: int
    clock_changes: tuple[tuple[int, int], ...] = ()

    def local(self, slots: np.ndarray) -> np.ndarray:
        """Slots of all time as the wall clock counts them."""
        if not self.clock_changes:
            return slots
        starts, gains = np.array([(0, 0), *self.clock_changes], slots.dtype).T
        return np.maximum(slots + gains[np.searchsorted(starts, slots, "right") - 1], 0)

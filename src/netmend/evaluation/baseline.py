"""The fill that a user would otherwise write in one line."""

import numpy as np


def interpolate(observed: np.ndarray) -> np.ndarray:
    """Straight lines along time, level at the ends. An empty series gets the mean of all cells."""
    estimate = np.full(observed.shape, np.nanmean(observed, dtype=np.float64))
    slots = np.arange(observed.shape[-1])
    for series in np.ndindex(observed.shape[:-1]):
        if (seen := ~np.isnan(observed[series])).any():
            estimate[series] = np.interp(slots, slots[seen], observed[series][seen])
    return estimate

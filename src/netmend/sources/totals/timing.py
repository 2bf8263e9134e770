"""Totals' readings, moved from their own slots to the data's."""

from typing import NamedTuple

import numpy as np

from netmend.errors import NetmendError
from netmend.slots.dataset import TimeAxis

COVERED = 0.7  # of a slot, at least, by the readings that are averaged into it


class Timed(NamedTuple):
    """`readings` has a column for each of the data's slots. `span` is as in `Membership`."""

    readings: np.ndarray
    span: tuple[float, float]


def by_position(readings: np.ndarray, slots: int, added: int) -> Timed:
    """With no times to go by, they cover the same time as the data: its own `slots`, or those
    and the `added` ones of a forecast."""
    count = readings.shape[1]
    if count in (slots, slots + added):
        return _averaged(readings, 0, 1, slots + added)
    if count % slots and slots % count:
        raise NetmendError(
            f"it has {count:,} slots and the data {slots:,}; give both timestamps, or the totals "
            "the same slots, with NaN where there is no reading"
        )
    return _placed(readings, 0, slots / count, slots + added)


def by_time(readings: np.ndarray, own: TimeAxis, data: TimeAxis) -> Timed:
    timed = _placed(
        readings, (own.start - data.start) / data.step, own.step / data.step, len(data.labels)
    )
    if np.isnan(timed.readings).all():
        raise NetmendError(
            f"it has no reading in the data's time: it runs from {own.labels[0]} to "
            f"{own.labels[-1]}, and the data from {data.labels[0]} to {data.labels[-1]}"
        )
    return timed


def _placed(readings: np.ndarray, start: float, width: float, slots: int) -> Timed:
    """The readings begin at slot `start`, and each is `width` slots long."""
    if width < 1.5:
        return _averaged(readings, start, width, slots)
    which = ((np.arange(slots) + (0.5 - start)) // width).astype(int)
    inside = (which >= 0) & (which < readings.shape[1])
    return Timed(
        np.where(inside, readings.take(which, 1, mode="clip"), np.nan), (width, 0.5 - start)
    )


def _averaged(readings: np.ndarray, start: float, width: float, slots: int) -> Timed:
    """Each slot's mean of the readings, weighed by their overlap with it."""
    edges = (np.arange(slots + 1) - start) / width
    sums, weights = np.zeros((2, len(readings), slots))
    for step in range(int(np.ceil(1 / width)) + 1):
        which = np.floor(edges[:-1]).astype(int) + step
        overlap = np.minimum(edges[1:], which + 1) - np.maximum(edges[:-1], which)
        overlap = np.maximum(overlap, 0) * ((which >= 0) & (which < readings.shape[1]))
        values = readings.take(which, axis=1, mode="clip")
        sums += overlap * np.nan_to_num(values)
        weights += overlap * (values == values)
    covered = weights * width >= COVERED
    return Timed(np.divide(sums, weights, out=np.full_like(sums, np.nan), where=covered), (1, 0))

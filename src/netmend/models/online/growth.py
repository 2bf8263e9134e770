"""Arrays with a row for each series, as series come and go."""

import numpy as np


def rearranged(array: np.ndarray, kept: np.ndarray, length: int) -> np.ndarray:
    """The rows `kept`, which ascend, then rows of zeros up to `length`.

    It is the start of a longer array, so that series which arrive one by one cost no copy each.
    """
    room = array if array.base is None else array.base
    if len(kept) < len(array) or np.shape(room)[1:] != array.shape[1:]:
        room = array = array[kept]
    if len(room) < length:
        room = np.zeros((roomy(length, len(array)), *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    return room[:length]


def roomy(length: int, before: int) -> int:
    """Room for three more such steps, or a quarter more. An array filled at once gets no spare."""
    spare = max(3 * (length - before), length // 4)
    return max(length, min(4 * before, length + spare))

"""A stable sort of small whole numbers, by counting."""

import numpy as np

from netmend.compute.jit import kernel


def stable_order(numbers: np.ndarray) -> np.ndarray:
    """`np.argsort`, for numbers that index something."""
    low, size = (int(numbers.min()), int(np.ptp(numbers)) + 1) if len(numbers) else (0, 0)
    if len(numbers) < 50_000 or size > 4 * len(numbers):
        return np.argsort(numbers, kind="stable")
    return _by_counting(np.subtract(numbers, low, dtype=np.int32, casting="unsafe"), size)


@kernel
def _by_counting(numbers: np.ndarray, size: int) -> np.ndarray:
    places, order = np.zeros(size + 1, np.int64), np.empty(len(numbers), np.int64)
    for number in numbers:
        places[number + 1] += 1
    for number in range(size):
        places[number + 1] += places[number]
    for row, number in enumerate(numbers):
        order[places[number]] = row
        places[number] += 1
    return order

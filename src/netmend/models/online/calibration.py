"""Online conformal calibration: stretch the gate's bounds until they hold their share.

The gate learns most from large series, and is judged here on values that it has not yet seen, of
all series alike. Cells are told apart by their gap and by whether ties explain most of them.
"""

import numpy as np

from netmend.compute.jit import kernel

# For each class of gap, its least length and the rate at which it learns. Holdouts show gaps of
# every length. Real long gaps, which may be harder, end so seldom that each must count for more.
HOLDOUT_CLASSES = np.array([[0, 0.01], [4, 0.01], [16, 0.01], [64, 0.01], [256, 0.01]])
REAL_CLASSES = np.array([[0, 0.01], [8, 0.35]])
TIGHT = 0.5  # The spread under which a series counts as tied.
LONGEST = 4.0


class BoundStretch:
    """`bounds` have shape (3, cells): the values, and how far each bound lies from them."""

    def __init__(self, interval: float, classes: np.ndarray) -> None:
        self.missed, self.classes = 1 - interval, classes
        self.factors = np.ones((len(classes), 2))

    def apply(self, bounds: np.ndarray, gaps: np.ndarray, spreads: np.ndarray) -> None:
        _apply(self.factors, self.classes, bounds, gaps, spreads)

    def learn(
        self, bounds: np.ndarray, gaps: np.ndarray, spreads: np.ndarray, values: np.ndarray
    ) -> None:
        """From bounds that were stretched, and the values that then came."""
        _learn(self.factors, self.classes, bounds, gaps, spreads, values, self.missed)


@kernel
def _class_of(classes: np.ndarray, gap: float, spread: float) -> tuple[int, int]:
    kind = 0
    for longer in range(1, len(classes)):
        kind += gap >= classes[longer, 0]
    return kind, int(spread < TIGHT)


@kernel
def _apply(
    factors: np.ndarray,
    classes: np.ndarray,
    bounds: np.ndarray,
    gaps: np.ndarray,
    spreads: np.ndarray,
) -> None:
    for n in range(len(gaps)):
        factor = factors[_class_of(classes, gaps[n], spreads[n])]
        bounds[1, n] *= factor
        bounds[2, n] *= factor


@kernel
def _learn(
    factors: np.ndarray,
    classes: np.ndarray,
    bounds: np.ndarray,
    gaps: np.ndarray,
    spreads: np.ndarray,
    values: np.ndarray,
    missed: float,
) -> None:
    excess, counts = np.zeros(factors.shape), np.full(factors.shape, 10.0)
    for n, value in enumerate(values):
        kind, residual = _class_of(classes, gaps[n], spreads[n]), value - bounds[0, n]
        excess[kind] += (residual < -bounds[1, n] or residual > bounds[2, n]) - missed
        counts[kind] += 1
    for kind in np.ndindex(factors.shape):
        step = classes[kind[0], 1] * excess[kind] / counts[kind] / np.sqrt(missed / 2)
        factors[kind] = min(max(factors[kind] * np.exp(step), 1.0), LONGEST)

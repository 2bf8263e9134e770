"""How the truth scatters around fills: what percentiles draw from."""

from typing import NamedTuple

import numpy as np


class ErrorTable(NamedTuple):
    """`quantiles[c]` has the errors of `error_class` c, in units of the way to the bound.

    No value lies under `floor`.
    """

    quantiles: np.ndarray
    floor: float


def error_class(mean: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Errors have other shapes where an interval is lopsided, or wide beside the fill."""
    lopsided = (above > 1.15 * below).astype(np.uint8) + (above > 1.6 * below) + (above > 3 * below)
    return lopsided * np.uint8(2) + (above > np.abs(mean))
